"""Any bytes decode, and what decodes stays inside the register files."""

import random

import pytest
from isa.samples import CONFIGURATIONS

from wavetank.isa import NULL, Encoding, File, decode, decode_all, format_instruction
from wavetank.target import Feature, target_named

FILE_SIZES = {File.SCALAR: 128, File.VECTOR: 256, File.ACCUMULATOR: 256}


@pytest.mark.parametrize(("target", "wave_size"), CONFIGURATIONS, ids=str)
def test_random_bytes_decode_and_print(target, wave_size):
    generator = random.Random(f"{target} {wave_size}")
    # Setting the top bits steers most words away from VOP2, which has half of all encodings.
    words = [generator.getrandbits(32) | generator.choice((0, 2, 3, 3)) << 30 for _ in range(5000)]
    code = b"".join(word.to_bytes(4, "little") for word in words) + b"\x01\x02\x03"
    instructions = list(decode_all(memoryview(code), 0x1000, target, wave_size))
    assert b"".join(instruction.code for instruction in instructions) == code
    assert instructions[-1].end == 0x1000 + len(code)
    for instruction in instructions:
        assert format_instruction(instruction, target, wave_size)
        assert all(operand.file in FILE_SIZES for operand in instruction.destinations)
        for operand in instruction.destinations + instruction.sources:
            if operand.file is File.VECTOR and target.has(Feature.VGPR_BANKS):
                assert operand.index < FILE_SIZES[File.VECTOR]  # a range may run on into the next bank
            elif operand.file in FILE_SIZES and (operand.file, operand.index) != (File.SCALAR, NULL):
                assert operand.index + operand.dwords <= FILE_SIZES[operand.file]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("ff0080be", ".long 0xbe8000ff"),  # s_mov_b32, less its literal
        ("000001d1", ".long 0xd1010000"),  # half of v_add_f32_e64
        ("0000", ".byte 0x00, 0x00"),
        ("0000ffbf", ".long 0xbfff0000"),  # no such opcode
        ("00805cdc00007ffe", ".long 0xdc5c8000"),  # global_load_dwordx4 v[254:257]
        ("001e0ec000000000", ".long 0xc00e1e00"),  # s_load_dwordx8 ttmp[12:19]
        ("7d0080be", ".long 0xbe80007d"),  # s_mov_b32 from a reserved register
    ],
)
def test_unknown_words(code, text):
    target = target_named("gfx90a")
    instruction = decode(bytes.fromhex(code), 0, 0, target, 64)
    assert (instruction.mnemonic, instruction.encoding) == (".long", Encoding.UNKNOWN)
    assert instruction.code == bytes.fromhex(code)[:4]
    assert format_instruction(instruction, target, 64) == text


def test_dual_issue_is_unknown_in_wave64():
    code, target = bytes.fromhex("010110ca02010000"), target_named("gfx1100")
    assert decode(code, 0, 0, target, 32).mnemonic == "v_dual_mov_b32"
    assert decode(code, 0, 0, target, 64).encoding is Encoding.UNKNOWN
