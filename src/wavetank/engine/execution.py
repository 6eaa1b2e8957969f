"""One launch: set it up, run it on host threads, and answer what native code cannot do for itself."""

import ctypes
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wavetank.binary import KernelInfo
from wavetank.engine import abi, faults
from wavetank.engine.hostcall import DeviceHeap, offer_hostcalls
from wavetank.engine.lowering.mma.reuse_plan import STORE_BYTES
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.scheduler import SLICE, SchedulerBuilder, scheduler
from wavetank.engine.state import (
    Status,
    WaveState,
    Worker,
)
from wavetank.engine.translator import Image, Program, Variant
from wavetank.engine.workgroup_layout import laid_out, room_for
from wavetank.errors import AssertionFault, Error, KernelFault
from wavetank.isa.properties import ExecutionUnit
from wavetank.support.sparse_array import lazy_zeros

# Returns to Python are when Ctrl-C and other threads' faults are noticed. Some instructions take a thousand times as
# long as others, so the number between two returns follows the clock.
_HEARTBEAT_SECONDS = 0.02
_LONGEST_HEARTBEAT = 64 * SLICE
# A full GPU holds more workgroups than there is room for. The room is doubled only if none has ended for this long.
_STUCK_SECONDS = 1.0
_REUSABLE_BYTES = 16 << 20
_ALWAYS_OPEN = nullcontext()

_spare_arenas: list[NDArray[np.uint8]] = []


@dataclass(frozen=True, slots=True)
class Options:
    threads: int = 1
    max_instructions: int | None = None
    exact_numerics: bool = False
    count_classes: bool = False
    device_heap: DeviceHeap | None = None
    all_resident: bool = False  # a cooperative launch: any workgroup may wait for all the others
    gate: AbstractContextManager[object] = _ALWAYS_OPEN  # native code runs inside it, so it can hold a launch up


@dataclass(frozen=True, slots=True)
class Outcome:
    instructions: int
    by_unit: Mapping[ExecutionUnit, int]  # empty unless classes were counted


