"""Scalar integer instructions against Python's integers."""

import itertools
import operator
import random
from types import SimpleNamespace

import numpy as np
import pytest
from semantics.harness import CONFIGURATIONS, run

from wavetank.isa import mnemonics
from wavetank.semantics.registry import expand
from wavetank.target import target_named

CONSTANTS = (0x0000, 0x0001, 0x7FFF, 0x8000, 0xFFFF)


def signed(value, bits):
    value %= 2**bits
    return value - 2**bits if value >> (bits - 1) else value


def digits(value, bits):
    """Most significant first."""
    return f"{value % 2**bits:0{bits}b}"


def groups_of_four(x):
    text = digits(x.a, x.bits)
    return [text[start : start + 4] for start in range(0, x.bits, 4)]


def bit_field(x):
    count = x.b >> 16 & 127
    field = (x.a >> x.b % x.bits) % 2**count
    return signed(field, count) if x.is_signed and count else field


def plain(function):
    return lambda x: {"d": function(x)}


def nonzero(function):
    return lambda x: {"d": function(x), "scc": function(x) % 2**x.bits != 0}


def overflowing(function):
    """SCC tells whether the true result fits the type."""
    return lambda x: {
        "d": function(x),
        "scc": function(x) != (signed(function(x), 32) if x.is_signed else function(x) % 2**32),
    }


def condition(function):
    return lambda x: {"scc": function(x)}


def on_exec(logic, keeps_old):
    def reference(x):
        after = logic(x.a, x.exec) % 2**x.bits
        return {"d": x.exec if keeps_old else after, "exec": after, "scc": after != 0}

    return reference


