"""One launch: set it up, run it on host threads, and answer what native code cannot do for itself."""

import ctypes
import mmap
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

from wavetank.binary import KernelInfo
from wavetank.engine import abi, faults
from wavetank.engine.addresses import Buffer
from wavetank.engine.hostcall import DeviceHeap, offer_hostcalls
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.lowering.product_plan import STORE_BYTES
from wavetank.engine.program import Image, Program, Variant
from wavetank.engine.regions import Memory
from wavetank.engine.scheduler import SLICE, SchedulerBuilder, scheduler
from wavetank.engine.state import (
    BARRIERS_PER_WORKGROUP,
    REGISTER_BYTES,
    SPARE_ROWS,
    WAVES_OFFSET,
    Launch,
    Status,
    WaveState,
    Worker,
)
from wavetank.errors import Error, KernelFault
from wavetank.isa import File
from wavetank.isa.units import Unit

# Returns to Python are when Ctrl-C and other threads' faults are noticed. Some instructions take a thousand times as
# long as others, so the number between two returns follows the clock.
_HEARTBEAT_SECONDS = 0.02
_LONGEST_HEARTBEAT = 64 * SLICE
# Shared by all threads, for workgroups that wait for each other. Most of each one's place is never touched.
_RESIDENT_BYTES = 150 << 20
# A full GPU holds more than that. The room is doubled only if no workgroup has ended for this long.
_STUCK_SECONDS = 1.0
_RESERVED_BYTES = 2 << 30
_MOST_RESIDENT = 8192
_PAGE = 4096
_REUSABLE_BYTES = 16 << 20

_spare_arenas: list[mmap.mmap] = []


@dataclass(frozen=True, slots=True)
class Options:
    threads: int = 1
    max_instructions: int | None = None
    exact_numerics: bool = False
    count_classes: bool = False
    device_heap: DeviceHeap | None = None
    all_resident: bool = False  # a cooperative launch: any workgroup may wait for all the others
    freed: Iterable[Buffer] = ()  # buffers that are gone, for naming a stray access


@dataclass(frozen=True, slots=True)
class Outcome:
    instructions: int
    by_unit: Mapping[Unit, int]  # empty unless classes were counted


class Dispatch:
    _planes = 1  # copies of each group's place

    def __init__(
        self,
        image: Image,
        kernel: KernelInfo,
        shape: abi.Shape,
        arguments: bytearray,
        buffers: Sequence[Buffer] | Memory,
        options: Options,
    ) -> None:
        descriptor, target = kernel.descriptor, image.code_object.target
        self._options = options
        variant = Variant(descriptor.wave_size, options.exact_numerics, options.count_classes)
        self._program, self._schedule = self._engine_for(image, variant)
        templates = _templates(image, kernel.name, shape.block, shape.cluster)

        waves, row = len(templates.rows), 4 * descriptor.wave_size
        wave_stride = register_offset(File.VECTOR, SPARE_ROWS, descriptor.wave_size) + REGISTER_BYTES
        lds_size = -(-(descriptor.lds_size + shape.dynamic_lds) // target.lds_granule) * target.lds_granule
        lds_offset = WAVES_OFFSET + waves * wave_stride
        scratch_size = abi.scratch_per_lane(kernel)
        vectors = min(descriptor.accum_offset or descriptor.vgprs, target.vgprs_per_wave)
        workgroups = prod(shape.cluster)
        place_size = lds_offset + workgroups * lds_size + waves * scratch_size * descriptor.wave_size
        self._launch = launch = Launch(
            groups=prod(shape.grid) // workgroups,
            grid_x=shape.grid[0] // shape.cluster[0],
            grid_y=shape.grid[1] // shape.cluster[1],
            origin=shape.origin,
            cluster=shape.cluster,
            workgroups=workgroups,
            waves_per_workgroup=waves // workgroups,
            named_barriers=min(descriptor.named_barriers, BARRIERS_PER_WORKGROUP - 2) if waves > workgroups else 0,
            waves=waves,
            wave_stride=wave_stride,
            group_stride=self._planes * place_size,
            lds_offset=lds_offset,
            lds_size=lds_size,
            scratch_offset=lds_offset + workgroups * lds_size,
            scratch_size=scratch_size,
            register_bytes=vectors * row,
            accumulator_bytes=min(max(descriptor.vgprs - vectors, 0), 256) * row,
            id_places=tuple(4 * register for register in templates.id_registers),
            entry=self._program.block(
                image.address + abi.entry_point(kernel), abi.initial_mode(descriptor, ecc_off=image.code_object.ecc_off)
            ),
            blocks=ctypes.addressof(self._program.buckets),
            image=image.address,
        )
        untouched = waves * (wave_stride - descriptor.vgprs * row - 2 * _PAGE)
        self._touched_per_group = self._planes * (place_size - untouched)
        room = min(_RESIDENT_BYTES // (place_size - untouched), _RESERVED_BYTES // place_size, _MOST_RESIDENT)
        self._threads = max(min(options.threads, launch.groups, room), 1)
        self._first_capacity = max(min(-(-room // self._threads), launch.groups), 1)
        self._capacity = min(2 * self._first_capacity, launch.groups)
        launch.claim = max(min(launch.groups // (self._threads * 256), 64), 1)
        if options.all_resident:
            self._first_capacity = self._capacity = launch.groups

        self._hostcalls = offer_hostcalls(kernel, arguments, self._threads * self._capacity * waves)
        own = [*image.buffers, abi.launch_data(kernel, image.address, shape, arguments)]
        # Hidden arguments can be preloaded too, so this follows whatever fills them in.
        self._templates = templates.with_arguments(descriptor, arguments)
        launch.templates = self._templates.ctypes.data
        own += [self._hostcalls.buffer] if self._hostcalls else []
        self._memory = Memory(own, buffers) if isinstance(buffers, Memory) else Memory([*buffers, *own])
        launch.regions = ctypes.addressof(self._memory.buckets)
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
        units = Unit if self._options.count_classes else ()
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
        factors = ctypes.addressof(ctypes.c_char.from_buffer(arena))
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
        error = faults.explain(status, wave, self._launch, self._program, self._memory.buffers, self._options.freed)
        if self._hostcalls and self._hostcalls.last_complaint and status == Status.STOPPED:
            return type(error)(f"{self._hostcalls.last_complaint}\n{error}")
        return error

    def _limit_message(self, worker: Worker, status: int) -> str:
        message = f"the kernel ran past the limit of {self._options.max_instructions:,} instructions"
        if status != Status.HEARTBEAT:
            return message
        wave = WaveState.from_address(worker.wave)
        return f"{message}\n  {faults.next_instruction(wave, self._program)}\n  in {faults.whereabouts(wave)}"


@lru_cache(maxsize=64)
def _templates(image: Image, kernel: str, block: abi.Dimensions, cluster: abi.Dimensions) -> abi.WaveTemplates:
    return abi.wave_templates(image.code_object.kernels[kernel], image.code_object.target, block, cluster)


def _take_arena(size: int) -> mmap.mmap:
    """Memory that costs nothing until it is touched."""
    try:
        arena = _spare_arenas.pop()
        if len(arena) >= size:
            return arena
    except IndexError:
        pass
    arena = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        arena.madvise(mmap.MADV_NOHUGEPAGE)
    return arena
