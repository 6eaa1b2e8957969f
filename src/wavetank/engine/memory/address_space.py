"""The table through which native code finds a launch's buffers."""

import ctypes
from collections.abc import Sequence

from wavetank.engine.memory.host_arrays import Buffer
from wavetank.engine.state import REGION_BUCKETS, Region, region_bucket

_MASK = (1 << 64) - 1
_Buckets = ctypes.c_uint64 * REGION_BUCKETS


class Memory:
    """Buffers, added to those of `base` if there is one. A base can be built once and serve many launches."""

    def __init__(self, buffers: Sequence[Buffer], base: "Memory | None" = None) -> None:
        self.buckets: ctypes.Array[ctypes.c_uint64] = _Buckets.from_buffer_copy(base.buckets) if base else _Buckets()
        self._buffers, self._base = buffers, base
        self._regions: list[Region] = []
        # A search takes the first region that holds the address, so the writable ones go in last, at the front.
        readable = merged_ranges(buffers)
        writable = merged_ranges([buffer for buffer in buffers if buffer.writable])
        for start, end, to_host in sorted(set(readable) - set(writable)):
            self._add(start, end, start, to_host)
        for start, end, to_host in writable:
            self._add(start, end, end, to_host)

    @property
    def buffers(self) -> list[Buffer]:
        return [*(self._base.buffers if self._base else ()), *self._buffers]

    def _add(self, start: int, end: int, writable_end: int, to_host: int) -> None:
        for upper_dword in range(start >> 32, (end - 1 >> 32) + 1):
            bucket = region_bucket(upper_dword)
            self._regions.append(Region(start, end, writable_end, to_host & _MASK, self.buckets[bucket]))
            self.buckets[bucket] = ctypes.addressof(self._regions[-1])


class ChangingMemory(Memory):
    """Writable buffers that come and go one at a time, even while kernels run. They must not overlap.

    A kernel may be walking a chain, so a region is never unlinked. It is emptied, and waits for its address to return.
    """

    def __init__(self) -> None:
        super().__init__(())
        self._present: dict[int, Buffer] = {}
        self._by_place: dict[tuple[int, int], Region] = {}

    @property
    def buffers(self) -> list[Buffer]:
        return list(self._present.values())

    def add(self, buffer: Buffer) -> None:
        self._present[buffer.start] = buffer
        self._set_end(buffer, buffer.end)

    def remove(self, buffer: Buffer) -> None:
        del self._present[buffer.start]
        self._set_end(buffer, buffer.start)

    def _set_end(self, buffer: Buffer, end: int) -> None:
        for upper_dword in range(buffer.start >> 32, (buffer.end - 1 >> 32) + 1):
            region = self._by_place.get((buffer.start, upper_dword))
            if region is None:
                bucket = region_bucket(upper_dword)
                region = self._by_place[buffer.start, upper_dword] = Region(buffer.start, chain=self.buckets[bucket])
                self.buckets[bucket] = ctypes.addressof(region)
            region.to_host, region.writable_end, region.end = buffer.to_host & _MASK, end, end


def merged_ranges(buffers: Sequence[Buffer]) -> list[tuple[int, int, int]]:
    """Views of one array that touch or overlap make one region. Ranges that lie apart on the host stay apart."""
    merged: list[tuple[int, int, int]] = []
    for to_host, start, end in sorted((buffer.to_host, buffer.start, buffer.end) for buffer in buffers):
        if merged and to_host == merged[-1][2] and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), to_host)
        elif start < end:
            merged.append((start, end, to_host))
    return sorted(merged)
