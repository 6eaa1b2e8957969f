"""Words that are not instructions."""

import pytest

from wavetank.isa import Encoding, decode, format_instruction
from wavetank.target import target_named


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
