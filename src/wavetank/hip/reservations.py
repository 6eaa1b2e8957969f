"""Ranges of addresses into which files are mapped: virtual memory management, and other processes' memory.

Physical memory is a file with no name, so it can be mapped at several addresses and in several processes. Under
--check, which of its bits were never written is in a file too, and goes wherever the memory does.
"""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from wavetank.hip.client_process import Service
from wavetank.hip.handles import Handle
from wavetank.hip.heap import Heap, HeapBlock, MemoryType
from wavetank.hip.protocol import Action
from wavetank.hip.shared_files import READABLE_AND_WRITABLE, File, Place, blank, map_over
from wavetank.hip.status import HipError, Status, require
from wavetank.runtime.memory import Allocation, Withheld, whole_pages

NO_ACCESS, READ_ONLY, READ_WRITE = 0, 1, 3  # the values of hipMemAccessFlags


@dataclass(eq=False)
class Physical(Handle):
    IF_INVALID = Status.InvalidValue
    name, address = "physical memory that is mapped at several addresses", 0  # for the checks
    device: int = field()
    size: int
    kind: MemoryType
    place: Place
    shadow: Place | None
    properties: bytes = b""  # its hipMemAllocationProp
    account: HeapBlock | None = None  # which counts against the device's memory, unless this was imported
    lock: File | None = None  # what tells another process that this one still uses its memory
    references: int = 1  # the program's
    mappings: int = 0


@dataclass(eq=False)
class Mapping:
    block: HeapBlock
    physical: Physical
    access: dict[int, int] = field(default_factory=dict)  # by device

    @property
    def end(self) -> int:
        return self.block.address + self.block.size


