"""Scalar moves, integer arithmetic and comparisons."""

import operator
from collections.abc import Callable

from wavetank.isa import Instruction
from wavetank.semantics.operands import M0, read, write
from wavetank.semantics.registry import procedure
from wavetank.semantics.scalar.frame import scalar, suffix_kind
from wavetank.semantics.values import I8, I16, I32, I64, U32, U64, Bool, IntT, select, split
from wavetank.semantics.wave import Wave


@scalar("s_mov_b{32,64}", "s_movk_i32")
def move(value: IntT) -> IntT:
    return value


@scalar("s_cmov_b{32,64}", "s_cmovk_i32")
def move_if(value: IntT, old: IntT, scc: Bool) -> IntT:
    return select(scc, value, old)


@scalar("s_cselect_b{32,64}")
def choose(if_set: IntT, if_clear: IntT, scc: Bool) -> IntT:
    return select(scc, if_set, if_clear)


@procedure("s_movrels_b{32,64}")
def move_from_indexed(wave: Wave, instruction: Instruction) -> None:
    value = read(wave, instruction.sources[0], suffix_kind(instruction), index=read(wave, M0, U32))
    write(wave, instruction.destinations[0], value)


@procedure("s_movreld_b{32,64}")
def move_to_indexed(wave: Wave, instruction: Instruction) -> None:
    value = read(wave, instruction.sources[0], suffix_kind(instruction))
    write(wave, instruction.destinations[0], value, index=read(wave, M0, U32))


def separate_indices(wave: Wave) -> tuple[U32, U32]:
    """The source's index and the destination's, where M0 holds both."""
    both = read(wave, M0, U32)
    return both.field(0, 10), both.field(16, 10)


@procedure("s_movrelsd_2_b32")
def move_between_indexed(wave: Wave, instruction: Instruction) -> None:
    source_index, destination_index = separate_indices(wave)
    value = read(wave, instruction.sources[0], U32, index=source_index)
    write(wave, instruction.destinations[0], value, index=destination_index)


@scalar("s_sext_i32_i8")
def extend_byte(value: U32) -> I32:
    return value.to(I8).to(I32)


@scalar("s_sext_i32_i16")
def extend_word(value: U32) -> I32:
    return value.to(I16).to(I32)


def _with_carry(total: U64) -> tuple[U32, Bool]:
    low, high = split(total)
    return low, high != 0


@scalar("s_add_{,co_}u32")
def add(left: U32, right: U32) -> tuple[U32, Bool]:
    total = left + right
    return total, total < left


@scalar("s_sub_{,co_}u32")
def subtract(left: U32, right: U32) -> tuple[U32, Bool]:
    return left - right, left < right


@scalar("s_addc_u32", "s_add_co_ci_u32")
def add_with_carry(left: U32, right: U32, scc: Bool) -> tuple[U32, Bool]:
    return _with_carry(left.to(U64) + right.to(U64) + scc.to(U64))


@scalar("s_subb_u32", "s_sub_co_ci_u32")
def subtract_with_borrow(left: U32, right: U32, scc: Bool) -> tuple[U32, Bool]:
    return _with_carry(left.to(U64) - right.to(U64) - scc.to(U64))


@scalar("s_add_{,co_}i32")
def add_signed(left: I32, right: I32) -> tuple[I32, Bool]:
    total = left + right
    return total, (total ^ left) & (total ^ right) < 0


@scalar("s_sub_{,co_}i32")
def subtract_signed(left: I32, right: I32) -> tuple[I32, Bool]:
    difference = left - right
    return difference, (left ^ right) & (left ^ difference) < 0


@scalar("s_addk_{,co_}i32")
def add_constant(old: I32, constant: I32) -> tuple[I32, Bool]:
    return add_signed(old, constant)


@scalar("s_add_nc_u64")
def add_wide(left: U64, right: U64) -> U64:
    return left + right


@scalar("s_sub_nc_u64")
def subtract_wide(left: U64, right: U64) -> U64:
    return left - right


def _define_scaled_add(count: int) -> None:
    @scalar(f"s_lshl{count}_add_u32")
    def shift_then_add(value: U32, addend: U32) -> tuple[U32, Bool]:
        return _with_carry((value.to(U64) << count) + addend.to(U64))


for _count in (1, 2, 3, 4):
    _define_scaled_add(_count)


@scalar("s_mul_{i32,u64}")
def multiply(left: IntT, right: IntT) -> IntT:
    return left * right


@scalar("s_mulk_i32")
def multiply_by_constant(old: I32, constant: I32) -> I32:
    return old * constant


@scalar("s_mul_hi_{i,u}32")
def multiply_high(left: IntT, right: IntT) -> U32:
    return split(left.to(I64) * right.to(I64))[1]


@scalar("s_abs_i32", scc_if_nonzero=True)
def absolute(value: I32) -> I32:
    return abs(value)


@scalar("s_absdiff_i32", scc_if_nonzero=True)
def absolute_difference(left: I32, right: I32) -> I32:
    return abs(left - right)


@scalar("s_min_{i,u}32")
def minimum(left: IntT, right: IntT) -> tuple[IntT, Bool]:
    return left.min(right), left < right


@scalar("s_max_{i,u}32")
def maximum(left: IntT, right: IntT) -> tuple[IntT, Bool]:
    # A tie sets SCC in every manual but CDNA2's.
    return left.max(right), left >= right


def _define_comparison(name: str, relation: Callable[..., Bool]) -> None:
    wide = [f"s_cmp_{name}_u64"] if name in ("eq", "lg") else []

    @scalar(f"s_cmp{{,k}}_{name}_{{i,u}}32", *wide)
    def compare(left: IntT, right: IntT) -> Bool:
        return relation(left, right)


for _name in ("eq", "lt", "le", "gt", "ge"):
    _define_comparison(_name, getattr(operator, _name))
_define_comparison("lg", operator.ne)
