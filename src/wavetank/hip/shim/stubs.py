"""Builds the shim library from the C in this folder and a generated stub for each entry point."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import get_args

from wavetank.hip import protocol
from wavetank.hip.entries import RETURN_POINTERS, SHIM_FOLDER, all_entries, exports
from wavetank.hip.entry_point import STRUCTS, Entry, Int, UInt
from wavetank.hip.status import error_text
from wavetank.runtime import exec_reports
from wavetank.toolchain.headers import HIP_ERRORS
from wavetank.toolchain.tools import bundled_tool, run_tool, wheel_directory, work_directory

_CONSTANTS = ("DEVICE_BASE", "DEVICE_SPAN", "HELLO_DESCRIPTORS", "MOST_REGISTRATIONS", "LONGEST_TEXT")
_JOB = "building the shim HIP library"


def build_libraries(sonames: Sequence[str]) -> dict[str, bytes]:
    """They name no libc, and so bind to whichever one the program has."""
    library, host = wheel_directory() / "lib", f"{os.uname().machine}-linux-musl"
    headers = [library / "libc" / "include" / name for name in (host, "generic-musl", "any-linux-any")]
    with work_directory() as folder:
        (folder / "protocol.h").write_text("\n".join(_header()) + "\n")
        (folder / "shim.c").write_text("\n".join(_source()) + "\n")
        (folder / "versions").write_text(_version_script())
        options = [f"--target={host}", "-O1", "-fPIC", "-fvisibility=hidden", "-fno-stack-protector", "-nostdinc"]
        options += ["-mno-outline-atomics", "-w", f"-I{folder}", f"-I{SHIM_FOLDER}", f"-ffile-prefix-map={folder}=."]
        options += [f"-isystem{path}" for path in (*headers, library / "include")]
        run_tool([*bundled_tool("clang"), *options, "-c", str(folder / "shim.c")], _JOB, folder / "shim.o")
        link = [*bundled_tool("ld.lld"), "-shared", "--eh-frame-hdr", "-z", "nodelete", str(folder / "shim.o")]
        # Binding a symbol lazily would read the program's memory, which may be on the move.
        link += ["-z", "now", f"--version-script={folder / 'versions'}"]
        return {soname: run_tool([*link, f"--soname={soname}"], _JOB, folder / soname) for soname in sonames}


def _header() -> Iterator[str]:
    numbers = {name: getattr(protocol, name) for name in _CONSTANTS}
    numbers |= {f"ACTION_{action.name}": action for action in protocol.Action}
    numbers |= {f"ENTRY_{entry.name}": number for number, entry in enumerate(all_entries())}
    yield from (f"#define {name} {int(number)}ul" for name, number in numbers.items())
    texts = {name: getattr(protocol, name) for name in ("SOCKET_VARIABLE", "PAGER_NAME")}
    texts |= {"MAILBOX_VARIABLE": exec_reports.FOLDER_VARIABLE, "NO_DEVICE_SUFFIX": exec_reports.NO_DEVICE}
    yield from (f'#define {name} "{text}"' for name, text in texts.items())
    yield (codes := HIP_ERRORS.read_text())
    # Old names for a code come last, so they are never found.
    names = re.findall(r"(hip\w+) = ", codes)
    yield "#define ERRORS " + ", ".join(f'{{{name}, "{name}", "{error_text(name)}"}}' for name in names)


def _source() -> Iterator[str]:
    yield from (f'#include "{path.name}"' for path in sorted(SHIM_FOLDER.glob("*.c")))
    yield from (_stub(entry) for entry in all_entries() if entry.name in exports())


def _stub(entry: Entry) -> str:
    parameters, words = [], [f"ENTRY_{entry.name}"]
    for number, (name, kind) in enumerate(entry.parameters.items()):
        if name not in entry.fixed:
            c_type = kind.__name__.lower() if kind in STRUCTS else get_args(kind)[1] if kind in (Int, UInt) else "word"
            parameters.append(f"{c_type} p{number}")
            words += [f"p{number}.{field}" for field in kind._fields] if kind in STRUCTS else [f"p{number}"]
    result = ", 0" if entry.name in RETURN_POINTERS else ""
    return f"EXPORTED long {entry.name}({', '.join(parameters)}) {{ return CALL({', '.join(words)}){result}; }}"


def _version_script() -> str:
    versions: dict[str, list[str]] = {}
    for name, version in exports().items():
        versions.setdefault(version, []).append(f"{name};")
    return "\n".join(f"{version} {{ global: {' '.join(names)} }};" for version, names in versions.items())
