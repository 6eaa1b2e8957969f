"""Triton kernels that the benchmarks and the tests share, and how to build one ahead of time."""

from dataclasses import dataclass
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import wavetank as wt
from wavetank.target import target_named


@dataclass(frozen=True)
class Built:
    kernel: wt.Kernel
    code: bytes
    assembly: str
    block: int
    lds: int

    def launch(self, *arguments: object, grid: int | tuple[int, ...], **options: Any) -> wt.Run:
        # Triton adds two scratch pointers.
        return self.kernel.launch(*arguments, None, None, grid=grid, block=self.block, lds=self.lds, **options)


def build(
    function: Any, target: str, types: str, constants: dict[str, Any], *, aligned: bool = True, **options: int
) -> Built:
    """`aligned` promises what Triton's launcher finds for itself: pointers and integers are multiples of 16."""
    signature = dict(zip(function.arg_names, types.split(), strict=False)) | dict.fromkeys(constants, "constexpr")
    hints: dict[tuple[int], list[list[object]]] = {}
    for number, kind in enumerate(types.split()):
        if aligned and not kind.startswith("fp"):
            hints[number,] = [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * kind.startswith("*")
    wave_size = target_named(target).wave_sizes[0]
    source = ASTSource(function, signature, constants, hints)
    return loaded(triton.compile(source, target=GPUTarget("hip", target, wave_size), options=options))


def loaded(compiled: Any) -> Built:
    code, metadata = compiled.asm["hsaco"], compiled.metadata
    block = metadata.num_warps * metadata.warp_size
    return Built(wt.load(code)[metadata.name], code, compiled.asm["amdgcn"], block, metadata.shared)


@triton.jit
def matmul(a, b, c, m, n, k, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr):
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    steps = tl.arange(0, TILE_K)
    total = tl.zeros((TILE_M, TILE_N), tl.int32 if a.dtype.element_ty.is_int() else tl.float32)
    for start in range(0, k, TILE_K):
        inner = start + steps
        left = tl.load(a + rows[:, None] * k + inner[None, :], (rows[:, None] < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + columns[None, :], (inner[:, None] < k) & (columns[None, :] < n), 0.0)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), inside)


@triton.jit
def softmax(x, out, width, TILE: tl.constexpr):
    columns = tl.arange(0, TILE)
    places = tl.program_id(0) * width + columns
    row = tl.load(x + places, columns < width, -float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + places, weights / tl.sum(weights, 0), columns < width)


@triton.jit
def attention(
    q, k, v, out, length, scale, WIDTH: tl.constexpr, TILE_Q: tl.constexpr, TILE_K: tl.constexpr, CAUSAL: tl.constexpr
):
    head = tl.program_id(1) * length * WIDTH
    rows = tl.program_id(0) * TILE_Q + tl.arange(0, TILE_Q)
    features = tl.arange(0, WIDTH)
    queries = tl.load(q + head + rows[:, None] * WIDTH + features[None, :])
    peak = tl.full((TILE_Q,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE_Q,), tl.float32)
    total = tl.zeros((TILE_Q, WIDTH), tl.float32)
    end = (tl.program_id(0) + 1) * TILE_Q if CAUSAL else length
    for start in range(0, end, TILE_K):
        columns = start + tl.arange(0, TILE_K)
        scores = tl.dot(queries, tl.load(k + head + columns[None, :] * WIDTH + features[:, None])) * scale
        if CAUSAL:
            scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        shrink = tl.exp(peak - new_peak)
        values = tl.load(v + head + columns[:, None] * WIDTH + features[None, :])
        total = tl.dot(weights.to(values.dtype), values, total * shrink[:, None])
        mass = mass * shrink + tl.sum(weights, 1)
        peak = new_peak
    tl.store(out + head + rows[:, None] * WIDTH + features[None, :], (total / mass[:, None]).to(out.dtype.element_ty))
