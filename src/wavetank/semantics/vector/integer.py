"""Integer arithmetic. With clamp, a result saturates instead of wrapping."""

from wavetank.semantics.values import I32, I64, SIGNED, U32, U64, UNSIGNED, Bool, Int, IntT, select, split
from wavetank.semantics.vector.frame import instruction
from wavetank.semantics.vector.parts import saturate


def _widened(value: Int, width: int) -> Int:
    return value.to((SIGNED if value.signed else UNSIGNED)[width])


@instruction("v_add{,_nc}_{u,i}{16,32}", "v_add_nc_u64", "v_dual_add_nc_u32", "v_pk_add_{u,i}16")
def add(left: IntT, right: IntT, *, clamp: int) -> IntT:
    return left.saturating_add(right) if clamp else left + right


@instruction("v_sub{,_nc}_{u,i}{16,32}", "v_sub_nc_u64", "v_dual_sub_nc_u32", "v_pk_sub_{u,i}16")
@instruction("v_subrev_u{16,32}", "v_subrev_nc_u32", reverses=True)
def subtract(left: IntT, right: IntT, *, clamp: int) -> IntT:
    return left.saturating_sub(right) if clamp else left - right


@instruction("v_add_co_u32")
def add_with_carry_out(left: U32, right: U32, *, clamp: int) -> tuple[U32, Bool]:
    return add(left, right, clamp=clamp), left + right < left


@instruction("v_sub_co_u32")
@instruction("v_subrev_co_u32", reverses=True)
def subtract_with_borrow_out(left: U32, right: U32, *, clamp: int) -> tuple[U32, Bool]:
    return subtract(left, right, clamp=clamp), left < right


@instruction("v_addc_co_u32", "v_add_co_ci_u32")
def add_with_carry(left: U32, right: U32, carry_in: Bool, *, clamp: int) -> tuple[U32, Bool]:
    partial = left + right
    total = partial + carry_in.to(U32)
    carry = (partial < left) | (total < partial)
    return select(carry, U32(-1), total) if clamp else total, carry


@instruction("v_subb_co_u32", "v_sub_co_ci_u32")
@instruction("v_subbrev_co_u32", "v_subrev_co_ci_u32", reverses=True)
def subtract_with_borrow(left: U32, right: U32, borrow_in: Bool, *, clamp: int) -> tuple[U32, Bool]:
    difference = left - right - borrow_in.to(U32)
    borrow = (left < right) | (borrow_in & (left == right))
    return select(borrow, U32(0), difference) if clamp else difference, borrow


@instruction("v_add3_u32")
def add_three(first: U32, second: U32, third: U32) -> U32:
    return first + second + third


@instruction("v_xad_u32")
def xor_then_add(left: U32, right: U32, addend: U32) -> U32:
    return (left ^ right) + addend


@instruction("v_lshl_add_u32")
def shift_then_add(value: U32, amount: U32, addend: U32) -> U32:
    return (value << amount) + addend


@instruction("v_lshl_add_u64")
def shift_then_add_wide(value: U64, amount: U32, addend: U64) -> U64:
    """The shifter goes up to 4, and takes a larger count as none."""
    count = amount & 7
    return (value << select(count > 4, U32(0), count)) + addend


@instruction("v_add_lshl_u32")
def add_then_shift(left: U32, right: U32, amount: U32) -> U32:
    return (left + right) << amount


@instruction("v_mul_lo_u{16,32}", "v_mul_u64", "v_pk_mul_lo_u16")
def multiply_low(left: IntT, right: IntT) -> IntT:
    return left * right


@instruction("v_mul_hi_{u,i}32")
def multiply_high(left: IntT, right: IntT) -> U32:
    return split(_widened(left, 64) * _widened(right, 64))[1]


@instruction("v_mul_{u32_u24,i32_i24}")
def multiply_24(left: IntT, right: IntT, *, clamp: int) -> IntT:
    return multiply_add_24(left, right, left.of(0), clamp=clamp)


@instruction("v_mul_hi_{u32_u24,i32_i24}")
def multiply_high_24(left: IntT, right: IntT) -> U32:
    return multiply_high(left.field(0, 24), right.field(0, 24))


@instruction("v_mad{,_legacy}_{u,i}16", "v_mad_u32", "v_pk_mad_{u,i}16")
def multiply_add(left: IntT, right: IntT, addend: IntT, *, clamp: int) -> IntT:
    if not clamp:
        return left * right + addend
    width = 2 * left.width
    return saturate(_widened(left, width) * _widened(right, width) + _widened(addend, width), type(left))


@instruction("v_mad_{u32_u24,i32_i24}")
def multiply_add_24(left: IntT, right: IntT, addend: IntT, *, clamp: int) -> IntT:
    return multiply_add(left.field(0, 24), right.field(0, 24), addend, clamp=clamp)


@instruction("v_mad_{u32_u16,i32_i16}")
def multiply_add_halves(left: IntT, right: IntT, addend: U32, *, clamp: int) -> Int:
    product = _widened(left, 32) * _widened(right, 32)
    return add(product, addend.view(type(product)), clamp=clamp)


@instruction("v_mad{,_co,_nc}_u64_u32")
def multiply_add_wide(left: U32, right: U32, addend: U64, *, clamp: int) -> tuple[U64, Bool]:
    total = left.to(U64) * right.to(U64) + addend
    carry = total < addend
    return select(carry, U64(-1), total) if clamp else total, carry


@instruction("v_mad{,_co,_nc}_i64_i32")
def multiply_add_wide_signed(left: I32, right: I32, addend: I64, *, clamp: int) -> tuple[I64, Bool]:
    """The mask gets bit 64 of the exact sum, which is its sign."""
    product = left.to(I64) * right.to(I64)
    total = product + addend
    return add(product, addend, clamp=clamp), (total < addend) ^ (product < 0) ^ (total < 0)
