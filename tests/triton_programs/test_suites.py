"""What the pytest plugin does for a suite that was written for a GPU: collecting, autotuning, counting and dumping."""

import subprocess

import numpy as np
from cli.commands import COMMAND, wavetank

pytest_plugins = ["pytester"]

KERNELS = """
import triton, triton.language as tl

WAVE = triton.runtime.driver.active.get_current_target().warp_size

@triton.autotune([triton.Config({"TILE": tile}, num_warps=1) for tile in (1, 4, 8)], key=[])
@triton.jit
def double(x, out, TILE: tl.constexpr):
    tl.static_assert(TILE > 1)
    tl.store(out + tl.arange(0, TILE), 2 * tl.load(x + tl.arange(0, TILE)))
"""
SUITE = """
import unittest, numpy as np, pytest
from wavetank.triton import tensor
from kernels import WAVE, double

@pytest.fixture(scope="module")
def wave():
    import kernels
    return kernels.WAVE

class TestSizes:
    @pytest.mark.parametrize("size", [WAVE])
    def test_wave(self, size, wave, wavetank_target):
        assert size == wave == {"gfx942": 64, "gfx1201": 32}[wavetank_target]

class Old(unittest.TestCase):
    def test_once(self):
        assert WAVE == 64

def test_double():
    double[(1,)](tensor(np.arange(4, dtype=np.int32)), tensor(np.zeros(4, np.int32)))
"""
OPTIONS = ["-p", "no:hypothesispytest", "--wavetank-every-test", "-rp"]


def test_each_target_collects_its_own_tests_and_takes_the_first_config_that_fits(pytester):
    pytester.makepyfile(kernels=KERNELS, test_suite=SUITE)
    result = pytester.runpytest_subprocess(*OPTIONS, "--wavetank-target=gfx942,gfx1201", "-n1")
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines_random(
        ["*test_wave?gfx942-64?", "*test_wave?gfx1201-32?", "wavetank: * ran, * checked"]
    )


def test_every_config_is_checked_on_request_and_the_failure_leaves_its_dump(pytester):
    pytester.makepyfile(kernels=KERNELS, test_suite=SUITE)
    result = pytester.runpytest_subprocess(*OPTIONS, "--wavetank-autotune=all", "--wavetank-dump=dumps")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["out-of-bounds: *", "wavetank: 3 launches ran, 3 checked"])
    (dump,) = (pytester.path / "dumps").iterdir()
    assert "out-of-bounds" in wavetank(f"run {dump} --check --json", status=1).json["totals"]
    assert "no launch ran" in pytester.runpytest_subprocess(*OPTIONS, "-k", "once").stdout.str()


def test_exec_dumps_a_triton_launch(tmp_path):
    launch = "x = np.arange(8, dtype=np.int32); double[(1,)](tensor(x[:4]), tensor(x[4:]))"
    (tmp_path / "main.py").write_text(f"{KERNELS}\nimport numpy as np\nfrom wavetank.triton import tensor\n{launch}")
    options = ["--target", "gfx1201", "--dump", "dump", "--autotune", "first"]
    subprocess.run([*COMMAND, "exec", *options, "--", COMMAND[0], "main.py"], cwd=tmp_path, check=True)
    (written,) = wavetank(f"run {tmp_path}/dump -o {tmp_path}/out --json").json["written"]
    assert np.fromfile(written, np.int32).tolist() == [0, 2, 4, 6]
