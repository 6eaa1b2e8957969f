"""Triton kernels whose programs hand data to each other. They take the arguments of tests/checks/hand_offs.hip."""

from dataclasses import replace

import numpy as np
import triton
import triton.language as tl
from triton_programs.cases import Case

from wavetank.target import MAIN_TARGETS


@triton.jit
def look_back(x, box, flags, out, release: tl.constexpr, acquire: tl.constexpr):
    program = tl.program_id(0)
    items = program * 128 + tl.arange(0, 128)
    total = tl.load(x + items)
    if program > 0:
        while tl.atomic_add(flags + program - 1, 0, sem=acquire) == 0:
            pass
        total += tl.load(box + items - 128)
    tl.store(box + items, total)
    tl.debug_barrier()
    tl.atomic_xchg(flags + program, 1, sem=release)
    tl.store(out + items, total)


@triton.jit
def locked_sum(x, box, flags, out):
    lanes = tl.arange(0, 128)
    while tl.atomic_cas(flags, 0, 1) == 1:
        pass
    total = tl.load(box + lanes) + tl.load(x + tl.program_id(0) * 128 + lanes)
    tl.store(box + lanes, total)
    tl.store(out + lanes, total)
    tl.debug_barrier()
    tl.atomic_xchg(flags, 0)


@triton.jit
def stream_k(x, box, flags, out):
    """The data goes past the caches, and so needs no acquire."""
    program, lanes = tl.program_id(0), tl.arange(0, 128)
    total = tl.load(x + program * 128 + lanes)
    if program > 0:
        tl.store(box + program * 128 + lanes, total, cache_modifier=".wt")
        tl.debug_barrier()
        tl.atomic_xchg(flags + program, 1, sem="release")
    else:
        for other in range(1, tl.num_programs(0)):
            while tl.load(flags + other, cache_modifier=".cv", volatile=True) != 1:
                pass
            total += tl.load(box + other * 128 + lanes, cache_modifier=".cv")
        tl.store(out + lanes, total)


_X = np.arange(1, 513, dtype=np.int32)
_SUMS = _X.reshape(4, 128).cumsum(0)


def _case(kernel, expected, **constants):
    inputs = (_X, *np.zeros((3, 512), np.int32))
    return Case(kernel, inputs, constants | {"num_warps": 2}, (4,), np.pad(expected, (0, 512 - len(expected))))


HAND_OFFS = {
    "look-back": _case(look_back, _SUMS.ravel(), release="release", acquire="acquire"),
    "locked-sum": _case(locked_sum, _SUMS[-1]),
    # Triton gives a buffer load no cache bits on gfx90a, so there this kernel does need an acquire.
    "stream-k": replace(_case(stream_k, _SUMS[-1]), targets=tuple(set(MAIN_TARGETS) - {"gfx90a"})),
}
WITHOUT_ACQUIRE = _case(look_back, _SUMS.ravel(), release="release", acquire="relaxed")
WITHOUT_RELEASE = _case(look_back, _SUMS.ravel(), release="relaxed", acquire="acquire")
