"""TDMInst, TDMSplit and TDMLoadWaveSync."""

import re

import numpy as np
import pytest
from codegen.cases import OCP, SCALE, placed, verify

import wavetank as wt

PARAMS = {"MatrixInstruction": [16, 16, 128, 1, 1, 2, 2, 2, 2], "DepthU": 256, "TDMInst": 3, "ScheduleIterAlg": 4}


def arrays(m=70, n=90, k=800):
    random = np.random.default_rng(0)
    shapes = {"a": (m, k), "b": (k, n), "scale_a": (m, k // 32), "scale_b": (k // 32, n)}
    found = {"out": np.zeros((1, m, n), np.float32)}
    for name, shape in shapes.items():
        values, order = random.integers(-2, 3, (1, *shape)), "row" if name.endswith("a") else "column"
        found[name] = placed(2.0**values, SCALE, order) if "scale" in name else placed(values, OCP[0], order)
    return found


def generate(**params):
    return wt.generate(wt.Gemm.like(**arrays()), "gfx1250", PARAMS | params)


def loop_order(kernel):
    loop = re.search(r"(?s)\.Lmain_loop:.*?s_cbranch_scc1 \.Lmain_loop\b", kernel.assembly)[0]
    return "".join(word[0] for word in re.findall(r"\b(tensor_load|s_barrier_signal|buffer_load)", loop))


def test_a_split_halves_a_and_b_but_not_their_scales():
    assert loop_order(generate()).count("t") == 4
    assert loop_order(generate(TDMSplit=True)).count("t") == 6


@pytest.mark.parametrize("prefetch", [1, 2])
def test_the_sync_parts_urgent_loads_from_the_rest(prefetch):
    plain, synced = (generate(TDMSplit=True, TDMLoadWaveSync=each, PrefetchGlobalRead=prefetch) for each in (0, 1))
    assert "tttttt" in loop_order(plain)
    assert "ttttstt" in loop_order(synced)
    assert "TDMLWS1" in synced.name and "TDMLWS" not in plain.name
    for kernel in (plain, synced):
        assert not kernel.check()
        verify(kernel, arrays())


@pytest.mark.parametrize(
    "params", [{"TDMInst": 0}, {"MatrixInstruction": [16, 16, 128, 1, 1, 2, 2, 1, 1], "DepthU": 128}]
)
def test_the_sync_is_turned_off_where_it_means_nothing(params):
    kernel = generate(TDMLoadWaveSync=True, **params)
    assert kernel.assembly == generate(**params).assembly
    assert "TDMLoadWaveSync is turned off" in kernel.notes[0]


def test_they_are_off_by_default():
    assert "tensor_load" not in wt.generate(wt.Gemm.like(**arrays()), "gfx1250").assembly
