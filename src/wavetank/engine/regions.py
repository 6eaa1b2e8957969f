"""The table through which native code finds a launch's buffers."""

import ctypes
from collections.abc import Sequence

from wavetank.engine.addresses import Buffer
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
        readable = _merged(buffers)
        writable = _merged([buffer for buffer in buffers if buffer.writable])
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


def _merged(buffers: Sequence[Buffer]) -> list[tuple[int, int, int]]:
    """Views of one array that touch or overlap make one region."""
    merged: list[tuple[int, int, int]] = []
    for start, end, to_host in sorted((buffer.start, buffer.end, buffer.to_host) for buffer in buffers):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), to_host)
        elif start < end:
            merged.append((start, end, to_host))
    return merged
