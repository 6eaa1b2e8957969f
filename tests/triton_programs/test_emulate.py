"""The driver: how launches reach the emulator, and what a program finds around them."""

import gc
import subprocess
import sys
from collections import namedtuple

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
import triton.testing
from triton.runtime import driver

import wavetank as wt
from wavetank.runtime.exec_reports import Mailbox
from wavetank.triton import emulate, tensor
from wavetank.triton.whole_program import emulate_from_now_on


@triton.jit
def double(x, out, n, stride, TILE: tl.constexpr = 64):
    places = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(out + places, tl.load(x + places * stride, places < n).to(tl.float32) * 2, places < n)


def doubled(x):
    out = np.zeros(len(x), np.float32)
    double[(triton.cdiv(len(x), 64),)](tensor(x), tensor(out), len(x), tensor(x).stride(0))
    return out


X = np.arange(100, dtype=np.float32)


def test_one_run_for_each_launch(target):
    with emulate(target) as runs:
        results = [doubled(X), doubled(X)]
    np.testing.assert_array_equal(results, [2 * X, 2 * X])
    assert len(runs) == 2
    assert runs[0].instructions == runs[1].instructions > 0


def test_blocks_nest_and_keep_their_kernels_apart():
    def architecture():
        return double[(1,)](tensor(X), tensor(X.copy()), 100, 1).metadata.target.arch

    before = driver._active
    with emulate("gfx942") as outer:
        seen = [architecture()]
        with pytest.raises(ZeroDivisionError), emulate("gfx1201") as inner:
            seen.append(architecture())
            raise ZeroDivisionError
        seen.append(architecture())
    assert seen == ["gfx942", "gfx1201", "gfx942"]
    assert (len(outer), len(inner)) == (2, 1)
    assert driver._active is before


def test_a_compiled_kernel_runs_only_on_its_target():
    out = np.zeros_like(X)
    with emulate("gfx942"):
        launch = double.warmup(tensor(X), tensor(out), 100, 1, grid=(2,))[(2, 1, 1)]
        launch(tensor(X), tensor(out), 100, 1, 64)
    np.testing.assert_array_equal(out, 2 * X)
    with emulate("gfx90a"), pytest.raises(wt.InputError, match="compiled for gfx942"):
        launch(tensor(X), tensor(out), 100, 1, 64)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_kernel_may_die_after_its_block():
    fresh, out = triton.jit(double.fn), np.zeros_like(X)
    with emulate("gfx942"):
        fresh[(2,)](tensor(X), tensor(out), 100, 1)
    fresh.device_caches.clear()
    gc.collect()
    np.testing.assert_array_equal(out, 2 * X)


def test_an_empty_grid_runs_nothing():
    with emulate("gfx942") as runs:
        assert doubled(X[:0]).size == 0
    assert [run.instructions for run in runs] == [0]


def test_launch_options_apply_to_kernels_compiled_before():
    with emulate("gfx942"):
        doubled(X)
    with emulate("gfx942", max_instructions=5), pytest.raises(wt.KernelFault, match="limit of 5"):
        doubled(X)


@pytest.mark.parametrize("view", [X[3:], X[::3], X[::-1], X.reshape(10, 10)[:, 4], np.broadcast_to(X[7], 50)])
def test_views(view):
    with emulate("gfx942"):
        np.testing.assert_array_equal(doubled(view), 2 * view)


def test_an_aligned_view_of_memory_that_is_not_aligned():
    @triton.jit
    def low_bits(x, out):
        tl.store(out, x.to(tl.int64) % 16)

    whole = np.zeros(64, np.uint8)
    view = np.frombuffer(whole.data[4:], np.uint8)[12:]
    out = np.full(1, -1, np.int64)
    with emulate("gfx942"):
        low_bits[(1,)](tensor(view), tensor(out))
    assert out[0] == view.ctypes.data % 16 == 0


@pytest.mark.parametrize(
    "dtype",
    [np.bool_, np.int8, np.uint16, np.int64, np.float16, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2],
)
def test_element_types(dtype):
    x = X.astype(dtype)
    with emulate("gfx1201"):
        np.testing.assert_array_equal(doubled(x), 2 * x.astype(np.float32))


def test_reinterpret():
    out = np.zeros_like(X)
    with emulate("gfx942"):
        double[(2,)](triton.reinterpret(tensor(X.view(np.int32)), tl.float32), tensor(out), 100, 1)
    np.testing.assert_array_equal(out, 2 * X)


Pair = namedtuple("Pair", ["pointer", "scale"])


@triton.jit
def record(out, nested, nothing, flag, small: tl.int8, large, half: tl.float16, brain: tl.bfloat16, wide: tl.float64):
    tl.store(out, tl.load(nested[0].pointer + nested[1][0]) * nested[0].scale * nested[1][1])
    tl.store(out + 1, 1.0 if nothing is None else 2.0)
    tl.store(out + 2, tl.where(flag, 10.0, 20.0))
    tl.store(out + 3, small)
    tl.store(out + 4, large)
    tl.store(out + 5, half)
    tl.store(out + 6, brain.to(tl.float32))
    tl.store(out + 7, wide)


def test_kinds_of_argument(target):
    out = np.zeros(8)
    with emulate(target):
        for flag, chosen in [(True, 10), (False, 20)]:
            record[(1,)](tensor(out), (Pair(tensor(X), 0.5), (7, 1)), None, flag, -3, -(2**40), 1.5, -2.25, 0.1)
            assert out.tolist() == [3.5, 1, chosen, -3, -(2**40), 1.5, -2.25, 0.1]


