"""Launches on memory that stays on the device from one launch to the next, as a HIP program's does."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from wavetank.checks.findings import FindingLog
from wavetank.engine.execution import Options
from wavetank.engine.memory.address_space import ChangingMemory, Memory
from wavetank.engine.memory.host_arrays import Buffer, buffer_of
from wavetank.runtime.dispatching import KernelCall, Result, run_call

PAGE = 4096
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
    is_writable: bool = field(default=True, kw_only=True)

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
        end = self.address + self.pages.size
        return Buffer(name, self.address, self.address, end, to_host, self.is_writable, self.pages)

    def exact_buffer(self, shadow: Bytes | None = None) -> Buffer:
        to_shadow = None if shadow is None else shadow.ctypes.data - self.address
        return replace(
            self.buffer, name=self.name, end=self.address + self.size, owner=(self, shadow), to_shadow=to_shadow
        )


class DeviceMemory:
    def __init__(self) -> None:
        self.live: dict[int, Allocation] = {}
        self.freed: dict[int, Buffer] = {}  # until their addresses are used again
        self.regions = ChangingMemory()
        self.shadows: dict[int, Bytes] = {}  # for checked launches: the bits of an allocation that were never written

    def add(self, allocation: Allocation) -> None:
        self.live[allocation.address] = allocation
        self.freed.pop(allocation.address, None)
        self.regions.add(allocation.buffer)

    def remove(self, allocation: Allocation) -> None:
        self.freed[allocation.address] = self.live.pop(allocation.address).exact_buffer()
        self.regions.remove(allocation.buffer)
        self.shadows.pop(allocation.address, None)

    def exact_buffers(self) -> list[Buffer]:
        return [each.exact_buffer(self.shadows.get(each.address)) for each in list(self.live.values())]


def dispatch(
    call: KernelCall,
    memory: DeviceMemory,
    options: Options,
    registered: Sequence[Allocation] = (),
    log: FindingLog | None = None,
    profile: object = False,
) -> Result:
    """`registered` is host memory that the launch can reach too. With a `log`, the launch is checked."""
    extras = [each.exact_buffer() if log else each.buffer for each in registered]
    options = replace(options, all_resident=call.is_cooperative, freed=memory.freed.values())
    if call.is_cooperative:
        call, barrier = _with_grid_sync(call)
        extras.append(barrier)
    if log:
        return run_call(call, [*memory.exact_buffers(), *extras], options, log, profile)
    return run_call(call, Memory(extras, memory.regions) if extras else memory.regions, options, None, profile)


def _with_grid_sync(call: KernelCall) -> tuple[KernelCall, Buffer]:
    groups, items = prod(call.shape.grid), prod(call.shape.block)
    state = np.frombuffer(bytearray(_GRID_SYNC.pack(0, 1, 0, groups * items, groups)), np.uint8)
    buffer, arguments = buffer_of(state, "the grid's barrier"), bytearray(call.arguments)
    for argument in call.kernel.arguments or ():
        if argument.kind == "hidden_multigrid_sync_arg" and argument.size == 8:
            struct.pack_into("<Q", arguments, argument.offset, buffer.address)
    return replace(call, arguments=bytes(arguments)), buffer
