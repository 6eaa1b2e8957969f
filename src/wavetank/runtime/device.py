"""The device, whose `launch` every front end calls."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from wavetank.binary import CodeObject, KernelInfo
from wavetank.checks.findings import FindingLog, Findings
from wavetank.engine.execution import Abandoned, Execution, Options
from wavetank.engine.faults import Deadlock
from wavetank.engine.hostcall import DeviceHeap
from wavetank.engine.image import Image
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import Allocation, Withheld
from wavetank.engine.repeatable import RepeatableExecution
from wavetank.errors import InputError, KernelFault, OutOfBoundsFault, UnsupportedError
from wavetank.runtime.grid import launch_shape
from wavetank.runtime.kernargs import pack_arguments
from wavetank.runtime.launch import KernelCall
from wavetank.runtime.launch_hooks import HOOKS
from wavetank.runtime.launch_progress import PROGRESS
from wavetank.runtime.options import TIMELESS, LaunchOptions, host_cores
from wavetank.runtime.run import Run
from wavetank.runtime.signature import Parameter
from wavetank.semantics.wave import Space
from wavetank.support.collector import collector_slowed
from wavetank.support.forks import fork_safe_lock
from wavetank.target import Target

if TYPE_CHECKING:
    from wavetank.checks.dynamic.checker import Checker
    from wavetank.engine.events.format import EventObserver
    from wavetank.engine.instrumentation import Instrumentation
    from wavetank.engine.replay.replayer import Replayer

__all__ = ["Abandoned", "Device", "Image"]

_MOST_SETTINGS, _MOST_REPEATABLE = 64, 256


class Device:
    """A target, an address space, and the images loaded into it. Several threads may launch at once."""

    def __init__(self, target: Target) -> None:
        self.target, self.memory = target, AddressSpace()
        self.device_heap: DeviceHeap | None = None  # serves malloc in kernels
        self.is_abandoned: Callable[[], object] = bool  # while this is true, launches end by raising Abandoned
        self._settings: dict[tuple[object, ...], Options] = {}
        self._repeatable: dict[tuple[object, ...], tuple[LaunchOptions, RepeatableExecution]] = {}
        self._images: dict[CodeObject, Image] = {}
        self._lock = fork_safe_lock()

    def load(self, code: CodeObject, allocation: Allocation | None = None) -> Image:
        """The code object's one image. The first call puts it in `allocation`, or else in memory of its own."""
        with self._lock:
            if code not in self._images:
                self._images[code] = Image(code, allocation.buffer if allocation else None)
            return self._images[code]

    def unload(self, code: CodeObject) -> None:
        self._images.pop(code, None)
        self._repeatable.clear()

    def pack_call(
        self,
        code: CodeObject,
        kernel: KernelInfo,
        parameters: Sequence[Parameter] | None,
        values: Sequence[object],
        *,
        grid: object,
        block: object,
        cluster: object = None,
        lds: object = 0,
        buffers: object = (),
    ) -> KernelCall:
        """A call from Python's values, which are as for `Kernel.launch`."""
        image = self.load(code)
        if not kernel.code_size:
            raise InputError(f"{kernel.name} has no code for {code.target.name}")
        packed = pack_arguments(kernel, parameters, values, buffers, lds)
        shape = launch_shape(kernel, code.target, grid, block, cluster, packed.dynamic_lds)
        return KernelCall(image, kernel, shape, bytes(packed.data), packed.buffers)

    def set_up(self, call: KernelCall, options: LaunchOptions) -> tuple[KernelCall, AddressSpace, Options]:
        """What an `Execution` of a launch takes."""
        call = call.with_grid_sync() if call.is_cooperative else call
        memory = self.memory.exact() if options.check else self.memory
        threads = 1 if options.plugins else options.threads or host_cores()  # plugins are called on the caller's thread
        counts_units, is_cooperative = call.unit_counts is not None, call.is_cooperative
        key = threads, options.max_instructions, options.numerics, options.schedule, counts_units, is_cooperative
        if (settings := self._settings.get(key)) is None or settings.gate is not call.gate:
            if len(self._settings) >= _MOST_SETTINGS:
                self._settings.clear()
            settings = self._settings[key] = Options(
                threads,
                options.max_instructions,
                exact_numerics=options.numerics == "exact",
                schedule=None if options.schedule == TIMELESS else options.schedule,
                is_timeless=options.schedule == TIMELESS,
                count_classes=counts_units,
                device_heap=self.device_heap,
                all_resident=is_cooperative,
                gate=call.gate,
                is_abandoned=self.is_abandoned,
            )
        return call, AddressSpace(call.buffers, memory) if call.buffers else memory, settings

    def is_plain(self, call: KernelCall, options: LaunchOptions) -> bool:
        """Whether a launch may be one of some `PreparedLaunches`."""
        return _is_repeatable(call, options)

    def repeatable(
        self, call: KernelCall, options: LaunchOptions, earlier: RepeatableExecution | None
    ) -> RepeatableExecution:
        """An execution that is about to start. If it can, that is an earlier one of this kernel, shape and options."""
        if earlier and earlier.restart(call.arguments):
            return earlier
        _, memory, settings = self.set_up(call, options)
        return RepeatableExecution(call.image, call.kernel, call.shape, call.arguments, memory, settings)

    def _launch_again(self, call: KernelCall, options: LaunchOptions) -> Run:
        """A program makes the same few again and again."""
        started, key = time.perf_counter(), (call.image, call.kernel.name, call.shape)
        earlier = self._repeatable.pop(key, None)
        execution = self.repeatable(call, options, earlier[1] if earlier and earlier[0] is options else None)
        if len(self._repeatable) >= _MOST_REPEATABLE:
            self._repeatable.clear()
        instructions = PROGRESS.follow(call, execution, execution.finish_and_put_aside)
        self._repeatable[key] = options, execution
        return Run(instructions, time.perf_counter() - started)

    def launch(self, call: KernelCall, options: LaunchOptions) -> Run:
        if HOOKS:
            return HOOKS[-1](self, call, options, lambda: self._launch_unhooked(call, options))
        return self._launch_unhooked(call, options)

    def _launch_unhooked(self, call: KernelCall, options: LaunchOptions) -> Run:
        if _is_repeatable(call, options):
            return self._launch_again(call, options)
        with collector_slowed():  # translating makes many objects
            return self._launch_anew(call, options)

    def _launch_anew(self, call: KernelCall, options: LaunchOptions) -> Run:
        started, code = time.perf_counter(), call.image.code_object
        call, memory, settings = self.set_up(call, options)
        observers: list[EventObserver] = []
        profiling, checker, spaces = None, None, tuple[Space, ...]()
        # Each observer is imported only if it is wanted: that takes longer than a small launch.
        if options.plugins:
            from wavetank.runtime.plugin_adapter import PluginAdapter

            observers.append(PluginAdapter(options.plugins))
        if options.profile:
            from wavetank.profile.profiler import Profiling

            profiling = Profiling(code, call.kernel, call.shape, options.profile, self.target)
            observers.append(profiling.observer)
        if options.check:
            from wavetank.checks.dynamic.checker import Checker
            from wavetank.checks.dynamic.lanes import conflict_spaces
            from wavetank.checks.dynamic.values import new_ledgers
            from wavetank.checks.dynamic.withheld import WithheldGuard

            log = FindingLog(options.check, options.suppressions)
            checker = Checker(log.kinds, memory.freed.values(), call.arguments)
            observers.append(checker)
            if withheld := [each for each in list(memory.freed.values()) if isinstance(each, Withheld)]:
                observers.append(WithheldGuard(withheld))
            checker.ledgers = new_ledgers(log.kinds, code, call.kernel, call.buffers)
            if "lane-conflict" in log.kinds:
                spaces = conflict_spaces(code, call.kernel)
        observers += call.observers
        instrumentation = None
        if observers:
            from wavetank.engine.instrumentation import Instrumentation

            # Bytes that a scalar load takes from outside its buffer are followed as undefined ones.
            tracks_definedness = bool(
                options.check & {"uninitialized", "out-of-bounds", "lane-conflict", "unwritten-copy"}
            )
            selection = profiling.selection if profiling else None
            tolerant = "out-of-bounds" in options.check
            is_terse = all(getattr(each, "reads_terse_events", False) for each in observers)
            instrumentation = Instrumentation(
                observers, tolerant, tracks_definedness, selection, spaces, is_terse=is_terse
            )
            if checker and (ledgers := checker.ledgers):
                instrumentation = instrumentation.with_labels(ledgers)

        def start(settings: Options, instrumentation: "Instrumentation | None") -> Execution:
            arguments = bytearray(call.arguments)
            return Execution(call.image, call.kernel, call.shape, arguments, memory, settings, instrumentation)

        if profiling and profiling.settings.estimate:
            from wavetank.runtime.estimate import estimate

            instructions = estimate(profiling, start, settings)
            return Run(instructions, time.perf_counter() - started, Findings(), profiling.finish())

        def run(instrumentation: "Instrumentation | None") -> Execution:
            execution = start(settings, instrumentation)
            PROGRESS.follow(call, execution, execution.finish)
            return execution

        execution, findings = None, Findings()
        if (
            checker
            and instrumentation
            and len(observers) == 1
            and not checker.ledgers
            and _can_be_undone(call, settings)
        ):
            from wavetank.checks.dynamic.screen.screening import screened

            execution = screened(call.image, call.kernel, call.shape, log.kinds, instrumentation, run)
            findings = log.findings()
        if checker and instrumentation and not execution:
            from wavetank.engine.replay.replayer import Replayer

            with (
                closing(Replayer(start, settings, instrumentation)) as replayer,
                PROGRESS.following(call, replayer.execution),
            ):
                execution, findings = replayer.execution, _run_checked(replayer, checker, log, call.kernel.name)
        execution = execution or run(instrumentation)
        if call.unit_counts is not None:
            call.unit_counts.update(execution.by_unit)
        profile = profiling.finish() if profiling else None
        return Run(execution.instructions, time.perf_counter() - started, findings, profile)


