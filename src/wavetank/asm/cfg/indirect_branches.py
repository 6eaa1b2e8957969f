"""Following code addresses through scalar registers, so that long branches and calls have known destinations."""

from collections.abc import Mapping
from enum import IntEnum
from itertools import product
from operator import eq, ge, gt, le, lt, ne

from wavetank.isa import INLINE_CONSTANTS, NULL, File, Instruction, Operand, families
from wavetank.isa.effects import effects
from wavetank.isa.register_sets import FIRST_VECTOR_ID, REGISTER_IDS, SCC_ID, operand_mask, runs
from wavetank.target import Target


class ValueKind(IntEnum):
    NUMBER = 0
    ADDRESS = 1
    LOADED = 2  # whatever is stored at the address


Values = frozenset[tuple[ValueKind, int]]  # only low dwords: an image is far smaller than 4 GiB
Held = Mapping[int, Values]  # by register id, plus a multiple of REGISTER_IDS for a VGPR's lane; the rest are unknown

_MOST_VALUES = 32
_DWORD = 0xFFFFFFFF
SIGNS = {
    **dict.fromkeys(("s_add_u32", "s_add_i32", "s_add_co_u32", "s_add_co_i32", "s_add_nc_u64"), 1),
    **dict.fromkeys(("s_sub_u32", "s_sub_i32", "s_sub_co_u32", "s_sub_co_i32", "s_sub_nc_u64"), -1),
}
_COMPARISONS = {
    f"s_cmp_{name}_i32": test for name, test in {"eq": eq, "lg": ne, "ge": ge, "gt": gt, "le": le, "lt": lt}.items()
}
_SPILLS = {
    f"{kind}_{way}_{size}" for kind in ("scratch", "buffer") for way in ("load", "store") for size in ("dword", "b32")
}
_FRAME_POINTER, _LANES = 33, 64
_NONE: Values = frozenset()


def signed(dword: int) -> int:
    return (dword & _DWORD ^ 1 << 31) - (1 << 31)


def values_of(operand: Operand, held: Held) -> Values:
    """Empty if nothing is known."""
    if operand.file is File.SCALAR:
        return held.get(operand.index, _NONE)
    if operand.file is File.LITERAL:
        return frozenset({(ValueKind.NUMBER, operand.index & _DWORD)})
    if operand.file is File.INLINE and isinstance(number := INLINE_CONSTANTS[operand.index], int):
        return frozenset({(ValueKind.NUMBER, number & _DWORD)})
    return _NONE


def join(one: Held, other: Held) -> Held:
    if one is other:
        return one
    merged = ((slot, values | other[slot]) for slot, values in one.items() if slot in other)
    return {slot: values for slot, values in merged if len(values) <= _MOST_VALUES}


def after(instruction: Instruction, held: Held, target: Target, wave_size: int) -> Held:
    if instruction.mnemonic in families.GET_PC:
        first = instruction.destinations[0].index
        kept = {slot: values for slot, values in held.items() if slot != first + 1}
        return kept | {first: frozenset({(ValueKind.ADDRESS, instruction.end)})}
    if not held:
        return held
    writes = effects(instruction, target, wave_size).writes
    if instruction.mnemonic in _SPILLS and (moved := _spilled(instruction, held)) is not None:
        return moved
    slot, values = _result(instruction, held)
    if instruction.mnemonic == "v_writelane_b32" and slot >= 0:
        kept = {other: known for other, known in held.items() if other != slot}
    elif values or any(writes >> other % REGISTER_IDS & 1 for other in held):
        kept = {other: known for other, known in held.items() if not writes >> other % REGISTER_IDS & 1}
    else:
        return held
    if 0 < len(values) <= _MOST_VALUES and slot >= 0:
        kept[slot] = values
    # Numbers matter only as offsets from an address.
    return kept if any(kind for known in kept.values() for kind, _ in known) else {}


def _lane_slot(register: Operand, lane: Operand) -> int:
    if lane.file is not File.INLINE:
        return -1
    return FIRST_VECTOR_ID + 2 * register.index + REGISTER_IDS * (lane.index - min(INLINE_CONSTANTS))


def _spilled(instruction: Instruction, held: Held) -> Held | None:
    """Unoptimised code moves the VGPRs that hold spilled SGPRs to the stack and back."""
    base = instruction.operand("saddr") or instruction.operand("soffset")
    data = instruction.operand("data")
    operand = data or instruction.operand("dst")
    if (
        not operand
        or instruction.operand("vaddr")
        or (base and base.file is File.SCALAR and base.index != _FRAME_POINTER)
    ):
        return None
    register = next(runs(operand_mask(operand)))[0]
    stack_slot = NULL + REGISTER_IDS * _LANES * instruction.modifier("offset")  # nothing writes the null register
    source, destination = (register, stack_slot) if data else (stack_slot, register)
    lanes = range(0, REGISTER_IDS * _LANES, REGISTER_IDS)
    kept = {slot: values for slot, values in held.items() if slot - destination not in lanes}
    return kept | {destination + lane: held[source + lane] for lane in lanes if source + lane in held}


def _result(instruction: Instruction, held: Held) -> tuple[int, Values]:
    mnemonic, sources = instruction.mnemonic, instruction.sources
    slot = instruction.destinations[0].index if instruction.destinations else -1
    if mnemonic == "v_writelane_b32":  # a spill
        return _lane_slot(instruction.destinations[0], sources[1]), values_of(sources[0], held)
    if mnemonic == "v_readlane_b32":
        return slot, held.get(_lane_slot(*sources), _NONE)
    if mnemonic not in families.SCALAR or not sources:
        return -1, _NONE
    left, right = values_of(sources[0], held), values_of(sources[-1], held)
    if mnemonic in ("s_mov_b32", "s_mov_b64"):
        return slot, left
    if mnemonic in ("s_cselect_b32", "s_cselect_b64") and left and right:
        return slot, left | right
    kinds = {(one[0], other[0]) for one, other in product(left, right)}
    if mnemonic in SIGNS and len(kinds) == 1 and (total := sum(kinds.pop())) <= ValueKind.ADDRESS:
        sums = (one[1] + SIGNS[mnemonic] * other[1] & _DWORD for one, other in product(left, right))
        return slot, frozenset((ValueKind(total), number) for number in sums)
    if kinds == {(ValueKind.NUMBER, ValueKind.NUMBER)}:
        # Generated assembly picks between a forward and a backward long branch as it runs.
        if mnemonic == "s_abs_i32":
            return slot, frozenset((ValueKind.NUMBER, abs(signed(number))) for _, number in left)
        if test := _COMPARISONS.get(mnemonic):
            outcomes = (test(signed(one[1]), signed(other[1])) for one, other in product(left, right))
            return SCC_ID, frozenset((ValueKind.NUMBER, outcome) for outcome in outcomes)
    is_load = mnemonic in ("s_load_dwordx2", "s_load_b64") and not operand_mask(instruction.operand("soffset"))
    if is_load and {kind for kind, _ in left} == {ValueKind.ADDRESS}:
        return slot, frozenset((ValueKind.LOADED, address + instruction.modifier("offset")) for _, address in left)
    return -1, _NONE