# Operands: d is the destination, a and b are sources, and k is a 16-bit constant. Capitals are as wide as the last
# suffix says, small letters are 32 bits, and e is a 64-bit destination. Values are signed if the suffix is.
PATTERNS = {
    "s_mov_b{32,64}": ("DA", plain(lambda x: x.a)),
    "s_movk_i32": ("Dk", plain(lambda x: x.k)),
    "s_cmov_b{32,64}": ("DA", plain(lambda x: x.a if x.scc else x.d)),
    "s_cmovk_i32": ("Dk", plain(lambda x: x.k if x.scc else x.d)),
    "s_cselect_b{32,64}": ("DAB", plain(lambda x: x.a if x.scc else x.b)),
    "s_sext_i32_i8": ("da", plain(lambda x: signed(x.a, 8))),
    "s_sext_i32_i16": ("da", plain(lambda x: signed(x.a, 16))),
    "s_add_{,co_}{i,u}32": ("DAB", overflowing(lambda x: x.a + x.b)),
    "s_sub_{,co_}{i,u}32": ("DAB", overflowing(lambda x: x.a - x.b)),
    "s_add{c,_co_ci}_u32": ("DAB", overflowing(lambda x: x.a + x.b + x.scc)),
    "s_sub{b,_co_ci}_u32": ("DAB", overflowing(lambda x: x.a - x.b - x.scc)),
    "s_addk_{,co_}i32": ("Dk", overflowing(lambda x: x.d + x.k)),
    "s_add_nc_u64": ("DAB", plain(lambda x: x.a + x.b)),
    "s_sub_nc_u64": ("DAB", plain(lambda x: x.a - x.b)),
    **{f"s_lshl{n}_add_u32": ("DAB", overflowing(lambda x, n=n: x.a * 2**n + x.b)) for n in (1, 2, 3, 4)},
    "s_mul_{i32,u64}": ("DAB", plain(lambda x: x.a * x.b)),
    "s_mulk_i32": ("Dk", plain(lambda x: x.d * x.k)),
    "s_mul_hi_{i,u}32": ("DAB", plain(lambda x: x.a * x.b // 2**32)),
    "s_abs_i32": ("DA", nonzero(lambda x: abs(x.a))),
    "s_absdiff_i32": ("DAB", nonzero(lambda x: abs(signed(x.a - x.b, 32)))),
    "s_min_{i,u}32": ("DAB", lambda x: {"d": min(x.a, x.b), "scc": x.a < x.b}),
    "s_max_{i,u}32": ("DAB", lambda x: {"d": max(x.a, x.b), "scc": x.a >= x.b}),
    "s_not_b{32,64}": ("DA", nonzero(lambda x: ~x.a)),
    "s_lshl_b{32,64}": ("DAb", nonzero(lambda x: x.a * 2 ** (x.b % x.bits))),
    "s_{lshr_b,ashr_i}{32,64}": ("DAb", nonzero(lambda x: x.a // 2 ** (x.b % x.bits))),
    "s_bfe_{i,u}{32,64}": ("DAb", nonzero(bit_field)),
    "s_bfm_b{32,64}": ("Dab", plain(lambda x: int("0" + "1" * (x.a % x.bits) + "0" * (x.b % x.bits), 2))),
    "s_bitset0_b{32,64}": ("Da", plain(lambda x: x.d & ~(2 ** (x.a % x.bits)))),
    "s_bitset1_b{32,64}": ("Da", plain(lambda x: x.d | 2 ** (x.a % x.bits))),
    "s_bitcmp0_b{32,64}": ("Ab", condition(lambda x: digits(x.a, x.bits)[::-1][x.b % x.bits] == "0")),
    "s_bitcmp1_b{32,64}": ("Ab", condition(lambda x: digits(x.a, x.bits)[::-1][x.b % x.bits] == "1")),
    "s_brev_b{32,64}": ("DA", plain(lambda x: int(digits(x.a, x.bits)[::-1], 2))),
    "s_bcnt0_i32_b{32,64}": ("dA", nonzero(lambda x: digits(x.a, x.bits).count("0"))),
    "s_bcnt1_i32_b{32,64}": ("dA", nonzero(lambda x: digits(x.a, x.bits).count("1"))),
    "s_ff0_i32_b{32,64}": ("dA", plain(lambda x: digits(x.a, x.bits)[::-1].find("0"))),
    "s_{ff1,ctz}_i32_b{32,64}": ("dA", plain(lambda x: digits(x.a, x.bits)[::-1].find("1"))),
    "s_{flbit_i32_b,clz_i32_u}{32,64}": ("dA", plain(lambda x: digits(x.a, x.bits).find("1"))),
    "s_{flbit,cls}_i32{,_i64}": ("dA", plain(lambda x: digits(x.a, x.bits).find("0" if x.a < 0 else "1"))),
    "s_wqm_b{32,64}": ("DA", nonzero(lambda x: int("".join(4 * max(four) for four in groups_of_four(x)), 2))),
    "s_quadmask_b{32,64}": ("DA", nonzero(lambda x: int("".join(map(max, groups_of_four(x))), 2))),
    "s_bitreplicate_b64_b32": ("ea", plain(lambda x: int("".join(2 * digit for digit in digits(x.a, 32)), 2))),
    "s_pack_ll_b32_b16": ("dab", plain(lambda x: x.a % 65536 + x.b % 65536 * 65536)),
    "s_pack_lh_b32_b16": ("dab", plain(lambda x: x.a % 65536 + x.b // 65536 * 65536)),
    "s_pack_hl_b32_b16": ("dab", plain(lambda x: x.a // 65536 + x.b % 65536 * 65536)),
    "s_pack_hh_b32_b16": ("dab", plain(lambda x: x.a // 65536 + x.b // 65536 * 65536)),
}
for name in ("eq", "lg", "lt", "le", "gt", "ge"):
    relation = getattr(operator, name.replace("lg", "ne"))
    PATTERNS[f"s_cmp_{name}_{{i32,u32,u64}}"] = "AB", condition(lambda x, holds=relation: holds(x.a, x.b))
    PATTERNS[f"s_cmpk_{name}_{{i,u}}32"] = "Ak", condition(lambda x, holds=relation: holds(x.a, x.k))
for name, logic in {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~a | ~b,
    "nor": lambda a, b: ~a & ~b,
    "xnor": lambda a, b: a ^ ~b,
    "and{n1,_not0}": lambda a, b: b - (a & b),
    "and{n2,_not1}": lambda a, b: a - (a & b),
    "or{n1,_not0}": lambda a, b: ~(a - (a & b)),
    "or{n2,_not1}": lambda a, b: ~(b - (a & b)),
}.items():
    PATTERNS[f"s_{name}_b{{32,64}}"] = "DAB", nonzero(lambda x, logic=logic: logic(x.a, x.b))
    PATTERNS[f"s_{name}_saveexec_b{{32,64}}"] = "DA", on_exec(logic, keeps_old=True)
    PATTERNS[f"s_{name}_wrexec_b{{32,64}}"] = "DA", on_exec(logic, keeps_old=False)
CASES = {mnemonic: case for pattern, case in PATTERNS.items() for mnemonic in expand(pattern)}


def make_states():
    generator = random.Random(1)
    edges = [
        0,
        1,
        0x7FFF,
        0x8000,
        0xFFFF,
        2**31 - 1,
        2**31,
        2**32 - 1,
        2**32,
        2**63 - 1,
        2**63,
        2**64 - 32768,
        2**64 - 1,
    ]
    fields = [count << 16 | start for count in (0, 1, 8, 31, 32, 33, 63, 64, 127) for start in (0, 7, 31, 32, 63)]

    def anything():
        value = generator.getrandbits(generator.choice((64, 64, generator.randint(1, 64))))
        return generator.choice((value, value, 2**64 - 1 - value, (value << generator.randrange(64)) % 2**64))

    pairs = [*itertools.product(edges, edges), *((a, b) for b in fields for a in (anything(), anything(), 2**64 - 1))]
    pairs += [(anything(), anything()) for _ in range(60)]
    others = [generator.choice((anything(), generator.choice(edges))) for _ in range(2 * len(pairs))]
    states = [
        {"a": a, "b": b, "d": others.pop(), "exec": others.pop(), "scc": generator.randrange(2)} for a, b in pairs
    ]
    return states + [{**state, "scc": 1 - state["scc"]} for state in states[: len(edges) ** 2]]


STATES = make_states()
REGISTERS = {"a": "s[0:1]", "b": "s[2:3]", "d": "s[4:5]", "exec": "exec", "scc": "scc"}


def suffix_bits(mnemonic):
    return 64 if mnemonic.endswith("64") else 32


def operand_bits(mnemonic):
    widths = {letter: suffix_bits(mnemonic) if letter.isupper() else 32 for letter in CASES[mnemonic][0]}
    return {"d" if letter == "e" else letter.lower(): 64 if letter == "e" else bits for letter, bits in widths.items()}


def assembly(mnemonic, constant):
    def operand(name, bits):
        return hex(constant) if name == "k" else REGISTERS[name] if bits == 64 else "s" + REGISTERS[name][2]

    return f"{mnemonic} " + ", ".join(itertools.starmap(operand, operand_bits(mnemonic).items()))


def expected_states(mnemonic, constant):
    is_signed = mnemonic.rpartition("_")[2].startswith("i")
    bits = operand_bits(mnemonic) | {"exec": suffix_bits(mnemonic), "k": 16}
    for state in STATES:
        values = {name: (state | {"k": constant})[name] % 2**width for name, width in bits.items()}
        if is_signed:
            values = {name: signed(value, bits[name]) for name, value in values.items()}
        changes = CASES[mnemonic][1](
            SimpleNamespace(**values, scc=state["scc"], bits=suffix_bits(mnemonic), is_signed=is_signed)
        )
        after = dict(state)
        for name, value in changes.items():
            size = 2 ** bits.get(name, 1)
            after[name] += value % size - after[name] % size
        yield after


@pytest.mark.parametrize(("target", "wave_size"), CONFIGURATIONS)
def test_integer_instructions(target, wave_size):
    available = mnemonics(target_named(target))
    cases = [
        (mnemonic, constant)
        for mnemonic, (operands, _) in CASES.items()
        for constant in (CONSTANTS if "k" in operands else [0])
        if mnemonic in available
    ]
    inputs = {register: np.array([each[name] for each in STATES], np.uint64) for name, register in REGISTERS.items()}
    snippets = list(itertools.starmap(assembly, cases))
    results = run(target, snippets, inputs, ["s[4:5]", "exec", "scc"], wave_size=wave_size)
    for snippet, case, result in zip(snippets, cases, results, strict=True):
        expected = list(expected_states(*case))
        for name in ("d", "exec", "scc"):
            assert result[REGISTERS[name]].tolist() == [state[name] for state in expected], f"{name} of {snippet}"


@pytest.mark.parametrize(("target", "wave_size"), CONFIGURATIONS)
def test_constants_and_special_sources(target, wave_size):
    expected = {
        "s_mov_b64 s[4:5], -16": 2**64 - 16,
        "s_mov_b64 s[4:5], 64": 64,
        "s_mov_b64 s[4:5], 0x80000001": 0x80000001,
        "s_ashr_i64 s[4:5], -0x7fffffff, 0": 0xFFFFFFFF80000001,
        "s_mov_b64 s[4:5], -2.0": int(np.float64(-2).view(np.uint64)),
        "s_mov_b32 s4, 0.5": int(np.float32(0.5).view(np.uint32)),
        "s_mov_b32 s4, -1": 2**32 - 1,
        "s_sub_u32 s4, 0x12345678, 8": 0x12345670,
        "s_mov_b32 s4, src_scc": 1,
        "s_mov_b32 s4, m0": 77,
        "s_mov_b64 s[4:5], vcc": 5 << 32 | 3,
        "s_mov_b64 s[4:5], exec\ns_lshl_b64 s[4:5], s[4:5], s4": 6 << 6,
    }
    if target_named(target).generation == 9:
        expected |= {"s_mov_b32 s4, src_vccz": 0, "s_mov_b64 exec, 0\ns_mov_b32 s4, src_execz": 1}
    else:
        expected |= {"s_mov_b32 null, 9\ns_or_b32 s4, null, 2": 2, "s_not_b64 null, 0\ns_mov_b64 s[4:5], null": 0}
    if target == "gfx1250":
        expected |= {
            "s_mov_b64 s[4:5], 0x123456789abcdef0": 0x123456789ABCDEF0,
            "s_ashr_i64 s[4:5], lit64(0x80000001), 0": 0x80000001,
            ".long 0x868480ff, 0x80000001": 0xFFFFFFFF80000001,  # the same with 32 bits, which LLVM never picks
            "s_add_nc_u64 s[4:5], vcc, -100": (5 << 32 | 3) - 100,
            "s_mul_u64 s[4:5], 0x100000003, 0x100000003": 0x600000009,
        }
    inputs = {"s[4:5]": 0, "scc": 1, "m0": 77, "vcc": 5 << 32 | 3, "exec": 6}
    results = run(target, list(expected), inputs, ["s[4:5]"], wave_size=wave_size)
    assert {snippet: result["s[4:5]"][0] for snippet, result in zip(expected, results, strict=True)} == expected


@pytest.mark.parametrize(("target", "wave_size"), CONFIGURATIONS)
def test_indexed_moves(target, wave_size):
    # Each is (snippet, first register written, first register read, dwords), for an index of n.
    cases = [
        ("s_movrels_b32 s1, s3", lambda n: (1, 3 + n, 1)),
        ("s_movrels_b64 s[0:1], s[4:5]", lambda n: (0, 4 + n, 2)),
        ("s_movreld_b32 s3, s1", lambda n: (3 + n, 1, 1)),
        ("s_movreld_b64 s[4:5], s[0:1]", lambda n: (4 + n, 0, 2)),
    ]
    if target_named(target).generation > 9:
        cases.append(("s_or_b32 m0, m0, 0x30400\ns_movrelsd_2_b32 s2, s1", lambda n: (5, 1 + n, 1)))
    indices, before = [0, 2, 10], list(range(100, 116))
    inputs = {"s[0:15]": np.array(before), "m0": np.array(indices)}
    results = run(target, [snippet for snippet, _ in cases], inputs, ["s[0:15]"], wave_size=wave_size)
    for (snippet, move), result in zip(cases, results, strict=True):
        for index, after in zip(indices, result["s[0:15]"].tolist(), strict=True):
            written, read, count = move(index)
            assert after == before[:written] + before[read : read + count] + before[written + count :], snippet
