"""The memory behind torch's storages, and the one habit of its caching allocator that a program can go wrong by.

A freed block may go at once to the next tensor that is made on the same stream, though another stream is still using
it. Only such blocks are kept and handed out again here, so that `stream-race` sees both tensors' accesses.
"""

import weakref
from collections import deque
from dataclasses import dataclass
from itertools import count

import numpy as np

from wavetank.pytorch import ordering, state
from wavetank.pytorch.stream_races import TensorMemory
from wavetank.pytorch.user_lines import user_line
from wavetank.runtime.memory import Bytes, DeviceBlock

_GRANULE = 512  # torch's caching allocator aligns and counts by this
_MOST_KEPT = 64


@dataclass
class Usage:
    """One of torch's memory statistics."""

    current: int = 0
    peak: int = 0
    allocated: int = 0
    freed: int = 0

    def add(self, amount: int) -> None:
        self.current += amount
        self.peak = max(self.peak, self.current)
        self.allocated, self.freed = self.allocated + max(amount, 0), self.freed + max(-amount, 0)


class TensorBlock(DeviceBlock):
    def __init__(self, granules: Bytes, memory: TensorMemory, *, is_written: bool) -> None:
        super().__init__(granules[: memory.size], is_written=is_written)
        self.granules, self.memory = granules, memory
        self.is_overwritten = False  # it is an output of a graph tree's earlier step

    def refuse_if_overwritten(self) -> None:
        if self.is_overwritten:
            raise RuntimeError(
                "Error: accessing tensor output of CUDAGraphs that has been overwritten by a subsequent run, as on a "
                "GPU (wavetank). Clone the tensor outside torch.compile, before the next step"
            )


class Lease:
    """A block is free once this has gone, though queued work may keep its bytes alive for longer."""


bytes_in_use, blocks_in_use = Usage(), Usage()
live: dict[int, TensorBlock] = {}  # by address
version, _versions = 0, count(1)  # of that
_freed: deque[TensorBlock] = deque(maxlen=_MOST_KEPT)  # finalizers can run at any moment, so they only leave a note
_kept: deque[TensorBlock] = deque(maxlen=_MOST_KEPT)


def allocate(size: int, *, is_written: bool) -> tuple[TensorBlock, Lease]:
    rounded, thread, capture = -(-size // _GRANULE) * _GRANULE, state.this_thread, state.capture()
    stream = None if capture or thread.is_displaced or thread.replayed_line is not None else thread.stream
    if (_freed or _kept) and stream is not None and (old := _take(rounded, stream)):
        granules, memory = old.granules, old.memory
        memory.size, memory.line, memory.reused = size, user_line(), ordering.order.tick()
    else:
        padded = np.empty(rounded + 2 * _GRANULE, np.uint8)  # so that an overrun does not reach the next tensor at once
        granules = padded[-padded.ctypes.data % _GRANULE :][:rounded]
        memory = TensorMemory(granules.ctypes.data, size, user_line(), stream, weakref.ref(granules))
    block, lease = TensorBlock(granules, memory, is_written=is_written), Lease()
    if size:
        live[memory.address] = block
        _count(rounded, 1)
        weakref.finalize(lease, _free, block).atexit = False
    if capture:
        capture.kept.add(lease)
    return block, lease


def _free(block: TensorBlock) -> None:
    del live[block.memory.address]
    _count(block.granules.size, -1)
    if ordering.is_concurrent and block.memory.stream is not None:
        _freed.append(block)


def _count(size: int, sign: int) -> None:
    global version
    version = next(_versions)
    bytes_in_use.add(sign * size)
    blocks_in_use.add(sign)


def _take(size: int, stream: int) -> TensorBlock | None:
    with ordering.lock:
        ordering.queues.finish()
        ordering.queues.judge()  # which notes who has used each block
        blocks = [*_kept, *(_freed.popleft() for _ in range(len(_freed)))]
        _kept.clear()
        _kept.extend(each for each in blocks if ordering.is_in_use_elsewhere(each.memory))
        taken = next((each for each in _kept if (each.granules.size, each.memory.stream) == (size, stream)), None)
        if taken:
            _kept.remove(taken)
        return taken
