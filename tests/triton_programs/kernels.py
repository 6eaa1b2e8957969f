"""The kernels of the cases, apart from those that the benchmarks share."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.language.target_info import current_target
from triton_programs.releases import TWO_BY_TWO_WAVES, cdna5


@triton.jit
def layer_norm(x, weight, bias, out, width, epsilon, TILE: tl.constexpr):
    columns = tl.arange(0, TILE)
    inside, places = columns < width, tl.program_id(0) * width + columns
    row = tl.load(x + places, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / width, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred, 0) / width + epsilon)
    tl.store(out + places, scaled * tl.load(weight + columns, inside) + tl.load(bias + columns, inside), inside)


@triton.jit
def _compose(first_gain, first_offset, second_gain, second_offset):
    return first_gain * second_gain, first_offset * second_gain + second_offset


@triton.jit
def scan(gains, offsets, out, length, TILE: tl.constexpr):
    """out[i] = gains[i] * out[i - 1] + offsets[i], along each row. The order of the operands matters."""
    carried = 0
    for start in range(0, length, TILE):
        steps = start + tl.arange(0, TILE)
        inside, places = steps < length, tl.program_id(0) * length + steps
        pairs = tl.load(gains + places, inside, 1), tl.load(offsets + places, inside, 0)
        gain, offset = tl.associative_scan(pairs, 0, _compose)
        values = gain * carried + offset
        tl.store(out + places, values, inside)
        carried = tl.sum(tl.where(steps == start + TILE - 1, values, 0), 0)


@triton.jit
def sort(x, out, width, TILE: tl.constexpr):
    columns = tl.arange(0, TILE)
    inside, places = columns < width, tl.program_id(0) * width + columns
    tl.store(out + places, tl.sort(tl.load(x + places, inside, float("inf"))), inside)


@triton.jit
def histogram(x, counts, n, TILE: tl.constexpr, BINS: tl.constexpr):
    places = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.atomic_add(counts + tl.arange(0, BINS), tl.histogram(tl.load(x + places, places < n), BINS, places < n))


@triton.jit
def split_k_matmul(a, b, c, n, k, TILE: tl.constexpr):
    """The third axis of the grid shares out k, and each share is added to c."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(tl.program_id(2) * TILE, k, tl.num_programs(2) * TILE):
        inner = start + tl.arange(0, TILE)
        left = tl.load(a + rows[:, None] * k + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * n + columns[None, :]), total)
    tl.atomic_add(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), sem="relaxed")


@triton.jit
def scaled_matmul(
    a, a_scales, b, b_scales, c, n, k, A: tl.constexpr, B: tl.constexpr, TILE: tl.constexpr, TILE_K: tl.constexpr
):
    """c = a @ b.T, where each 32 values along k share a power of two. Two e2m1 values make a byte."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE_K):
        left = _tile(a, rows, start, k, TILE_K, 2 if A == "e2m1" else 1)
        right = _tile(b, columns, start, k, TILE_K, 2 if B == "e2m1" else 1)
        left_scales = _tile(a_scales, rows, start, k, TILE_K, 32)
        right_scales = _tile(b_scales, columns, start, k, TILE_K, 32)
        total = tl.dot_scaled(left, left_scales, A, right.T, right_scales, B, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total)


@triton.jit
def _tile(matrix, rows, start, k, TILE_K: tl.constexpr, PER_BYTE: tl.constexpr):
    return tl.load(matrix + (rows[:, None] * k + start) // PER_BYTE + tl.arange(0, TILE_K // PER_BYTE)[None, :])


@triton.jit
def descriptor_matmul(a, b, c, m, n, k, TILE: tl.constexpr):
    """The descriptors give zeros past the edges, and drop stores there."""
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, TILE])
    right = tl.make_tensor_descriptor(b, [k, n], [n, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        total = tl.dot(left.load([row, start]), right.load([start, column]), total)
    tl.make_tensor_descriptor(c, [m, n], [n, 1], [TILE, TILE]).store([row, column], total)


@gluon.jit
def tensor_load_matmul(a, b, c, m, n, k, TILE: gl.constexpr):
    """Four waves. The next pair of tiles arrives in one half of the LDS while the other half is multiplied."""
    sums: gl.constexpr = gl.amd.AMDWMMALayout(3, True, TWO_BY_TWO_WAVES, instr_shape=[16, 16, 32])
    padded: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[TILE, 8]], [TILE, TILE], [1, 0])
    plain: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
    left = cdna5.tdm.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, TILE], padded)
    right = cdna5.tdm.make_tensor_descriptor(b, [k, n], [n, 1], [TILE, TILE], padded)
    left_tiles = gl.allocate_shared_memory(gl.float16, [2, TILE, TILE], padded)
    right_tiles = gl.allocate_shared_memory(gl.float16, [2, TILE, TILE], padded)
    row, column = gl.program_id(0) * TILE, gl.program_id(1) * TILE
    cdna5.tdm.async_load(left, [row, 0], left_tiles.index(0))
    cdna5.tdm.async_load(right, [0, column], right_tiles.index(0))
    total = gl.zeros((TILE, TILE), gl.float32, sums)
    for step in range(gl.cdiv(k, TILE)):
        cdna5.tdm.async_load(left, [row, (step + 1) * TILE], left_tiles.index(1 - step % 2))
        cdna5.tdm.async_load(right, [(step + 1) * TILE, column], right_tiles.index(1 - step % 2))
        cdna5.tdm.async_wait(2)
        left_tile = left_tiles.index(step % 2).load(gl.DotOperandLayout(0, sums, 8))
        total = cdna5.wmma(left_tile, right_tiles.index(step % 2).load(gl.DotOperandLayout(1, sums, 8)), total)
    cdna5.tdm.async_wait(0)
    result = gl.allocate_shared_memory(gl.float32, [TILE, TILE], plain, total)
    out = cdna5.tdm.make_tensor_descriptor(c, [m, n], [n, 1], [TILE, TILE], plain)
    cdna5.tdm.async_store(out, [row, column], result)
    cdna5.tdm.async_wait(0)


@gluon.jit
def lds_transpose(x, out, TILE: gl.constexpr):
    wave_size: gl.constexpr = current_target().warp_size
    layout: gl.constexpr = gl.BlockedLayout([1, 4], [wave_size // 8, 8], [gl.num_warps(), 1], [1, 0])
    rows, columns = gl.arange(0, TILE, gl.SliceLayout(1, layout)), gl.arange(0, TILE, gl.SliceLayout(0, layout))
    places = gl.program_id(0) * TILE * TILE + rows[:, None] * TILE + columns[None, :]
    swizzled: gl.constexpr = gl.SwizzledSharedLayout(4, 1, 8, [1, 0])
    tile = gl.allocate_shared_memory(x.dtype.element_ty, [TILE, TILE], swizzled, gl.load(x + places))
    gl.store(out + places, tile.permute([1, 0]).load(layout))
