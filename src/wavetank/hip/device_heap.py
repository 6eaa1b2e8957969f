"""The memory behind malloc and new in kernels."""

import threading
from bisect import insort
from functools import partial

from wavetank.hip.heap import Heap, HeapBlock, MemoryType
from wavetank.runtime.memory import PAGE

_STATE_BYTES = 128 * 1024
_SLAB = 2 << 20  # the device library finds a small object's slab by rounding its address down to this


class DeviceHeap:
    """The device library keeps small objects itself, and asks the host for slabs and for large objects."""

    def __init__(self, heap: Heap, device: int) -> None:
        self.limit = 256 << 20
        self._heap, self._device, self._lock = heap, device, threading.Lock()
        self._blocks: list[HeapBlock] = []
        self._taken: list[tuple[int, int]] = []

    @property
    def is_started(self) -> bool:
        return bool(self._blocks)

    def owns(self, memory: object) -> bool:
        return memory in self._blocks

    def state(self) -> int:
        """The address that kernels are given. A running kernel sees no new allocations, so the pool is made now."""
        if not self._blocks:
            allocate = partial(self._heap.allocate, kind=MemoryType.DEVICE, device=self._device)
            pool = allocate(self.limit + _SLAB, internal_name="the device heap")
            self._blocks = [allocate(_STATE_BYTES, internal_name="the device heap's state"), pool]
            self._blocks[0].pages[:] = 0
        return self._blocks[0].address

    def serve(self, address: int, size: int) -> int:
        """Free an address or, given none, allocate. The answer is 0 if there is no room."""
        with self._lock:
            if address:
                self._taken = [each for each in self._taken if each[0] != address]
                return 0
            pool, alignment = self._blocks[1], _SLAB if size >= _SLAB else PAGE
            start = pool.address
            for taken, end in [*self._taken, (pool.address + pool.size, 0)]:
                start = -(-start // alignment) * alignment
                if start + size <= taken:
                    insort(self._taken, (start, start + size))
                    return start
                start = end
            return 0

    def reset(self) -> None:
        for block in self._blocks:
            self._heap.free(block)
        self._blocks, self._taken = [], []
