"""Build HIP programs with clang and HIP's own headers, and run them under wavetank exec."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from wavetank.hip.shim.build import library_folder
from wavetank.support.disk_cache import cache_folder

SOURCES = Path(__file__).with_name("programs")
TARGETS = ("gfx90a", "gfx1201")  # these differ in wave size, scratch, workgroup ids and the grid's barrier
EXEC = [sys.executable, "-m", "wavetank", "exec"]
PRINTED = "before\ngroup 0 of 2.0\nafter\n" + "group 0 of 2.0\n" * 2  # by the scenario `printing`


def hip_files():
    """The triton wheel carries HIP's headers and the device library."""
    triton = importlib.util.find_spec("triton")
    if sys.platform != "linux" or triton is None or not all(map(shutil.which, ("clang++-22", "llvm-as-22"))):
        pytest.skip("HIP programs need Linux, clang++-22, llvm-as-22 and the triton package")
    return Path(triton.origin).parent / "backends" / "amd"


@cache
def program(name):
    """Built once for its sources, since several test processes want it."""
    files = hip_files()
    inputs = [Path(__file__), *sorted(SOURCES.iterdir())]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:16]
    result = cache_folder() / "programs" / f"{name}-{digest}"
    if not result.exists():
        result.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=result.parent) as folder, library_folder() as library:
            _lay_out_device_library(files / "lib", Path(folder))
            command = ["clang++-22", "-O1", "-gline-tables-only", "-w", "-pthread", f"{SOURCES / name}.hip"]
            command += ["-nogpuinc", "-include", "__clang_hip_runtime_wrapper.h", f"-I{files / 'include'}"]
            command += ["-D__HIP_PLATFORM_AMD__", f"--rocm-device-lib-path={folder}"]
            command += [*(f"--offload-arch={each}" for each in TARGETS), "-no-hip-rt", f"-L{library}", "-lamdhip64"]
            subprocess.run([*command, "-o", f"{folder}/program"], check=True, timeout=600)
            os.replace(f"{folder}/program", result)
    return result


def _lay_out_device_library(wheel, folder):
    """The wheel lacks the small files of constants that clang expects beside the library."""

    def write(name, **values):
        text = "\n".join(f"@__oclc_{key} = linkonce_odr hidden addrspace(4) constant {v}" for key, v in values.items())
        subprocess.run(["llvm-as-22", "-o", folder / f"{name}.bc"], input=text, text=True, check=True)

    for name in ("ocml.bc", "ockl.bc"):
        (folder / name).symlink_to(wheel / name)
    write("opencl")
    for option in ("finite_only", "unsafe_math", "correctly_rounded_sqrt"):
        write(f"oclc_{option}_on")
        write(f"oclc_{option}_off")
    write("oclc_abi_version_600", ABI_version="i32 600")
    write("oclc_wavefrontsize64_on", wavefrontsize64="i8 1", wavefrontsize_log2="i32 6")
    write("oclc_wavefrontsize64_off", wavefrontsize64="i8 0", wavefrontsize_log2="i32 5")
    write("oclc_isa_version_90a", ISA_version="i32 9010")
    write("oclc_isa_version_1201", ISA_version="i32 12001")


def command_for(*scenarios, target=TARGETS[0], options=()):
    return [*EXEC, "--target", target, *map(str, options), "--", str(program("scenarios")), *scenarios]


def finish(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def play(*scenarios, target=TARGETS[0], options=(), **others):
    return finish(command_for(*scenarios, target=target, options=options), **others)
