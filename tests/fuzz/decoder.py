"""Valid instructions, damaged ones and noise: decoded, printed and described."""

from fuzz.instructions import any_instruction
from isa.samples import CONFIGURATIONS

from wavetank.isa import NULL, Encoding, File, branch_target, decode_all, format_instruction, with_vgpr_banks
from wavetank.isa.effects import effects
from wavetank.isa.matrix import matrix_shape
from wavetank.isa.properties import ExecutionUnit
from wavetank.isa.register_sets import REGISTER_IDS, register_names
from wavetank.isa.vgpr_msb import banks_needed
from wavetank.target import Feature

FILE_SIZES = {File.SCALAR: 128, File.VECTOR: 256, File.ACCUMULATOR: 256}


def case(chance):
    target, wave_size = chance.choice(CONFIGURATIONS)
    parts = [any_instruction(chance, target, wave_size).code for _ in range(100)]
    code = b"".join(parts) + chance.randbytes(chance.randrange(400))
    instructions = list(decode_all(memoryview(code), 0x1000, target, wave_size))
    assert b"".join(instruction.code for instruction in instructions) == code
    assert instructions[-1].end == 0x1000 + len(code)
    for instruction in instructions:
        try:
            _check_registers(instruction, target)
            _describe(chance, instruction, target, wave_size)
        except Exception as error:
            error.add_note(f"{target.name} wave{wave_size} {instruction.code.hex()} {instruction.mnemonic}")
            raise


def _check_registers(instruction, target):
    assert all(operand.file in FILE_SIZES for operand in instruction.destinations)
    for operand in instruction.destinations + instruction.sources:
        if operand.file is File.VECTOR and target.has(Feature.VGPR_BANKS):
            assert operand.index < FILE_SIZES[File.VECTOR]  # a range may run on into the next bank
        elif operand.file in FILE_SIZES and (operand.file, operand.index) != (File.SCALAR, NULL):
            assert operand.index + operand.dwords <= FILE_SIZES[operand.file]


def _describe(chance, instruction, target, wave_size):
    if target.has(Feature.VGPR_BANKS):
        instruction = with_vgpr_banks(instruction, chance.getrandbits(8))
        assert banks_needed(instruction) is not None
    text = format_instruction(instruction, target, wave_size)
    assert text.startswith("." if instruction.encoding is Encoding.UNKNOWN else instruction.mnemonic)
    found = effects(instruction, target, wave_size)
    assert (found.reads | found.writes) >> REGISTER_IDS == 0 and found.keeps & ~found.writes == 0
    assert bool(register_names(found.reads)) == bool(found.reads)
    assert (branch_target(instruction) or 0) % 4 == 0
    assert found.unit is not ExecutionUnit.MATRIX or matrix_shape(instruction, target, wave_size).blocks
