"""The program's own memory, once hipHostRegister has opened it to kernels.

It cannot be shared, so each launch borrows a copy, and the bytes that the kernel changes are written back.
"""

import struct
from dataclasses import dataclass

import numpy as np

from wavetank.api.resident import Allocation, Bytes, whole_pages
from wavetank.hip.program import ProgramMemory
from wavetank.hip.status import Status, require

_MOST_SEPARATE_WRITES = 4096


@dataclass
class Range:
    address: int
    size: int
    flags: int
    is_exposed: bool = False  # most ranges only serve copies, and need never be borrowed


class RegisteredMemory:
    def __init__(self, memory: ProgramMemory) -> None:
        self._memory = memory
        self.ranges: dict[int, Range] = {}

    def add(self, new: Range) -> None:
        require(new.size and self._memory.peek(new.address, 1) and self._memory.peek(new.address + new.size - 1, 1))
        for old in self.ranges.values():
            is_apart = old.address + old.size <= new.address or new.address + new.size <= old.address
            require(is_apart, Status.HostMemoryAlreadyRegistered)
        self.ranges[new.address] = new

    def range_at(self, address: int) -> Range | None:
        return next((each for each in self.ranges.values() if 0 <= address - each.address < each.size), None)

    def borrow(self, arguments: bytes) -> dict[Allocation, Bytes]:
        """The copies for one launch, each with what it holds now."""
        if not self.ranges:
            return {}
        for start in range(0, len(arguments) - 7, 4):
            if mentioned := self.range_at(*struct.unpack_from("<Q", arguments, start)):
                mentioned.is_exposed = True
        copies = {}
        exposed = sorted((each.address, each.size) for each in self.ranges.values() if each.is_exposed)
        for (address, size), (following, _) in zip(exposed, [*exposed[1:], (1 << 64, 0)], strict=False):
            end = min(whole_pages(address + size), following)
            copy = Allocation.private(f"{size:,} bytes of registered host memory", address, size, end)
            copy.pages[:] = copies[copy] = self._memory.read_array(address, end - address)
        return copies

    def give_back(self, copies: dict[Allocation, Bytes]) -> None:
        for copy, before in copies.items():
            after = copy.pages[: copy.size]
            changed = after != before[: copy.size]
            edges = np.flatnonzero(np.diff(changed, prepend=False, append=False)).tolist()
            if len(edges) > 2 * _MOST_SEPARATE_WRITES:
                # Between the changes goes what is there now, since the host may have written it meanwhile.
                after = np.where(changed, after, self._memory.read_array(copy.address, copy.size))
                edges = [edges[0], edges[-1]]
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                self._memory.write(copy.address + start, after[start:end].data)
