"""Hardware registers, the mode, clocks and messages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from wavetank.errors import UnsupportedError
from wavetank.isa import Encoding, File, Instruction, Operand
from wavetank.isa.hardware_registers import (
    FLAT_SCRATCH_HALVES,
    INDEXING,
    MODE,
    SCHED_MODE,
    VECTOR_SKIP,
    banks_set_by,
    hardware_field,
    mode_for_banks,
)
from wavetank.semantics.mode import INDEXED_SLOTS, VGPR_BANK_BITS, Mode
from wavetank.semantics.operands import M0, read, write
from wavetank.semantics.registry import Semantics, define, procedure
from wavetank.semantics.scalar.frame import suffix_kind
from wavetank.semantics.values import U32, U64, join, split
from wavetank.semantics.wave import PRIVATE_APERTURE, SCRATCH_WINDOW, SHARED_APERTURE, Stop, Wave
from wavetank.target import Feature, Target

_CLUSTER_STATUS = 28
_MODE_BITS = {9: 0xFFFFFFFF, 10: 0xFFFFFFFF, 11: 0xFFFFFFFF, 12: 0x098000FF}  # by generation
_CAN_FREE_VGPRS = {9: False, 10: False, 11: True, 12: True}
_INDEXED_OPERANDS = 12  # where M0 holds the four enables

_INTERRUPT, _FREE_VGPRS = 1, 3
_GET_DOORBELL, _GET_DISPATCH_ID, _GET_REAL_TIME, _GET_ENGINE_ID = 0x80, 0x81, 0x83, 0x87

Reader = Callable[[Wave], U32]


def _zero(wave: Wave) -> U32:
    return U32(0)


def _hardware_id(simd_start: int, wave: Wave) -> U32:
    """A slot and a SIMD, as if the workgroup were alone on the first CU and its waves dealt round the SIMDs."""
    number = wave.number_in_workgroup
    return (number >> 2) | ((number & 3) << simd_start)


def _mode_bits(wave: Wave) -> int:
    return _MODE_BITS[wave.target.generation] | (VGPR_BANK_BITS if wave.target.has(Feature.VGPR_BANKS) else 0)


def _position_in_cluster(wave: Wave) -> U32:
    return wave.in_cluster.to(U32) << 6 | wave.workgroup_in_cluster << 21


_EVERYWHERE: dict[int, Reader] = {MODE: lambda wave: U32(wave.mode.bits & _mode_bits(wave))}
_MEMORY_BASES: dict[int, Reader] = {15: lambda wave: U32(SHARED_APERTURE & ~0xFFFF | PRIVATE_APERTURE >> 16)}
_ON_RDNA: dict[int, Reader] = {23: partial(_hardware_id, 8), 24: _zero}  # 24 is the queue and the address space
_SHORT_CLOCK: dict[int, Reader] = {29: lambda wave: split(wave.cycles())[0].field(0, 20)}
# Every wave finds its own scratch at this one address.
_FLAT_SCRATCH: dict[int, Reader] = dict(zip(FLAT_SCRATCH_HALVES, (_zero, lambda _: U32(SCRATCH_WINDOW)), strict=True))
_READERS: dict[int, dict[int, Reader]] = {
    9: _EVERYWHERE | _MEMORY_BASES | {4: partial(_hardware_id, 4), 20: _zero},  # 20 is the die
    10: _EVERYWHERE | _MEMORY_BASES | _ON_RDNA | _SHORT_CLOCK | _FLAT_SCRATCH,
    11: _EVERYWHERE | _MEMORY_BASES | _ON_RDNA | _SHORT_CLOCK,
    12: _EVERYWHERE | _ON_RDNA | {29: lambda wave: split(wave.clock())[0], 30: lambda wave: split(wave.clock())[1]},
}


@procedure("s_getreg_b32", ends_block=True, exact=True)
def get_register(wave: Wave, instruction: Instruction) -> None:
    field = hardware_field(instruction)
    reader = _READERS[wave.target.generation].get(field.register)
    if field.register == _CLUSTER_STATUS and wave.target.has(Feature.CLUSTERS):
        reader = _position_in_cluster
    if reader is None:
        raise UnsupportedError(f"hardware register {field.register} cannot be read")
    write(wave, instruction.destinations[0], (reader(wave) & field.bits) >> field.offset)


def _change_mode(wave: Wave, mask: int, value: U32) -> None:
    mask &= _mode_bits(wave)
    low, high = U32(wave.mode.bits & ~mask) | (value & mask), U32(wave.mode.bits >> 32)
    if wave.target.has(Feature.INDEXING_AND_SKIPPING) and mask & INDEXING:
        # The enables are dropped while indexing is off, so that plain code is translated only once.
        high = read(wave, M0, U32).field(_INDEXED_OPERANDS, 4) * ((low & INDEXING) != 0).to(U32)
        high |= (wave.mode.bits & ~INDEXED_SLOTS) >> 32
    wave.jump(wave.next_address, join(low, high))


@procedure("s_setreg{,_imm32}_b32", ends_block=True, exact=True)
def set_register(wave: Wave, instruction: Instruction) -> None:
    field = hardware_field(instruction)
    if field.register == SCHED_MODE and wave.target.has(Feature.EXPERT_SCHEDULING):
        return  # it only says who checks dependencies, and when waves take turns
    mask, value = field.bits, read(wave, instruction.sources[-1], U32) << field.offset
    if field.register in _FLAT_SCRATCH and wave.target.has(Feature.FLAT_SCRATCH_BY_SETREG):
        wave.stop_if((value ^ _FLAT_SCRATCH[field.register](wave)) & mask != 0, Stop.FLAT_SCRATCH, value)
        wave.jump(wave.next_address)
        return
    if field.register != MODE:
        raise UnsupportedError(f"hardware register {field.register} cannot be written")
    if (banks := banks_set_by(instruction, wave.target)) is not None:
        mask, value = mask | VGPR_BANK_BITS, value & ~VGPR_BANK_BITS | mode_for_banks(banks)
    _change_mode(wave, mask, value)


define(
    Semantics(None, next_mode=lambda mode, each: mode.with_vgpr_banks(each.sources[0].index & 0xFF)), "s_set_vgpr_msb"
)


@procedure("s_round_mode", ends_block=True)
def set_rounding(wave: Wave, instruction: Instruction) -> None:
    _change_mode(wave, 0x0F, wave.field(instruction.sources[0]))


@procedure("s_denorm_mode", ends_block=True)
def set_denormals(wave: Wave, instruction: Instruction) -> None:
    _change_mode(wave, 0xF0, wave.field(instruction.sources[0]) << 4)


@procedure("s_setvskip", ends_block=True)
def set_vector_skip(wave: Wave, instruction: Instruction) -> None:
    bits, position = (read(wave, source, U32) for source in instruction.sources)
    _change_mode(wave, VECTOR_SKIP, bits.bit(position).to(U32) * VECTOR_SKIP)


def unless_skipped(instruction: Instruction, mode: Mode, target: Target) -> Instruction:
    """While s_setvskip is in force, an s_nop stands for each vector instruction, memory ones included."""
    is_skipping = mode.bits & VECTOR_SKIP and target.has(Feature.INDEXING_AND_SKIPPING)
    if not is_skipping or instruction.mnemonic.startswith(("s_", ".")):
        return instruction
    sources = (Operand("simm16", File.IMMEDIATE, 0),)
    return replace(
        instruction, mnemonic="s_nop", encoding=Encoding.SOPP, destinations=(), sources=sources, modifiers={}
    )


def _change_m0(wave: Wave, mask: int, value: U32) -> None:
    write(wave, M0, (read(wave, M0, U32) & ~mask) | (value & mask))


def _choose_indexed_operands(wave: Wave, instruction: Instruction) -> None:
    _change_m0(wave, 15 << _INDEXED_OPERANDS, wave.field(instruction.sources[-1]) << _INDEXED_OPERANDS)


@procedure("s_set_gpr_idx_idx")
def set_index(wave: Wave, instruction: Instruction) -> None:
    _change_m0(wave, 0xFF, read(wave, instruction.sources[0], U32))


@procedure("s_set_gpr_idx_on", ends_block=True)
def start_indexing(wave: Wave, instruction: Instruction) -> None:
    set_index(wave, instruction)
    _choose_indexed_operands(wave, instruction)
    _change_mode(wave, INDEXING, U32(INDEXING))


@procedure("s_set_gpr_idx_mode", ends_block=True)
def change_indexing(wave: Wave, instruction: Instruction) -> None:
    _choose_indexed_operands(wave, instruction)
    _change_mode(wave, INDEXING, U32(wave.mode.bits))


@procedure("s_set_gpr_idx_off", ends_block=True)
def stop_indexing(wave: Wave, instruction: Instruction) -> None:
    wave.jump(wave.next_address, U64(wave.mode.bits & ~INDEXED_SLOTS & ~INDEXING))


@procedure("s_mem{,real}time", "s_get_shader_cycles_u64", ends_block=True)
def read_clock(wave: Wave, instruction: Instruction) -> None:
    write(wave, instruction.destinations[0], wave.clock())


@procedure("s_sendmsg", ends_block=True, exact=True)
def send_message(wave: Wave, instruction: Instruction) -> None:
    """A wave's registers need not be handed back early."""
    message = instruction.sources[0].index & 0xFF
    if message == _INTERRUPT:
        wave.interrupt()
    elif message != _FREE_VGPRS or not _CAN_FREE_VGPRS[wave.target.generation]:
        raise UnsupportedError(f"message {message} has no meaning in a compute kernel")


@procedure("s_sendmsg_rtn_b{32,64}", ends_block=True, exact=True)
def send_message_with_return(wave: Wave, instruction: Instruction) -> None:
    message = instruction.sources[0].index & 0xFF
    if message not in (_GET_DOORBELL, _GET_DISPATCH_ID, _GET_REAL_TIME, _GET_ENGINE_ID):
        raise UnsupportedError(f"message {message:#x} has no answer in a compute kernel")
    answer = wave.clock() if message == _GET_REAL_TIME else U64(0)
    write(wave, instruction.destinations[0], answer.to(suffix_kind(instruction)))
