"""What --verify and tuning call verified: planted faults fail at every K and in every type, and true kernels pass."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from cli.commands import wavetank

import wavetank as wt
from wavetank.codegen.contraction import contraction_of
from wavetank.codegen.gemm.problem import Operands
from wavetank.codegen.kernel import GemmKernel
from wavetank.codegen.reference import verdict_on
from wavetank.codegen.trials import make_arrays, try_out

DEEP = 131072 + 6
WIDE = ("f32", "f16", "bf16")
TYPES = [("f64", "f64"), ("i8", "i32"), *((each, out) for each in (*WIDE, "fp4") for out in WIDE)]
TYPES += [(each, out) for each in ("fp8", "bf8", "fp8_fnuz", "bf8_fnuz") for out in (*WIDE, each)]


def no_store(kernel, arrays, options):
    pass


def lost_term(kernel, arrays, options):
    """One value of k: the least that a step can be."""
    name = "a" if "a" in arrays else "w" if kernel.problem.direction != "backward-weight" else "out"
    arrays[name] = lost = arrays[name].copy("K")
    if name == "a":
        lost[..., lost.shape[-1] // 3] = 0
    else:
        lost[(slice(None), -1, -1, -1) if kernel.problem.direction == "forward" else (-1, slice(None), -1, -1)] = 0
    kernel.launch(**arrays, **options)


def wrong_tile(kernel, arrays, options):
    """A corner of the result gets its neighbour's values."""
    kernel.launch(**arrays, **options)
    result = arrays[contraction_of(kernel.problem).result.name]
    result[..., -2:, -1] = result[..., -2:, -2]


def passes(kernel, fault=None, operands=None, **sizes):
    def launch(**given):
        arrays = {name: given.pop(name) for name, each in list(given.items()) if isinstance(each, np.ndarray)}
        return fault(kernel, arrays, given) if fault else kernel.launch(**arrays, **given)

    planted = SimpleNamespace(problem=replace(kernel.problem, **sizes), launch=launch)
    return try_out(planted, operands or Operands(), threads=1).verdict.passed


def gemm_kernel(inputs, out, params=None, **fields):
    fields |= {"scale_orders": ("row", "column")} if inputs == "fp4" else {}
    problem = wt.Gemm(m=2, n=12, k=64, a_type=inputs, b_type=inputs, out_type=out, b_order="column", **fields)
    return wt.generate(problem, "gfx942" if "fnuz" in inputs else "gfx950", params)


@pytest.mark.parametrize(("inputs", "out"), TYPES)
def test_faults_fail_in_every_type(inputs, out):
    kernel = gemm_kernel(inputs, out)
    for k in (2, 1880, DEEP):
        found = [passes(kernel, fault, k=k) for fault in (None, no_store, lost_term, wrong_tile)]
        assert found == [True, False, False, False], k


@pytest.mark.parametrize(("activation", "k"), [(None, 1 << 20), ("relu", DEEP), ("gelu", DEEP), ("relu", 1)])
def test_one_element_of_the_narrowest_type_shows_a_lost_term(activation, k):
    kernel = gemm_kernel("bf8", "bf8", {"GlobalSplitU": 3}, activation=activation, bias_type="f16")
    operands = Operands(alpha=0.3, beta=-2, c_is_out=True)
    found = [passes(kernel, fault, operands, m=1, n=1, k=k) for fault in (None, no_store, lost_term)]
    assert found == [True, False, False]


@pytest.mark.parametrize("operands", [Operands("zero"), Operands("trig_float"), Operands("rand_int", alpha=0)])
def test_operands_that_hide_a_fault_do_not_pass_it(operands):
    kernel = gemm_kernel("f16", "f16")
    assert [passes(kernel, fault, operands) for fault in (None, no_store, lost_term)] == [True, False, False]


@pytest.mark.parametrize("ignored", ["c", "bias"])
def test_an_addend_that_is_left_out_shows_beside_a_deep_sum(ignored):
    def fault(kernel, arrays, options):
        kernel.launch(**arrays | {ignored: np.zeros_like(arrays[ignored])}, **options)

    assert not passes(gemm_kernel("bf16", "bf16", bias_type="f32"), fault, Operands(beta=1), k=DEEP)


@pytest.mark.parametrize(
    ("direction", "x_shape", "w_shape", "inputs", "result"),
    [
        ("backward-weight", (64, 2, 56, 56), (2, 1, 3, 3), "f16", "f16"),
        ("backward-weight", (1, 2, 400, 400), (12, 1, 3, 3), "bf16", "bf16"),
        ("backward-data", (1, 12, 3, 3), (32768, 6, 3, 3), "f32", "bf16"),
        ("forward", (1, 32768, 3, 3), (12, 16384, 3, 3), "bf16", "f32"),
        ("forward", (1, 8, 3, 3), (12, 4, 3, 3), "i8", "i32"),
    ],
)
def test_faults_fail_in_a_convolution(direction, x_shape, w_shape, inputs, result):
    written = {"forward": "out", "backward-data": "x", "backward-weight": "w"}[direction]
    types = {f"{name}_type": result if name == written else inputs for name in ("x", "w", "out")}
    problem = wt.Conv(x_shape=x_shape, w_shape=w_shape, padding=1, groups=2, direction=direction, **types)
    kernel = wt.generate(problem, "gfx942")
    assert [passes(kernel, fault) for fault in (None, no_store, lost_term, wrong_tile)] == [True, False, False, False]
    assert not verdict_on(problem, make_arrays(problem)).passed


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"global_store.*", ""),
        (r"\.Lmain_loop:", r"s_sub_u32 s[sgprIterationsLeft], s[sgprIterationsLeft], 1\n\g<0>"),
        (r"s_mul_i32 (s\[sgprFirst\+1\]), .*", r"s_mov_b32 \1, 0"),
    ],
    ids=["no store", "a step too few", "a tile in another's place"],
)
def test_faults_in_the_code_fail(pattern, replacement):
    params = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 1, 1, 1], "DepthU": 16, "GlobalSplitU": 1}
    kernel = gemm_kernel("bf16", "bf16", params)
    kernel.assembly, count = re.subn(pattern, replacement, kernel.assembly)
    assert count and not any(passes(kernel, n=17, k=k) for k in (64, DEEP))


def test_the_command_fails_a_deep_sum_that_lost_a_term():
    launch, command = GemmKernel.launch, f"gemm --target gfx942 -m 12 -n 2 -k {DEEP} -r bf16_r --verify --json"

    def shortened(self, a, b, **others):
        return launch(self, a[..., 1:], b[:, 1:], **others)

    def elsewhere(self, out, **others):
        return launch(self, out=out.copy("K"), **others)

    assert wavetank(command).json["verified"]
    for fault in (shortened, elsewhere):
        with mock.patch.object(GemmKernel, "launch", fault):
            output = wavetank(command, status=1).output
        assert json.loads(output, parse_constant=pytest.fail)["verified"] is False
