"""The code that a program hands over by its address, which may stand for an entry in a kpack archive."""

from pathlib import Path

from wavetank.binary.kpack import Marker, MissingArchive
from wavetank.binary.loader import packed_code
from wavetank.errors import Error
from wavetank.hip.client_process import ProgramMemory
from wavetank.hip.mappings import mappings
from wavetank.hip.status import HipError, Status
from wavetank.support.byte_range import ByteRange

_WRAPPER_MAGIC, _KPACK_WRAPPER_MAGIC = b"FPIH", b"HIPK"


def code_region(memory: ProgramMemory, address: int, target: str) -> ByteRange:
    """`address` is that of a code object, a bundle, or the compiler's wrapper round a fat binary."""
    magic = memory.peek(address, 4)
    if magic not in (_WRAPPER_MAGIC, _KPACK_WRAPPER_MAGIC):
        return memory.region(address)
    binary, index = memory.unpack(address + 8, "QI")
    if magic == _WRAPPER_MAGIC:
        return memory.region(binary)
    try:
        code = packed_code(_marker_at(memory, binary), index, target)
    except MissingArchive as error:
        raise HipError(Status.NoBinaryForGpu, str(error)) from None
    except Error as error:
        raise HipError(Status.InvalidImage, f"cannot load a module: {error}") from None
    if code is None:
        raise HipError(Status.NoBinaryForGpu, f"the program's kpack archives have no code for {target}")
    return ByteRange.of(code)


def _marker_at(memory: ProgramMemory, address: int) -> Marker:
    contents, folder = memory.region(address), Path(f"/proc/{memory.process}/cwd").readlink()
    file = next((each.name for each in mappings(memory.process, address, address + 1)), "")
    return Marker(contents, Path(file) if file.startswith("/") else None, memory.environment(), folder)
