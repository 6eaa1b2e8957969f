"""A kernel, and the result of launching it."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from wavetank.api.arguments import extra_buffers, pack_arguments
from wavetank.api.shapes import Extent, launch_shape, whole_number
from wavetank.binary import CodeObject, KernelInfo
from wavetank.engine.abi import initial_mode
from wavetank.engine.dispatch import Dispatch
from wavetank.engine.lowering.handlers import handlers_for
from wavetank.engine.lowering.tracer import Setting
from wavetank.engine.program import Image
from wavetank.errors import InputError
from wavetank.isa import Encoding, Instruction, decode_all, format_instruction
from wavetank.semantics.mode import Mode

_MOST_THREADS = 1024
_PADDING = ("s_code_end", "v_illegal")


@dataclass(frozen=True)
class Run:
    """What a launch did."""

    instructions: int  # wave instructions executed
    seconds: float  # host time


class LoadedCode:
    """A code object and, once something needs it, its one copy in device memory."""

    def __init__(self, code_object: CodeObject) -> None:
        self.code_object = code_object
        self._image: Image | None = None
        self._lock = threading.Lock()

    @property
    def image(self) -> Image:
        with self._lock:
            self._image = self._image or Image(self.code_object)
            return self._image


class Kernel:
    def __init__(self, code: LoadedCode, info: KernelInfo) -> None:
        self._code, self._info = code, info
        self._target, self._wave_size = code.code_object.target, info.descriptor.wave_size

    @property
    def name(self) -> str:
        return self._info.name

    def launch(
        self,
        *arguments: object,
        grid: Extent,
        block: Extent,
        lds: int = 0,
        threads: int | None = None,
        max_instructions: int | None = None,
        buffers: Iterable[object] = (),
    ) -> Run:
        """Run `grid` workgroups of `block` work-items, on the arrays in place.

        `lds` is dynamic LDS in bytes, and `buffers` are arrays that the kernel reaches only through stored pointers.
        """
        started = time.perf_counter()
        if not self._info.code_size:
            raise InputError(f"{self.name} has no code for {self._target.name}")
        threads = _all_cores() if threads is None else whole_number("threads", threads, 1, _MOST_THREADS)
        if max_instructions is not None:
            max_instructions = whole_number("max_instructions", max_instructions, 0, 1 << 63)
        image = self._code.image
        lds = whole_number("lds", lds, 0, 1 << 31)
        packed = pack_arguments(self._info, arguments, extra_buffers(buffers), lds)
        shape = launch_shape(self._info, self._target, grid, block, packed.dynamic_lds)
        instructions = Dispatch(image, self._info, shape, packed.data, packed.buffers).run(threads, max_instructions)
        return Run(instructions, time.perf_counter() - started)

    def disassemble(self) -> str:
        """The kernel's instructions, one to a line, each with its address."""
        lines = (
            f"{format_instruction(instruction, self._target, self._wave_size):<60} // {instruction.address:#x}\n"
            for instruction in self._decode(self._info.entry, self._info.code_size)
        )
        return "".join(lines)

    @cached_property
    def unsupported(self) -> list[str]:
        """The mnemonics and unknown words that cannot run, here or in any function that it might call."""
        mode = Mode(initial_mode(self._info.descriptor, ecc_off=self._code.code_object.ecc_off))
        handlers = handlers_for(Setting(self._target, self._wave_size, mode))
        return sorted(
            {
                f"0x{int.from_bytes(each.code[:4], 'little'):08x}"
                if each.encoding is Encoding.UNKNOWN
                else each.mnemonic
                for each in self._reachable_code()
                if each.mnemonic not in _PADDING and not handlers.can_run(each)
            }
        )

    def _reachable_code(self) -> Sequence[Instruction]:
        instructions = list(self._decode(self._info.entry, self._info.code_size))
        if any(instruction.mnemonic.startswith(("s_swappc", "s_swap_pc", "s_call")) for instruction in instructions):
            code_object = self._code.code_object
            entries = {kernel.entry for kernel in code_object.kernels.values()}
            for function in code_object.functions:
                if function.address not in entries:
                    instructions += self._decode(function.address, function.size)
        return instructions

    def _decode(self, address: int, size: int) -> Iterator[Instruction]:
        return decode_all(self._code.code_object.read(address, size), address, self._target, self._wave_size)

    def __repr__(self) -> str:
        return f"<wavetank.Kernel {self.name} for {self._target.name}>"


def _all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
