"""Memory that a runtime in the program's own process did not allocate, and that kernels reach where it is."""

import ctypes
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wavetank.hip.heap import Heap, HeapBlock, MemoryType
from wavetank.hip.host_register import Range, RegisteredMemory
from wavetank.hip.status import Status, require
from wavetank.runtime.memory import Allocation, Buffer, Bytes, DeviceBlock


@dataclass(frozen=True, eq=False)
class LentBlock(HeapBlock):
    """Device memory of another allocator's, which keeps its own record of what is unwritten."""

    block: DeviceBlock

    @cached_property
    def buffer(self) -> Buffer:
        end = self.address + self.pages.size
        return Buffer(self.name, self.address, self.address, end, 0, True, self.pages, block=self.block)


class LendingHeap(Heap):
    _lent: tuple[list[int], list[LentBlock]] = [], []  # replaced whole, since streams' threads read it

    @property
    def lent(self) -> list[LentBlock]:
        return self._lent[1]

    def lend(self, blocks: Iterable[LentBlock]) -> None:
        """These, and no others."""
        ordered = sorted(blocks, key=lambda each: each.address)
        self._lent = [each.address for each in ordered], ordered

    def block_at(self, address: int) -> HeapBlock | None:
        return self._lent_at(address) or super().block_at(address)

    def last_block_at(self, address: int) -> HeapBlock | None:
        return self._lent_at(address) or super().last_block_at(address)

    def view(self, address: int, size: int) -> Bytes | None:
        if (lent := self._lent_at(address)) is None:
            return super().view(address, size)
        require(address + size <= lent.address + lent.size)
        return lent.pages[address - lent.address :][:size]

    def shadow(self, address: int) -> Bytes | None:
        if (lent := self._lent_at(address)) is None:
            return super().shadow(address)
        return None if lent.block.is_written else lent.block.shadow()[address - lent.address :]

    def _lent_at(self, address: int) -> LentBlock | None:
        addresses, blocks = self._lent
        index = bisect_right(addresses, address)
        return blocks[index - 1] if index and address < addresses[index - 1] + blocks[index - 1].size else None


class OwnMemory(RegisteredMemory):
    """No page has to move for hipHostRegister. So the host's own accesses to these ranges are not watched."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._blocks: dict[int, HeapBlock] = {}

    def add(self, new: Range) -> None:
        self._require_free(new)
        pages = np.ctypeslib.as_array((ctypes.c_uint8 * new.size).from_address(new.address))
        name = f"{new.size:,} bytes of registered host memory"
        self._ranges[new.address] = new
        self._blocks[new.address] = HeapBlock(
            name, new.address, new.size, pages, MemoryType.HOST, new.flags, 0, True, 0
        )

    def remove(self, address: int) -> None:
        require(self._ranges.pop(address, None), Status.HostMemoryNotRegistered)
        del self._blocks[address]

    def clear(self, device: int) -> None:
        """There is only one."""
        self._ranges.clear()
        self._blocks.clear()

    def memory_at(self, address: int) -> Allocation | None:
        return self._blocks[found.address] if (found := self.range_at(address)) else None

    def allocations(self) -> list[Allocation]:
        return list(self._blocks.values())
