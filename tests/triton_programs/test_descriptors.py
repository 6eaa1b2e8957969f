"""Tensor descriptors that the host makes."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_programs.references import normal
from triton_programs.releases import cdna5, cdna5_host, needs

import wavetank as wt
from wavetank.triton import emulate, tensor

# Triton 3.6 preloads them into more SGPRs than there are, and cannot link. 3.7 crashes on any but Gluon's.
ON_GFX1250, GLUON_ON_GFX1250 = ((3, 8), "host descriptors on gfx1250"), ((3, 7), "Gluon's host descriptors on gfx1250")


@triton.jit
def add_one(source, out):
    corner = [tl.program_id(0) * 8, tl.program_id(1) * 16]
    out.store(corner, source.load(corner) + 1)


def test_loads_past_the_edge_give_zero_and_stores_are_dropped(target):
    if target == "gfx1250":
        needs(*ON_GFX1250)
    x, out = normal((12, 40))[:, 4:24], np.full((20, 40), -1, np.float32)
    expected = out.copy()
    expected[:14, :28] = np.pad(x, [(0, 2), (0, 8)]) + 1
    with emulate(target):
        add_one[(2, 2)](*(TensorDescriptor.from_tensor(tensor(each), [8, 16]) for each in (x, out[:14, :28])))
    np.testing.assert_array_equal(out, expected)


def test_nan_padding():
    x, out = np.zeros((4, 16), np.float32), np.zeros((8, 16), np.float32)
    source = TensorDescriptor.from_tensor(tensor(x), [8, 16], padding="nan")
    with emulate("gfx942"):
        add_one[(1,)](source, TensorDescriptor.from_tensor(tensor(out), [8, 16]))
    np.testing.assert_array_equal(out[:, 0], [1] * 4 + [np.nan] * 4)


@gluon.jit
def move_block(source, out, corner, layout: gl.constexpr):
    arrived = gl.allocate_shared_memory(source.dtype, source.block_shape, source.layout)
    cdna5.tdm.async_load(source, corner, arrived)
    cdna5.tdm.async_wait(0)
    leaving = gl.allocate_shared_memory(out.dtype, out.block_shape, out.layout, arrived.load(layout))
    cdna5.tdm.async_store(out, [0] * len(corner), leaving)
    cdna5.tdm.async_wait(0)


@pytest.mark.parametrize(
    ("block", "dtype"),
    [([64], np.float32), ([2, 32], np.float16), ([2, 4, 16], np.int8), ([2, 2, 2, 8], np.int64), ([2] * 4 + [8], "f4")],
)
def test_tensor_loads_of_each_rank_into_padded_lds(block, dtype):
    needs(*GLUON_ON_GFX1250)
    rank, inner = len(block), block[-1]
    order = list(reversed(range(rank)))
    x = (normal([size + 2 + 2 * axis for axis, size in enumerate(block)]) * 30).astype(dtype)
    corner = (2,) * (rank - 1) + (2 * rank + 4,)  # the last four of each row are past the edge
    inside = x[tuple(slice(start, start + size) for start, size in zip(corner, block, strict=True))]
    out = np.full(block, -1, dtype)
    padded = gl.PaddedSharedLayout.with_identity_for([[inner, 4]], block, order)
    source = cdna5_host.TensorDescriptor.from_tensor(tensor(x), block, padded)
    destination = cdna5_host.TensorDescriptor.from_tensor(tensor(out), block, gl.SwizzledSharedLayout(1, 1, 1, order))
    layout = gl.BlockedLayout([1] * rank, [1] * (rank - 1) + [32], [4] + [1] * (rank - 1), order)
    with emulate("gfx1250"):
        move_block[(1,)](source, destination, corner, layout)
    np.testing.assert_array_equal(out, np.pad(inside, [(0, 0)] * (rank - 1) + [(0, 4)]))


def test_a_field_that_does_not_fit_is_named():
    needs(*ON_GFX1250)
    x = tensor(np.zeros((8, 16), np.float32))
    huge = TensorDescriptor(x, [8, 16], [1 << 48, 1], [8, 16])
    with emulate("gfx1250"), pytest.raises(wt.InputError, match=r"argument source .* whose stride"):
        add_one[(1,)](huge, TensorDescriptor.from_tensor(x, [8, 16]))