class Dispatch:
    _planes = 1  # copies of each group's place

    def __init__(
        self,
        image: Image,
        kernel: KernelInfo,
        shape: abi.Shape,
        arguments: bytearray,
        memory: AddressSpace,
        options: Options,
    ) -> None:
        descriptor, target = kernel.descriptor, image.code_object.target
        self._options = options
        variant = Variant(descriptor.wave_size, options.exact_numerics, options.count_classes)
        self._program, self._schedule = self._engine_for(image, variant)
        templates = image.wave_templates(kernel, shape)
        self._launch = launch = laid_out(kernel, target, shape, templates, self._planes)
        mode = abi.initial_mode(descriptor, ecc_off=image.code_object.ecc_off)
        launch.entry = self._program.block(image.address + kernel.preloaded_entry, mode)
        launch.blocks, launch.image = ctypes.addressof(self._program.buckets), image.address

        room, self._touched_per_group = room_for(launch, self._planes)
        self._threads = max(min(options.threads, launch.groups, room), 1)
        self._first_capacity = max(min(-(-room // self._threads), launch.groups), 1)
        self._capacity = min(2 * self._first_capacity, launch.groups)
        launch.claim = max(min(launch.groups // (self._threads * 256), 64), 1)
        if options.all_resident:
            self._first_capacity = self._capacity = launch.groups

        self._hostcalls = offer_hostcalls(kernel, arguments, self._threads * self._capacity * launch.waves)
        own = [*image.buffers, abi.launch_data(kernel, image.address, shape, arguments)]
        # Hidden arguments can be preloaded too, so this follows whatever fills them in.
        self._templates = templates.with_arguments(descriptor, arguments)
        launch.templates = self._templates.ctypes.data
        own += [self._hostcalls.buffer] if self._hostcalls else []
        self._memory = AddressSpace(own, memory)
        launch.regions = self._memory.link()
        self._workers: list[Worker] = []
        self._helpers: list[threading.Thread] = []
        self._failure: BaseException | None = None

    def _engine_for(self, image: Image, variant: Variant) -> tuple[Program, Callable[[int, int], int]]:
        return image.program(variant, Program), scheduler(SchedulerBuilder, variant.wave_size)

    def run(self) -> Outcome:
        try:
            self._work(is_caller=True)
            for helper in self._helpers:
                helper.join()
            if self._failure:
                raise self._failure
        except BaseException as error:
            self._failure = error
            for helper in self._helpers:
                helper.join()
            self._failure = None  # its traceback leads here, and the cycle would keep the launch's memory
            raise
        return self.outcome()

    def outcome(self) -> Outcome:
        """So far."""
        units = ExecutionUnit if self._options.count_classes else ()
        by_unit = {unit: sum(worker.executed_by_unit[unit] for worker in self._workers) for unit in units}
        return Outcome(self._executed(), by_unit)

    def _executed(self) -> int:
        return sum(int(worker.executed) for worker in self._workers)

    def _help(self) -> None:
        try:
            self._work(is_caller=False)
        except BaseException as error:
            self._failure = self._failure or error

    def _start_helpers(self) -> None:
        for _ in range(self._threads - 1):
            helper = threading.Thread(target=self._help, name="wavetank", daemon=True)
            helper.start()
            self._helpers.append(helper)

    def _work(self, *, is_caller: bool) -> None:
        launch, capacity, limit = self._launch, self._capacity, self._options.max_instructions
        list_size = -(-8 * capacity // 64) * 64
        arena = _take_arena(STORE_BYTES + list_size + capacity * launch.group_stride)
        factors = ctypes.addressof(ctypes.c_char.from_buffer(arena.data))
        places = factors + STORE_BYTES
        worker = Worker(
            ctypes.addressof(launch), places + list_size, places, self._first_capacity, slice=SLICE, factors=factors
        )
        self._workers.append(worker)
        # A launch that ends within its first slice is not worth starting threads for.
        alone = is_caller and self._threads > 1
        heartbeat, last_claimed, claimed_at = SLICE, 0, 0.0
        while self._failure is None:
            allowance, started = 0 if alone else heartbeat if limit is None else min(heartbeat, limit), time.monotonic()
            with self._options.gate:
                status = self._schedule(ctypes.addressof(worker), worker.executed + allowance)
            if limit is not None and self._executed() > limit:
                raise KernelFault(self._limit_message(worker, status))
            if status == Status.DONE:
                break
            if status != Status.HEARTBEAT:
                self._answer(status, WaveState.from_address(worker.wave))
            elif alone:
                alone = False
                self._start_helpers()
            else:
                is_quick = time.monotonic() - started < _HEARTBEAT_SECONDS
                heartbeat = min(2 * heartbeat, _LONGEST_HEARTBEAT) if is_quick else heartbeat // 2 + 1
                if worker.claimed != last_claimed or worker.resident < worker.capacity:
                    last_claimed, claimed_at = worker.claimed, started
                elif started - claimed_at > _STUCK_SECONDS:
                    worker.capacity = capacity
        if worker.prepared * self._touched_per_group <= _REUSABLE_BYTES:
            _spare_arenas.append(arena)

    def _answer(self, status: int, wave: WaveState) -> None:
        program = self._program
        if status == Status.UNKNOWN_BLOCK:
            wave.block = program.block(wave.address, wave.mode)
        elif status == Status.HOT:
            program.fuse(wave.block)
        elif status == Status.UNTRANSLATED:
            try:
                program.translate(wave.block)
            except KernelFault as fault:
                raise KernelFault(f"{fault}\n  in {faults.whereabouts(wave)}") from None
        elif status == Status.INTERRUPT:
            if self._hostcalls:
                self._hostcalls.serve(self._options.device_heap)
        else:
            raise self._fault(status, wave)

    def _fault(self, status: int, wave: WaveState) -> Error:
        error = faults.explain(status, wave, self._launch, self._program, self._memory)
        if (
            self._hostcalls
            and self._hostcalls.last_complaint
            and status == Status.STOPPED
            and isinstance(error, KernelFault)
        ):
            error = AssertionFault(f"{self._hostcalls.last_complaint}\n{error}")
            error.assertion = f"{self._hostcalls.last_complaint}\n"
        return error

    def _limit_message(self, worker: Worker, status: int) -> str:
        message = f"the kernel ran past the limit of {self._options.max_instructions:,} instructions"
        if status != Status.HEARTBEAT:
            return message
        wave = WaveState.from_address(worker.wave)
        return f"{message}\n  {faults.next_instruction(wave, self._program)}\n  in {faults.whereabouts(wave)}"


def _take_arena(size: int) -> NDArray[np.uint8]:
    with suppress(IndexError):
        if len(arena := _spare_arenas.pop()) >= size:
            return arena
    return lazy_zeros(size, np.dtype(np.uint8))
