"""A seed reaches a Triton kernel's launch, from a block or from the marker."""

import numpy as np
import pytest
import triton
import triton.language as tl

from wavetank.triton import emulate, tensor


@triton.jit
def draw_tickets(out):
    tl.store(out + 1 + tl.program_id(0), tl.atomic_add(out, 1))


def tickets():
    out = np.zeros(33, np.int32)
    draw_tickets[(32,)](tensor(out))
    return out[1:].tolist()


@pytest.mark.wavetank("gfx942", schedule=3, check=False)
def test_the_marker_and_a_block_take_a_seed():
    marked = tickets()
    with emulate("gfx942", schedule=3, check=False):
        assert tickets() == marked != sorted(marked) == list(range(32))
