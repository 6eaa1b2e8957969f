"""Launches on memory that stays on the device from one launch to the next, as a HIP program's does."""

import re
import struct
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray

from wavetank.api.running import all_cores, profiling_for
from wavetank.api.shapes import whole_number
from wavetank.binary import KernelInfo
from wavetank.checks.findings import FindingLog
from wavetank.engine.abi import Shape
from wavetank.engine.addresses import Buffer, buffer_of
from wavetank.engine.dispatch import Dispatch, Options, Outcome
from wavetank.engine.program import Image
from wavetank.engine.regions import ChangingMemory, Memory
from wavetank.errors import KernelFault
from wavetank.isa.units import Unit
from wavetank.profile.report import Profile

PAGE = 4096
_FREES_REMEMBERED = 1024
# What the device library's grid barrier reads: there is one grid, of so many work-items and workgroups.
_GRID_SYNC = struct.Struct("<8xIIQQ8xI4x")

Bytes = NDArray[np.uint8]


def whole_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE


@dataclass(frozen=True, eq=False)
class Allocation:
    name: str
    address: int
    size: int  # exactly as asked for
    pages: Bytes  # from the address to the end of its last page

    @staticmethod
    def private(name: str, address: int, size: int, end: int) -> "Allocation":
        """Zeros up to the address `end`, aligned on the host as they are on the device, as atomics need."""
        room = np.zeros(end - address + PAGE, np.uint8)
        return Allocation(name, address, size, room[(address - room.ctypes.data) % PAGE :][: end - address])

    @cached_property
    def buffer(self) -> Buffer:
        """Library kernels read a little past their arrays, which hardware allows up to the end of the page."""
        name = self.name if self.size == self.pages.size else f"the last page of {self.name}"
        to_host = self.pages.ctypes.data - self.address
        return Buffer(name, self.address, self.address, self.address + self.pages.size, to_host, True, self.pages)

    def exact_buffer(self, shadow: Bytes | None = None) -> Buffer:
        to_shadow = None if shadow is None else shadow.ctypes.data - self.address
        return replace(
            self.buffer, name=self.name, end=self.address + self.size, owner=(self, shadow), to_shadow=to_shadow
        )


class DeviceMemory:
    def __init__(self) -> None:
        self.live: dict[int, Allocation] = {}
        self.recently_freed: deque[Allocation] = deque(maxlen=_FREES_REMEMBERED)
        self.regions = ChangingMemory()
        self.shadows: dict[int, Bytes] = {}  # for checked launches: the bits of an allocation that were never written

    def add(self, allocation: Allocation) -> None:
        self.live[allocation.address] = allocation
        self.regions.add(allocation.buffer)

    def remove(self, allocation: Allocation) -> None:
        self.recently_freed.append(self.live.pop(allocation.address))
        self.regions.remove(allocation.buffer)
        self.shadows.pop(allocation.address, None)

    def exact_buffers(self) -> list[Buffer]:
        return [each.exact_buffer(self.shadows.get(each.address)) for each in list(self.live.values())]


@dataclass(frozen=True, slots=True)
class KernelCall:
    image: Image
    kernel: KernelInfo
    shape: Shape
    arguments: bytes
    is_cooperative: bool = False


@dataclass(frozen=True, slots=True)
class Result:
    instructions: int
    seconds: float
    by_unit: Mapping[Unit, int]
    profile: Profile | None = None


def launch_options(threads: int | None, max_instructions: int | None, *, count_classes: bool = False) -> Options:
    threads = all_cores() if threads is None else whole_number("threads", threads, 1, 1 << 63)
    limit = None if max_instructions is None else whole_number("max_instructions", max_instructions, 0, 1 << 63)
    return Options(threads, limit, count_classes=count_classes)


def dispatch(
    call: KernelCall,
    memory: DeviceMemory,
    options: Options,
    borrowed: Sequence[Allocation] = (),
    log: FindingLog | None = None,
    profile: object = False,
) -> Result:
    """`borrowed` is memory that is on the device for this launch only. With a `log`, the launch is checked."""
    started = time.perf_counter()
    arguments, extras = bytearray(call.arguments), [each.exact_buffer() if log else each.buffer for each in borrowed]
    if call.is_cooperative:
        options = replace(options, all_resident=True)
        extras.append(_offer_grid_sync(call, arguments))
    regions = Memory(extras, memory.regions) if extras else memory.regions
    profiling = profiling_for(call.image, call.kernel, call.shape, profile)

    def run(shape: Shape) -> Outcome:
        if log is None and profiling is None:
            return Dispatch(call.image, call.kernel, shape, arguments, regions, options).run()
        from wavetank.api.observing import run_observed

        buffers = [*memory.exact_buffers(), *extras] if log else regions
        freed = [each.exact_buffer() for each in list(memory.recently_freed)] if log else []
        return run_observed(
            call.image, call.kernel, shape, arguments, buffers, options, log=log, freed=freed, profiling=profiling
        )

    try:
        outcomes = [run(shape) for shape in _parts(call.shape)]
    except KernelFault as fault:
        raise KernelFault(f"{fault}{_note_on_freed_memory(str(fault), memory)}") from None
    by_unit = {unit: sum(outcome.by_unit[unit] for outcome in outcomes) for unit in outcomes[0].by_unit}
    made = profiling.finish() if profiling else None
    return Result(sum(outcome.instructions for outcome in outcomes), time.perf_counter() - started, by_unit, made)


def _parts(shape: Shape) -> Iterator[Shape]:
    """The full workgroups, and then those that each edge and corner of the grid cuts short."""
    if shape.items is None:
        yield shape
        return
    axes = [
        [(0, items // size, size), (items // size, 1, items % size)]
        for items, size in zip(shape.items, shape.block, strict=True)
    ]
    for choice in product(*axes):
        origin, grid, block = zip(*choice, strict=True)
        if all(grid) and all(block):
            yield replace(shape, origin=origin, grid=grid, block=block, full_block=shape.block)


def _offer_grid_sync(call: KernelCall, arguments: bytearray) -> Buffer:
    groups, items = prod(call.shape.grid), prod(call.shape.block)
    state = np.frombuffer(bytearray(_GRID_SYNC.pack(0, 1, 0, groups * items, groups)), np.uint8)
    buffer = buffer_of(state, "the grid's barrier")
    for argument in call.kernel.arguments or ():
        if argument.kind == "hidden_multigrid_sync_arg" and argument.size == 8:
            struct.pack_into("<Q", arguments, argument.offset, buffer.address)
    return buffer


def _note_on_freed_memory(report: str, memory: DeviceMemory) -> str:
    if stray := re.search(r"at (0x\w+) is out of bounds", report):
        for freed in reversed(list(memory.recently_freed)):
            if 0 <= int(stray[1], 16) - freed.address < freed.size:
                return f"\n  the address was in {freed.name}, which has been freed"
    return ""
