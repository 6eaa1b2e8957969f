"""Builds a whole HIP program from its sources, with nothing but the ziglang wheel."""

import hashlib
import io
import os
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from wavetank.binary.elf import SHT_SYMTAB, STT_FUNC, Elf
from wavetank.errors import InputError
from wavetank.hip.shim.build import SONAMES, library_folder
from wavetank.support import disk_cache
from wavetank.support.byte_range import ByteRange
from wavetank.toolchain.compiler import compile_both_sides
from wavetank.toolchain.headers import GLIBC_MINOR, host_options
from wavetank.toolchain.tools import bundled_tool, run_tool, wheel_directory, work_directory

PROGRAM_SUFFIXES = (".hip", ".cpp", ".cc", ".cxx", ".cu")

_BF16 = Path(__file__).with_name("host_bf16.h")
_CXX_OPTIONS = [
    *("-c", "-std=c++23", "-w", "-DNDEBUG", "-DLIBC_NAMESPACE=wavetank", "-ffunction-sections"),
    *("-D_LIBCPP_BUILDING_LIBRARY", "-D_LIBCXXABI_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI"),
    *("-D_LIBCPP_ENABLE_CXX20_REMOVED_UNCAUGHT_EXCEPTION", "-include", "hip/parts/cxx_library.h"),
]
# These see the headers' classes in a way of their own, so they cannot share a unit with the rest.
_APART = ("condition_variable_destructor", "error_category", "memory")
_ZIG_PRODUCTS = "[bho]/**/*"  # its results and their manifests, without the parsed sources in z
_NOT_NEEDED = ("cxa_noexception", "int128_builtins", "mutex_destructor", "new", "strstream")


def build_program(sources: Sequence[Path], target: str, flags: Sequence[str], folder: Path) -> Path:
    """The program, which is named after its first source, goes in the folder."""
    program = folder / sources[0].stem
    with work_directory() as directory, library_folder() as library:
        units = [compile_both_sides(each, target, [f"-cuid={number}", *flags]) for number, each in enumerate(sources)]
        # Only the linker sees into libraries and bitcode.
        if not (any(each.startswith(("-l", "-flto")) for each in flags) or any(map(_defines_main, units))):
            raise InputError(f"{sources[0]} has no main(); wavetank run launches a kernel by itself")
        units += map(_compiled_once, [*_cxx_library_units(), _BF16.read_text()])
        objects = [directory / f"{number}.o" for number in range(len(units))]
        for path, unit in zip(objects, units, strict=True):
            path.write_bytes(unit)
        inputs = [*map(str, objects), str(library / SONAMES[0]), *(each for each in flags if each[:2] in ("-l", "-L"))]
        content = _link(inputs, directory)
    program.write_bytes(content)
    program.chmod(0o700)
    return program


def _defines_main(unit: bytes) -> bool:
    return any(each.name == "main" for each in Elf(ByteRange.of(unit)).symbols(SHT_SYMTAB, [STT_FUNC]))


def _link(inputs: list[str], directory: Path) -> bytes:
    """zig makes the start-up code, the unwinder and a stub of glibc the first time, in a cache of its own.

    It never checks what it finds there, so each link gets a fresh copy, from one entry of ours.
    """
    host, zig_cache = f"{os.uname().machine}-linux-gnu.2.{GLIBC_MINOR}", directory / "zig"
    key, known = f"zig-{version('ziglang')}-{host}", set()
    if saved := disk_cache.read(key):
        with zipfile.ZipFile(io.BytesIO(saved)) as archive:
            archive.extractall(zig_cache)
            known = set(archive.namelist())
    command = [*bundled_tool("cc"), "-target", host, "-O2", *inputs, "-lunwind"]
    folders = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(zig_cache))
    program = run_tool(command, "linking", directory / "program", os.environ | folders | {"TMPDIR": str(directory)})
    made = {str(path.relative_to(zig_cache)) for path in zig_cache.glob(_ZIG_PRODUCTS) if path.is_file()}
    if made - known:
        with zipfile.ZipFile(content := io.BytesIO(), "w", strict_timestamps=False) as archive:
            for name in sorted(made):
                archive.write(zig_cache / name, name)
        disk_cache.write(key, content.getvalue())
    return program


def _cxx_library_units() -> list[str]:
    """A few large units with no optimisation take an eighth of the time that `zig c++` spends on the same sources."""
    library, units = wheel_directory() / "lib", defaultdict[str, str](str)
    for folder in ("libcxx/src", "libcxx/src/filesystem", "libcxx/src/ryu", "libcxxabi/src"):
        for path in sorted((library / folder).glob("*.cpp")):
            if path.stem not in _NOT_NEEDED:
                units[path.stem if path.stem in _APART else folder.split("/")[0]] += (
                    f"#include <{folder}/{path.name}>\n"
                )
    return list(units.values())


def _compiled_once(text: str) -> bytes:
    key = (
        "cxx-" + hashlib.sha256(repr((version("ziglang"), os.uname().machine, _CXX_OPTIONS, text)).encode()).hexdigest()
    )
    if (unit := disk_cache.read(key)) is None:
        library = wheel_directory() / "lib"
        folders = [f"-I{library / folder}" for folder in ("", "libcxx/src", "libcxx/libc", "libunwind/include")]
        with work_directory() as directory:
            (directory / "unit.cpp").write_text(text)
            command = [*bundled_tool("clang"), *host_options(), *_CXX_OPTIONS, *folders, str(directory / "unit.cpp")]
            unit = run_tool(command, "building the C++ library", directory / "unit.o")
        disk_cache.write(key, unit)
    return unit
