"""Finding a ROCm's parts, and naming those that are missing. tests/ecosystem compiles with a real one."""

from pathlib import Path

import numpy as np
import pytest
from cli.commands import refusal

import wavetank as wt
from wavetank.toolchain.rocm import chosen_rocm, rocm_flags

VADD = Path(__file__).parents[2] / "examples" / "vadd.hip"
WRAPPER = "include/__clang_hip_runtime_wrapper.h"
VERSION = "".join(f"#define HIP_VERSION_{part}\n" for part in ("MAJOR 6", "MINOR 4", "PATCH 43484"))


def lay_out(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(VERSION)


@pytest.mark.parametrize(
    ("prefix", "clang", "bitcode"),
    [
        ("", "lib/llvm/lib/clang/19", "amdgcn/bitcode"),
        ("", "lib/llvm/lib/clang/22", "lib/llvm/amdgcn/bitcode"),
        ("usr", "lib/llvm-21/lib/clang/21", "lib/llvm-21/lib/clang/21/amdgcn/bitcode"),
    ],
)
def test_amds_and_debians_layouts(prefix, clang, bitcode, tmp_path, monkeypatch):
    root = tmp_path / prefix
    lay_out(root, "include/hip/hip_version.h", f"{clang}/{WRAPPER}", f"{bitcode}/ocml.bc")
    lay_out(root, *[f"lib/llvm-23/lib/clang/23/{WRAPPER}"] * bool(prefix))  # a newer clang that ROCm does not use
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    rocm = chosen_rocm([])
    assert (rocm.version, rocm.clang_headers, rocm.bitcode) == ((6, 4, 43484), root / clang / "include", root / bitcode)
    assert chosen_rocm(rocm_flags("")) is None


@pytest.mark.parametrize("command", ["info {}", "disasm {}", "check {}", "run {} --grid 1 --block 1", "compare {} {}"])
def test_each_missing_part_is_named(command, tmp_path):
    line = f"{command.format(VADD, VADD)} --target gfx942 --rocm {tmp_path}"
    assert "absent, from --rocm, is not a folder" in refusal(f"{line}/absent")
    for file, package in [("include/hip/hip_version.h", "hip-dev"), (f"llvm/lib/clang/19/{WRAPPER}", "rocm-llvm")]:
        assert f"Install {package}" in refusal(line)
        lay_out(tmp_path, file)
    assert "Install rocm-device-libs" in refusal(line)


def test_exec_refuses_a_folder_that_is_no_rocm(tmp_path):
    assert "has no HIP headers" in refusal(f"exec --target gfx942 --rocm {tmp_path} -- true")


def test_the_keyword_overrides_the_variable_and_the_profile_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(wt.InputError, match="from ROCM_PATH, has no HIP headers"):
        wt.compile(VADD, "gfx942")
    with pytest.raises(wt.InputError, match="rocm is the path of a folder, not bool"):
        wt.compile(VADD, "gfx942", rocm=True)
    data = np.ones(64, np.float32)
    profile = (
        wt.compile(VADD, "gfx942", rocm="")["vadd"].launch(*[data] * 3, 64, grid=1, block=64, profile=True).profile
    )
    assert (profile.headers, profile.device_libraries) == ("wavetank's own", "none")
    assert "wavetank's own" in str(profile)


def test_a_header_of_rocms_says_what_to_do(tmp_path):
    (tmp_path / "k.hip").write_text("#include <hipcub/hipcub.hpp>")
    with pytest.raises(wt.InputError, match=r"hipcub/hipcub.hpp is part of ROCm: install hipcub-dev .* --rocm DIR"):
        wt.compile(tmp_path / "k.hip", "gfx942")
