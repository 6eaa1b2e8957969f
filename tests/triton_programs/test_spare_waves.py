"""Triton's waves and lanes that a small tile leaves over, and its masked tails, give no findings."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

from wavetank.triton import emulate, tensor

TARGETS = ["gfx942", "gfx1201"]


@triton.jit
def squash_in_place(values, stride):
    places = values + tl.program_id(0) * stride + tl.arange(0, 32)
    tl.store(places, libdevice.erf(libdevice.tanh(tl.load(places))))


@triton.jit
def centre_in_place(values, stride, count):
    places, shift = values + tl.program_id(0) * stride + tl.arange(0, 32), 0.0
    if tl.max(tl.load(places)) > 0:
        for step in range(count):
            shift += tl.sum(tl.load(values + 64 + step + tl.arange(0, 32)))
    tl.store(places, tl.load(places) - shift)


@triton.jit
def column_dots(a, b, out):
    line = tl.arange(0, 16)
    places = line[:, None] * 16 + line[None, :]
    tl.store(out + line, tl.sum(tl.load(a + places) * tl.load(b + places), 0))


@triton.jit
def row_sum(x, out, stride, kept):
    places = tl.arange(0, 128)
    row = tl.load(x + tl.program_id(0) * 128 + places)
    tl.store(out + tl.program_id(0) * stride, tl.sum(tl.where(places < kept, row, 0)))


def kinds_found(target, kernel, grid, *arguments, **options):
    with emulate(target, check=True) as runs:
        kernel[(grid,)](*(tensor(each) if isinstance(each, np.ndarray) else each for each in arguments), **options)
    return set(runs[0].findings.totals)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("stride", "kinds"), [(32, set()), (31, {"global-race"})])
def test_an_update_in_place_races_only_if_the_tiles_overlap(target, stride, kinds):
    assert kinds_found(target, squash_in_place, 2, np.linspace(-2, 2, 64, dtype=np.float32), stride) == kinds


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("stride", "kinds"), [(32, set()), (31, {"global-race"})])
def test_a_spare_wave_may_branch_round_a_loop_that_only_loads(target, stride, kinds):
    assert kinds_found(target, centre_in_place, 2, np.linspace(1, 2, 128, dtype=np.float32), stride, 3) == kinds


@pytest.mark.parametrize("target", TARGETS)
def test_copies_of_a_sum_may_differ_in_rounding_and_in_their_nans(target):
    a, b = np.random.default_rng(0).standard_normal((2, 16, 16), np.float32)
    a[0, :4], a[1, :4], a[12, :4] = np.inf, -np.inf, np.nan
    out = np.zeros(16, np.float32)
    assert kinds_found(target, column_dots, 1, a, b, out, num_warps=16, enable_fp_fusion=True) == set()
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(out, (a * b).sum(0), atol=1e-5)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("stride", "kept", "kinds"), [(2, 100, set()), (2, 101, {"out-of-bounds"}), (0, 100, {"global-race"})]
)
def test_rows_of_ones_with_a_tail(target, stride, kept, kinds):
    assert kinds_found(target, row_sum, 2, np.ones(228, np.float32), np.zeros(4, np.float32), stride, kept) == kinds


def test_a_replay_prints_nothing(capsys):
    @triton.jit
    def bump_and_greet(values):
        places = values + tl.arange(0, 64)
        tl.store(places, tl.load(places) + 1)
        tl.device_print("program", tl.program_id(0))

    assert kinds_found("gfx942", bump_and_greet, 1, np.zeros(64, np.float32), num_warps=2) == set()
    assert len(capsys.readouterr().out.splitlines()) == 128
