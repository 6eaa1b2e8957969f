"""A linked AMDGPU code object and its kernels."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from wavetank.binary import elf
from wavetank.binary.descriptor import DESCRIPTOR_SIZE, Descriptor, parse_descriptor
from wavetank.binary.dwarf_inlining import InlinedCalls
from wavetank.binary.dwarf_lines import LineTable, SourceLine
from wavetank.binary.elf import Elf, ElfSymbol
from wavetank.binary.image import Segment, build_image, read_segments
from wavetank.binary.lds_arrays import ANY_CALLS, LdsArray, SourceAccess, read_lds_arrays
from wavetank.binary.metadata import KernelMetadata, read_metadata
from wavetank.binary.symbols import (
    DESCRIPTOR_SUFFIX,
    Symbol,
    defined_symbols,
    find_empty_functions,
    find_functions,
    find_variables,
)
from wavetank.errors import InputError, UnsupportedError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange, errors_about
from wavetank.target import Feature, Target, target_for_machine

_ELFOSABI_AMDGPU_HSA = 64
_SRAMECC_MASK, _SRAMECC_OFF = 0xC00, 0x800
_XNACK_ON = 0x300
PRELOAD_PROLOGUE = 256  # bytes of code that only hardware without preloading runs
_VERSIONS = (4, 5, 6)


@dataclass(frozen=True, kw_only=True)
class KernelInfo(KernelMetadata):
    """What a code object says about one kernel. Addresses are relative to the start of the image."""

    entry: int
    preloaded_entry: int  # where hardware that can preload arguments starts it
    code_size: int  # 0 for a kernel that was compiled to nothing, and so cannot be launched
    descriptor_address: int
    descriptor: Descriptor


class _Start(NamedTuple):
    """A descriptor, and where it says that the code begins."""

    metadata: KernelMetadata
    descriptor_address: int
    descriptor: Descriptor
    entry: int


def elf_target(file: Elf) -> Target:
    return target_for_machine(file.flags & 0xFF)


class CodeObject:
    """A checked code object. It owns its bytes, so the file that it came from may change afterwards."""

    def __init__(self, data: bytes) -> None:
        file = Elf(ByteRange.of(data))
        if file.machine != elf.EM_AMDGPU or file.type != elf.ET_DYN:
            raise InputError("not a linked AMDGPU code object")
        if file.os_abi != _ELFOSABI_AMDGPU_HSA:
            raise UnsupportedError(f"the code object is for OS ABI {file.os_abi}; only amdhsa (64) is supported")
        self.data = data
        self.version = file.abi_version + 2
        if self.version not in _VERSIONS:
            raise UnsupportedError(f"code object version {self.version} is not supported; versions 4 to 6 are")
        self.target = elf_target(file)
        self.ecc_off = file.flags & _SRAMECC_MASK == _SRAMECC_OFF
        self.xnack_on = file.flags & _XNACK_ON == _XNACK_ON  # built only for GPUs that retry page faults
        self.segments = read_segments(file, len(data))
        self.image_size = self.segments[-1].address + self.segments[-1].size

        symbols = defined_symbols(file)
        starts = self._find_starts(file, symbols)
        functions = find_functions(file, symbols, {start.entry: name for name, start in starts.items()})
        self.functions: Sequence[Symbol] = tuple(functions.values())
        self.variables: Mapping[str, Symbol] = find_variables(file, symbols)
        for symbol in (*self.functions, *self.variables.values()):
            self._segment_holding(symbol.address, symbol.size, f"symbol {symbol.name}")
        if any(function.size > len(data) for function in self.functions):  # a gigabyte of zeros to decode
            raise InputError("damaged code object: a function is larger than the file")
        empty = find_empty_functions(symbols)
        sizes = {n: functions[s.entry].size for n, s in starts.items() if s.entry in functions and n not in empty}
        self.kernels: Mapping[str, KernelInfo] = {name: self._info(s, sizes.get(name, 0)) for name, s in starts.items()}

    def image(self, base: int) -> bytearray:
        """The segments at their addresses, relocated for a copy that starts at device address `base`."""
        return build_image(self.data, Elf(ByteRange.of(self.data)), self.segments, base)

    def read(self, address: int, size: int) -> bytes:
        """Bytes of one segment, before relocation."""
        segment = self._segment_holding(address, size, "the data")
        start = segment.file_offset + address - segment.address
        return self.data[start : min(start + size, segment.file_offset + segment.file_size)].ljust(size, b"\0")

    def linked_address(self, slot: int) -> int | None:
        """The address that loading puts at `slot`, unless that is part of a variable, which code could change."""
        if any(0 <= slot - symbol.address < symbol.size for symbol in self.variables.values()):
            return None
        return int.from_bytes(self._image_at_zero[slot : slot + 8], "little") or None

    @cached_property
    def _image_at_zero(self) -> bytearray:
        return self.image(0)

    def source_line(self, address: int) -> SourceLine | None:
        return self._lines.find(address)

    def source_stack(self, address: int) -> tuple[str, ...]:
        """`path:line` of an instruction, and then of each call that it was inlined through."""
        line = self.source_line(address)
        return self._inlined_calls.stack(address, line) if line else ()

    def function_at(self, address: int) -> Symbol | None:
        position = bisect_right(self.functions, address, key=lambda each: each.address) - 1
        function = self.functions[position] if position >= 0 else None
        return function if function and address < function.address + function.size else None

    def lds_array_at(self, address: int) -> LdsArray | None:
        """The one that an instruction's place in the source is an access to."""
        if not (self.lds_arrays and (line := self.source_line(address)) and (function := self.function_at(address))):
            return None
        access = SourceAccess(function.name, line.line, line.column, ANY_CALLS)
        if access in self.lds_arrays:  # which spares reading the calls
            return self.lds_arrays[access]
        calls = " ".join(each.rpartition(":")[2] for each in self.source_stack(address)[1:])
        return self.lds_arrays.get(access._replace(calls=calls))

    @cached_property
    def lds_arrays(self) -> Mapping[SourceAccess, LdsArray]:
        return read_lds_arrays(self.data)

    @cached_property
    def _inlined_calls(self) -> InlinedCalls:
        return InlinedCalls(self.data)

    @cached_property
    def _lines(self) -> LineTable:
        return LineTable(Elf(ByteRange.of(self.data)))

    def _segment_holding(self, address: int, size: int, what: str) -> Segment:
        for segment in self.segments:
            if segment.holds(address, size):
                return segment
        raise InputError(f"{what} ({size:,} bytes at {address:#x}) lies outside the code object's segments")

    def _find_starts(self, file: Elf, symbols: list[ElfSymbol]) -> dict[str, _Start]:
        addresses = {symbol.name: symbol.address for symbol in symbols if symbol.name.endswith(DESCRIPTOR_SUFFIX)}
        described = dict(read_metadata(file))
        starts: dict[str, _Start] = {}
        for symbol in {**described, **addresses}:
            metadata = described.get(symbol)
            name = metadata.name if metadata else symbol.removesuffix(DESCRIPTOR_SUFFIX)
            with errors_about(f"kernel {name}"):
                if symbol not in addresses:
                    raise InputError(f"its metadata names the descriptor {symbol}, which is not defined")
                if name in starts:
                    raise InputError("two kernels have this name")
                starts[name] = self._start(name, metadata, addresses[symbol])
        return starts

    def _start(self, name: str, metadata: KernelMetadata | None, address: int) -> _Start:
        self._segment_holding(address, DESCRIPTOR_SIZE, "its descriptor")
        descriptor, entry_offset = parse_descriptor(self.read(address, DESCRIPTOR_SIZE), self.target)
        limits.check_size("its argument block", descriptor.kernarg_size, limits.KERNARG_BYTES)
        entry = address + entry_offset
        if entry % 4 or not any(segment.executable and segment.holds(entry, 0) for segment in self.segments):
            raise InputError(f"its entry point {entry:#x} is not the address of an instruction")
        metadata = metadata or KernelMetadata(name=name, kernarg_size=0, vgpr_count=descriptor.vgprs)
        return _Start(metadata, address, descriptor, entry)

    def _info(self, start: _Start, code_size: int) -> KernelInfo:
        metadata, address, descriptor, entry = start
        has_prologue = descriptor.preload_length and self.target.has(Feature.PRELOAD_PROLOGUE)
        from_both: dict[str, Any] = {
            "kernarg_size": max(metadata.kernarg_size, descriptor.kernarg_size),
            "uses_dynamic_stack": metadata.uses_dynamic_stack or descriptor.uses_dynamic_stack,
        }
        return KernelInfo(
            **(vars(metadata) | from_both),
            entry=entry,
            preloaded_entry=entry + (PRELOAD_PROLOGUE if has_prologue else 0),
            code_size=code_size,
            descriptor_address=address,
            descriptor=descriptor,
        )
