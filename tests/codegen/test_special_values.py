"""NaNs, infinities and factors of zero in a GEMM's epilogue."""

import numpy as np
import pytest
from codegen.cases import BF16, EIGHT_BIT, OCP, SCALE, TARGETS, expected, placed

import wavetank as wt

SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 30, -30, 3e38, -3e38, 1e5, -1e5]


@pytest.mark.parametrize("activation", ["relu", "gelu"])
@pytest.mark.parametrize("target", TARGETS)
def test_special_values_pass_through_the_epilogue(target, activation):
    for dtype in (np.float64, np.float32, np.float16, BF16, *EIGHT_BIT.get(target, ())):
        c = np.array([SPECIAL + [1.7e308, -1.7e308, -1e300] * (dtype is np.float64)] * 2)
        c = c.astype(np.float64 if dtype is np.float64 else np.float32)
        a, b, out = np.zeros((2, 1), dtype), np.zeros((1, c.shape[1]), dtype), np.ones(c.shape, dtype)
        a[1] = np.nan
        problem = wt.Gemm.like(a, b, out, c=c, activation=activation)
        wt.generate(problem, target).launch(a, b, out, c=c, beta=1)
        with np.errstate(all="ignore"):
            wanted = expected(a, b, out, c=c, beta=1, activation=activation)
        assert np.isnan(wanted[1].astype(np.float64)).all()
        np.testing.assert_array_equal(out.astype(np.float64), wanted.astype(np.float64), str(dtype))


@pytest.mark.parametrize(
    ("target", "dtype", "params"),
    [
        *((target, np.float16, {}) for target in TARGETS),
        ("gfx90a", np.float64, {"GlobalSplitU": 3}),
        ("gfx1201", np.float32, {"GlobalSplitU": 4, "OutputSwizzle": 1}),
        *(("gfx1100", BF16, {"StreamK": each, "StaggerU": 4}) for each in (1, 2, 3)),
        ("gfx942", BF16, {"DirectToLds": 1, "StreamK": 3}),
        ("gfx950", BF16, {"BAddrInterleave": 1, "KRingShift": 1}),
        ("gfx1250", OCP[0], {"TDMInst": 3, "GlobalSplitU": 2}),
    ],
)
def test_a_and_b_are_not_read_if_alpha_is_zero(target, dtype, params):
    m, n, k = 20, 64, 424
    a, b = (
        placed(np.full((1, m, k), np.nan), dtype, "row"),
        placed(np.full((1, k, n), np.inf), dtype, "column", offset=8),
    )
    c = np.arange(m * n, dtype=np.float64 if dtype is np.float64 else np.float32).reshape(1, m, n)
    arrays = {"a": a, "b": b, "out": np.ones_like(c), "c": c, "bias": c[0, 1]}
    if dtype is OCP[0]:
        arrays |= {"scale_a": np.full((m, 14), np.nan, SCALE), "scale_b": np.full((n, 14), np.nan, SCALE).T}
    kernel = wt.generate(wt.Gemm.like(**arrays), target, params)
    for alpha, beta in ((0, 2), (-0.0, 0)):
        assert not kernel.launch(**arrays, alpha=alpha, beta=beta, check=True).findings
        np.testing.assert_array_equal(arrays["out"], beta * c + c[0, 1])
    kernel.launch(**arrays, alpha=np.finfo(c.dtype).smallest_subnormal)
    assert np.isnan(arrays["out"]).all()


SPLITS = [
    {},
    {"GlobalSplitU": 1, "LocalSplitU": 4},
    {"GlobalSplitU": 3, "MatrixInstruction": [16, 16, 32, 1, 1, 6, 4, 1, 1]},
    {"GlobalSplitU": 3, "GlobalSplitUAlgorithm": "MultipleBufferSingleKernel"},
    {"StreamK": 3},
]


@pytest.mark.parametrize("params", SPLITS, ids=str)
def test_scales_by_row_and_column_multiply_the_finished_sums(params):
    """Each part of K has a sum of over 2**24, which f32 would round. Those cancel, so an infinity would give a NaN."""
    a, b = np.full((20, 9001), 127, np.int8), np.full((9001, 24), 127, np.int8, order="F")
    a[:, 4500:], a[:, -1], b[-1] = -127, 1, np.arange(1, 25)
    scale_a, scale_b = np.arange(1, 21, dtype=np.float32)[:, None], np.full((1, 24), 0.5, np.float32)
    scale_a[3], scale_a[5], scale_b[0, 7] = np.inf, 2.0**120, -np.inf
    arrays = {"a": a, "b": b, "out": np.zeros((20, 24), np.float32), "scale_a": scale_a, "scale_b": scale_b}
    kernel = wt.generate(wt.Gemm.like(**arrays), "gfx942", params)
    assert kernel.params["LocalSplitU"] > 1 or kernel.description()["workspace_bytes"]
    assert not kernel.launch(**arrays, check=True).findings
    np.testing.assert_array_equal(arrays["out"], b[-1] * scale_a * scale_b)


def test_waves_past_the_end_of_k_add_nothing_whatever_the_last_scale():
    a, b, scale_a = np.ones((16, 192), np.int8), np.ones((192, 16), np.int8, order="F"), np.ones((16, 3), np.float32)
    scale_a[2, -1] = np.inf
    arrays = {"a": a, "b": b, "out": np.zeros((16, 16), np.float32), "scale_a": scale_a}
    kernel = wt.generate(wt.Gemm.like(**arrays), "gfx942", {"LocalSplitU": 2, "DepthU": 128})
    assert not kernel.launch(**arrays, check=True).findings and not kernel.check()
    np.testing.assert_array_equal(arrays["out"], np.tile(64 * scale_a.sum(1, keepdims=True), 16))


def test_c_is_added_unless_beta_says_otherwise():
    a, b, c, out = np.ones((4, 16, 16), np.float32)
    kernel = wt.generate(wt.Gemm.like(a, b, out), "gfx942")
    for options, wanted in (({"c": c}, 17), ({}, 16), ({"c": c, "beta": 3}, 19), ({"c": c, "beta": 0}, 16)):
        kernel.launch(a, b, out, **options)
        assert (out == wanted).all()