def test_a_stray_access_names_the_argument_and_the_line():
    with emulate("gfx942"), pytest.raises(wt.KernelFault, match=r"(?s)past the end of argument out.*test_emulate.py:"):
        double[(2,)](tensor(X), tensor(X.copy()[:99]), 100, 1)


def test_a_whole_program_prints_each_finding_once(monkeypatch, capfd, tmp_path):
    monkeypatch.setattr(driver, "_default", None)
    monkeypatch.setattr(driver, "_active", None)
    mailbox = Mailbox(str(tmp_path), takes_profiles=False)
    emulate_from_now_on("gfx942", {"check": True}, mailbox, None)
    for _ in range(2):
        double[(2,)](tensor(X), tensor(X.copy()[:99]), 100, 1)
    assert capfd.readouterr().err.count("wavetank: in double: out-of-bounds") == 1
    assert [each["kind"] for each in mailbox.read("findings")] == ["out-of-bounds"]


def test_a_read_only_array_is_not_written():
    with emulate("gfx942"), pytest.raises(wt.KernelFault, match="read-only"):
        double[(2,)](tensor(X), tensor(np.frombuffer(bytes(400), np.float32)), 100, 1)


def tuned_accumulate(**options):
    @triton.autotune([triton.Config({"TILE": tile}, num_warps=1) for tile in (16, 64)], key=["n"], **options)
    @triton.heuristics({"EVEN": lambda arguments: arguments["n"] % arguments["TILE"] == 0})
    @triton.jit
    def accumulate(x, total, n, TILE: tl.constexpr, EVEN: tl.constexpr):
        places = tl.program_id(0) * TILE + tl.arange(0, TILE)
        inside = None if EVEN else places < n
        tl.store(total + places, tl.load(total + places, inside) + tl.load(x + places, inside), inside)

    def launch(total):
        accumulate[lambda meta: (triton.cdiv(96, meta["TILE"]),)](tensor(X), tensor(total), 96)
        return accumulate.best_config.kwargs["TILE"]

    return launch


@pytest.mark.parametrize(("option", "start"), [("restore_value", 1), ("reset_to_zero", 0)])
def test_autotune_tries_each_config_once_on_each_target(option, start):
    launch = tuned_accumulate(**{option: ["total"]}, cache_results=True)
    for target, launches in [("gfx942", 3), ("gfx1201", 3), ("gfx942", 1)]:
        total = np.full(96, start, np.float32)
        with emulate(target) as runs:
            assert launch(total) == 64  # a third as many waves
        assert len(runs) == launches
        np.testing.assert_array_equal(total, start + X[:96])


@pytest.mark.parametrize("options", [{"num_warps": 32}, {"TILE": 256}], ids=["work-items", "LDS"])
def test_a_kernel_too_large_for_the_target_is_out_of_resources(options):
    from triton.experimental import gluon
    from triton.experimental.gluon import language as gl

    @gluon.jit
    def hoard(out, TILE: gl.constexpr = 1):
        layout: gl.constexpr = gl.BlockedLayout([1], [64], [gl.num_warps()], [0])
        rows = gl.allocate_shared_memory(gl.int32, [TILE, 128], gl.SwizzledSharedLayout(1, 1, 1, [0]))
        gl.store(out + gl.arange(0, 128, layout), rows.index(0).load(layout))

    with emulate("gfx942"), pytest.raises(triton.OutOfResources):
        hoard[(1,)](tensor(np.zeros(128, np.int32)), **options)


def test_do_bench_gives_the_hosts_time():
    with emulate("gfx942") as runs:
        milliseconds = triton.testing.do_bench(lambda: doubled(X), warmup=1, rep=1)
    assert milliseconds > 0
    assert len(runs) >= 8


def test_launch_hooks_are_called():
    names = []

    def hook(metadata):
        names.append(metadata.get()["name"])

    hooks = (triton.knobs.runtime.launch_enter_hook, triton.knobs.runtime.launch_exit_hook)
    for chain in hooks:
        chain.add(hook)
    try:
        with emulate("gfx942"):
            doubled(X)
    finally:
        for chain in hooks:
            chain.remove(hook)
    assert names == ["double", "double"]


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("sm_90", {}, "not a supported target"),
        ("gfx11-generic", {}, "choose from gfx1100"),
        ("gfx942", {"grid": 4}, "no option 'grid'"),
        ("gfx942", {"buffers": X}, "list or tuple"),
    ],
)
def test_bad_settings(target, options, cause):
    with pytest.raises(wt.InputError, match=cause), emulate(target, **options):
        pass


def test_the_interpreter_is_refused(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(wt.InputError, match="TRITON_INTERPRET"), emulate("gfx942"):
        pass


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        ([1.0], "takes a NumPy array, not list"),
        (np.zeros(2, np.complex64), "no type for complex64"),
        (np.zeros(2, "u1,f4")["f1"], "strides"),
    ],
)
def test_bad_arrays(array, cause):
    with pytest.raises(wt.InputError, match=cause):
        tensor(array)


def test_suppressions_need_the_checks():
    with pytest.raises(wt.InputError, match="check=True"), emulate("gfx942", suppressions="known"):
        pass


def test_without_triton_the_import_names_the_extra():
    program = "import sys; sys.modules['triton'] = None; import wavetank.triton"
    assert "'.[triton]'" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
