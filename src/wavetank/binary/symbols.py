"""The functions, device globals and kernel descriptors that a code object's symbol tables name."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from wavetank.binary import elf
from wavetank.binary.elf import Elf, ElfSymbol
from wavetank.errors import InputError

DESCRIPTOR_SUFFIX = ".kd"


@dataclass(frozen=True, slots=True)
class Symbol:
    name: str
    address: int
    size: int


def defined_symbols(file: Elf) -> list[ElfSymbol]:
    """The image's functions and objects. Exported ones come last, so that they win over locals of the same name."""
    loaded = {index for index, section in enumerate(file.sections) if index and section.flags & elf.SHF_ALLOC}
    types = (elf.STT_OBJECT, elf.STT_FUNC)  # generated assembly has hundreds of plain labels to each kernel
    symbols = file.symbols(elf.SHT_SYMTAB, types) + file.symbols(elf.SHT_DYNSYM, types)
    return [symbol for symbol in symbols if symbol.section in loaded and symbol.name]


def find_variables(file: Elf, symbols: Iterable[ElfSymbol]) -> dict[str, Symbol]:
    return {
        symbol.name: Symbol(symbol.name, symbol.address, symbol.size)
        for symbol in symbols
        if symbol.type == elf.STT_OBJECT
        and not symbol.name.endswith(DESCRIPTOR_SUFFIX)
        and not symbol.name.startswith("__hip_cuid_")  # a marker that the compiler adds
        and not file.sections[symbol.section].flags & elf.SHF_EXECINSTR
    }


def find_functions(file: Elf, symbols: Iterable[ElfSymbol], entries: dict[int, str]) -> dict[int, Symbol]:
    """Map addresses, in order, to functions. A kernel's entry starts one even if no symbol says so."""
    found = {address: Symbol(name, address, 0) for address, name in entries.items()}
    for symbol in symbols:
        if symbol.type == elf.STT_FUNC and (symbol.address not in found or symbol.size > found[symbol.address].size):
            found[symbol.address] = Symbol(symbol.name, symbol.address, symbol.size)

    code = sorted((s.address, s.address + s.size) for s in file.sections if s.flags & elf.SHF_EXECINSTR)
    starts = sorted(found)
    functions = {}
    for position, address in enumerate(starts):
        function = found[address]
        section = bisect_right(code, address, key=lambda bounds: bounds[0]) - 1
        if section < 0 or address + function.size > code[section][1]:
            raise InputError(f"damaged code object: function {function.name} at {address:#x} lies outside the code")
        # Assembly with no .size directive: the function runs on to whatever comes next.
        end = min([code[section][1], *starts[position + 1 : position + 2]])
        if size := function.size or end - address:
            functions[address] = Symbol(function.name, address, size)
    return functions


def find_empty_functions(symbols: Iterable[ElfSymbol]) -> set[str]:
    """Functions with no instructions, which share their address with the next one.

    Libraries hold thousands: the variants of a kernel that are meant for other targets compile to nothing.
    """
    functions = [symbol for symbol in symbols if symbol.type == elf.STT_FUNC]
    occupied = {function.address for function in functions if function.size}
    return {function.name for function in functions if not function.size and function.address in occupied}
