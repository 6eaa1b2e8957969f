"""Scalar shifts, bit fields, counts and packing."""

from wavetank.isa import Instruction
from wavetank.semantics.operands import read, write
from wavetank.semantics.registry import procedure
from wavetank.semantics.scalar.frame import scalar, suffix_kind
from wavetank.semantics.values import U32, U64, Bool, Int, IntT, select
from wavetank.semantics.vector import bits
from wavetank.semantics.wave import Wave

# These mean what their vector counterparts mean.
scalar("s_brev_b{32,64}")(bits.reverse)
scalar("s_{ff1,ctz}_i32_b{32,64}")(bits.trailing_zeros)
scalar("s_flbit_i32_b{32,64}", "s_clz_i32_u{32,64}")(bits.leading_zeros)
scalar("s_{flbit,cls}_i32{,_i64}")(bits.leading_sign_bits)


def _repeated(ones: int, period: int) -> int:
    """A 64-bit mask with a run of ones at the start of each period."""
    return sum(((1 << ones) - 1) << start for start in range(0, 64, period))


@scalar("s_lshl_b{32,64}", scc_if_nonzero=True)
def shift_left(value: IntT, count: U32) -> IntT:
    return value << count


@scalar("s_lshr_b{32,64}", "s_ashr_i{32,64}", scc_if_nonzero=True)
def shift_right(value: IntT, count: U32) -> IntT:
    return value >> count


@scalar("s_bfe_{i,u}{32,64}", scc_if_nonzero=True)
def extract_field(value: IntT, position: U32) -> IntT:
    count = position.field(16, 7)
    excess = value.width - count.min(value.width)
    return select(count != 0, value >> position << excess >> excess, 0)


@procedure("s_bfm_b{32,64}")
def make_mask(wave: Wave, instruction: Instruction) -> None:
    count, start = (read(wave, source, U32) for source in instruction.sources)
    one: Int = suffix_kind(instruction)(1)
    write(wave, instruction.destinations[0], ((one << count) - 1) << start)


@scalar("s_bitset0_b{32,64}")
def clear_bit(position: U32, old: IntT) -> IntT:
    return old & ~(old.of(1) << position)


@scalar("s_bitset1_b{32,64}")
def set_bit(position: U32, old: IntT) -> IntT:
    return old | (old.of(1) << position)


@scalar("s_bitcmp0_b{32,64}")
def is_bit_clear(value: IntT, position: U32) -> Bool:
    return ~value.bit(position)


@scalar("s_bitcmp1_b{32,64}")
def is_bit_set(value: IntT, position: U32) -> Bool:
    return value.bit(position)


@scalar("s_bcnt0_i32_b{32,64}", scc_if_nonzero=True)
def count_zeros(value: IntT) -> U32:
    return count_ones(~value)


@scalar("s_bcnt1_i32_b{32,64}", scc_if_nonzero=True)
def count_ones(value: IntT) -> U32:
    return value.count_ones().to(U32)


@scalar("s_ff0_i32_b{32,64}")
def lowest_zero(value: IntT) -> U32:
    return bits.trailing_zeros(~value)


def _occupied_quads(mask: IntT) -> IntT:
    """The lowest bit of each group of four tells whether any of the four is set."""
    pairs = mask | (mask >> 1)
    return (pairs | (pairs >> 2)) & _repeated(1, 4)


@scalar("s_wqm_b{32,64}", scc_if_nonzero=True)
def whole_quads(mask: IntT) -> IntT:
    return _occupied_quads(mask) * 15


@scalar("s_quadmask_b{32,64}", scc_if_nonzero=True)
def bit_per_quad(mask: IntT) -> IntT:
    packed = _occupied_quads(mask).to(U64)
    for run in (1, 2, 4, 8):
        packed = (packed | (packed >> 3 * run)) & _repeated(2 * run, 8 * run)
    return packed.to(type(mask))


@scalar("s_bitreplicate_b64_b32")
def double_each_bit(value: U32) -> U64:
    spread = value.to(U64)
    for run in (16, 8, 4, 2, 1):
        spread = (spread | (spread << run)) & _repeated(run, 2 * run)
    return spread * 3


def _define_pack(halves: str) -> None:
    @scalar(f"s_pack_{halves}_b32_b16")
    def pack(first: U32, second: U32) -> U32:
        low = first >> 16 if halves[0] == "h" else first & 0xFFFF
        return low | (second & 0xFFFF0000 if halves[1] == "h" else second << 16)


for _halves in ("ll", "lh", "hl", "hh"):
    _define_pack(_halves)