class Reservation:
    """Kernels see each run of adjacent mappings that allow the same access as one allocation."""

    def __init__(self, heap: Heap, pager: Service, size: int, alignment: int, name: str, device: int) -> None:
        self._heap, self._pager = heap, pager
        self.block = heap.reserve(self, size, alignment, name, device)
        self.mappings: list[Mapping] = []  # in the order of their addresses
        self.shadow = blank(self.block.pages.size) if heap.is_checked else None
        self._runs: list[dict[int, Allocation]] = [{} for _ in heap.devices]
        self._gaps: list[list[int]] = [[] for _ in heap.devices]  # the address of each
        self._clear(self.block, 0)
        self.publish()

    def mapping_at(self, address: int) -> Mapping | None:
        index = bisect_right(self.mappings, address, key=lambda each: each.block.address)
        return self.mappings[index - 1] if index and address < self.mappings[index - 1].end else None

    def block_at(self, address: int) -> HeapBlock | None:
        mapping = self.mapping_at(address)
        return mapping.block if mapping else None

    def within(self, address: int, size: int) -> list[Mapping]:
        """Those that overlap the range."""
        first = bisect_right(self.mappings, address, key=lambda each: each.end)
        return self.mappings[
            first : bisect_right(self.mappings, address + size - 1, key=lambda each: each.block.address)
        ]

    def tiling(self, address: int, size: int) -> list[Mapping]:
        """The mappings that make up the range exactly."""
        found = self.within(address, size)
        if not (found and _covers(found, address, size) and found[-1].end - found[0].block.address == size):
            raise HipError(Status.InvalidValue, "the range must be made of whole mappings, with no gap between them")
        return found

    def refusal(self, address: int, size: int) -> str:
        """Why a copy or fill cannot touch the range; empty if it can."""
        found = self.within(address, size)
        if not (found and _covers(found, address, size)):
            return f"a part of {self.block.name} that is not mapped"
        if not all(any(each.access.values()) for each in found):
            return f"a part of {self.block.name} that hipMemSetAccess has not opened"
        return ""

    def map(self, address: int, size: int, physical: Physical) -> Mapping:
        whole = self.block
        require(address + size <= whole.address + whole.size and not self.within(address, size))
        part = slice(address - whole.address, address - whole.address + whole_pages(size))
        block = HeapBlock(
            whole.name, address, size, whole.pages[part], physical.kind, 0, whole.number, True, physical.device
        )
        self._place(block, physical.place, READABLE_AND_WRITABLE)
        if self.shadow is not None:
            map_over(self.shadow[part], physical.shadow)
        mapping = Mapping(block, physical)
        self.mappings.insert(bisect_right(self.mappings, address, key=lambda each: each.end), mapping)
        physical.mappings += 1
        return mapping

    def unmap(self, gone: Sequence[Mapping]) -> None:
        """No kernel may be running."""
        going = set(gone)
        self.mappings = [each for each in self.mappings if each not in going]
        self.publish()
        for mapping in gone:
            self._clear(mapping.block, 0)
            if self.shadow is not None:
                map_over(self.shadow[mapping.block.address - self.block.address :][: mapping.block.pages.size], None)
            mapping.physical.mappings -= 1
            discard_if_unused(self._heap, mapping.physical)

    def close(self) -> None:
        self.unmap(self.mappings)
        for device in range(len(self._gaps)):
            self._withhold(device, ())
        self._clear(self.block, READABLE_AND_WRITABLE)
        self._heap.unreserve(self)

    def only_grows(self) -> bool:
        """Whether `publish` would take nothing away, even for a moment, so that kernels may run meanwhile."""
        for device, published in enumerate(self._runs):
            runs = {each.address: each for each in self._runs_for(device)}
            for address, old in published.items():
                new = runs.get(address)
                if new is None or new.size < old.size or new.is_writable != old.is_writable:
                    return False
        return True

    def publish(self) -> None:
        """Bring what each device's kernels can reach up to date."""
        is_growing = self.only_grows()
        for emulator, published in zip(self._heap.devices, self._runs, strict=True):
            while published and not is_growing:
                emulator.memory.remove(run := published.popitem()[1])
                del emulator.memory.freed[run.address]
        for device, (emulator, published) in enumerate(zip(self._heap.devices, self._runs, strict=True)):
            for run in self._runs_for(device):
                if self.shadow is not None:
                    emulator.memory.shadows[run.address] = self.shadow[run.address - self.block.address :]
                published[run.address] = run
                emulator.memory.add(run)
            edges = [edge for start, run in sorted(published.items()) for edge in (start, start + run.pages.size)]
            edges = [self.block.address, *edges, self.block.address + self.block.pages.size]
            self._withhold(device, zip(edges[::2], edges[1::2], strict=True))

    def _withhold(self, device: int, gaps: Iterable[tuple[int, int]]) -> None:
        """So that a fault between the runs says what is wrong."""
        unreachable = self._heap.devices[device].memory.freed
        while self._gaps[device]:
            unreachable.pop(self._gaps[device].pop(), None)
        reason = (
            f"where nothing is mapped that {f'device {device}' if len(self._gaps) > 1 else 'the device'} may access"
        )
        fix = "map memory there with hipMemMap, and then open it with hipMemSetAccess"
        for start, end in gaps:
            if start < end:
                unreachable[start] = Withheld(
                    self.block.name, start, start, end, 0, False, None, reason=reason, fix=fix
                )
                self._gaps[device].append(start)

    def _runs_for(self, device: int) -> Iterator[Allocation]:
        runs: list[list[int]] = []
        for each in self.mappings:
            access = each.access.get(device, NO_ACCESS)
            if runs and runs[-1][1:] == [each.block.address, access]:
                runs[-1][1] = each.end
            elif access:
                runs.append([each.block.address, each.end, access])
        whole = self.block
        for start, end, access in runs:
            name = whole.name if end - start == whole.size else f"the mapped and accessible part of {whole.name}"
            pages = whole.pages[start - whole.address : whole_pages(end - whole.address)]
            yield Allocation(name, start, end - start, pages, is_writable=access == READ_WRITE)

    def _clear(self, block: HeapBlock, protection: int) -> None:
        """The heap's own pages come back. The program is kept out of them, but a copy that is under way is not."""
        self._place(block, Place(self._heap.file, self._heap.offset_of(block.address)), protection)

    def _place(self, block: HeapBlock, place: Place, protection: int) -> None:
        operands = block.address, block.pages.size, place.offset, protection
        if error := self._pager.order(Action.MAP, *operands, descriptor=place.file.descriptor):
            raise OSError(error, os.strerror(error))
        map_over(block.pages, place)


def discard_if_unused(heap: Heap, physical: Physical) -> None:
    if physical.account and not (physical.references or physical.mappings):
        heap.refund(physical.account)
        physical.account = None


def _covers(mappings: Sequence[Mapping], address: int, size: int) -> bool:
    is_unbroken = all(first.end == second.block.address for first, second in pairwise(mappings))
    return is_unbroken and mappings[0].block.address <= address and address + size <= mappings[-1].end
