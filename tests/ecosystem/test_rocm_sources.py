"""Sources that need AMD's headers and libraries, built by the bundled clang with --rocm and run under the checks."""

import json
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hip.building import EXEC
from hip.test_features import assert_passes_the_checks
from hip.test_projects import HERE as HIP_TESTS
from hip.test_projects import PRINTED
from toolchain.test_headers import (
    REFUSED,
    assert_masks_and_flavours_are_checked,
    assert_refused,
    assert_unchecked_votes_are_rocms,
)

import wavetank as wt
from tools.rocm_packages import EXPERIMENTAL, SID

PROGRAMS = Path(__file__).with_name("programs")
KERNEL = """#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
extern "C" __global__ void k(const __half *in, float *out) {
  float x = tgammaf(in[blockIdx.x * blockDim.x + threadIdx.x]);
  atomicAdd(out, __shfl_xor(x, 1) + sinf(x));
}"""


@pytest.fixture(scope="module")
def rocm():
    """ROCm 7.2, in Debian's layout."""
    EXPERIMENTAL.install("hipcc", "libhipcub-dev", "librocthrust-dev")
    return EXPERIMENTAL.root


def run(target, *words, **options):
    command = [*EXEC, "--check", "--target", target, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == 0 and ": 0 findings, 0 errors" in done.stderr, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("name", ["primitives", "thrust"])
def test_hipcub_and_thrust(name, target, rocm):
    assert run(target, "--rocm", rocm, "--", PROGRAMS / f"{name}.hip") == "right\n"


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_rocwmma(target, rocm):
    EXPERIMENTAL.install("librocwmma-dev")
    if not (rocm / "usr/include/rocwmma/internal").exists():
        pytest.skip("Debian's librocwmma-dev 7.2.4 lacks its internal headers, so no compiler can use it")
    assert run(target, "--rocm", rocm, "--", PROGRAMS / "wmma.hip") == "right\n"


def test_a_program_links_with_rocblas(rocm, tmp_path):
    EXPERIMENTAL.install("librocblas-dev", "libroctx64-4")
    assert run("gfx90a", "--rocm", rocm, "--flags", "-lrocblas", "--", PROGRAMS / "axpy.cpp") == "right\n"
    script = 'hipcc "$0" -lrocblas && ./a.out'
    assert run("gfx90a", "--rocm", rocm, "--", "sh", "-c", script, PROGRAMS / "axpy.cpp", cwd=tmp_path) == "right\n"


def test_a_makefile_with_relocatable_code(rocm, tmp_path):
    project = shutil.copytree(HIP_TESTS / "project", tmp_path / "project")
    assert run("gfx90a", "--rocm", rocm, "--", "sh", "-c", "make -s && ./program", cwd=project) == PRINTED


@pytest.mark.parametrize("name", ["intrinsics", "cooperative_groups", "fp8"])
def test_the_bundled_headers_work_with_the_library_that_hipcc_uses(name):
    assert_passes_the_checks(name, "gfx942", "--flags", "-stdlib=libstdc++")


def test_rocm_6_in_amds_layout_is_named_in_the_profile(tmp_path, monkeypatch):
    SID.fetch(["libamdhip64-dev", "rocm-device-libs-21", "libclang-common-21-dev"])
    clang = SID.root / "usr/lib/llvm-21/lib/clang/21"
    links = {"include/hip": SID.root / "usr/include/hip", "amdgcn": clang / "amdgcn"}
    for name, place in (links | {"lib/llvm/lib/clang/21/include": clang / "include"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).symlink_to(place)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    sources = [HIP_TESTS / "whole" / name for name in ("main.cpp", "triple.hip")]
    command = [*EXEC, "--target", "gfx1100", "--profile", "--json", "--flags", "-DSTART=16 -fgpu-rdc", "--", *sources]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert "63 11 32 hipErrorInvalidDevice" in done.stderr, done.stderr
    origins = {(each["headers"], each["device_libraries"]) for each in json.loads(done.stdout)["profiles"]}
    assert origins == {(f"HIP 6.4 in {tmp_path}/include", f"{tmp_path}/amdgcn/bitcode")}


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_the_machine_code_is_that_of_rocms_own_clang(target, rocm, tmp_path):
    (source := tmp_path / "k.hip").write_text(KERNEL)
    llvm = rocm / "usr/lib/llvm-22"
    command = [*EXPERIMENTAL.command(llvm / "bin/clang"), f"--sysroot={rocm}", f"-resource-dir={llvm}/lib/clang/22"]
    command += [f"--rocm-path={rocm}/usr", f"--rocm-device-lib-path={llvm}/lib/clang/22/amdgcn/bitcode"]
    command += ["-O3", f"--offload-arch={target}", "--cuda-device-only", "-S", source, "-o", tmp_path / "k.s"]
    subprocess.run(command, check=True)

    def code(module):
        kernel = module._loaded["k"]
        return kernel.code.read(kernel.info.entry, kernel.info.code_size)

    theirs = code(wt.compile(tmp_path / "k.s", target))
    assert len(theirs) > 1000 and code(wt.compile(source, target, rocm=rocm)) == theirs


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_the_bundled_narrow_floats_give_what_rocms_do(target, rocm):
    x = np.float32(list(product([-1.75, 1, 2.75, np.nan], repeat=4)))
    modules = [wt.compile(HIP_TESTS.with_name("toolchain") / "irregular.hip", target, rocm=each) for each in ("", rocm)]
    for name in ("halves", "bfloat16s", "conversions"):
        results = np.zeros((2, len(x), 28))
        for module, out in zip(modules, results, strict=True):
            module[name].launch(x, out, grid=1, block=len(x))
        np.testing.assert_array_equal(*results, name)
    assert_masks_and_flavours_are_checked(modules[1], target)


def test_with_ndebug_a_wrong_mask_or_flavour_of_fp8_gives_what_rocms_does(rocm):
    results = np.zeros((2, 3), np.float32)
    for each, out in zip(("", rocm), results, strict=True):
        module = wt.compile(HIP_TESTS.with_name("toolchain") / "irregular.hip", "gfx942", ["-DNDEBUG"], rocm=each)
        module["flavoured"].launch(0, 1.5, out, grid=1, block=1)
        assert_unchecked_votes_are_rocms(module)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("statement", REFUSED)
def test_the_bundled_headers_refuse_what_rocms_do(statement, rocm, tmp_path):
    for each in ("", rocm):
        assert_refused(statement, tmp_path, each)
