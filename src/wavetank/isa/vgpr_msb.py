"""VGPR banks: the top two bits of a register's number, which an instruction takes from its wave's state."""

from dataclasses import replace

from wavetank.isa.instruction import Encoding, File, Instruction, Operand

BANK_SIZE = 256
_SRC0, _SRC1, _SRC2, _DST = 0, 2, 4, 6  # where each operand's bank is in the byte that s_set_vgpr_msb takes
# A matrix instruction's scales have no entry, because they are always in the first bank.
_SLOT_BY_ROLE = {
    **dict.fromkeys(("src0", "vaddr"), _SRC0),
    **dict.fromkeys(("src1", "data"), _SRC1),
    **dict.fromkeys(("src2", "data1"), _SRC2),
    "dst": _DST,
}


def _slot(instruction: Instruction, role: str) -> int | None:
    if role == "lds":
        return _SRC1 if "store" in instruction.mnemonic else _DST
    if role == "data" and instruction.encoding is Encoding.MUBUF:
        return _DST
    return _SLOT_BY_ROLE.get(role)


def with_vgpr_banks(instruction: Instruction, msb_byte: int) -> Instruction:
    """A freshly decoded instruction as it acts after `s_set_vgpr_msb msb_byte`, with VGPRs numbered up to 1023."""
    if not msb_byte or instruction.mnemonic.startswith("v_wmma_ld_scale"):
        return instruction

    def renumbered(operand: Operand) -> Operand:
        slot = _slot(instruction, operand.role) if operand.file is File.VECTOR else None
        if slot is None:
            return operand
        return replace(operand, index=operand.index + BANK_SIZE * (msb_byte >> slot & 3))

    return replace(
        instruction,
        destinations=tuple(map(renumbered, instruction.destinations)),
        sources=tuple(map(renumbered, instruction.sources)),
        dual=instruction.dual and with_vgpr_banks(instruction.dual, msb_byte),
    )


def banks_needed(instruction: Instruction) -> tuple[int, int] | None:
    """For full VGPR numbers: the byte to set, and which of its bits matter. None if no byte serves."""
    value = fixed = 0
    for half in filter(None, (instruction, instruction.dual)):
        for operand in half.destinations + half.sources:
            if operand.file is File.VECTOR:
                bank = operand.index // BANK_SIZE
                slot = None if half.mnemonic.startswith("v_wmma_ld_scale") else _slot(half, operand.role)
                if bank if slot is None else (value ^ bank << slot) & fixed & 3 << slot:
                    return None
                if slot is not None:
                    value, fixed = value | bank << slot, fixed | 3 << slot
    return value, fixed
