"""Instructions as the hazard rules see them."""

from collections.abc import Container
from copy import copy
from dataclasses import dataclass, field
from enum import IntFlag, auto
from functools import cache

from wavetank.asm.waitcnt.counters import waits_until_idle
from wavetank.isa import FLAT_SCRATCH_BASE, FLAT_SCRATCH_BASE_HIGH, Encoding, File, Instruction, Operand, families
from wavetank.isa.effects import effects
from wavetank.isa.immediate_text import DEPENDENCY_COUNTERS
from wavetank.isa.matrix import MatrixShape, matrix_shape
from wavetank.isa.memo import by_encoding
from wavetank.isa.properties import ExecutionUnit, Properties, properties_of
from wavetank.isa.register_sets import SCALARS, SGPRS, VECTORS, VGPRS, operand_mask, span, whole
from wavetank.target import Feature, Target

SCRATCH_BASE_ALIASES = range(102, 104)  # the SGPRs whose codes have the same low bits as the scratch base's halves
_ALIAS_MASK = span(SCRATCH_BASE_ALIASES.start, len(SCRATCH_BASE_ALIASES))
_SDWA_WHOLE = 6
_DESTINATION_SELECT, _BYTE_SELECT = 8, 4  # bits of op_sel


class Is(IntFlag):
    """Kinds of instruction. One may be of several."""

    SALU = auto()
    SMEM = auto()
    VALU = auto()  # all but matrix instructions
    MATRIX = auto()
    VMEM = auto()
    LDS = auto()
    TRANS = auto()
    NOT_TRANS = auto()  # a VALU or matrix instruction
    DOT = auto()
    DPP = auto()
    VALU_TO_SCALAR = auto()
    SHIFTS_RESULT = auto()  # SDWA or op_sel moves it away from bit 0
    LANE_ACCESS = auto()
    PERMLANE = auto()
    DIV_FMAS = auto()
    FMA_F64 = auto()
    DOUBLE_MFMA = auto()
    GETREG = auto()
    SETREG = auto()
    SETS_STATE = auto()
    SETS_BANKS = auto()
    NEEDS_M0_EARLY = auto()
    BUFFER_TO_LDS = auto()
    MIXES_HALVES = auto()
    F64 = auto()  # other than an MFMA
    ATOMIC = auto()
    LDS_COPY = auto()
    MOVES_ACCUMULATOR = auto()
    FLOAT_ATOMIC = auto()  # other than on LDS
    SETS_DENORMALS = auto()
    WAIT = auto()
    READS_SCRATCH_BASE = auto()  # as an operand
    WRITES_BASE_ALIAS = auto()
    ASYNC_ARRIVAL = auto()


_BY_UNIT = {
    ExecutionUnit.SCALAR: Is.SALU,
    ExecutionUnit.SCALAR_MEMORY: Is.SMEM,
    ExecutionUnit.VECTOR: Is.VALU | Is.NOT_TRANS,
    ExecutionUnit.TRANSCENDENTAL: Is.VALU | Is.TRANS,
    ExecutionUnit.MATRIX: Is.MATRIX | Is.NOT_TRANS,
    ExecutionUnit.LDS: Is.LDS,
    ExecutionUnit.GLOBAL: Is.VMEM,
    ExecutionUnit.CONTROL: Is.SALU,
}
_BY_MNEMONIC: dict[Is, Container[str]] = {
    Is.DOT: families.DOT,
    Is.SHIFTS_RESULT: families.PACKS_FP4,
    Is.LANE_ACCESS: ("v_readlane_b32", "v_readfirstlane_b32", "v_writelane_b32"),
    Is.PERMLANE: families.PERMLANE,
    Is.DIV_FMAS: ("v_div_fmas_f32", "v_div_fmas_f64"),
    Is.FMA_F64: ("v_fma_f64", "v_fmac_f64"),
    Is.GETREG: ("s_getreg_b32",),
    Is.SETREG: families.SETREG,
    Is.SETS_STATE: ("s_setvskip", "s_sethalt", "s_setprio"),
    Is.SETS_DENORMALS: ("s_denorm_mode",),
    Is.SETS_BANKS: ("s_set_vgpr_msb",),
    Is.NEEDS_M0_EARLY: families.NEEDS_M0_EARLY,
    Is.MIXES_HALVES: families.MIXES_HALVES,
    Is.MOVES_ACCUMULATOR: ("v_accvgpr_read_b32", "v_accvgpr_write_b32"),
    Is.ASYNC_ARRIVAL: ("ds_atomic_async_barrier_arrive_b64",),
}


