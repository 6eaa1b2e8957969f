"""IREE and tinygrad, which make their own kernels and load them through HIP. Each program checks its result."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tools.pypi_packages import installed
from tools.rocm_packages import EXPERIMENTAL

PROGRAMS = Path(__file__).with_name("programs")


def assert_clean(target, command, packages, **variables):
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(packages)]))
    command = [sys.executable, "-m", "wavetank", "exec", "--target", target, "--check", "--json", "--", *command]
    done = subprocess.run(command, env=os.environ | variables | {"PYTHONPATH": paths}, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (report["status"], report["errors"], report["findings"]) == (0, [], []), done.stderr[-6000:]
    assert report["checked_launches"]


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_iree(target):
    packages = installed("iree", "iree-base-compiler==3.13.0", "iree-base-runtime==3.13.0")
    assert_clean(target, [sys.executable, PROGRAMS / "iree_matmul.py", target], packages)


# Its HIP device does not recognise a name with settings, as CDNA has, and then writes RDNA3's matrix code for it.
@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_tinygrad(target, tmp_path):
    EXPERIMENTAL.install("hipcc")
    (tmp_path / "lib").symlink_to(EXPERIMENTAL.libraries)  # tinygrad expects the layout of AMD's own packages
    command = [*EXPERIMENTAL.command(sys.executable), PROGRAMS / "tinygrad_matmul.py"]
    packages = installed("tinygrad", "tinygrad==0.14.0")
    assert_clean(target, command, packages, ROCM_PATH=str(tmp_path), CACHEDB=str(tmp_path / "cache.db"))
