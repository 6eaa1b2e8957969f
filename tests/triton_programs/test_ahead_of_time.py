"""Code objects that Triton built, run through plain load and launch."""

import ml_dtypes
import numpy as np
import pytest
from triton import cdiv
from triton_programs import references

from benchmarks import triton_kernels

TILES = {"TILE_M": 32, "TILE_N": 32, "TILE_K": 32}
TYPES = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16, "fp32": np.float32, "i8": np.int8}


@pytest.mark.parametrize(
    ("kind", "aligned"), [("fp16", True), ("fp16", False), ("bf16", True), ("fp32", False), ("i8", True)]
)
def test_matmul(target, kind, aligned):
    m, n, k = (80, 48, 112) if aligned else (67, 45, 99)
    sum_kind, sum_type, largest = ("i32", np.int32, 127) if kind == "i8" else ("fp32", np.float32, 16)
    types = f"*{kind} *{kind} *{sum_kind} i32 i32 i32"
    built = triton_kernels.build(triton_kernels.matmul, target, types, TILES, aligned=aligned)
    skipped = 0 if aligned else 1
    a = references.whole(skipped + m * k, TYPES[kind], largest, seed=1)[skipped:].reshape(m, k)
    b = references.whole(skipped + k * n, TYPES[kind], largest, seed=2)[skipped:].reshape(k, n)
    out = np.full((m, n), -1, sum_type)
    built.launch(a, b, out, m, n, k, grid=(cdiv(m, 32), cdiv(n, 32)))
    np.testing.assert_array_equal(out, references.product(a, b))


def test_softmax(target):
    built = triton_kernels.build(triton_kernels.softmax, target, "*fp32 *fp32 i32", {"TILE": 1024}, aligned=False)
    x = references.normal((7, 781)) * 5
    out = np.zeros_like(x)
    built.launch(x, out, 781, grid=7)
    np.testing.assert_allclose(out, references.softmax(x), rtol=1e-5)
