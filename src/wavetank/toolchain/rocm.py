"""A ROCm install whose headers and device libraries the bundled clang uses, and what to say when one is lacking."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wavetank.errors import InputError
from wavetank.support import disk_cache, limits
from wavetank.support.byte_range import errors_about, read_file

BUNDLED_HEADERS = Path(__file__).parent / "include"

_FLAG = "--rocm-path="  # clang's own, so the choice travels with the other flags
# Where AMD's packages, Debian's and Fedora's put clang's own files. The * is its major version.
_CLANG_FOLDERS = ("lib/llvm/lib/clang/*", "llvm/lib/clang/*", "lib/llvm-*/lib/clang/*", "lib64/rocm/llvm/lib/clang/*")
_BITCODE = ("amdgcn/bitcode", "lib/amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib/*-linux-gnu/amdgcn/bitcode")
_LIBRARIES = "hipblas hipblaslt hipcub hipfft hiprand hipsolver hipsparse rccl rocblas rocfft rocprim rocrand rocsolver"
# By the folder of its headers or the name of its library: the package at AMD, and in Debian.
_PACKAGES = {name: (f"{name}-dev", f"lib{name}-dev") for name in f"{_LIBRARIES} rocsparse rocwmma".split()} | {
    "thrust": ("rocthrust-dev", "librocthrust-dev"),
    "miopen": ("miopen-hip-dev", "libmiopen-dev"),
    "hsa": ("hsa-rocr-dev", "libhsa-runtime-dev"),
    **dict.fromkeys(("hip", "hiprtc"), ("hip-dev", "libamdhip64-dev")),
    **dict.fromkeys(("roctracer", "roctx64"), ("roctracer-dev", "libroctx-dev")),
}
_OWN_NAME = re.compile(
    r"amd|ck(_|$)|half|hip|hsa|libhip|miopen|rccl|roc|thrust", re.IGNORECASE
)  # of a header or library
_MISSING = re.compile(r"""'((\w+)[^'\n]*)' file not found|(?:cannot find -l|unable to find [\w ]*library ["'])(\w+)""")


@dataclass(frozen=True)
class Rocm:
    """Each part is looked for when it is first wanted, and named if it is missing."""

    root: Path  # /opt/rocm, or the /usr of a distribution's packages
    named_by: str

    @cached_property
    def include(self) -> Path:
        return self._folder(["include"], "hip/hip_version.h", "HIP headers", *_PACKAGES["hip"])

    @cached_property
    def own_headers(self) -> Path:
        """A distribution's folder holds its libc too, so this is one in the cache, of links to ROCm's part of it."""
        if not (self.include / "stdio.h").exists():
            return self.include
        try:
            digest = hashlib.sha256(os.fsencode(self.include)).hexdigest()[:16]
            folder = disk_cache.private_folder("rocm", digest, "include")
            for name in filter(_OWN_NAME.match, os.listdir(self.include)):
                with suppress(FileExistsError):
                    (folder / name).symlink_to(self.include / name)
                if (folder / name).readlink() != self.include / name:
                    return self.include
        except OSError:
            return self.include
        return folder.absolute()

    @cached_property
    def clang_headers(self) -> Path:
        """The bundled clang lacks those for HIP and OpenCL."""
        patterns = [f"{each}/include" for each in _CLANG_FOLDERS]
        what = "headers of clang's for HIP"
        return self._folder(patterns, "__clang_hip_runtime_wrapper.h", what, "rocm-llvm", "hipcc")

    @cached_property
    def bitcode(self) -> Path:
        patterns = [*_BITCODE, *(f"{each}/{part}" for each in _CLANG_FOLDERS for part in _BITCODE[:2])]
        return self._folder(patterns, "ocml.bc", "device libraries", "rocm-device-libs", "hipcc")

    @cached_property
    def version(self) -> tuple[int, ...]:
        return hip_version(self.include)

    def library(self, name: str) -> Path | None:
        """One of ROCm's own, by its name after -l. A distribution's folder holds other libraries too."""
        if not _OWN_NAME.match(name) or "/" in name:
            return None
        folders = (f"lib/{os.uname().machine}-linux-gnu", "lib", "lib64")
        return next((path for each in folders if (path := self.root / each / f"lib{name}.so").exists()), None)

    def _folder(self, patterns: Sequence[str], marker: str, what: str, amds: str, debians: str) -> Path:
        found = [each for pattern in patterns for each in self.root.glob(pattern) if (each / marker).is_file()]
        if not found:
            raise InputError(
                f"{self.root}, from {self.named_by}, has no {what} ({marker}). Install {amds} ({debians} in Debian) "
                "there, or name another ROCm; --rocm '' chooses the bundled headers"
            )
        # Of several clangs, Debian's ROCm uses the one that has device libraries.
        return max(found, key=lambda each: ((each.parent / "amdgcn").exists(), re.findall(r"\d+", str(each))))


def hip_version(include: Path) -> tuple[int, ...]:
    path = include / "hip" / "hip_version.h"
    with errors_about(str(path)):
        parts = re.findall(
            rb"define HIP_VERSION_(?:MAJOR|MINOR|PATCH) +(\d{1,9})", read_file(path, limits.SOURCE_BYTES)
        )
        if len(parts) != 3:
            raise InputError("it does not give HIP's version")
    return tuple(map(int, parts))


def rocm_flags(folder: str | os.PathLike[str] | None) -> list[str]:
    """The flags that choose a ROCm. None leaves that to ROCM_PATH, and "" chooses the bundled headers."""
    if folder is None:
        return []
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"rocm is the path of a folder, not {type(folder).__name__}")
    return [_FLAG + (os.fspath(folder) and os.path.abspath(folder))]


def rocm_variables(folder: str | None) -> dict[str, str]:
    """The same choice, for a program's environment. A folder that is no ROCm is refused here."""
    if folder is None:
        return {}
    rocm = chosen_rocm(rocm_flags(folder))
    return {"ROCM_PATH": str(rocm.include.parent) if rocm else ""}


