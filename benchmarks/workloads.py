"""The speed workloads: each is a launch, NumPy doing the same job, and a check that the two agree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import wavetank as wt
from benchmarks import triton_kernels
from wavetank.target import target_named

GEMM_SIZE = 1024
GEMM_TILES = {"TILE_M": 128, "TILE_N": 128, "TILE_K": 32}
ATTENTION_SIZES = {"WIDTH": 64, "TILE_Q": 128, "TILE_K": 64, "CAUSAL": False}


@dataclass(frozen=True)
class Workload:
    launch: Callable[..., wt.Run]
    baseline: Callable[[], object]
    agrees: Callable[[], bool]


@cache
def small_kernels(target: str) -> wt.Module:
    return wt.compile(Path(__file__).with_name("speed.c"), target)


def gemm_arrays() -> tuple[Any, Any, Any]:
    """Small integers, so that every order of summing gives the same answer."""
    a, b = np.random.default_rng(0).integers(-4, 5, (2, GEMM_SIZE, GEMM_SIZE)).astype(np.float16)
    return a, b, np.zeros((GEMM_SIZE, GEMM_SIZE), np.float32)


def against_matmul(launch: Callable[..., wt.Run], a: Any, b: Any, out: Any) -> Workload:
    wide_a, wide_b, expected = a.astype(np.float32), b.astype(np.float32), np.zeros_like(out)
    return Workload(launch, lambda: np.matmul(wide_a, wide_b, out=expected), lambda: np.array_equal(out, expected))


@cache
def built_gemm(target: str, aligned: bool = True) -> triton_kernels.Built:
    types = "*fp16 *fp16 *fp32 i32 i32 i32"
    return triton_kernels.build(triton_kernels.matmul, target, types, GEMM_TILES, aligned=aligned)


def triton_gemm(target: str, aligned: bool = True) -> Workload:
    built, (a, b, out), n = built_gemm(target, aligned), gemm_arrays(), GEMM_SIZE
    return against_matmul(lambda **options: built.launch(a, b, out, n, n, n, grid=(8, 8), **options), a, b, out)


def gemm(target: str) -> Workload:
    kernel, (a, b, out), n = small_kernels(target)["gemm"], gemm_arrays(), GEMM_SIZE
    shape = {"grid": (n // 16, n // 16), "block": target_named(target).wave_sizes[0]}
    return against_matmul(lambda **options: kernel.launch(a, b, out, n, **shape, **options), a, b.T, out)


def copy(target: str) -> Workload:
    kernel, size, steps = small_kernels(target)["copy"], 221 << 20, 16
    source = np.arange(size // 4, dtype=np.uint32).view(np.uint8)
    out, expected = np.zeros_like(source), np.zeros_like(source)
    return Workload(
        lambda **options: kernel.launch(source, out, steps, grid=size // (4096 * steps), block=256, **options),
        lambda: np.copyto(expected, source),
        lambda: np.array_equal(out, expected),
    )


def vadd(target: str) -> Workload:
    kernel, n = small_kernels(target)["vadd"], 4 << 20
    a, b = np.random.default_rng(0).random((2, n), np.float32)
    out, expected = np.zeros_like(a), np.zeros_like(a)
    return Workload(
        lambda **options: kernel.launch(a, b, out, n, grid=n // 256, block=256, **options),
        lambda: np.add(a, b, out=expected),
        lambda: np.array_equal(out, expected),
    )


def alu(target: str) -> Workload:
    kernel, n, rounds = small_kernels(target)["alu"], 65_536, 1000
    seeds = np.arange(1, n + 1, dtype=np.uint32)
    out, x, shifted = np.zeros((3, n), np.uint32)

    def baseline() -> None:
        x[:] = seeds
        for k in range(rounds):
            for shift, amount in ((np.left_shift, 13), (np.right_shift, 17), (np.left_shift, 5)):
                np.bitwise_xor(x, shift(x, np.uint32(amount), out=shifted), out=x)
            np.add(x, np.uint32(k), out=x)

    return Workload(
        lambda **options: kernel.launch(out, rounds, grid=n // 256, block=256, **options),
        baseline,
        lambda: np.array_equal(out, x),
    )


def attention_arrays() -> tuple[Any, Any, Any, Any]:
    q, k, v = np.random.default_rng(0).standard_normal((3, 4, 1024, 64)).astype(np.float16)
    return q, k, v, np.zeros(q.shape, np.float32)


def against_attention(launch: Callable[..., wt.Run], q: Any, k: Any, v: Any, out: Any) -> Workload:
    heads, length, width = q.shape
    wide_q, wide_k, wide_v = (each.astype(np.float32) for each in (q, k, v))
    expected, scores = np.zeros_like(out), np.zeros((heads, length, length), np.float32)

    def baseline() -> None:
        np.matmul(wide_q * width**-0.5, wide_k.mT, out=scores)
        np.exp(np.subtract(scores, scores.max(-1, keepdims=True), out=scores), out=scores)
        np.divide(np.matmul(scores, wide_v, out=expected), scores.sum(-1, keepdims=True), out=expected)

    return Workload(launch, baseline, lambda: np.allclose(out, expected, atol=1e-3))


def attention(target: str) -> Workload:
    built = triton_kernels.build(triton_kernels.attention, target, "*fp16 *fp16 *fp16 *fp32 i32 fp32", ATTENTION_SIZES)
    arrays = attention_arrays()
    heads, length, width = arrays[0].shape
    grid = (length // ATTENTION_SIZES["TILE_Q"], heads)
    return against_attention(partial(built.launch, *arrays, length, width**-0.5, grid=grid), *arrays)


WORKLOADS: dict[str, Callable[[str], Workload]] = {
    "triton-gemm": triton_gemm,
    "triton-gemm-unaligned": lambda target: triton_gemm(target, aligned=False),
    "gemm": gemm,
    "copy": copy,
    "vadd": vadd,
    "alu": alu,
    "attention": attention,
}
