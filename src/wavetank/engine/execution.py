"""One launch: set it up, run it on host threads, and answer what native code cannot do for itself."""

import ctypes
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wavetank.binary import KernelInfo
from wavetank.engine import abi, clock, faults
from wavetank.engine.host_threads import Helper
from wavetank.engine.hostcall import DeviceHeap, take_hostcalls
from wavetank.engine.image import CodeCache, Image
from wavetank.engine.lowering import fallback
from wavetank.engine.lowering.memory.copy_queue import QUEUE_BYTES
from wavetank.engine.lowering.mma.reuse_plan import STORE_BYTES
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.schedule import Rendezvous, pace, share_out, shuffle
from wavetank.engine.scheduler import SAMPLE_INTERVAL, scheduler
from wavetank.engine.state import FOREVER, Launch, Stage, Status, WaveState, Worker
from wavetank.engine.translator import Variant
from wavetank.engine.undeclared_registers import Declared
from wavetank.engine.wave_view import program_counter
from wavetank.errors import AssertionFault, Error, KernelFault, UnsupportedError
from wavetank.isa.properties import ExecutionUnit
from wavetank.semantics.mode import UNPACED
from wavetank.support.sparse_array import lazy_zeros

if TYPE_CHECKING:
    from wavetank.engine.events.queue import EventQueue
    from wavetank.engine.instrumentation import Instrumentation

# Returns to Python are when Ctrl-C and other threads' faults are noticed. Some instructions take a thousand times as
# long as others, so the number between two returns follows the clock. They leave the schedule as it is.
_HEARTBEAT_SECONDS = 0.02
_LONGEST_HEARTBEAT = 256 * SAMPLE_INTERVAL
_ALONE_SECONDS = 200e-6  # about what it takes to start another thread and wait for it
_REUSABLE_BYTES = 16 << 20

_spare_arenas: list[NDArray[np.uint8]] = []


class Abandoned(Exception):
    """The launch was ended from outside."""


@dataclass(frozen=True, slots=True)
class Options:
    threads: int = 1
    max_instructions: int | None = None
    exact_numerics: bool = False
    schedule: int | None = None  # a seed, to shuffle the order of waves, workgroups and copies
    is_timeless: bool = False  # waves do not keep in step and copies land at once, so that waits change nothing
    count_classes: bool = False
    device_heap: DeviceHeap | None = None
    prints: bool = True  # whether printf and assert reach the terminal
    all_resident: bool = False  # a cooperative launch: any workgroup may wait for all the others
    gate: AbstractContextManager[object] | None = None  # native code runs inside it, so it can hold a launch up
    is_abandoned: Callable[[], object] = bool  # asked before each stretch of native code


class StopReason(Enum):
    DONE = 0
    INSTRUCTION_COUNT = 1


class WorkerState(Worker):
    storage: NDArray[np.uint8]
    events: "EventQueue | None" = None
    is_done = False


def _inside(gate: AbstractContextManager[object], schedule: Callable[[int, int], int], worker: int, until: int) -> int:
    with gate:
        return schedule(worker, until)


