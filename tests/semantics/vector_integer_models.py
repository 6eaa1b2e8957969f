"""What the integer, bit and comparison instructions should give, in Python's unbounded integers."""

import math
import operator

from semantics.vector_cases import Case
from semantics.vector_formats import Signalling, format_named, is_negative

CLAMPS = ("", "clamp")
ONES = 2**32 - 1


def low_24(value, context):
    return format_named("i24" if context.source.signed else "u24").decode(value % 2**24)


def carried(total):
    return total, not 0 <= total <= ONES


def wide_multiply_add(a, b, c):
    return a * b + c, (a * b + c) >> 64 & 1


def rectified(value, context):
    return max(value, 0) if "clamp" in context.suffix else value


def after_adding(pick):
    return lambda a, b, c, context: rectified(pick(context.result.saturate(a + b), c), context)


def signed_field(value, start, width):
    return format_named(f"i{width % 32}").decode((value >> start % 32) % 2 ** (width % 32)) if width % 32 else 0


def permuted(high, low, selectors):
    data = low + high
    signs = [255 * (data[index] >> 7) for index in (1, 3, 5, 7)]
    return [[*data, *signs, 0, 255][min(selector, 13)] for selector in selectors]


def looked_up(width, low_bits):
    return lambda high, low, indices: [(high << low_bits | low) >> width * index for index in indices]


def by_truth_table(a, b, c, context):
    table = int(context.suffix.partition(":")[2], 0)
    rows = [(a >> bit & 1) * 4 + (b >> bit & 1) * 2 + (c >> bit & 1) for bit in range(32)]
    return sum((table >> row & 1) << bit for bit, row in enumerate(rows))


def next_random(state):
    return (2 * state ^ 197 * (state >> 31)) & ONES


def distance(values, references, context):
    masked = context.mnemonic.startswith(("v_msad", "v_mqsad"))
    return sum(abs(a - b) for a, b in zip(values, references, strict=True) if b or not masked)


def sliding_distances(values, references, addends, context):
    return [distance(values[at : at + 4], references, context) + addend for at, addend in enumerate(addends)]


def dot(a, b, c):
    return sum(map(operator.mul, a, b)) + c


def mixed_sign_dot(a, b, c, context):
    signed = format_named(f"i{context.source.width}")
    flags = context.suffix.partition("[")[2].split(",")
    a, b = ([signed.decode(each) for each in x] if flag == "1" else x for x, flag in zip((a, b), flags, strict=False))
    return dot(a, b, c)


SIGN_CHOICES = ("neg_lo:[0,0,0]", "neg_lo:[1,0,0]", "neg_lo:[0,1,0] clamp", "neg_lo:[1,1,0] clamp")

