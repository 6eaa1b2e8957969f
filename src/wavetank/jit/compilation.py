"""From LLVM's text form to an object file."""

import atexit
import ctypes
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from wavetank.jit.host import Host
from wavetank.support.forks import fork_safe_lock, hold_at_forks

# The loader aborts on a call of memcpy or the like through a PLT, because it sets aside no space for that one's slot.
_MODULE_FLAGS = '\n!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"RtLibUseGOT", i32 1}\n'


class Effort(IntEnum):
    """How hard LLVM works, as its optimisation level."""

    QUICK = 0
    USUAL = 2  # for source that is already close to what we want
    THOROUGH = 3  # with inlining and the loop passes


class Compilation:
    """Several can run at once, on other threads, as each has a context and a machine to itself."""

    def __init__(self, source: str, cpu: Host, effort: Effort) -> None:
        # For Arm, the least effort means another instruction selector, which has not been tried on this code.
        self._cpu, self._effort = cpu, effort if cpu.is_x86 else max(effort, Effort.USUAL)
        self._context = llvm.create_context()
        self._module = llvm.parse_assembly(source + _MODULE_FLAGS, self._context)
        self._module.verify()
        self._code: bytes | None = None
        self._compiling = fork_safe_lock()

    @property
    def is_done(self) -> bool:
        return self._code is not None

    def start(self, keep: Callable[[bytes], None] = lambda code: None) -> None:
        """The thread is never joined: after Ctrl-C in `join`, Python 3.11 takes it for ended and exits under it."""
        _started.add(self)
        if not _exiting.is_set():
            with suppress(RuntimeError):  # there may be no thread to be had
                # Not a daemon, whoever starts it, so that the code is kept.
                threading.Thread(target=lambda: keep(self.code()), name="wavetank-compiler", daemon=False).start()
                return
        keep(self.code())

    def code(self) -> bytes:
        if self._code is None:
            with self._compiling:
                self._code = self._code or self._compile()
        _started.discard(self)
        return self._code

    def _compile(self) -> bytes:
        idle = _idle_machines[self._cpu, self._effort]
        try:
            machine = idle.pop()
        except IndexError:
            machine = new_machine(self._cpu, self._effort)
        self._module.triple, self._module.data_layout = self._cpu.triple, str(machine.target_data)
        if self._effort is not Effort.QUICK:
            _optimise(self._module, machine, self._effort)
        code = _emit(self._module, machine)
        idle.append(machine)
        self._module.close()
        self._context.close()
        return code


_started: set[Compilation] = set()
_exiting = threading.Event()
_idle_machines = defaultdict[tuple[Host, Effort], list[llvm.TargetMachine]](list)


def await_compilations() -> None:
    for compilation in list(_started):
        compilation.code()


hold_at_forks(ffi.lib._lock._lock)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=await_compilations)  # a child has no thread to finish them


@atexit.register
def _await_at_exit() -> None:
    """Exit destroys LLVM's static objects. Python stops waiting at Ctrl-C, and never waits for what `atexit` starts."""
    _exiting.set()
    while _started:
        with suppress(KeyboardInterrupt):
            await_compilations()


def compile_object(source: str, cpu: Host, effort: Effort = Effort.USUAL) -> bytes:
    return Compilation(source, cpu, effort).code()


def _without_lock(name: str) -> Any:
    """llvmlite makes every call take one lock, though LLVM needs none between separate contexts."""
    return getattr(ffi.lib, name)._cfn


def _optimise(module: llvm.ModuleRef, machine: llvm.TargetMachine, effort: Effort) -> None:
    options = llvm.create_pipeline_tuning_options(2)  # level 3, and unrolling, take longer and gain nothing
    options.slp_vectorization, options.loop_vectorization, options.loop_unrolling = True, True, False
    builder = llvm.create_pass_builder(machine, options)
    is_thorough = effort is Effort.THOROUGH
    with builder.getModulePassManager() if is_thorough else llvm.create_new_module_pass_manager() as passes:
        if not is_thorough:
            passes.add_sroa_pass()
            passes.add_instruction_combine_pass()
            passes.add_simplify_cfg_pass()
        _without_lock("LLVMPY_RunNewModulePassManager")(passes, module, builder)


def _emit(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> bytes:
    with ffi.OutputString() as error:
        if not (buffer := _without_lock("LLVMPY_TargetMachineEmitToMemory")(machine, module, 1, error)):
            raise RuntimeError(str(error))
    code = ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return code


def new_machine(cpu: Host, effort: Effort = Effort.USUAL) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    target = llvm.Target.from_triple(cpu.triple)
    return target.create_target_machine(cpu.cpu, cpu.features, opt=effort, reloc="pic", codemodel="small")
