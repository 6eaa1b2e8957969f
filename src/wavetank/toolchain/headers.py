"""The options that choose the headers: wavetank's own or a ROCm's, and the bundled libc and C++ library or g++'s."""

import os
import re
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from wavetank.errors import InputError
from wavetank.target import target_named
from wavetank.toolchain.rocm import BUNDLED_HEADERS, Rocm, chosen_rocm, hip_version
from wavetank.toolchain.tools import wheel_directory

GLIBC_MINOR = 28  # the oldest that NumPy's wheels run on
SYSTEM_LIBRARY = "-stdlib=libstdc++"  # the flag that chooses g++'s headers and libraries over the bundled ones
WHOLE_PROGRAM = "-D__WT_WHOLE_PROGRAM"
LANGUAGE_ONLY = "-D__WT_LANGUAGE_ONLY"  # the flag for a file that is not to see the bundled hip_runtime.h unasked

HIP_ERRORS = BUNDLED_HEADERS / "hip" / "parts" / "host_errors.h"
# For each language, the macro that adds the headers which take most of the time to compile a small kernel.
SLOW_HEADERS = {".hip": "-D__WT_HOST_CODE", ".cl": "-D__WT_VECTORS"}
# NDEBUG and names that start with an underscore are meant for the headers.
_USER_MACRO = re.compile(r"^-D\n?(?!NDEBUG\b)([A-Za-z]\w*)", re.MULTILINE)


def header_options(suffix: str, target: str, flags: Sequence[str], rocm: Rocm | None, directory: Path) -> list[str]:
    """`directory` holds files that last as long as the compilation."""
    library = wheel_directory() / "lib"
    if suffix == ".c":
        return _search_only(BUNDLED_HEADERS / "c", BUNDLED_HEADERS, library / "include")
    if suffix == ".cl" and rocm:
        return _search_only(rocm.clang_headers)
    if suffix == ".cl":
        options = [*_search_only(BUNDLED_HEADERS, library / "include"), "-cl-no-stdinc"]
        return options if "-cl-no-stdinc" in flags else options + _include_first("opencl/opencl.h", flags, directory)
    if suffix != ".hip":
        return []
    if WHOLE_PROGRAM in flags:
        options = host_options(flags, rocm)
    else:  # Host code is parsed though not compiled. One fixed host gives the same code on every machine.
        options = _host("x86_64-linux-musl", *_bundled_folders("x86_64-linux-musl", "generic-musl"), rocm)
        options += _libcxx_settings(rocm)
    return options + _hip_options(target, flags, rocm, directory)


