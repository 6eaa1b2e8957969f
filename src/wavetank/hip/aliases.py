"""Accesses to physical memory that is mapped at several addresses, by their offsets in it, so that they compare."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from wavetank.checks.streams.accesses import READS, WRITES, Access
from wavetank.checks.streams.spans import Spans
from wavetank.hip.heap import Heap
from wavetank.hip.reservations import Mapping, Physical, Reservation


class PhysicalAccesses:
    """Of one operation, once it has run. An unmapping is left out, since it concerns only its own addresses."""

    def __init__(self, heap: Heap, accesses: Iterable[Access]) -> None:
        self._found: dict[Physical, list[tuple[Mapping, Access]]] = {}
        for access in accesses:
            reservation = heap.reservation_at(access.memory.address)
            if isinstance(reservation, Reservation) and access.mode in READS | WRITES:
                start, end = int(access.spans.starts[0]), int(access.spans.ends[-1])
                for mapping in reservation.within(start, end - start):
                    if mapping.physical.mappings > 1 and (part := _part_in(mapping, access)).spans:
                        self._found.setdefault(mapping.physical, []).append((mapping, part))

    def __iter__(self) -> Iterator[Access]:
        return (access for found in self._found.values() for _, access in found)

    def conflict(self) -> bool:
        """Whether a byte is written through one mapping and touched through another."""
        return any(
            here is not there and {first.mode, second.mode} & WRITES and first.spans.overlaps(second.spans)
            for found in self._found.values()
            for (here, first), (there, second) in combinations(found, 2)
        )


def _part_in(mapping: Mapping, access: Access) -> Access:
    base = mapping.block.address
    starts, ends = access.spans.within(base, mapping.end)
    return Access(
        mapping.physical, access.mode, Spans(starts - base, ends - base), lambda at: access.site_at(base + at)
    )
