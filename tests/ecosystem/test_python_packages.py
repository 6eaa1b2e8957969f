"""JAX, CuPy, hip-python and AMD SMI from PyPI, on Debian's ROCm 7.2. Each program compares its results with NumPy's."""

import json
import os
import sys
from pathlib import Path

import pytest

from tools.pypi_packages import installed
from tools.rocm_packages import EXPERIMENTAL

HIPRTC = ("libhiprtc7", "libhiprtc-builtins7", "rocm-device-libs-22")
MATHS = ("libhipblas3", "libhipblaslt1", "libhipfft0", "libhiprand1", "libhipsolver1", "libhipsparse4")
JAX = [f"{name}==0.10.2" for name in ("jax", "jaxlib", "jax-rocm7-plugin", "jax-rocm7-pjrt")]
CUPY = "cupy-rocm-7-0==14.2.0"


def variables_for(package):
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(package)]))
    return {"PYTHONPATH": paths, "ROCM_PATH": str(EXPERIMENTAL.root / "usr")}


def run(target, package, program, *options, arguments=()):
    """Returns the report, and the lines that the program printed."""
    script, options = Path(__file__).parent / "programs" / program, ["--json", *options]
    done = EXPERIMENTAL.emulate(
        target, sys.executable, script, *arguments, options=options, variables=variables_for(package), timeout=3000
    )
    print(done.stderr[-8000:])
    report = json.loads(done.stdout)
    assert (report["status"], report["errors"], report["findings"]) == (0, [], [])
    assert "is not supported" not in done.stderr
    return report, done.stderr.splitlines()


# Training is slow under the checks, since XLA tries many kernels for each of its products.
@pytest.mark.parametrize(("parts", "options"), [("matmul convolution pallas", ["--check"]), ("training", [])])
def test_jax_with_its_default_flags(parts, options, tmp_path):
    EXPERIMENTAL.install(*HIPRTC, *MATHS, "libmiopen1", "librccl1")
    record, package = tmp_path / "dispatches", installed("jax", *JAX, dependencies=True)
    _, lines = run("gfx1100", package, "jax_training.py", "--throughput", record, *options, arguments=parts.split())
    assert {"wavetank gfx1100", *parts.split()} <= set(lines)
    kernels = [json.loads(line)["kernel"] for line in record.read_text().splitlines()]
    assert len(kernels) >= 10 and any("exp_plus_double" in name for name in kernels) == ("pallas" in parts)


def test_cupy_compiles_its_kernels_as_it_runs(tmp_path, monkeypatch):
    EXPERIMENTAL.install(*HIPRTC, *MATHS, "libamdhip64-dev")
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))  # or a second run would compile nothing
    report, lines = run("gfx942", installed("cupy", CUPY), "cupy_kernels.py", "--check")
    assert "wavetank gfx942" in lines and report["checked_launches"] >= 4


CUPY_FAULTS = """
import cupy as cp
source = "".join(f'extern "C" __global__ void {name}(float *x) {{ x[threadIdx.x] += 1; }}' for name in "abcd")
a, b, c, d = map(cp.RawModule(code=source).get_function, "abcd")
a((1,), (101,), (cp.asarray([0] * 100, cp.float32),))
b((1,), (100,), (cp.empty(100, cp.float32),))
first, second = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
with first:
    x = cp.zeros(64, cp.float32)
    first.synchronize()
    c((1,), (64,), (x,), stream=second)
    del x
    x = cp.zeros(64, cp.float32)
    cp.cuda.runtime.deviceSynchronize()
    first.begin_capture()
    d((1,), (32,), (cp.zeros(32, cp.float32),))
    graph = first.end_capture()
    for size in range(100, 1200):
        cp.empty(size)
    graph.launch()
    first.synchronize()
"""


def test_faults_inside_cupys_pool_are_found():
    EXPERIMENTAL.install(*HIPRTC, *MATHS, "libamdhip64-dev")
    variables, options = variables_for(installed("cupy", CUPY)), ["--check", "--json"]
    done = EXPERIMENTAL.emulate("gfx942", sys.executable, "-c", CUPY_FAULTS, options=options, variables=variables)
    report = json.loads(done.stdout)
    assert (report["status"], report["errors"]) == (0, []), done.stderr
    found = {(each["kernel"], each["kind"]) for each in report["findings"]}
    assert found == {("a", "out-of-bounds"), ("b", "uninitialized"), ("c", "stream-race")}, done.stderr


def test_hip_python():
    EXPERIMENTAL.install(*HIPRTC)
    report, lines = run(
        "gfx1201", installed("hip-python", "hip-python==7.2.2.562.43"), "hip_python_saxpy.py", "--check"
    )
    assert "wavetank gfx1201" in lines and report["checked_launches"] == 1


def test_hip_6_passes_hiprtc_on_to_amds():
    EXPERIMENTAL.install(*HIPRTC)
    script = """if True:
        import ctypes as c
        hip, program, size = c.CDLL("libamdhip64.so.6"), c.c_void_p(), c.c_size_t()
        assert not hip.hiprtcCreateProgram(c.byref(program), b"__global__ void empty() {}", b"empty", 0, None, None)
        assert not (hip.hiprtcCompileProgram(program, 0, None) or hip.hiprtcGetCodeSize(program, c.byref(size)))
        assert not hip.hiprtcGetCode(program, code := c.create_string_buffer(size.value))
        print(b"amdgcn-amd-amdhsa--gfx1151" in code.raw)"""
    variables = {"ROCM_PATH": str(EXPERIMENTAL.root / "usr")}
    done = EXPERIMENTAL.emulate("gfx1151", sys.executable, "-c", script, variables=variables)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_amd_smi():
    EXPERIMENTAL.install("libc6")
    _, lines = run("gfx942", installed("amdsmi", "amdsmi==7.0.2"), "amdsmi_devices.py", "--devices", "2")
    assert list(map(json.loads, lines)) == [["wavetank gfx942", "gfx942", 304, gpu, gpu + 1] for gpu in range(2)]


def test_amds_own_tools_find_the_gpu_and_hsa_is_no_pass():
    EXPERIMENTAL.install("rocminfo")
    tools = EXPERIMENTAL.root / "usr/bin"
    assert "amdgcn-amd-amdhsa--gfx1151" in EXPERIMENTAL.emulate("gfx1151", tools / "rocminfo").stdout
    assert EXPERIMENTAL.emulate("gfx90a", sys.executable, tools / "rocm_agent_enumerator").stdout.split() == ["gfx90a"]
    script = "import ctypes; print(ctypes.CDLL('libhsa-runtime64.so.1').hsa_init() != 0)"
    done = EXPERIMENTAL.emulate("gfx90a", sys.executable, "-c", script)
    assert (done.returncode, done.stdout) == (1, "True\n") and "not for HSA or the driver" in done.stderr