ARITHMETIC = [
    Case("v_add{,_nc}_{u,i}{16,32} v_add_nc_u64 v_pk_add_{u,i}16", "T <- T T", lambda a, b: a + b, CLAMPS),
    Case("v_dual_add_nc_u32", "T <- T T", lambda a, b: a + b),
    Case("v_sub{,_nc}_{u,i}{16,32} v_sub_nc_u64 v_pk_sub_{u,i}16", "T <- T T", lambda a, b: a - b, CLAMPS),
    Case("v_dual_sub_nc_u32", "T <- T T", lambda a, b: a - b),
    Case("v_subrev_u{16,32} v_subrev_nc_u32", "T <- T T", lambda a, b: b - a, CLAMPS),
    Case("v_add_co_u32", "T mask <- T T", lambda a, b: carried(a + b), CLAMPS),
    Case("v_sub_co_u32", "T mask <- T T", lambda a, b: carried(a - b), CLAMPS),
    Case("v_subrev_co_u32", "T mask <- T T", lambda a, b: carried(b - a), CLAMPS),
    Case("v_addc_co_u32 v_add_co_ci_u32", "T mask <- T T mask", lambda a, b, c: carried(a + b + c), CLAMPS),
    Case("v_subb_co_u32 v_sub_co_ci_u32", "T mask <- T T mask", lambda a, b, c: carried(a - b - c), CLAMPS),
    Case("v_subbrev_co_u32 v_subrev_co_ci_u32", "T mask <- T T mask", lambda a, b, c: carried(b - a - c), CLAMPS),
    Case("v_add3_u32", "T <- T T T", lambda a, b, c: a + b + c),
    Case("v_xad_u32", "T <- T T T", lambda a, b, c: (a ^ b) + c),
    Case("v_lshl_add_u32", "T <- T T T", lambda a, b, c: (a << b % 32) + c),
    Case("v_lshl_add_u64", "T <- T u32 T", lambda a, b, c: (a << b % 8 if b % 8 <= 4 else a) + c),
    Case("v_add_lshl_u32", "T <- T T T", lambda a, b, c: (a + b) << c % 32),
    Case("v_mul_lo_u{16,32} v_mul_u64 v_pk_mul_lo_u16", "T <- T T", lambda a, b: a * b),
    Case("v_mul_hi_{u,i}32", "T <- T T", lambda a, b: a * b >> 32),
    Case("v_mul_{u32_u24,i32_i24}", "R <- R R", lambda a, b, context: low_24(a, context) * low_24(b, context), CLAMPS),
    Case("v_mul_hi_{u32_u24,i32_i24}", "R <- R R", lambda a, b, context: low_24(a, context) * low_24(b, context) >> 32),
    Case(
        "v_mad_{u32_u24,i32_i24}",
        "R <- R R R",
        lambda a, b, c, context: low_24(a, context) * low_24(b, context) + c,
        CLAMPS,
    ),
    Case("v_mad{,_legacy}_{u,i}16 v_pk_mad_{u,i}16", "T <- T T T", lambda a, b, c: a * b + c, CLAMPS),
    Case("v_mad_{u32_u16,i32_i16} v_mad_nc_{u64_u32,i64_i32}", "R <- T T R", lambda a, b, c: a * b + c, CLAMPS),
    Case("v_mad{,_co}_{u64_u32,i64_i32}", "R mask <- T T R", wide_multiply_add, CLAMPS),
    Case("v_mad_u32", "T <- T T T", lambda a, b, c: a * b + c),
    Case("v_add_min_{i,u}32 v_pk_add_min_{i,u}16", "T <- T T T", after_adding(min), CLAMPS),
    Case("v_add_max_{i,u}32 v_pk_add_max_{i,u}16", "T <- T T T", after_adding(max), CLAMPS),
    Case("v_pk_min3_{i,u}16", "T <- T T T", lambda a, b, c, context: rectified(min(a, b, c), context), CLAMPS),
    Case("v_pk_max3_{i,u}16", "T <- T T T", lambda a, b, c, context: rectified(max(a, b, c), context), CLAMPS),
    Case("v_min_{i,u}{16,32,64} v_dual_min_i32 v_pk_min_{i,u}16", "T <- T T", lambda a, b: min(a, b)),
    Case("v_max_{i,u}{16,32,64} v_dual_max_i32 v_pk_max_{i,u}16", "T <- T T", lambda a, b: max(a, b)),
    Case("v_min3_{i,u}{16,32}", "T <- T T T", lambda a, b, c: min(a, b, c)),
    Case("v_max3_{i,u}{16,32}", "T <- T T T", lambda a, b, c: max(a, b, c)),
    Case("v_med3_{i,u}{16,32}", "T <- T T T", lambda a, b, c: sorted([a, b, c])[1]),
    Case("v_minmax_{i,u}32", "T <- T T T", lambda a, b, c: max(min(a, b), c)),
    Case("v_maxmin_{i,u}32", "T <- T T T", lambda a, b, c: min(max(a, b), c)),
    Case("v_dot2_{i32_i16,u32_u16}", "R <- Tx2 Tx2 R", dot, CLAMPS),
    Case("v_dot4_{i32_i8,u32_u8}", "R <- Tx4 Tx4 R", dot, CLAMPS),
    Case("v_dot8_{i32_i4,u32_u4}", "R <- Tx8 Tx8 R", dot, CLAMPS),
    Case("v_dot2c_i32_i16", "R <- Tx2 Tx2 old:R", dot),
    Case("v_dot4c_i32_i8", "R <- Tx4 Tx4 old:R", dot),
    Case("v_dot8c_i32_i4", "R <- Tx8 Tx8 old:R", dot),
    Case("v_dot4_i32_iu8", "R <- u8x4 u8x4 R", mixed_sign_dot, SIGN_CHOICES),
    Case("v_dot8_i32_iu4", "R <- u4x8 u4x8 R", mixed_sign_dot, SIGN_CHOICES),
    Case("v_{,m}sad_u8", "u32 <- Tx4 Tx4 u32", lambda a, b, c, context: distance(a, b, context) + c, CLAMPS),
    Case("v_sad_hi_u8", "u32 <- Tx4 Tx4 u32", lambda a, b, c, context: (distance(a, b, context) << 16) + c, CLAMPS),
    Case("v_sad_u16", "u32 <- Tx2 Tx2 u32", lambda a, b, c, context: distance(a, b, context) + c, CLAMPS),
    Case("v_sad_u32", "T <- T T T", lambda a, b, c: abs(a - b) + c, CLAMPS),
    Case("v_{,m}qsad_pk_u16_u8 v_mqsad_u32_u8", "Rx4 <- Tx8 Tx4 Rx4", sliding_distances, CLAMPS),
    Case(
        "v_lerp_u8",
        "Tx4 <- Tx4 Tx4 Tx4",
        lambda a, b, c: [(x + y + z % 2) // 2 for x, y, z in zip(a, b, c, strict=True)],
    ),
]

BITS = [
    Case("v_mov_b{16,32,64} v_dual_mov_b32", "T <- T", lambda a: a),
    Case("v_pk_mov_b32", "Tx2 <- Tx2 Tx2", lambda a, b: [a[0], b[0]]),
    Case("v_pk_mov_b32", "Tx2 <- Tx2 Tx2", lambda a, b: [a[1], b[0]], ("op_sel:[1,0]",)),
    Case("v_pk_mov_b32", "Tx2 <- Tx2 Tx2", lambda a, b: [a[0], b[1]], ("op_sel:[0,1]",)),
    Case("v_cndmask_b{16,32} v_dual_cndmask_b32", "T <- T T mask", lambda a, b, c: b if c else a),
    Case("v_not_b{16,32}", "T <- T", lambda a: ~a),
    Case("v_and_b{16,32} v_dual_and_b32", "T <- T T", lambda a, b: a & b),
    Case("v_or_b{16,32}", "T <- T T", lambda a, b: a | b),
    Case("v_xor_b{16,32}", "T <- T T", lambda a, b: a ^ b),
    Case("v_xnor_b32", "T <- T T", lambda a, b: ~a ^ b),
    Case("v_or3_b32", "T <- T T T", lambda a, b, c: a | b | c),
    Case("v_xor3_b32", "T <- T T T", lambda a, b, c: a ^ b ^ c),
    Case("v_and_or_b32", "T <- T T T", lambda a, b, c: a & b | c),
    Case("v_bfi_b32", "T <- T T T", lambda a, b, c: c ^ (a & (b ^ c))),
    Case("v_bitop3_b{16,32}", "T <- T T T", by_truth_table, ("bitop3:0", "bitop3:0x1b", "bitop3:0xc6", "bitop3:0x68")),
    Case("v_dual_bitop2_b32", "T <- T T", lambda a, b: a & b, ("bitop3:0x40",)),
    Case("v_dual_bitop2_b32", "T <- T T", lambda a, b: a & ~b, ("bitop3:0x10", "bitop3:0xba")),
    Case("v_dual_bitop2_b32", "T <- T T", lambda a, b: ~a ^ b, ("bitop3:0x41",)),
    Case(
        "v_lshlrev_b{16,32} v_dual_lshlrev_b32 v_pk_lshlrev_b16",
        "T <- T T",
        lambda a, b, context: b << a % context.result.width,
    ),
    Case(
        "v_{lshrrev_b,ashrrev_i}{16,32} v_pk_{lshrrev_b,ashrrev_i}16 v_dual_{lshrrev_b,ashrrev_i}32",
        "T <- T T",
        lambda a, b, context: b >> a % context.result.width,
    ),
    Case("v_lshlrev_b64", "T <- u32 T", lambda a, b: b << a % 64),
    Case("v_{lshrrev_b,ashrrev_i}64", "T <- u32 T", lambda a, b: b >> a % 64),
    Case("v_lshl_or_b32", "T <- T T T", lambda a, b, c: a << b % 32 | c),
    Case("v_alignbit_b32", "T <- T T u16", lambda a, b, c: (a << 32 | b) >> c % 32),
    Case("v_alignbyte_b32", "T <- T T u16", lambda a, b, c: (a << 32 | b) >> 8 * (c % 4)),
    Case("v_bfm_b32", "T <- T T", lambda a, b: (2 ** (a % 32) - 1) << b % 32),
    Case("v_bfe_u32", "T <- T T T", lambda a, b, c: (a >> b % 32) % 2 ** (c % 32)),
    Case("v_bfe_i32", "T <- T T T", signed_field),
    Case("v_bfrev_b32", "T <- T", lambda a: int(f"{a:032b}"[::-1], 2)),
    Case("v_bcnt_u32_b32", "T <- T T", lambda a, b: a.bit_count() + b),
    Case("v_ffbh_u32 v_clz_i32_u32", "T <- T", lambda a: f"{a:032b}".find("1")),
    Case("v_ffbl_b32 v_ctz_i32_b32", "T <- T", lambda a: f"{a:032b}"[::-1].find("1")),
    Case("v_ffbh_i32 v_cls_i32", "T <- T", lambda a: f"{a & ONES:032b}".find("0" if a < 0 else "1")),
    Case("v_perm_b32", "u8x4 <- u8x4 u8x4 u8x4", permuted),
    Case("v_perm_pk16_b4_u4", "u4x16 <- u32 u32 u4x16", looked_up(4, 32)),
    Case("v_perm_pk16_b6_u4", "u6x16 <- u32 u64 u4x16", looked_up(6, 64)),
    Case("v_perm_pk16_b8_u4", "u8x16 <- u64 u64 u4x16", looked_up(8, 64)),
    Case("v_prng_b32", "T <- T", next_random),
]

# For each relation, the outcomes that satisfy it: less, equal, greater or unordered.
_ORDERED = {"f": "", "lt": "<", "eq": "=", "le": "<=", "gt": ">", "ge": ">=", "lg": "<>", "o": "<=>"}
_UNORDERED = {"u": "?", "nge": "<?", "nlg": "=?", "ngt": "<=?", "nle": ">?", "neq": "<>?", "nlt": ">=?"}
_OUTCOMES = _ORDERED | _UNORDERED | {"ne": "<>", "t": "<=>?", "tru": "<=>?"}


def compare(a, b, context):
    outcome = "<" if a < b else ">" if a > b else "=" if a == b else "?"
    return outcome in _OUTCOMES[context.mnemonic.split("_")[2]]


def is_in_class(value, classes, context):
    if math.isnan(value):
        return classes >> (0 if isinstance(value, Signalling) else 1) & 1
    bounds = [math.ulp(0), context.source.smallest_normal, math.inf]
    size = sum(abs(value) >= bound for bound in bounds)
    return classes >> ([5, 4, 3, 2] if is_negative(value) else [6, 7, 8, 9])[size] & 1


COMPARISONS = [
    Case("v_cmp{,x}_{lt,eq,le,gt,ge,ne,f,t}_{i,u}{16,32,64}", "mask <- T T", compare),
    Case("v_cmp{,x}_{lt,eq,le,gt,ge,lg,o,u,nge,nlg,ngt,nle,neq,nlt,f,t,tru}_f{16,32,64}", "mask <- T T", compare),
    Case("v_cmp{,x}_class_f16", "mask <- T u16", is_in_class, flushes="never"),
    Case("v_cmp{,x}_class_f{32,64}", "mask <- T u32", is_in_class, flushes="never"),
]
