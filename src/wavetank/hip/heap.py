"""Hands out the memory that the program and the emulator share."""

import errno
import mmap
import os
import resource
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from pathlib import Path

import numpy as np

from wavetank.hip.peers import Peers
from wavetank.hip.protocol import DEVICE_SPAN
from wavetank.hip.status import HipError, Status
from wavetank.runtime.device import Device
from wavetank.runtime.memory import PAGE, Allocation, Bytes, whole_pages
from wavetank.support.ulimits import limits_behind

_MIB, _GIB = 1 << 20, 1 << 30
# Slots are far apart, so that an out-of-bounds access hits nothing and the engine finds each in one step. The gap
# narrows as they multiply: these are the gaps up to so many slots. They shrink in proportion if a limit cuts the span.
_GAPS = ((512, 4 * _GIB), (16_384, 64 * _MIB), (1 << 18, 4 * _MIB), (1 << 62, 16 * PAGE))
# A freed slot is not reused until this much has been freed since, so that a stale pointer faults.
_QUARANTINE_SLOTS, _QUARANTINE_BYTES = 64, 64 * _MIB
# Fresh pages are slow to touch, so up to this much freed memory keeps its pages.
_WARM_BYTES = _GIB


class MemoryType(IntEnum):
    """The values of hipMemoryType."""

    UNREGISTERED = 0
    HOST = 1
    DEVICE = 2
    MANAGED = 3


@dataclass(frozen=True, eq=False)
class HeapBlock(Allocation):
    kind: MemoryType
    flags: int
    number: int
    is_internal: bool  # the runtime's, so the program cannot free it
    device: int  # that holds it or, for the other kinds, that was current


@dataclass
class _Slot:
    offset: int
    capacity: int
    warm: int = 0  # the bytes that may still have pages, while it is free
    block: HeapBlock | None = None  # the last that it held


def spare_addresses() -> int:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return 1 << 64
    return max(limit - int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE, 0)


