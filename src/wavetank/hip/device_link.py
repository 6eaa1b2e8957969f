"""Relocatable device code (-fgpu-rdc). Each host object carries its kernels as bitcode, which the link joins."""

import base64
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from wavetank.binary.added_sections import Origin
from wavetank.binary.bundle import make_bundle
from wavetank.binary.elf import MAGIC, SHN_UNDEF, SHT_SYMTAB, Elf
from wavetank.errors import InputError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange, errors_about, read_file
from wavetank.target import without_stepping
from wavetank.toolchain.compiler import compile_device
from wavetank.toolchain.headers import WHOLE_PROGRAM, host_options
from wavetank.toolchain.rocm import rocm_flags
from wavetank.toolchain.tools import bundled_tool, link_object, run_tool, work_directory

_SECTION = ".wavetank.rdc"
_ARCHIVE, _THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
_MEMBER_HEADER = 60
_SHARED_NAME = re.compile(r"__hip_(fatbin|gpubin_handle)(_\w+)?")  # what each host object leaves to the link


class _Unit(msgspec.Struct):
    bitcode: dict[str, bytes]  # by target
    origin: Origin


def packed_bitcode(bitcode: Mapping[str, bytes], origin: Origin) -> bytes:
    """One line, so that units which `ld -r` has joined can be told apart."""
    return msgspec.json.encode(_Unit(dict(bitcode), origin)) + b"\n"


def embedding(content: bytes) -> str:
    """C++ that puts bytes in a section which the linker leaves out of the program."""
    directives = f'.pushsection {_SECTION}, \\"e\\"\\n.base64 \\"{base64.b64encode(content).decode()}\\"\\n.popsection'
    return f'#pragma clang system_header\n__asm__("{directives}");\n'


def objects_in(path: Path) -> Iterator[bytes]:
    """An object itself, or an archive's members. Anything else is for the linker to judge."""
    with errors_about(str(path)):
        file = io.BytesIO(data := read_file(path, limits.DECOMPRESSED_BYTES))
        signature, long_names = file.read(len(_ARCHIVE)), b""
        if signature not in (_ARCHIVE, _THIN_ARCHIVE):
            yield from [data] if data.startswith(MAGIC) else []
            return
        while header := file.read(_MEMBER_HEADER):
            if len(header) < _MEMBER_HEADER or not header[48:58].strip().isdigit():
                raise InputError("damaged archive")
            name, size = header[:16].strip(), int(header[48:58])
            if signature == _THIN_ARCHIVE and name[1:].isdigit():
                member = long_names[int(name[1:]) :].partition(b"/\n")[0].decode(errors="surrogateescape")
                content = read_file(path.parent / member, limits.DECOMPRESSED_BYTES)
            else:
                content = file.read(size + size % 2)[:size]
            long_names = content if name == b"//" else long_names
            yield from [content] if content.startswith(MAGIC) else []


def link_device_code(objects: Sequence[bytes], flags: Sequence[str]) -> bytes | None:
    """One more host object, with the code of all that are relocatable, if any is."""
    if not any(_SECTION.encode() in data for data in objects):
        return None
    files = [Elf(ByteRange.of(data)) for data in dict.fromkeys(objects)]  # an archive may be named twice
    shared = [[each for each in file.symbols(SHT_SYMTAB) if _SHARED_NAME.fullmatch(each.name)] for file in files]
    defined = {each.name for symbols in shared for each in symbols if each.section != SHN_UNDEF}
    units, names = list[_Unit](), set[str]()
    for file, symbols in zip(files, shared, strict=True):
        wanted = {each.name for each in symbols} - defined
        # After -r or --emit-static-lib, a unit's code is linked already.
        for section in file.sections_named(_SECTION) if wanted or not symbols else ():
            try:
                units += [msgspec.json.decode(line, type=_Unit) for line in file.read(section, "bitcode").splitlines()]
            except msgspec.DecodeError as error:
                raise InputError(f"an object's device code is damaged: {error}") from None
            names |= wanted
    if not names:
        return None
    targets = [target for target in units[0].bitcode if all(target in unit.bitcode for unit in units)]
    if not targets:
        built = "; ".join(sorted({" and ".join(unit.bitcode) for unit in units}))
        raise InputError(f"the objects were built with -fgpu-rdc for different GPUs ({built}); build them again")
    origin = Origin(
        *(", ".join(dict.fromkeys(map(str, each))) for each in zip(*(u.origin for u in units), strict=True))
    )
    with errors_about("the device code of -fgpu-rdc"):
        code = {target: _linked([unit.bitcode[target] for unit in units], target, origin, flags) for target in targets}
    return _defining(sorted(names), make_bundle(code))


def _linked(modules: Sequence[bytes], target: str, origin: Origin, flags: Sequence[str]) -> bytes:
    with work_directory() as directory:
        paths = [directory / f"{number}.bc" for number in range(len(modules))]
        for path, module in zip(paths, modules, strict=True):
            path.write_bytes(module)
        command = [*bundled_tool("clang"), "--target=amdgcn-amd-amdhsa", f"-mcpu={without_stepping(target)}"]
        command += ["-nogpulib", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", str(paths[0])]
        command += [word for path in paths[1:] for word in ("-Xclang", "-mlink-bitcode-file", "-Xclang", str(path))]
        run_tool(command, "linking", directory / "linked.ll")
        # Each unit has what it needs of the device libraries already.
        options = [WHOLE_PROGRAM, *rocm_flags(""), "-mllvm", "-amdgpu-internalize-symbols"]
        options += [each for each in flags if each.startswith(("-O", "-mcode-object-version="))]
        return link_object(compile_device(directory / "linked.ll", target, options, origin=origin).data)


def _defining(names: Sequence[str], bundle: bytes) -> bytes:
    """The units share one fat binary and one handle, under a name for each."""
    labels = {
        kind: "".join(f".globl {name}\n.hidden {name}\n{name}:\n" for name in names if kind in name)
        for kind in ("fatbin", "handle")
    }
    text = f'.section .hip_fatbin, "a"\n.p2align 12\n{labels["fatbin"]}.base64 "{base64.b64encode(bundle).decode()}"\n'
    text += f'.bss\n.p2align 3\n{labels["handle"]}.zero 8\n.section .note.GNU-stack, ""\n'
    with work_directory() as directory:
        (directory / "code.s").write_text(text)
        command = [*bundled_tool("clang"), *host_options(is_cxx=False), "-Qunused-arguments", "-c"]
        return run_tool([*command, str(directory / "code.s")], "linking", directory / "code.o")
