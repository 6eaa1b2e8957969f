"""RCCL's all-reduce over several devices, whose kernels wait for each other's flags."""

import json
import subprocess
from pathlib import Path

import pytest
from ecosystem.known import assert_only

from tools.rocm_packages import EXPERIMENTAL

SIZES = (1, 1000, 300_000, 1000)  # RCCL changes its protocol and its number of channels with the size
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo"}  # exec's default too, but the caller's environment may have another


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    EXPERIMENTAL.install("librccl-dev", "libamdhip64-dev")
    result, source = tmp_path_factory.mktemp("rccl") / "all_reduce", Path(__file__).with_name("programs")
    command = ["clang++-22", "-O1", "-D__HIP_PLATFORM_AMD__", "-idirafter", EXPERIMENTAL.root / "usr/include"]
    libraries = [EXPERIMENTAL.libraries / name for name in ("librccl.so", "libamdhip64.so")]
    command += [source / "all_reduce.cpp", *libraries, "-Wl,--allow-shlib-undefined", "-o", result]
    subprocess.run(command, check=True)
    return result


@pytest.mark.parametrize(("target", "devices"), [("gfx942", 2), ("gfx90a", 3), ("gfx1100", 2)])
def test_all_reduce(program, target, devices):
    options = ["--devices", str(devices), "--check", "--json"]
    done = EXPERIMENTAL.emulate(target, program, *map(str, SIZES), options=options, variables=LOOPBACK)
    report = json.loads(done.stdout)
    printed = [line for line in done.stderr.splitlines() if " elements on " in line]
    assert printed == [f"{size} elements on {devices} devices: 0 wrong" for size in SIZES], done.stderr
    assert (report["status"], report["errors"]) == (0, [])
    assert report["checked_launches"] == devices * len(SIZES)
    assert_only([], report["findings"])
    # The LL protocol sends two floats a line. For an odd count the second is unset, and the receiver drops it.
    assert any("undefined bytes that ncclDevKernel" in each for each in report["unchecked"])
