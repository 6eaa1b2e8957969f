"""The checks that follow values, on Triton's code."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from triton_programs.releases import needs

from wavetank.triton import emulate, tensor


@triton.jit
def attend(q, k, v, out, keys, GUARDED: tl.constexpr):
    line = tl.arange(0, 32)
    places = line[:, None] * 32 + line[None, :]
    scores = tl.dot(tl.load(q + places), tl.load(k + places))
    scores = tl.where(line[None, :] < line[:, None] + keys, scores, -float("inf"))
    top = tl.max(scores, 1)
    if GUARDED:
        top = tl.where(top == -float("inf"), 0.0, top)
    shifted = scores - top[:, None]
    weights = tl.exp(shifted)
    total = tl.dot(weights.to(tl.bfloat16), tl.load(v + places)) / tl.maximum(tl.sum(weights, 1), 1.0)[:, None]
    tl.store(out + places, total.to(tl.bfloat16))


@triton.jit
def square(x, out):
    line = tl.arange(0, 64)
    places = line[:, None] * 64 + line[None, :]
    matrix = tl.load(x + places)
    tl.store(out + places, (tl.dot(matrix, matrix) / 64 + matrix.to(tl.float32)).to(out.dtype.element_ty))


@triton.jit
def scatter(x, out, slots):
    line = tl.arange(0, 64)
    tl.store(out + line % slots, tl.load(x + line))


def findings(kernel, target, *arguments, check=True):
    with emulate(target, check=check) as runs:
        kernel[(1,)](*(tensor(each) if isinstance(each, np.ndarray) else each for each in arguments))
    return list(runs[0].findings)


def test_an_empty_row_of_attention_is_traced_to_its_subtraction():
    q, k, v, out = np.random.default_rng(0).standard_normal((4, 32, 32)).astype(ml_dtypes.bfloat16)
    (finding,) = findings(attend, "gfx942", q, k, v, out, 0, False, check="all")
    assert finding.kind == "nan"
    assert "shifted = " in Path(__file__).read_text().splitlines()[int(finding.source.rpartition(":")[2]) - 1]
    assert not findings(attend, "gfx942", q, k, v, out, 0, True, check="all")


@pytest.mark.parametrize(("target", "kind"), [("gfx942", "float8_e4m3fn"), ("gfx950", "float8_e5m2")])
def test_tritons_own_conversions_are_silent(target, kind):
    if target == "gfx950":
        needs((3, 7), "conversions to e4m3fnuz on gfx950")
    x = np.random.default_rng(0).standard_normal((64, 64)).astype(getattr(ml_dtypes, kind))
    assert not findings(square, target, x, np.zeros((64, 64), ml_dtypes.float8_e4m3fnuz))


def test_repeated_pointers_conflict():
    x, out = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    assert [each.kind for each in findings(scatter, "gfx942", x, out, 60)] == ["lane-conflict"]
    assert not findings(scatter, "gfx942", x, out, 64)