def host_options(flags: Sequence[str] = (), rocm: Rocm | None = None, *, is_cxx: bool = True) -> list[str]:
    """For C or C++ that is to run on this machine."""
    machine = os.uname().machine
    family = machine.removesuffix("_64")
    if SYSTEM_LIBRARY in flags:
        (cxx, libc), settings = _system_folders(), []
    else:
        cxx, libc = _bundled_folders(f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any")
        settings = [f"-D__GLIBC_MINOR__={GLIBC_MINOR}", *_libcxx_settings(rocm) * is_cxx]
    return [*_host(f"{machine}-linux-gnu", cxx * is_cxx, libc, rocm), *settings]


def implied_runtime_header(source: bytes, flags: Sequence[str]) -> list[str]:
    """A source need not include AMD's header. One that does may define macros for it first."""
    is_wanted = chosen_rocm(flags) and b"hip_runtime.h" not in source and "-nogpuinc" not in flags
    return ["-include", "hip/hip_runtime.h"] if is_wanted else []


def bundled_hip_version() -> tuple[int, ...]:
    return hip_version(BUNDLED_HEADERS)


def _hip_options(target: str, flags: Sequence[str], rocm: Rocm | None, directory: Path) -> list[str]:
    size = _wave_size(target, flags)
    if rocm is None:
        options = ["-nogpuinc", f"-D__WT_WAVE_SIZE={size}"]
        options += ["-D__WT_CODE_OBJECT_4"] if "-mcode-object-version=4" in flags else []
        first = "hip/parts/built_in.h" if LANGUAGE_ONLY in flags else "hip/hip_runtime.h"
        return options if "-nogpuinc" in flags else options + _include_first(first, flags, directory)
    # The clang that came with ROCm 6 defines these, and its headers rely on them.
    options = [f"-D__AMDGCN_WAVEFRONT_SIZE{end}={size}" for end in ("", "__") if rocm.version < (7, 0)]
    return options if "-nogpuinc" in flags else [*options, "-nogpuinc", "-include", "__clang_hip_runtime_wrapper.h"]


def _host(triple: str, cxx: list[Path], libc: list[Path], rocm: Rocm | None) -> list[str]:
    builtin = [BUNDLED_HEADERS / "openmp", wheel_directory() / "lib" / "include"]
    if rocm is None:
        return [f"--target={triple}", *_search_only(BUNDLED_HEADERS, *cxx, *builtin, *libc)]
    # With no cache, there may be another libc among them, which must not hide the one that is linked.
    late = [*libc, rocm.own_headers] if (rocm.own_headers / "stdio.h").exists() else [rocm.own_headers, *libc]
    wrappers = [rocm.clang_headers / "cuda_wrappers"] if cxx else []
    folders = _search_only(*wrappers, *cxx, *builtin, *late, rocm.clang_headers)
    return [f"--target={triple}", "-D__HIP_PLATFORM_AMD__", *folders]


def _libcxx_settings(rocm: Rocm | None) -> list[str]:
    names = ["hip/parts/cxx_library.h", *(["rocm/old_libcxx.h"] if rocm else [])]
    options = [word for name in names for word in ("-include", str(BUNDLED_HEADERS / name))]
    # HIP code is written for libstdc++, which lets it add its own floats to std::is_floating_point and the like.
    return [*options, "-Wno-invalid-specialization"]


def _bundled_folders(*libc: str) -> tuple[list[Path], list[Path]]:
    library = wheel_directory() / "lib"
    cxx = [library / name / "include" for name in ("libcxx", "libcxxabi")]
    return cxx, [library / "libc" / "include" / name for name in (*libc, "any-linux-any")]


@cache
def _system_folders() -> tuple[list[Path], list[Path]]:
    """Those that g++ searches for its C++ library and for libc, without its own intrinsics."""
    try:
        command, plain = ["g++", "-E", "-v", "-xc++", os.devnull], os.environ | {"LC_ALL": "C"}
        said = os.fsdecode(subprocess.run(command, env=plain, capture_output=True, check=True).stderr)
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"{SYSTEM_LIBRARY} needs a g++ that works: {error}") from None
    listed = said.partition("<...> search starts here:\n")[2].partition("End of search list")[0]
    folders = [Path(line.strip()).resolve() for line in listed.splitlines()]
    cxx = [each for each in folders if "c++" in each.parts]
    return cxx, [each for each in folders if each not in cxx and each.parts[-4:-3] != ("gcc",)]


def _search_only(*directories: Path) -> list[str]:
    return ["-nostdinc", *(f"-isystem{directory}" for directory in directories)]


def _include_first(header: str, flags: Sequence[str], directory: Path) -> list[str]:
    """Include a header ahead of the source, out of reach of macros such as -DN=4 and -DT=float."""
    names = _USER_MACRO.findall("\n".join(flags))
    lines = [f'#pragma push_macro("{name}")\n#undef {name}' for name in names]
    lines.append(f"#include <{header}>")
    lines += [f'#pragma pop_macro("{name}")' for name in names]
    prelude = directory / "prelude.h"
    prelude.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return ["-include", str(prelude)]


def _wave_size(target: str, flags: Sequence[str]) -> int:
    """clang has no macro for this, and kernels use warpSize as a constant."""
    choices = [flag for flag in flags if flag.endswith("wavefrontsize64")]
    if choices and choices[-1] in ("-mwavefrontsize64", "+wavefrontsize64"):
        return 64
    return target_named(target).wave_sizes[0]
