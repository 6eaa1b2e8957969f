"""Tells an x86-64 load that is part of an inlined memcpy, such as a struct's assignment, from one that uses a value."""

import os
import re

from wavetank.hip.client_process import ProgramMemory

_MOST_MOVES, _LONGEST_INSTRUCTION = 8, 15
_STRING_MOVE = re.compile(rb"\xf3\x48?[\xa4\xa5]")  # rep movs, which is resumed at its own start
# Each is followed by a ModRM byte. They leave out movss and movsd, with which unoptimised code keeps a value.
_MOVE = re.compile(
    rb"(?:(?P<scalar>\xf3)|\x66)?[\x40-\x4f]?\x0f(?P<sse>[\x10\x11\x28\x29\x6f\x7f])"
    rb"|(?:\xc5|\xc4.)(?P<vex>.)(?P<avx>[\x10\x11\x28\x29\x6f\x7f])"
    rb"|[\x40-\x4f]?[\x89\x8b]",
    re.DOTALL,
)
_STORES, _INTEGER_FORMS = (b"\x11", b"\x29", b"\x7f"), (b"\x6f", b"\x7f")


def is_inlined_copy(program: ProgramMemory, address: int) -> bool:
    """Of the load that ends at an address: whether only moves lie between it and the store of a whole vector."""
    if os.uname().machine != "x86_64":
        return False
    code, at = program.peek(address - 3, 3 + _MOST_MOVES * _LONGEST_INSTRUCTION), 3
    if any(found.start() == at or found.end() == at for found in _STRING_MOVE.finditer(code, 0, 6)):
        return True
    while (move := _MOVE.match(code, at)) and len(operand := code[move.end() : move.end() + 2]) == 2:
        opcode = move["sse"] or move["avx"]
        if opcode not in _INTEGER_FORMS and (move["scalar"] or (move["vex"] and move["vex"][0] & 2)):
            return False
        if opcode in _STORES and operand[0] < 0xC0:
            return True
        at = move.end() + _operand_size(*operand)
    return False


def _operand_size(modrm: int, sib: int) -> int:
    mode, base = modrm >> 6, modrm & 7
    if mode == 3:
        return 1
    has_sib = base == 4
    is_absolute = mode == 0 and (sib & 7 if has_sib else base) == 5
    return 1 + has_sib + (4 if is_absolute or mode == 2 else mode)
