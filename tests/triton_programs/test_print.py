"""device_print and device_assert, which go through hostcalls."""

import numpy as np
import pytest
import triton
import triton.language as tl

import wavetank as wt
from wavetank.triton import emulate, tensor


@triton.jit
def show(x, y):
    places = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.device_print("a prefix long enough to need more than one packet", tl.load(x + places))
    tl.device_print("y", tl.load(y + places))


def test_device_print(target, capsys):
    x, y = np.arange(192, dtype=np.float32) / 4, -np.arange(192, dtype=np.int32)
    with emulate(target, threads=2):
        show[(3,)](tensor(x), tensor(y), num_warps=1)
    places = [f"pid ({n // 64}, 0, 0) idx ({n % 64:2})" for n in range(192)]
    expected = [
        f"{place} a prefix long enough to need more than one packet: {x[n]:f}" for n, place in enumerate(places)
    ]
    expected += [f"{place} y: {y[n]}" for n, place in enumerate(places)]
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(expected)


def test_many_waves_on_several_threads_lose_no_line(capsys):
    @triton.jit
    def greet():
        tl.device_print("lane", tl.arange(0, 256))

    with emulate("gfx1201", threads=4):
        greet[(40,)](num_warps=8)
    expected = [f"pid ({group}, 0, 0) idx ({lane:3}) lane: {lane}" for group in range(40) for lane in range(256)]
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(expected)


@triton.jit(debug=True)
def checked_copy(x, out):
    values = tl.load(x + tl.arange(0, 64))
    tl.device_assert(values >= 0, "x must not be negative")
    tl.store(out + tl.arange(0, 64), values)


def test_device_assert(target, capsys):
    x, out = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    with emulate(target):
        checked_copy[(1,)](tensor(x), tensor(out), num_warps=1)
        np.testing.assert_array_equal(out, x)
        x[40] = -1
        with pytest.raises(wt.KernelFault, match=r"x must not be negative.*test_print.py"):
            checked_copy[(1,)](tensor(x), tensor(out), num_warps=1)
    assert capsys.readouterr().err.count("x must not be negative") == 1