def _is_repeatable(call: KernelCall, options: LaunchOptions) -> bool:
    """A plain launch on the device's own memory."""
    is_observed = options.check or options.profile or options.plugins or call.observers
    return not (is_observed or call.buffers or call.gate or call.is_cooperative or call.unit_counts is not None)


def _can_be_undone(call: KernelCall, settings: Options) -> bool:
    """Not if a program's other streams run beside it. A seeded order, too, is the full checks' to follow."""
    return not (call.is_shared or call.is_cooperative) and settings.schedule is None


def _run_checked(replayer: "Replayer", checker: "Checker", log: FindingLog, kernel: str) -> Findings:
    """A deadlock or a runaway ends the launch with a finding. Other faults are raised, with the findings so far."""
    from wavetank.checks.dynamic.bounds import Runaway
    from wavetank.checks.dynamic.residency import NotResident

    deadlock, has_run_away, would_hang = None, False, False
    try:
        replayer.execution.finish()
        checker.judge_suspects(replayer)
    except Runaway:
        has_run_away = True
    except NotResident:
        would_hang = True
    except (KernelFault, UnsupportedError) as error:
        if not (isinstance(error, Deadlock) and "barrier" in log.kinds):
            for finding in checker.findings():
                log.add(finding)
            if earlier := log.findings():
                error.args = (f"{error}\n\nBefore that, the checks found:\n\n{earlier}",)
            raise
        deadlock = error.with_traceback(None)  # which would keep this frame alive
    for finding in checker.findings(deadlock):
        log.add(finding)
    findings = log.findings()
    # No suppression makes an unfinished launch pass.
    if deadlock and "barrier" not in findings.totals:
        raise KernelFault(str(deadlock))
    if would_hang and "barrier" not in findings.totals:
        raise KernelFault(f"{kernel} was stopped: it waits for a workgroup that the GPU has no room to start")
    if has_run_away and "out-of-bounds" not in findings.totals:
        raise OutOfBoundsFault(f"{kernel} was stopped: a wave keeps making accesses that are out of bounds")
    return findings
