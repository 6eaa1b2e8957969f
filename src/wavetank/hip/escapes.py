"""How a program may have missed the emulator, from the notes that the shim's libraries leave in its processes."""

import ctypes
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wavetank.hip.protocol import NOTES, ROCM_LIBRARIES, Note
from wavetank.hip.shim.build import DRIVER_LIBRARY

_ONLY_HIP = "wavetank exec stands in for HIP, and not for HSA or the driver"


def inspect_command(folder: Path, program: str, environment: Mapping[str, str]) -> None:
    """The library does the same for each program that this one starts."""
    library = ctypes.CDLL(str(folder / "lib" / DRIVER_LIBRARY))
    library.wavetank_inspect(*map(os.fsencode, (str(folder), program, environment["PATH"])))


def bypasses(folder: Path) -> list[str]:
    """Errors, for the programs whose work for a GPU cannot have reached us."""
    static = [
        f"{path} is linked statically and names /dev/kfd, so its use of a GPU cannot be intercepted: link it "
        "dynamically with libamdhip64"
        for path in _notes(folder, Note.STATIC).values()
    ]
    # Libraries that work through HIP, such as RCCL, also try HSA. A launcher may open the driver just to see it there.
    users = _notes(folder, Note.USED_HIP)
    direct = _notes(folder, Note.DRIVEN) | ({} if users else _notes(folder, Note.OPENED))
    names = [name for process, name in direct.items() if process not in users]
    dynamic = [f"{name} went to /dev/kfd and never called HIP, so it had no GPU: {_ONLY_HIP}" for name in names]
    return list(dict.fromkeys(static + dynamic))


def refused_launches(folder: Path) -> list[str]:
    """Errors under --check, whatever the program made of the refusal."""
    names = dict.fromkeys(_notes(folder, Note.REFUSED).values())
    return [f"{name} is newer than wavetank, so its launch was not run or checked" for name in names]


def missing_libraries(folder: Path, *, has_failed: bool) -> list[str]:
    """A program that has asked for one with dlopen may well do without it."""
    files = (_notes(folder, Note.SOUGHT) if has_failed else {}) | _notes(folder, Note.NEEDED)
    return [
        f"{file} was not found: install ROCm's {ROCM_LIBRARIES[stem]}{_debian_package(stem, file)}, or add its folder "
        "to LD_LIBRARY_PATH"
        for stem, file in files.items()
    ]


def _debian_package(stem: str, file: str) -> str:
    major = re.search(r"\.so\.(\d+)", file)
    name = stem.lower().replace("_", "-")
    return f" (on Debian, {name}{'-' * name[-1].isdigit()}{major[1]})" if major else ""


def _notes(folder: Path, kind: Note) -> dict[str, str]:
    notes = {}
    for path in sorted((folder / NOTES).glob(f"*.{kind}")):
        with suppress(FileNotFoundError):  # a process that outlives the program may take one back
            notes[path.stem] = os.readlink(path)
    return notes
