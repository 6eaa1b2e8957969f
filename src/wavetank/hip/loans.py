"""Bytes that the runtime owns and that the program reads through a pointer, such as a kernel node's arguments."""

import weakref
from collections import defaultdict
from dataclasses import dataclass

from wavetank.hip.heap import Heap
from wavetank.runtime.memory import Bytes

_SMALLEST, _CHUNK = 64, 1 << 16


@dataclass(eq=False)
class Loan:
    """The bytes are the program's to use for as long as this object lives."""

    address: int
    data: Bytes

    def write(self, data: bytes) -> int:
        self.data.data[: len(data)] = data
        return self.address


class Loans:
    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._spare: defaultdict[int, list[tuple[int, Bytes]]] = defaultdict(list)  # by size

    def lend(self, size: int, previous: Loan | None = None) -> Loan:
        """`previous` is used again if it is large enough, so that pointers into it stay good."""
        if previous and previous.data.size >= size:
            return previous
        size = 1 << (max(size, _SMALLEST) - 1).bit_length()
        spare = self._spare[size]
        if not spare:
            address, chunk = self._heap.set_aside(max(size, _CHUNK))
            spare += [(address + at, chunk[at : at + size]) for at in range(0, chunk.size, size)]
        loan = Loan(*(place := spare.pop()))
        weakref.finalize(loan, spare.append, place)
        return loan

    def holding(self, data: bytes) -> Loan:
        loan = self.lend(len(data))
        loan.write(data)
        return loan