class Execution:
    """A launch that can stop and go on. On one thread, the order of its waves depends on the launch alone."""

    def __init__(
        self,
        image: Image,
        kernel: KernelInfo,
        shape: abi.Shape,
        arguments: bytearray,
        memory: AddressSpace,
        options: Options,
        instrumentation: "Instrumentation | None" = None,
    ) -> None:
        descriptor = kernel.descriptor
        self._options, self._observers = options, instrumentation.observers if instrumentation else ()
        for_code = instrumentation.for_code() if instrumentation else None
        variant = Variant(
            descriptor.wave_size, options.exact_numerics, options.count_classes, for_code, options.is_timeless
        )
        self._code = self._code_for(image, variant)
        self._schedule = scheduler(
            descriptor.wave_size, for_code, is_shuffled=options.schedule is not None, is_timeless=options.is_timeless
        )
        if options.gate:
            self._schedule = partial(_inside, options.gate, self._schedule)
        planes = instrumentation.planes if instrumentation else 0
        threads = options.threads if options.schedule is None else 1
        if instrumentation and not all(each.is_thread_safe for each in self._observers):
            threads = 1
        self._layout = layout = image.layouts.of(kernel, image.address, shape, planes, threads, options.all_resident)
        self._launch = launch = Launch.from_buffer_copy(layout.launch)
        self._kernel, self._shape, self._threads = kernel, shape, layout.threads
        launch.blocks, launch.image = ctypes.addressof(self._code.buckets), image.address
        launch.clock = clock.ADDRESS

        self._hostcalls = None
        if layout.hostcall_argument is not None:
            self._hostcalls = take_hostcalls(self._threads * launch.capacity * launch.waves)
        self._data = layout.data.take_buffer(len(arguments))
        self._templates = layout.templates.rows
        self._load(arguments)
        own = [*image.buffers, self._data]
        self._memory = AddressSpace([*own, self._hostcalls.buffer] if self._hostcalls else own, memory)
        launch.regions = self._memory.link()
        self._instrumentation = instrumentation
        if instrumentation:
            self._begin_observing(instrumentation, kernel, shape, layout.on_gpu)
            if launch.is_screened:  # threads that write far apart share no lines of the journal's and screen's tables
                launch.claim = max(min(launch.clusters // (self._threads * 64), 512), 1)
        self._rendezvous: Rendezvous | None = None
        self._awaits_threads, self._adding = False, threading.Lock()
        self._late_workers = 0  # that their own threads will add, while the first gets on
        self._workers: list[WorkerState] = []
        self._failure: BaseException | None = None
        self._is_over = False
        self._list_size = -(-8 * launch.capacity // 64) * 64
        self._arena_size = STORE_BYTES + QUEUE_BYTES + self._list_size + launch.capacity * launch.slot_stride
        self._add_worker()
        if options.schedule is None:
            touched = layout.touched_per_cluster // (planes or 1)  # a replay has its own planes, and keeps the order
            self._workers[0].stage = pace(launch, layout.together, touched)
        else:
            self._order, self._workers[0].random = shuffle(launch, layout.together, options.schedule)
        self._has_stages = self._workers[0].stage != Stage.FREE
        is_paced = self._has_stages or launch.horizon != FOREVER or options.schedule is not None
        mode = abi.initial_mode(descriptor, ecc_off=image.code_object.ecc_off) | (0 if is_paced else UNPACED)
        if launch.is_screened:  # its workgroups share nothing, so each can run to its end
            self._workers[0].stage, self._has_stages, launch.hold_at = Stage.FREE, False, FOREVER
        launch.entry = self._code.block(image.address + kernel.preloaded_entry, mode)

    def _load(self, arguments: bytearray) -> None:
        layout, descriptor = self._layout, self._kernel.descriptor
        if self._hostcalls and (at := layout.hostcall_argument) is not None:
            arguments[at : at + 8] = self._hostcalls.buffer.address.to_bytes(8, "little")
        layout.data.write(self._data, arguments)
        if descriptor.preload_length:  # hidden arguments can be preloaded too, so this follows whatever fills them in
            self._templates = layout.templates.with_arguments(descriptor, arguments)
            self._launch.templates = self._templates.ctypes.data

    def _release(self) -> None:
        abi.reuse_launch_data(self._data)
        if self._hostcalls:
            self._hostcalls.release()

    def _code_for(self, image: Image, variant: Variant) -> CodeCache:
        return image.code(variant)

    def _new_arena(self, size: int) -> NDArray[np.uint8]:
        try:
            if len(arena := _spare_arenas.pop()) >= size:
                return arena
        except IndexError:
            pass
        return lazy_zeros(size, np.dtype(np.uint8))

    def _begin_observing(
        self, instrumentation: "Instrumentation", kernel: KernelInfo, shape: abi.Shape, on_gpu: int
    ) -> None:
        from wavetank.engine.events.format import ObservedLaunch

        launch, translator = self._launch, self._code.translator
        observed = ObservedLaunch(
            translator.code_object,
            kernel,
            shape,
            self._memory.buffers,
            translator.sites,
            translator.site_tables,
            translator.instruction_at,
            lds_size=kernel.descriptor.lds_size + shape.dynamic_lds,
            scratch_size=launch.scratch_size,
            waves_per_workgroup=launch.waves_per_workgroup,
            waves_per_group=launch.waves,
            resident_groups=self._threads * launch.capacity,
            groups_on_gpu=on_gpu,
        )
        self._shadow_storage = instrumentation.begin(launch, observed)

    def _add_worker(self) -> WorkerState:
        launch = self._launch
        worker = WorkerState(ctypes.addressof(launch), capacity=self._layout.first_capacity)
        worker.budget, worker.stage = SAMPLE_INTERVAL, Stage.FREE
        self._assign_arena(worker, self._new_arena(self._arena_size))
        if self._instrumentation:
            from wavetank.engine.events.queue import EventQueue

            if screen := self._instrumentation.screen:
                worker.events, worker.capacity = screen.new_queue(), min(launch.claim, launch.capacity)
            else:
                worker.events = EventQueue(self._observers, read_behind=self._threads == 1 < self._options.threads)
            worker.log = ctypes.addressof(worker.events.log)
            worker.first_slot = len(self._workers) * launch.capacity * launch.waves
        self._workers.append(worker)
        return worker

    def _assign_arena(self, worker: WorkerState, arena: NDArray[np.uint8]) -> None:
        """An arena holds the converted MMA operands, the queue of copies, the list of the slots, and the slots."""
        start = ctypes.addressof(ctypes.c_char.from_buffer(arena.data))
        slots = start + STORE_BYTES + QUEUE_BYTES
        worker.storage, worker.mma_operands, worker.copies = arena, start, start + STORE_BYTES
        worker.slots, worker.arena = slots, slots + self._list_size

    @property
    def instructions(self) -> int:
        """How many have been executed so far."""
        return sum([worker.executed for worker in self._workers])

    @property
    def workgroups(self) -> int:
        """How many the threads have taken so far."""
        return int(min(self._launch.next_cluster, self._launch.clusters) * self._launch.workgroups)

    @property
    def by_unit(self) -> dict[ExecutionUnit, int]:
        """Empty unless classes are counted."""
        units = ExecutionUnit if self._options.count_classes else ()
        return {unit: sum(worker.executed_by_unit[unit] for worker in self._workers) for unit in units}

    def finish(self) -> None:
        """Run to the end, on all threads. A launch that soon ends is not worth starting them."""
        self._awaits_threads = self._threads > 1
        if self._awaits_threads and not self._ends_alone():
            self._awaits_threads, self._rendezvous = False, Rendezvous()
            if self._has_stages:
                while len(self._workers) < self._threads:
                    self._add_worker()
                share_out(self._launch, self._workers, may_move=not self._observers)
            self._late_workers = self._threads - len(self._workers)
        self.run()

    def _ends_alone(self) -> bool:
        until, deadline = 1, time.perf_counter() + _ALONE_SECONDS
        while self.run(until) is not StopReason.DONE:
            if self.instructions < until or time.perf_counter() > deadline:  # in the first case, it needs the others
                return False
            until = 2 * self.instructions
        return True

    def run(self, until: int | None = None) -> StopReason:
        """Run to the end, or to the first end of a sample interval by which `until` instructions have been executed.

        Only `finish` adds threads. Observers may lag behind a launch that has stopped. One that failed runs no more.
        """
        if self._is_over:
            return StopReason.DONE
        try:
            self._run_workers(until)
        except BaseException as error:
            self._close(flush=isinstance(error, KernelFault | UnsupportedError))  # what led up to it may explain it
            raise
        for worker in self._workers:
            if not worker.is_done:
                return StopReason.INSTRUCTION_COUNT
        for worker in reversed(self._workers):  # so that the next launch starts in the arena that is in this cache
            self._give_up_arena(worker)
        self._close(flush=True)
        for observer in self._observers:
            observer.end()
        self._code.note_launch(self._launch.entry, self.instructions)
        self._release()
        return StopReason.DONE

    def _give_up_arena(self, worker: WorkerState) -> None:
        if worker.prepared * self._layout.touched_per_cluster <= _REUSABLE_BYTES:
            _spare_arenas.append(worker.storage)

    def _close(self, *, flush: bool) -> None:
        self._is_over = True
        if not self._instrumentation:
            return self._code.save()
        queues = [worker.events for worker in self._workers if worker.events]
        try:
            for queue in queues if flush else ():
                queue.flush()
        finally:
            for queue in queues:
                queue.close()

    def _run_workers(self, until: int | None) -> None:
        helpers, late, self._late_workers = list[Helper](), self._late_workers, 0
        try:
            for worker in [*self._workers[1:], *[None] * late]:
                helpers.append(Helper(partial(self._help, worker, until)))
                helpers[-1].start()
            for helper in helpers:
                helper.release()
            self._work(self._workers[0], until)
            for helper in helpers:
                helper.join()
            if self._failure:
                raise self._failure
        except BaseException as error:
            self._fail(error)
            for helper in helpers:
                helper.release()
                if helper.is_alive():  # Ctrl-C may have come as it was starting. Then it finds the launch over.
                    helper.join()
            self._failure = None  # its traceback leads here, and the cycle would keep the launch's memory
            raise

    def _help(self, worker: WorkerState | None, until: int | None) -> None:
        try:
            if not self._is_over:
                with self._adding:
                    worker = worker or self._add_worker()
                self._work(worker, until)
        except BaseException as error:
            self._fail(self._failure or error)

    def _fail(self, error: BaseException) -> None:
        self._failure, self._is_over = error, True
        if self._rendezvous:
            self._rendezvous.abandon()

    def _work(self, worker: WorkerState, until: int | None) -> None:
        limit, layout = self._options.max_instructions, self._layout
        heartbeat = layout.heartbeat or SAMPLE_INTERVAL
        while not (self._is_over or worker.is_done):
            allowance, started = heartbeat if limit is None else min(heartbeat, limit), time.monotonic()
            if until is not None:
                allowance = min(allowance, max(until - self.instructions, 0))
            if self._options.is_abandoned():
                raise Abandoned
            status = self._schedule(ctypes.addressof(worker), worker.executed + allowance)
            if limit is not None and self.instructions > limit:
                raise KernelFault(self._limit_message(worker, status))
            if status == Status.HEARTBEAT:
                is_quick = time.monotonic() - started < _HEARTBEAT_SECONDS
                heartbeat = min(2 * heartbeat, _LONGEST_HEARTBEAT) if is_quick else heartbeat // 2 + 1
                layout.heartbeat = heartbeat
            elif status != Status.STAGE_OVER:
                self._answer(status, worker)
            elif self._awaits_threads and self._launch.next_cluster < self._launch.clusters:
                return
            elif self._rendezvous:
                self._rendezvous.arrive(worker, worker.stage + 1)
                self._rendezvous.wait(self._workers, worker.stage)
            else:
                worker.stage += 1
            if until is not None and status in (Status.HEARTBEAT, Status.HOT) and self.instructions >= until:
                return

    def _answer(self, status: int, worker: WorkerState) -> None:
        if status == Status.DONE:
            worker.is_done = True
            if self._rendezvous:
                self._rendezvous.arrive(worker, Stage.FREE)
            return
        code, wave = self._code, WaveState.from_address(worker.wave)
        if status == Status.BATCH_DUE and worker.events:
            worker.events.hand_over()
        elif status == Status.UNKNOWN_BLOCK:
            wave.block = code.block(wave.address, wave.mode)
        elif status == Status.HOT:
            code.warm(wave.block)
        elif status == Status.UNTRANSLATED:
            declared = Declared.by(self._kernel.descriptor, code.translator.code_object.target)
            code.translator.declared.setdefault(program_counter(wave), declared)
            try:
                code.translate(wave.block)
            except KernelFault as fault:
                raise KernelFault(f"{fault}\n  in {faults.wave_name(wave)}") from None
        elif status == Status.UNBUILT:
            raise fallback.failure()
        elif status == Status.INTERRUPT:
            if self._hostcalls:
                self._hostcalls.serve(self._options.device_heap, prints=self._options.prints)
        else:
            raise self._fault(status, wave)

    def _fault(self, status: int, wave: WaveState) -> Error:
        error = faults.explain(
            status, wave, self._launch, self._code.translator, self._memory, abi.stack_advice(self._kernel, self._shape)
        )
        assertion = self._hostcalls and self._hostcalls.last_stderr
        if assertion and status == Status.STOPPED and isinstance(error, KernelFault):
            error = AssertionFault(f"{assertion}\n{error}")
            error.assertion = f"{assertion}\n"
        return error

    def _limit_message(self, worker: Worker, status: int) -> str:
        message = f"the kernel ran past the limit of {self._options.max_instructions:,} instructions"
        if status != Status.HEARTBEAT:
            return message
        wave = WaveState.from_address(worker.wave)
        return f"{message}\n  {self._code.translator.describe(program_counter(wave))}\n  in {faults.wave_name(wave)}"
