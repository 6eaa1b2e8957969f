"""What only gfx1250 has: clusters, waves with different jobs, barriers in LDS, and gathers of rows."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton_programs.references import normal
from triton_programs.releases import GATHERS_TAKE_A_COLUMN, cdna5, needs

import wavetank as wt
from wavetank.triton import emulate, tensor
from wavetank.triton.versions import RELEASE

mbarrier, tdm = cdna5.mbarrier, cdna5.tdm
PLAIN = gl.constexpr(gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
BLOCKED = gl.constexpr(gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0]))


@pytest.fixture(autouse=True)
def on_gfx1250():
    with emulate("gfx1250"):
        yield


def test_a_cluster_shares_out_one_program():
    @triton.jit
    def outer_sum(x, y, out):
        rows, columns = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
        tl.store(out + rows * 64 + columns, tl.load(x + rows) + tl.load(y + columns))

    x, y, out = normal(192), normal(64, seed=1), np.zeros((192, 64), np.float32)
    outer_sum[(3,)](tensor(x), tensor(y), tensor(out), num_ctas=4)
    np.testing.assert_array_equal(out, x[:, None] + y)


@gluon.jit
def move_rows(x, out, sources, destinations):
    steps = gl.arange(0, 16, gl.SliceLayout(0, gl.BlockedLayout([1, 16], [32, 1], [1, 4], [1, 0])))
    rows = gl.allocate_shared_memory(gl.float32, [16, 32], PLAIN)
    gathered = tdm.make_tensor_descriptor(x, [40, 32], [32, 1], [16, 32], PLAIN)
    if GATHERS_TAKE_A_COLUMN:
        tdm.async_gather(gathered, gl.load(sources + steps), 0, rows)
    else:
        tdm.async_gather(gathered, gl.load(sources + steps), rows)
    tdm.async_wait(0)
    scattered = tdm.make_tensor_descriptor(out, [40, 32], [32, 1], [16, 32], PLAIN)
    if GATHERS_TAKE_A_COLUMN:
        tdm.async_scatter(scattered, gl.load(destinations + steps), 0, rows)
    else:
        tdm.async_scatter(scattered, gl.load(destinations + steps), rows)
    tdm.async_wait(0)


@pytest.mark.parametrize("index_type", [np.int16, np.int32])
def test_gather_and_scatter(index_type):
    needs((3, 7), "tensor gathers")
    x, (out, expected) = normal((40, 32)), np.zeros((2, 40, 32), np.float32)
    sources, destinations = np.random.default_rng(0).permutation(40)[:32].astype(index_type).reshape(2, 16)
    expected[destinations] = x[sources]
    move_rows[(1,)](*map(tensor, (x, out, sources, destinations)))
    np.testing.assert_array_equal(out, expected)


@gluon.jit
def _produce(source, tile, full, empty):
    for step in range(6):
        mbarrier.wait(empty, (step & 1) ^ 1)
        tdm.async_load(source, [16 * step, 0], tile, mbarrier=full)


@gluon.jit
def _consume(out, tile, full, empty):
    total = gl.zeros([16, 32], gl.float32, BLOCKED)
    for step in range(6):
        mbarrier.wait(full, step & 1)
        total = 2 * total + tile.load(BLOCKED)
        mbarrier.arrive(empty)
    rows, columns = gl.arange(0, 16, gl.SliceLayout(1, BLOCKED)), gl.arange(0, 32, gl.SliceLayout(0, BLOCKED))
    gl.store(out + rows[:, None] * 32 + columns[None, :], total)


@gluon.jit
def fold_tiles(x, out):
    source = tdm.make_tensor_descriptor(x, [96, 32], [32, 1], [16, 32], PLAIN)
    tile = gl.allocate_shared_memory(gl.float32, [16, 32], PLAIN)
    full = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(full, 4)  # a tensor load arrives once for each wave
    mbarrier.init(empty, 4 * 32)
    gl.warp_specialize([(_consume, (out, tile, full, empty)), (_produce, (source, tile, full, empty))], [4])


@pytest.mark.xfail(
    RELEASE == (3, 7),
    reason="Triton 3.7 gives mbarrier.init the whole workgroup's barrier, so the producers start with no arguments",
    raises=wt.KernelFault,
    strict=True,
)
def test_producing_waves_feed_consuming_waves():
    needs((3, 7), "warp specialisation on AMD's GPUs")
    x, out = np.arange(6 * 16 * 32, dtype=np.float32).reshape(6, 16, 32), np.zeros((16, 32), np.float32)
    fold_tiles[(1,)](tensor(x), tensor(out))
    np.testing.assert_array_equal(out, np.tensordot([32, 16, 8, 4, 2, 1], x, 1))
