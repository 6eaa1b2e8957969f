"""FlyDSL compiles through MLIR and launches through HIP, on torch's tensors."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import triton

from tools.pypi_packages import installed
from wavetank.toolchain.tools import bundled_tool

PROGRAM = Path(__file__).parent / "programs" / "flydsl_kernels.py"
CORRECT = ["test_between_torchs_operators", "test_on_a_side_stream_and_in_a_graph"]


@pytest.fixture
def python(tmp_path):
    """FlyDSL takes its linker and its device libraries from ROCM_PATH."""
    (linker := tmp_path / "rocm/llvm/bin/ld.lld").parent.mkdir(parents=True)
    linker.write_text(f'#!/bin/sh\nexec {shlex.join(bundled_tool("ld.lld"))} "$@"\n')
    linker.chmod(0o700)
    shutil.copytree(Path(triton.__path__[0], "backends/amd/lib"), tmp_path / "rocm/amdgcn/bitcode")
    shutil.copy(PROGRAM, tmp_path / "test_kernels.py")
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(installed("flydsl", "flydsl==0.5.0"))]))
    variables = {"PYTHONPATH": paths, "ROCM_PATH": str(tmp_path / "rocm"), "FLYDSL_RUNTIME_CACHE_DIR": str(tmp_path)}

    def run(*words):
        command = [sys.executable, "-m", *words]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        print(done.stdout[-8000:], done.stderr[-8000:])
        return done.stdout

    return run


@pytest.mark.parametrize(
    ("tests", "launches", "kinds"), [(CORRECT, 3, set()), (["test_with_bugs"], 2, {"out-of-bounds", "stream-race"})]
)
def test_under_exec(python, tests, launches, kinds):
    command = "wavetank", "exec", "--target=gfx950", "--check", "--json", "--", sys.executable, PROGRAM, *tests
    report = json.loads(python(*command))
    assert (report["status"], report["errors"], report["checked_launches"]) == (0, [], launches)
    assert {each["kind"] for each in report["findings"]} == kinds


@pytest.mark.parametrize("launcher", [[], ["wavetank", "exec", "--target=gfx942", "--", sys.executable, "-m"]])
def test_under_pytest(python, launcher):
    flags = "--wavetank-every-test", "-n1", "--wavetank-target=gfx942,gfx1201"
    output = python(*launcher, "pytest", *flags, "test_kernels.py")
    assert all(f"{kind} in gate_kernel" in output for kind in ("out-of-bounds", "stream-race"))
    assert re.findall(r"^FAILED test_kernels.py::(\S+)", output, re.MULTILINE) == [
        "test_with_bugs[gfx942]",
        "test_with_bugs[gfx1201]",
    ]
    assert "4 passed" in output
    assert "10 launches ran, 10 checked" in output
