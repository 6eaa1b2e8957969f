"""Scalar moves, integer arithmetic and comparisons."""

import operator
from collections.abc import Callable

from wavetank.semantics.scalar.frame import scalar
from wavetank.semantics.values import I8, I16, I32, U32, U64, Bool, IntT, select, split
from wavetank.semantics.vector import bits, integer

# These mean what their vector counterparts mean.
scalar("s_mov_b{32,64}", "s_movk_i32")(bits.move)
scalar("s_mul_{i32,u64}", "s_mulk_i32")(integer.multiply_low)
scalar("s_mul_hi_{i,u}32")(integer.multiply_high)


@scalar("s_cselect_b{32,64}", "s_cmov_b{32,64}", "s_cmovk_i32")
def choose(if_set: IntT, if_clear: IntT, scc: Bool) -> IntT:
    return select(scc, if_set, if_clear)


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


@scalar("s_add{,k}_{,co_}i32")
def add_signed(left: I32, right: I32) -> tuple[I32, Bool]:
    total = left + right
    return total, (total ^ left) & (total ^ right) < 0


@scalar("s_sub_{,co_}i32")
def subtract_signed(left: I32, right: I32) -> tuple[I32, Bool]:
    difference = left - right
    return difference, (left ^ right) & (left ^ difference) < 0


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