class Heap:
    """One range of addresses serves all devices, each of which has an equal share of the memory."""

    def __init__(self, devices: Sequence[Device], descriptor: int, base: int, *, is_checked: bool = False) -> None:
        """`base` is where the program has mapped the file."""
        self.devices, self.peers = devices, Peers([each.memory for each in devices])
        self.memory, self._is_checked = self.peers.memory, is_checked
        self._span = min(os.fstat(descriptor).st_size, spare_addresses() // 2) & -_MIB
        physical = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
        self._is_limited = self._span // 2 <= physical  # the other half is for gaps, and for rounding slots up
        self.total = min(physical, self._span // 2) // len(devices) & -PAGE  # of each device
        if not self._span:
            raise MemoryError
        self.used = [0] * len(devices)
        self.on_allocate: Callable[[HeapBlock], None] = lambda block: None
        self.on_free: Callable[[HeapBlock], None] = lambda block: None
        self.doomed: set[HeapBlock] = set()  # freed on a stream, or in a graph, and not gone yet
        self.abandoned: deque[HeapBlock] = deque()  # finalizers can run at any moment, so they only leave a note
        self._base, self._mapping = base, mmap.mmap(descriptor, self._span)
        self._mapping.madvise(mmap.MADV_DONTDUMP)
        self._bytes = np.frombuffer(self._mapping, np.uint8)
        self._addresses: list[int] = []
        self._slots: dict[int, _Slot] = {}
        self._top = self._gap()
        self._quarantine: deque[_Slot] = deque()
        self._spare: defaultdict[int, list[_Slot]] = defaultdict(list)
        self._warm = 0
        self._numbers = count(1)

    def allocate(
        self,
        size: int,
        kind: MemoryType,
        flags: int = 0,
        internal_name: str | None = None,
        *,
        device: int,
        granted: Collection[int] = (),
    ) -> HeapBlock:
        """The `granted` devices can reach it without peer access."""
        self.collect()
        span = whole_pages(size)
        if self.used[device] + span > self.total:
            raise self._out_of_memory()
        capacity = 1 << (span - 1).bit_length()
        slot = self._spare[capacity].pop() if self._spare[capacity] else self._new_slot(capacity, span)
        self._warm -= slot.warm
        self.used[device] += span
        number = 0 if internal_name else next(self._numbers)
        name = internal_name or f"allocation {number}, of {size:,} bytes of {kind.name.lower()} memory"
        name += self.peers.suffix("on", device) if kind is MemoryType.DEVICE else ""
        pages = self._bytes[slot.offset : slot.offset + span]
        block = HeapBlock(name, self._base + slot.offset, size, pages, kind, flags, number, bool(internal_name), device)
        # The program writes the other kinds directly, unseen.
        if self._is_checked and kind is MemoryType.DEVICE and not internal_name:
            self.memory.shadows[block.address] = np.full(size, 0xFF, np.uint8)
        self.peers.add(block, device if kind is MemoryType.DEVICE else None, granted)
        slot.block = block
        self.on_allocate(block)
        return block

    def collect(self) -> None:
        while self.abandoned:
            self.free(self.abandoned.popleft())

    def free(self, block: HeapBlock) -> None:
        self.doomed.discard(block)
        if self.memory.live.get(block.address) is not block:
            return  # a reset of the device has taken it
        self.on_free(block)
        self.peers.remove(block)
        self.used[block.device] -= block.pages.size
        slot = self._slots[block.address]
        slot.warm = max(slot.warm, block.pages.size)
        if self._warm + slot.warm > _WARM_BYTES:
            self._mapping.madvise(mmap.MADV_REMOVE, slot.offset, slot.capacity)
            slot.warm = 0
        self._warm += slot.warm
        waiting = self._quarantine
        waiting.append(slot)
        while (
            len(waiting) > _QUARANTINE_SLOTS
            or sum(s.capacity for s in waiting) - waiting[0].capacity > _QUARANTINE_BYTES
        ):
            self._spare[waiting[0].capacity].append(waiting.popleft())

    def blocks(self) -> list[HeapBlock]:
        return [block for block in self.memory.live.values() if isinstance(block, HeapBlock)]

    def block_at(self, address: int) -> HeapBlock | None:
        block = self.last_block_at(address)
        return block if block and self.memory.live.get(block.address) is block else None

    def last_block_at(self, address: int) -> HeapBlock | None:
        """It may have been freed."""
        index = bisect_right(self._addresses, address)
        block = self._slots[self._addresses[index - 1]].block if index else None
        return block if block and address < block.address + block.size else None

    def view(self, address: int, size: int) -> Bytes | None:
        """The bytes, which must lie within one allocation; None if they are in the program's own memory."""
        if not 0 <= address - self._base < self._span:
            return None
        block = self.block_at(address)
        if block is None or address + size > block.address + block.size:
            raise HipError(Status.InvalidValue)
        return block.pages[address - block.address :][:size]

    def shadow(self, address: int) -> Bytes | None:
        """From an address on, the bits that were never written; None where that is not followed."""
        block = self.block_at(address) if self._is_checked else None
        shadow = self.memory.shadows.get(block.address) if block else None
        return shadow[address - block.address :] if block and shadow is not None else None

    def _gap(self) -> int:
        gap = next(gap for most, gap in _GAPS if len(self._slots) < most)
        return whole_pages(gap * self._span // DEVICE_SPAN)

    def _out_of_memory(self) -> HipError:
        limits = limits_behind(errno.ENOMEM) + limits_behind(errno.EFBIG) or " (see ulimit -v and -f)"
        reason = f"the device's {self.total:,} bytes are used up; a limit keeps it that small{limits}"
        return HipError(Status.OutOfMemory, reason if self._is_limited else "")

    def _any_free_slot(self, size: int) -> _Slot:
        """The smallest that will do, once addresses have run out."""
        choices = [(slot, pool) for pool in (*self._spare.values(), self._quarantine) for slot in pool]
        choices = [(slot, pool) for slot, pool in choices if slot.capacity >= size]
        if not choices:
            raise self._out_of_memory()
        slot, pool = min(choices, key=lambda each: each[0].capacity)
        pool.remove(slot)
        return slot

    def _new_slot(self, capacity: int, size: int) -> _Slot:
        if self._top + capacity > self._span:
            if self._top + size > self._span:
                return self._any_free_slot(size)
            capacity = size
        slot = _Slot(self._top, capacity)
        self._top += capacity + self._gap()
        self._slots[self._base + slot.offset] = slot
        self._addresses.append(self._base + slot.offset)
        return slot
