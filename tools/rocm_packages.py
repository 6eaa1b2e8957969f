"""AMD's libraries and the newest LLVM, from Debian sid, unpacked in a cache folder. The system is not touched."""

import fcntl
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

FOLDER = Path(os.environ.get("WAVETANK_ROCM_CACHE") or platformdirs.user_cache_dir("wavetank-rocm"))
ROOT = FOLDER / "root"
LIBRARIES = ROOT / "usr/lib/x86_64-linux-gnu"

# The programs need a newer libc than the system's, so they bring theirs, and its loader.
_RUNTIME = ("libc6", "libstdc++6", "libgcc-s1", "librocm-smi64-1")
HIPBLASLT = (*_RUNTIME, "libomp5", "libhipblaslt1", "libhipblaslt1-bench")
ROCRAND = (*_RUNTIME, "librocrand1", "librocrand1-tests")
ROCBLAS = (*_RUNTIME, "libroctx64-4", "libblas3", "libgfortran5", "libquadmath0")
ROCBLAS += ("librocblas4", "librocblas4-tests", "librocblas4-tests-data")
ROCSOLVER = (*ROCBLAS, "libfmt11", "liblapack3", "librocsolver0", "librocsolver0-tests")
ROCPRIM = (*_RUNTIME, "librocprim-tests")
LLAMA = (*ROCSOLVER[:-1], "libgomp1", "libhipblas2", "libggml0", "libggml0-backend-hip", "libssl3t64", "libzstd1")
LLAMA += ("zlib1g", "libllama0", "llama.cpp-tests")

ONE_CALL = ("--precision", "f16_r", "--iters", "1", "--cold_iters", "0")
GEMM = (*ONE_CALL, "--sizem", "1024", "--sizen", "1024", "--sizek", "1024", "--initialization", "zero")


def fetch(packages):
    def missing():
        return [package for package in packages if not (FOLDER / "unpacked" / package).exists()]

    if not missing():
        return
    with locked():
        _update()
        for package in missing():
            _private_apt("download", package)
            (archive,) = (FOLDER / "debs").glob(f"{package}_*.deb")
            subprocess.run(["dpkg-deb", "--extract", archive, ROOT], check=True)
            archive.unlink()
            (FOLDER / "unpacked" / package).write_text(archive.name)


@cache
def llvm_tool(name):
    """The command for one of the newest LLVM's programs."""
    with locked():
        if not any((FOLDER / "apt/lists").glob("*_Packages*")):
            _update()
        versions = _private_apt("search", "--names-only", "^llvm-[0-9]+$", program="apt-cache")
        version = max(map(int, re.findall(r"^llvm-(\d+)", versions, re.MULTILINE)))
        needs = _private_apt("depends", "--recurse", "--important", f"libllvm{version}", program="apt-cache")
    fetch([f"llvm-{version}", *re.findall(r"^(?:lib|zlib)\S+", needs, re.MULTILINE)])
    return [
        LIBRARIES / "ld-linux-x86-64.so.2",
        "--library-path",
        LIBRARIES,
        ROOT / f"usr/lib/llvm-{version}/bin/{name}",
    ]


@contextmanager
def locked():
    for part in ("unpacked", "debs", "apt/sources", "apt/lists/partial", "apt/cache/archives/partial"):
        (FOLDER / part).mkdir(parents=True, exist_ok=True)
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _update():
    source = f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {_mirror()} sid main\n"
    (FOLDER / "apt/sources/sid.list").write_text(source)
    _private_apt("update")


def _mirror():
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    for uri in subprocess.run(command, check=True, capture_output=True, text=True).stdout.split():
        if uri.rstrip("/").endswith("/debian"):
            return uri
    raise OSError("AMD's packages come from a Debian mirror, and apt's sources name none")


def _private_apt(*words, program="apt-get"):
    places = {"Etc::sourceparts": "sources", "State::lists": "lists", "Cache": "cache", "State::status": "status"}
    options = [f"-oDir::{name}={FOLDER / 'apt' / place}" for name, place in places.items()]
    (FOLDER / "apt/status").touch()
    command = [program, "-qq", "-oDir::Etc::sourcelist=/dev/null", *options, *words]
    return subprocess.run(command, check=True, cwd=FOLDER / "debs", stdout=subprocess.PIPE, text=True).stdout


def emulate(target, program, *arguments, options=(), timeout=1200, variables=(), folder=None):
    """Run one of the packages' programs, by its name, under wavetank exec."""
    (path,) = ROOT.glob(f"usr/libexec/**/{program}")
    loader = [LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", f"{LIBRARIES}:{LIBRARIES}/blas:{LIBRARIES}/lapack"]
    kernels = {"HIPBLASLT_TENSILE_LIBPATH": str(LIBRARIES / "hipblaslt/library")}
    kernels["ROCBLAS_TENSILE_LIBPATH"] = str(next(LIBRARIES.glob("rocblas/*/library"), ""))
    command = [sys.executable, "-m", "wavetank", "exec", "--target", target, *options, "--", *loader, path, *arguments]
    environment = {**os.environ, **kernels, "OMP_NUM_THREADS": "1", **dict(variables)}
    return subprocess.run(
        command, env=environment, cwd=folder, capture_output=True, text=True, errors="replace", timeout=timeout
    )