def chosen_rocm(flags: Sequence[str]) -> Rocm | None:
    given = [flag.removeprefix(_FLAG) for flag in flags if flag.startswith(_FLAG)]
    folder, named_by = (given[-1], "--rocm") if given else (os.environ.get("ROCM_PATH"), "ROCM_PATH")
    if not folder:
        return None
    if not os.path.isdir(folder):
        raise InputError(
            f"{folder}, from {named_by}, is not a folder. Name a ROCm install, such as /opt/rocm, or /usr for Debian's "
            "packages; --rocm '' chooses the bundled headers"
        )
    root = Path(folder).absolute()
    if (root / "include").resolve() == BUNDLED_HEADERS.resolve():  # what hipconfig names where there is no ROCm
        return None
    return Rocm(root / "usr" if (root / "usr").is_dir() else root, named_by)


@contextmanager
def naming_packages(flags: Sequence[str]) -> Iterator[None]:
    """Add to the compiler's or the linker's complaint about a missing part of ROCm what to do about it."""
    try:
        yield
    except InputError as error:
        if "cannot find ROCm device library for" in str(error) and (rocm := chosen_rocm(flags)):
            advice = f"{rocm.root}, from {rocm.named_by}, is too old for this; --rocm '' chooses the bundled headers"
            raise InputError(f"{error}\n{advice}") from None
        missing = _MISSING.search(str(error))
        if not missing or not (packages := _PACKAGES.get((missing[2] or missing[3]).lower())):
            raise
        part, install = missing[1] or f"lib{missing[3]}.so", "{} ({} in Debian)".format(*packages)
        if rocm := chosen_rocm(flags):
            raise InputError(f"{error}\n{rocm.root} has no {part}: install {install} there") from None
        advice = f"{part} is part of ROCm: install {install}, and name the install with --rocm DIR or ROCM_PATH"
        raise InputError(f"{error}\n{advice}") from None
