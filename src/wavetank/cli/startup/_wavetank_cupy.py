"""Under the checks, each of CuPy's arrays gets an allocation of its own, so that its bounds are known.

Plain hipMalloc and hipFree would not do. hipFree waits for the device, which hides races, and a captured graph goes on
using its temporaries. This file may run in a Python that has no wavetank.
"""

from __future__ import annotations

import threading
from collections import deque
from typing import Any

_MOST_KEPT, _MOST_KEPT_BYTES = 1024, 256 << 20  # of freed blocks


class _Block:
    def __init__(self, memory: Any, purpose: tuple[int, int, int]) -> None:
        self.memory, self.purpose = memory, purpose  # a device, a stream and a size


class _Lease:
    def __init__(self, block: _Block, freed: Any) -> None:
        self._block, self._freed = block, freed

    def __del__(self) -> None:
        self._freed.append(self._block)  # this can run at any moment, so it only leaves a note


class _Allocator:
    def __init__(self, cuda: Any) -> None:
        self._cuda, self._lock = cuda, threading.RLock()
        self._freed: deque[_Block] = deque()
        self._kept: dict[tuple[int, int, int], list[_Block]] = {}
        self._captured: list[_Block] = []
        self._count = self._bytes = 0
        self._has_streams = False

    def allocate(self, size: int) -> Any:
        cuda = self._cuda
        if not size:
            return cuda.MemoryPointer(cuda.Memory(0), 0)
        device, stream = cuda.get_device_id(), cuda.get_current_stream().ptr
        is_capturing = bool(stream) and cuda.get_current_stream().is_capturing()
        with self._lock:
            self._has_streams |= bool(stream)
            block = self._take((device, stream, size), may_release=not is_capturing)
        lease = _Lease(block, self._captured if is_capturing else self._freed)
        return cuda.MemoryPointer(cuda.UnownedMemory(block.memory.ptr, size, lease, device), 0)

    def _take(self, purpose: tuple[int, int, int], *, may_release: bool) -> _Block:
        while self._freed:
            block = self._freed.popleft()
            self._kept.setdefault(block.purpose, []).append(block)
            self._count, self._bytes = self._count + 1, self._bytes + block.memory.size
        # The pool hands a block out again on its stream, and so can race with another. Otherwise a new block is
        # better, since its bytes count as unwritten.
        if self._has_streams and self._kept.get(purpose):
            self._count, self._bytes = self._count - 1, self._bytes - purpose[2]
            return self._kept[purpose].pop()
        if may_release and (self._count > _MOST_KEPT or self._bytes > _MOST_KEPT_BYTES):
            self._kept, self._count, self._bytes = {}, 0, 0
        return _Block(self._cuda.Memory(purpose[2]), purpose)


def replace_pool(cupy: Any) -> None:
    cupy.cuda.set_allocator(_Allocator(cupy.cuda).allocate)
