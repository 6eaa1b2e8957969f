"""Compiles a source file into a code object."""

import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path

from wavetank.binary import elf, limits
from wavetank.binary.assembler import assemble
from wavetank.binary.elf import Elf
from wavetank.binary.region import Region, errors_about, open_region
from wavetank.binary.toolchain import bundled_tool, link_object, run_tool, wheel_directory, work_directory
from wavetank.errors import InputError
from wavetank.target import target_named

SOURCE_SUFFIXES = (".hip", ".cl", ".c", ".ll", ".s")

_HEADERS = Path(__file__).parent / "include"
_DEFAULTS = ["-O2", "-gline-tables-only", "-fmacro-backtrace-limit=2"]
# A name such as float4 or vload8, or anything that could bring one in unseen.
_MAY_USE_VECTORS = re.compile(rb"(char|short|int|long|half|float|double|load|store)\d|vector|##|include|imacros")


def compile_source(
    path: str | os.PathLike[str], target: str, flags: Sequence[str] = (), compiler: str | None = None
) -> bytes:
    """Return a linked code object. `compiler` names a ROCm clang or hipcc to use, with its own headers."""
    target_named(target)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"source is compiled from a path, not from {type(path).__name__}")
    if isinstance(flags, str) or not isinstance(flags, Sequence) or not all(isinstance(flag, str) for flag in flags):
        raise InputError(f"flags must be a list of strings, such as ['-O0', '-DN=4'], not {flags!r}")
    with errors_about(os.fspath(path)):
        # An absolute path cannot be mistaken for an option.
        data = _compile(Path(path).absolute(), target, flags, compiler)
        return link_object(data) if Elf(Region.of(data)).type == elf.ET_REL else data


def _compile(source: Path, target: str, flags: Sequence[str], compiler: str | None) -> bytes:
    suffix = source.suffix.lower()
    if suffix not in SOURCE_SUFFIXES:
        raise InputError(f"cannot tell its language; the name must end in one of {', '.join(SOURCE_SUFFIXES)}")
    with open_region(source, limits.SOURCE_BYTES) as region:
        text = region.read(0, region.size, "the source").removeprefix(codecs.BOM_UTF8)
    clang = bundled_tool("clang") if compiler is None else [os.fspath(compiler)]
    with work_directory() as directory:
        # The assembler and the IR parser reject a byte order mark, so they read a copy without it.
        copy = directory / source.name
        if suffix == ".s":
            return assemble(text, copy, clang, target, [f"-I{source.parent}", *flags])
        if suffix == ".ll":
            copy.write_bytes(text)
            source = copy
        options = _language_options(suffix, target) + (
            [] if compiler else _bundled_options(suffix, text, target, flags)
        )
        return run_tool([*clang, *options, *_DEFAULTS, *flags, str(source)], "compiling", directory / "kernel.o")


def _language_options(suffix: str, target: str) -> list[str]:
    if suffix == ".hip":
        return ["-x", "hip", f"--offload-arch={target}", "--cuda-device-only", "--no-gpu-bundle-output", "-c"]
    language = {
        ".cl": ["-x", "cl", "-cl-std=CL2.0", "-cl-kernel-arg-info"],
        ".c": ["-x", "c", "-nogpulib"],
        ".ll": ["-x", "ir", "-Wno-override-module", "-Qunused-arguments"],
    }
    return ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-c", *language[suffix]]


def _bundled_options(suffix: str, text: bytes, target: str, flags: Sequence[str]) -> list[str]:
    """Options that replace ROCm's headers and libraries, and the host's, with those that wavetank installs."""
    library = wheel_directory() / "lib"
    if suffix == ".ll":
        return ["-nogpulib"]
    if suffix == ".c":
        return _only_headers(_HEADERS / "c", _HEADERS, library / "include")
    if suffix == ".cl":
        uses_vectors = _MAY_USE_VECTORS.search(b" ".join([text, *map(os.fsencode, flags)]))
        return [
            *_only_headers(_HEADERS, library / "include"),
            *([] if uses_vectors else ["-D__WT_SCALARS_ONLY"]),
            *["-cl-no-stdinc", "-include", str(_HEADERS / "opencl" / "opencl.h")],
        ]
    # Host code in a HIP file is parsed though not compiled. One fixed host gives the same code on every machine.
    libc = [library / "libc" / "include" / name for name in ("x86_64-linux-musl", "generic-musl", "any-linux-any")]
    return [
        *_only_headers(_HEADERS, library / "libcxx" / "include", library / "include", *libc),
        *["--target=x86_64-linux-musl", "-nogpuinc", "-fhip-kernel-arg-name", "-cuid=wavetank"],
        *[f"-D__WT_WAVE_SIZE={_wave_size(target, flags)}", "-include", str(_HEADERS / "hip" / "hip_runtime.h")],
        *["-S", "-Xclang", "-emit-obj", "-Qunused-arguments"],  # without -S the driver would look for a separate linker
    ]


def _wave_size(target: str, flags: Sequence[str]) -> int:
    """clang has no macro for this, and kernels use warpSize as a constant."""
    choices = [flag for flag in flags if flag.endswith("wavefrontsize64")]
    if choices and choices[-1] in ("-mwavefrontsize64", "+wavefrontsize64"):
        return 64
    return target_named(target).wave_sizes[0]


def _only_headers(*directories: Path) -> list[str]:
    return ["-nogpulib", "-nostdinc", *(f"-isystem{directory}" for directory in directories)]
