"""Out-of-bounds accesses that Triton's buffer descriptors and strided views would hide."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd.cdna4 import async_copy

from wavetank.triton import emulate, tensor


@triton.jit(do_not_specialize=["first"])
def shift(x, y, z, indices, first):
    i = tl.load(indices + tl.arange(0, 32))
    value = tl.load(x + i, i >= first, 0)
    tl.store(y + i, value, i >= first)
    tl.atomic_add(z + i, 1, i >= first, sem="relaxed")
    tl.store(indices + 32 + tl.arange(0, 32), value)


@triton.jit(do_not_specialize=["first"])
def previous(x, y, first):
    i = tl.arange(0, 64)
    tl.store(y + i, tl.where(i >= first, tl.load(x + (i - 1)), 0.0))


@triton.jit(do_not_specialize=["stride"])
def fill(x, other, stride):
    tl.store(x + tl.arange(0, 8) * stride, 1.0)


@gluon.jit(do_not_specialize=["first"])
def through_lds(x, y, first):
    layout: gl.constexpr = gl.BlockedLayout([1], [64], [4], [0])  # three of the waves are switched off through M0
    tile = gl.allocate_shared_memory(gl.float32, [64], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    i = gl.arange(0, 64, layout=layout)
    async_copy.buffer_load_to_shared(tile, x, i - 1, mask=i >= first)
    async_copy.commit_group()
    async_copy.wait_group(0)
    gl.store(y + i, tile.load(layout))


def findings(target, kernel, *arguments, **options):
    with emulate(target, check="out-of-bounds", threads=1) as runs:
        kernel[(1,)](*(tensor(each) if isinstance(each, np.ndarray) else each for each in arguments), **options)
    return runs[0].findings


def test_an_index_that_is_negative_or_overflows_is_found_unless_it_is_masked(target):
    def launch(index, first):
        indices = np.arange(64, dtype=np.int32)
        indices[5] = index
        return findings(target, shift, *(np.zeros(32, np.int32) for _ in range(3)), indices, first, num_warps=1)

    found = launch(-1, -1)
    assert sorted(each.instruction.split("_")[1] for each in found) == ["atomic", "load", "store"], found
    assert "the offset -4 " in found[0].message and "mask=" in found[0].fix
    found = launch(5 << 27, 0)
    assert len(found) == 3 and "tl.int64" in found[0].fix, found
    assert launch(-1, 0) == []


def test_a_clipped_load_counts_only_if_its_value_is_used():
    x, y = np.ones((2, 64), np.float32)
    (found,) = findings("gfx942", previous, x, y, 0)
    assert "the offset -4 " in found.message
    assert findings("gfx942", previous, x, y, 1) == []


def test_a_load_to_lds_before_the_start_is_found():
    x, y = np.ones((2, 64), np.float32)
    (found,) = findings("gfx950", through_lds, x, y, 0)
    assert found.instruction.endswith("lds") and "the offset -4 " in found.message
    assert findings("gfx950", through_lds, x, y, 1) == []


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_store_that_ignores_a_stride_is_found(library):
    table = np.zeros((8, 2), np.float32)
    left, right = (pytest.importorskip("torch").from_numpy(table) if library == "torch" else table).T
    (found,) = findings("gfx942", fill, left, None, 1)
    assert "a gap of argument x" in found.message and "stride" in found.fix
    assert findings("gfx942", fill, left, None, 2) == []
    assert findings("gfx942", fill, left, right, 1) == []  # `right` is misaligned, so it has a device address apart
