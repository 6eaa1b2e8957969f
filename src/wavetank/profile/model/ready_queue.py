"""A unit's waves, by the time when each is ready: a binary heap from place 1 on, with its size at place 0."""

import numpy as np

from wavetank.observers.numba_support import Array, inline_jit

WAVE_BITS = 8
NEVER = 1 << 40
_EMPTY = NEVER << WAVE_BITS


def empty_heaps(units: int, waves: int) -> Array:
    heaps = np.full((units, 2 * waves + 2), _EMPTY, np.int64)
    heaps[:, 0] = 0
    return heaps


@inline_jit
def push(heap: Array, time: int, wave: int) -> None:
    heap[0] += 1
    key, place = min(time, NEVER - 1) << WAVE_BITS | wave, heap[0]
    while place > 1 and heap[place >> 1] > key:
        heap[place] = heap[place >> 1]
        place >>= 1
    heap[place] = key


@inline_jit
def pop(heap: Array) -> int:
    first, size = heap[1], heap[0]
    key, heap[size], heap[0], place = heap[size], _EMPTY, size - 1, 1
    while size > 1:
        child = 2 * place + (heap[2 * place + 1] < heap[2 * place])
        if heap[child] >= key:
            heap[place] = key
            break
        heap[place], place = heap[child], child
    wave: int = first & (1 << WAVE_BITS) - 1
    return wave
