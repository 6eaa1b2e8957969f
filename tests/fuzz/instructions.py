"""Random instruction words, most of them valid."""

from collections import defaultdict
from functools import cache

from isa.samples import Sampler

from wavetank.isa import Encoding, branch_target, decode

_LONGEST = 16  # bytes


@cache
def _forms(target, wave_size):
    sampler, by_table = Sampler(target, wave_size), defaultdict(list)
    for layout, row in sampler.forms():
        by_table[layout.table].append((layout, row))
    return sampler, list(by_table.values()), [form for forms in by_table.values() for form in forms]


def valid_instruction(chance, target, wave_size):
    """Half of the time all formats are equally likely, and otherwise all opcodes. Branches stay close."""
    sampler, tables, forms = _forms(target, wave_size)
    sampler.random = chance
    while True:
        code = sampler.encode(*chance.choice(chance.choice(tables) if chance.random() < 0.5 else forms))
        instruction = decode(code, 0, 0, target, wave_size)
        if branch_target(instruction) is not None:
            words = chance.choice([0, 0, 1, 2, 5, -1, -4]).to_bytes(2, "little", signed=True)
            return decode(words + code[2:], 0, 0, target, wave_size)
        if instruction.encoding is not Encoding.UNKNOWN:
            return instruction


def any_instruction(chance, target, wave_size):
    """A valid one, as it is or with some bits flipped, or mere noise."""
    bits = int.from_bytes((code := valid_instruction(chance, target, wave_size).code), "little")
    for _ in range(chance.choice([0, 0, 0, 0, 0, 1, 1, 2, 8, 200])):
        bits ^= 1 << chance.randrange(8 * len(code))
    return decode(bits.to_bytes(len(code), "little") + chance.randbytes(_LONGEST), 0, 0, target, wave_size)
