"""Bringing elements that are scattered over vector registers together."""

from collections.abc import Sequence
from typing import NamedTuple

from wavetank.codegen.emit.builder import Code, Registers

_ZERO_BYTE = 0x0C  # in a selector of v_perm_b32


class Held(NamedTuple):
    """Where an element starts."""

    register: Registers
    byte: int


def dwords(size: int) -> int:
    return -(-size // 4)


def held_in(registers: Registers, size: int, count: int) -> list[Held]:
    """Elements that lie one after another."""
    return [Held(registers[n * size // 4], n * size % 4) for n in range(count)]


def together(elements: Sequence[Held], size: int) -> Registers | None:
    """The registers that hold these elements in order, if an instruction can name them as they are."""
    first = elements[0].register
    span = first.part(0, dwords(size * len(elements)))
    is_aligned = span.count == 1 or first.number % 2 == 0
    return span if is_aligned and list(elements) == held_in(span, size, len(elements)) else None


def gathered(code: Code, elements: Sequence[Held], size: int) -> Registers:
    """As `together`, but if need be they are packed into new registers of the current scope."""
    if span := together(elements, size):
        return span
    result = code.vectors("Packed", dwords(size * len(elements)))
    pack(code, result, elements, size)
    return result


def pack(code: Code, result: Registers, elements: Sequence[Held], size: int) -> None:
    sources = [Held(each.part((byte + n) // 4, 1), (byte + n) % 4) for each, byte in elements for n in range(size)]
    for number, dword in enumerate(result):
        wanted = sources[4 * number : 4 * number + 4]
        if source := together(wanted, 1):
            code.op("v_mov_b32", dword, source)
        elif len({each.register for each in wanted}) <= 2:
            _permute(code, dword, wanted)
        else:
            with code.scope():
                upper = code.vectors("UpperHalf")
                _permute(code, dword, wanted[:2])
                _permute(code, upper, wanted[2:])
                code.op("v_lshl_or_b32", dword, upper, 16, dword)


def _permute(code: Code, result: Registers, wanted: Sequence[Held]) -> None:
    low = wanted[0].register
    high = next((each.register for each in wanted if each.register != low), low)
    choices = [byte + 4 * (register != low) for register, byte in wanted] + [_ZERO_BYTE] * (4 - len(wanted))
    code.op("v_perm_b32", result, high, low, code.constant(int.from_bytes(bytes(choices), "little")))
