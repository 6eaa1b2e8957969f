"""The options that put wavetank's own headers in place of ROCm's and the host's."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from wavetank.target import target_named
from wavetank.toolchain.tools import wheel_directory

GLIBC_MINOR = 28  # the oldest that NumPy's wheels run on

_HEADERS = Path(__file__).parent / "include"
HIP_ERRORS = _HEADERS / "hip" / "parts" / "host_errors.h"
# For each language, the macro that adds the headers which take most of the time to compile a small kernel.
SLOW_HEADERS = {".hip": "-D__WT_HOST_CODE", ".cl": "-D__WT_VECTORS"}
# NDEBUG and names that start with an underscore are meant for the headers.
_USER_MACRO = re.compile(r"^-D\n?(?!NDEBUG\b)([A-Za-z]\w*)", re.MULTILINE)


def header_options(suffix: str, target: str, flags: Sequence[str], directory: Path) -> list[str]:
    """`directory` holds files that last as long as the compilation."""
    library = wheel_directory() / "lib"
    if suffix == ".c":
        return _search_only(_HEADERS / "c", _HEADERS, library / "include")
    if suffix == ".cl":
        options = [*_search_only(_HEADERS, library / "include"), "-cl-no-stdinc"]
        return options if "-cl-no-stdinc" in flags else options + _include_first("opencl/opencl.h", flags, directory)
    if suffix == ".hip":
        # Host code is parsed though not compiled. One fixed host gives the same code on every machine.
        options = _cxx_options("x86_64-linux-musl", "x86_64-linux-musl", "generic-musl")
        return options + hip_options(target, flags, directory)
    return []


def host_options() -> list[str]:
    """For C++ that is to run on this machine."""
    machine = os.uname().machine
    family = machine.removesuffix("_64")
    options = _cxx_options(f"{machine}-linux-gnu", f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any")
    return [*options, f"-D__GLIBC_MINOR__={GLIBC_MINOR}"]


def hip_options(target: str, flags: Sequence[str], directory: Path) -> list[str]:
    options = ["-nogpuinc", f"-D__WT_WAVE_SIZE={_wave_size(target, flags)}"]
    options += ["-D__WT_CODE_OBJECT_4"] if "-mcode-object-version=4" in flags else []
    return options if "-nogpuinc" in flags else options + _include_first("hip/hip_runtime.h", flags, directory)


def _cxx_options(triple: str, *libc: str) -> list[str]:
    library = wheel_directory() / "lib"
    folders = ["libcxx/include", "libcxxabi/include", "include"]
    folders += [f"libc/include/{name}" for name in (*libc, "any-linux-any")]
    return [f"--target={triple}", *_search_only(_HEADERS, *(library / name for name in folders))]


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
