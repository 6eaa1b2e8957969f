"""Which part of the GPU runs an instruction."""

from enum import IntEnum

from wavetank.isa.instruction import Encoding, Instruction


class Unit(IntEnum):
    SCALAR = 0
    SCALAR_MEMORY = 1
    VECTOR = 2
    TRANSCENDENTAL = 3
    MATRIX = 4
    LDS = 5
    GLOBAL = 6  # flat, scratch, buffer and tensor instructions too
    CONTROL = 7  # branches, waits, barriers and hints


_BY_ENCODING = {
    **dict.fromkeys((Encoding.SOP1, Encoding.SOP2, Encoding.SOPC, Encoding.SOPK), Unit.SCALAR),
    **dict.fromkeys((Encoding.FLAT, Encoding.GLOBAL, Encoding.SCRATCH, Encoding.TENSOR), Unit.GLOBAL),
    **dict.fromkeys((Encoding.MUBUF, Encoding.MTBUF), Unit.GLOBAL),
    **dict.fromkeys((Encoding.SOPP, Encoding.UNKNOWN), Unit.CONTROL),
    Encoding.SMEM: Unit.SCALAR_MEMORY,
    Encoding.DS: Unit.LDS,
}
_MATRIX = ("v_mfma", "v_smfmac", "v_wmma", "v_swmmac")
_FUNCTIONS = ("exp", "log", "rcp", "rsq", "sqrt", "sin", "cos", "tanh")
_TRANSCENDENTAL = tuple(f"{prefix}{name}_" for prefix in ("v_", "v_s_") for name in _FUNCTIONS)
_CONTROL = ("s_waitcnt", "s_barrier", "s_call", "s_setpc", "s_swappc", "s_set_pc", "s_swap_pc", "s_add_pc")


def unit_of(instruction: Instruction) -> Unit:
    mnemonic = instruction.mnemonic
    if mnemonic.startswith(_CONTROL):
        return Unit.CONTROL
    if mnemonic.startswith(_MATRIX) and "_ld_scale" not in mnemonic:  # that is only a prefix of one
        return Unit.MATRIX
    if mnemonic.startswith(_TRANSCENDENTAL):
        return Unit.TRANSCENDENTAL
    return _BY_ENCODING.get(instruction.encoding, Unit.VECTOR)