@dataclass(eq=False, slots=True)
class HazardView:
    """Masks are of whole registers. `instruction` has the right operands, but perhaps another's address."""

    instruction: Instruction
    target: Target
    kinds: int
    reads: int
    writes: int
    keeps: int
    named: int  # the registers that it reads as operands, an accumulating destination included
    states: int  # the wait states that it counts for
    drained_counters: frozenset[str]  # the ALU dependency counters that it waits to reach zero
    shape: MatrixShape = field(init=False, repr=False)  # only a matrix instruction has one

    def operand(self, role: str) -> int:
        return operand_mask(self.instruction.operand(role))

    def sources(self) -> tuple[Operand, ...]:
        """Of both halves of a dual instruction."""
        return _sources(self.instruction)

    def lane_mask(self) -> int:
        """The scalar registers that it reads a bit of for each lane: a carry, or a choice between two sources."""
        mask = 0
        for half in filter(None, (self.instruction, self.instruction.dual)):
            if half.mnemonic in families.TAKES_LANE_MASK:
                mask |= operand_mask(half.operand("src2"))
        return mask & SCALARS


def with_any_index(view: HazardView) -> HazardView:
    """As it may be once M0 has been added to the numbers of its registers."""
    file, widened = VGPRS if view.kinds & Is.VALU else SGPRS, copy(view)
    widened.reads, widened.named = view.reads | file, view.named | file
    widened.writes |= file if view.writes & file else 0
    return widened


def _sources(instruction: Instruction) -> tuple[Operand, ...]:
    return instruction.sources + (instruction.dual.sources if instruction.dual else ())


@cache
def _kinds(mnemonic: str, found: Properties) -> int:
    kinds = _BY_UNIT[found.unit] | sum(kind for kind, names in _BY_MNEMONIC.items() if mnemonic in names)
    if found.is_f64:
        kinds |= Is.DOUBLE_MFMA if found.unit is ExecutionUnit.MATRIX else Is.F64
    if found.memory:
        kinds |= (Is.ATOMIC if found.memory.is_atomic else 0) | (Is.LDS_COPY if found.memory.is_copy else 0)
        kinds |= Is.FLOAT_ATOMIC if found.memory.is_float_atomic and found.unit is ExecutionUnit.GLOBAL else 0
    return int(kinds | (Is.WAIT if found.is_wait else 0))


def _shifts_result(instruction: Instruction) -> bool:
    modifiers = instruction.modifiers
    if "sdwa" in modifiers:
        return instruction.encoding is not Encoding.VOPC and modifiers.get("dst_sel") != _SDWA_WHOLE
    if instruction.encoding is not Encoding.VOP3:
        return False
    if "op_sel" not in modifiers:
        return any(operand.high for operand in instruction.destinations)
    picks_byte = instruction.mnemonic in families.PICKS_RESULT_BYTE
    return bool(modifiers["op_sel"] & (_DESTINATION_SELECT | (_BYTE_SELECT if picks_byte else 0)))


def _drained_counters(instruction: Instruction, target: Target) -> frozenset[str]:
    is_idle = waits_until_idle(instruction, target)
    if not is_idle and instruction.mnemonic not in families.ALU_WAIT:
        return frozenset()
    value = 0 if is_idle else instruction.sources[0].index
    return frozenset(name.removeprefix("depctr_") for name, bits in DEPENDENCY_COUNTERS.items() if not bits.read(value))


@by_encoding
def view_of(instruction: Instruction, target: Target, wave_size: int) -> HazardView:
    reads, writes, keeps, unit, _ = effects(instruction, target, wave_size)
    mnemonic, modifiers = instruction.mnemonic, instruction.modifiers
    kinds = _kinds(mnemonic, properties_of(instruction))
    if writes & SCALARS and unit in (ExecutionUnit.VECTOR, ExecutionUnit.TRANSCENDENTAL):
        kinds |= Is.VALU_TO_SCALAR.value
    if modifiers:
        kinds |= Is.DPP.value if "dpp" in modifiers else 0
        if "lds" in modifiers or "gds" in modifiers:
            is_buffer_load = mnemonic in families.BUFFER and mnemonic not in families.NEEDS_M0_EARLY
            kinds |= (Is.BUFFER_TO_LDS if is_buffer_load else Is.NEEDS_M0_EARLY).value
    if _shifts_result(instruction):
        kinds |= Is.SHIFTS_RESULT.value
    reads |= keeps & SCALARS  # as s_bitset does
    if target.has(Feature.TRUE16):
        reads, writes, keeps = whole(reads), whole(writes), whole(keeps)
    named = reads & VECTORS
    for operand in _sources(instruction):
        named |= operand_mask(operand)
        if operand.index in (FLAT_SCRATCH_BASE, FLAT_SCRATCH_BASE_HIGH) and operand.file is File.SPECIAL:
            kinds |= Is.READS_SCRATCH_BASE.value
    kinds |= Is.WRITES_BASE_ALIAS.value if writes & _ALIAS_MASK else 0
    states = 1 + (instruction.sources[0].index & 15 if mnemonic == "s_nop" else 0)
    view = HazardView(
        instruction, target, kinds, reads, writes, keeps, named, states, _drained_counters(instruction, target)
    )
    if unit is ExecutionUnit.MATRIX:
        view.shape = matrix_shape(instruction, target, wave_size)
    return view
