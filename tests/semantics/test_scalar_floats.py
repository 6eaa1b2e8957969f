"""Scalar float instructions against exact fractions and NumPy."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from semantics.harness import CONFIGURATIONS, FloatMode, run

from wavetank.isa import mnemonics
from wavetank.semantics.registry import expand
from wavetank.target import target_named

WITH_SCALAR_FLOATS = [each for each in CONFIGURATIONS if each[0] in ("gfx1151", "gfx1201")]
NEAREST, UP, DOWN, TOWARD_ZERO = range(4)
TYPES = {"f16": np.float16, "f32": np.float32, "i32": np.int32, "u32": np.uint32}
LITERAL = 1.25


def rounded(exact, dtype, direction):
    """A float or a Fraction, rounded once."""
    if exact == 0 or not math.isfinite(exact):
        return dtype(exact)
    info = np.finfo(dtype)
    numerator, denominator = exact.as_integer_ratio()  # the denominator is a power of two
    exponent = numerator.bit_length() - denominator.bit_length()
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    to_whole = (round, math.ceil, math.floor, math.trunc)[direction]
    result = to_whole(Fraction(exact) / step) * step
    if abs(result) > float(info.max):
        result = math.inf if direction in (NEAREST, UP if exact > 0 else DOWN) else info.max
    return dtype(math.copysign(result, exact))


def fused(a, b, c, direction):
    if not all(map(math.isfinite, (a, b, c))):
        return a * b + c
    # An exact zero is negative if both terms are; when rounding down, if either is.
    return Fraction(a) * Fraction(b) + Fraction(c) or (-(-(a * b) - c) if direction == DOWN else a * b + c)


def extreme(choose, nan_wins):
    def reference(a, b, old, direction):
        numbers = [each for each in (a, b) if not math.isnan(each)]
        if len(numbers) < (2 if nan_wins else 1):
            return math.nan
        return choose(numbers, key=lambda each: (each, math.copysign(1, each)))

    return reference


def of_first(function):
    return lambda a, b, old, direction: float(function(np.float64(a)))


ARITHMETIC = {
    "s_add": ("s0, s1", lambda a, b, old, direction: fused(a, 1.0, b, direction)),
    "s_sub": ("s0, s1", lambda a, b, old, direction: fused(a, 1.0, -b, direction)),
    "s_mul": ("s0, s1", lambda a, b, old, direction: a * b),
    "s_fmac": ("s0, s1", fused),
    "s_fmaak": (f"s0, s1, {LITERAL}", lambda a, b, old, direction: fused(a, b, LITERAL, direction)),
    "s_fmamk": (f"s0, {LITERAL}, s1", lambda a, b, old, direction: fused(a, LITERAL, b, direction)),
    "s_min{,_num}": ("s0, s1", extreme(min, nan_wins=False)),
    "s_max{,_num}": ("s0, s1", extreme(max, nan_wins=False)),
    "s_minimum": ("s0, s1", extreme(min, nan_wins=True)),
    "s_maximum": ("s0, s1", extreme(max, nan_wins=True)),
    "s_ceil": ("s0", of_first(np.ceil)),
    "s_floor": ("s0", of_first(np.floor)),
    "s_trunc": ("s0", of_first(np.trunc)),
    "s_rndne": ("s0", of_first(np.rint)),
}
RELATIONS = {name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ge")}
RELATIONS |= {"lg": lambda a, b: (a < b) | (a > b), "o": lambda a, b: ~np.isnan(a) & ~np.isnan(b)}
RELATIONS |= {
    "u" if name == "o" else f"n{name}": lambda a, b, holds=holds: ~holds(a, b) for name, holds in RELATIONS.items()
}
TRANSCENDENTALS = {
    "exp": np.exp2,
    "log": np.log2,
    "rcp": np.reciprocal,
    "rsq": lambda a: 1 / np.sqrt(a),
    "sqrt": np.sqrt,
}
CASES = {
    *expand(*(f"{name}_f{{16,32}}" for name in ARITHMETIC)),
    *expand(*(f"s_cmp_{name}_f{{16,32}}" for name in RELATIONS)),
    *expand(*(f"v_s_{name}_f{{16,32}}" for name in TRANSCENDENTALS)),
}


def samples(dtype):
    """Three rows of operands: all pairs of edge values, and then random ones."""
    info, generator = np.finfo(dtype), np.random.default_rng(2)
    edges = [0, 0.5, 1, 2.5, 1 + info.eps, info.max, info.tiny, info.tiny / 2, info.smallest_subnormal, np.inf]
    edges = np.array([*edges, *np.negative(edges), np.nan], dtype)
    pairs = np.array([(a, b, generator.choice(edges)) for a, b in itertools.product(edges, edges)], dtype)
    spread = np.ldexp(generator.standard_normal((100, 3)), generator.integers(-8, 9, (100, 3))).astype(dtype)
    return np.concatenate([pairs, spread]).T.copy()


def in_registers(values):
    """A 16-bit operand gets rubbish above it."""
    return values.view(np.uint16).astype(np.uint32) | np.uint32(0xABCD0000) if values.itemsize == 2 else values


def flushed(values):
    return np.where(abs(values) < np.finfo(values.dtype).tiny, np.copysign(0, values), values).astype(values.dtype)


def assert_same(bits, expected, snippet):
    assert not (bits.astype(np.uint64) >> 8 * expected.itemsize).any(), f"{snippet} leaves bits above its result"
    actual = bits.astype(f"u{expected.itemsize}").view(expected.dtype)
    same = (bits == expected.view(f"u{expected.itemsize}")) | (np.isnan(actual) & np.isnan(expected))
    assert same.all(), f"{snippet}: {actual[~same]} for {expected[~same]}, at {np.flatnonzero(~same)}"


def mode_for(suffix, direction, keeps_denormals):
    """The other width is set the other way, so that obeying the wrong bits shows."""
    own, other = ("32", "16_64") if suffix == "f32" else ("16_64", "32")
    denormals = {f"denorm_{own}": 3 * keeps_denormals, f"denorm_{other}": 3 - 3 * keeps_denormals}
    return FloatMode(**denormals, **{f"round_{own}": direction, f"round_{other}": 3 - direction})


@pytest.mark.parametrize(("target", "wave_size"), WITH_SCALAR_FLOATS)
@pytest.mark.parametrize("suffix", ["f16", "f32"])
@pytest.mark.parametrize(("direction", "keeps_denormals"), [(NEAREST, False), *((each, True) for each in range(4))])
def test_arithmetic(target, wave_size, suffix, direction, keeps_denormals):
    dtype, available = TYPES[suffix], mnemonics(target_named(target))
    cases = {
        f"{mnemonic} s2, {operands}": reference
        for pattern, (operands, reference) in ARITHMETIC.items()
        for mnemonic in expand(f"{pattern}_{suffix}")
        if mnemonic in available
    }
    operands = samples(dtype)
    inputs = {f"s{n}": in_registers(row) for n, row in enumerate(operands)} | {"scc": 1, "exec": 0}
    mode = mode_for(suffix, direction, keeps_denormals)
    results = run(target, list(cases), inputs, ["s2", "scc"], wave_size=wave_size, mode=mode)
    condition = np.asarray if keeps_denormals else flushed
    for (snippet, reference), result in zip(cases.items(), results, strict=True):
        exact = [reference(*values, direction) for values in condition(operands).T.tolist()]
        assert_same(result["s2"], condition(np.array([rounded(each, dtype, direction) for each in exact])), snippet)
        assert result["scc"].all()


@pytest.mark.parametrize(("target", "wave_size"), WITH_SCALAR_FLOATS)
@pytest.mark.parametrize("suffix", ["f16", "f32"])
@pytest.mark.parametrize("keeps_denormals", [True, False])
def test_comparisons(target, wave_size, suffix, keeps_denormals):
    operands = samples(TYPES[suffix])[:2]
    inputs = {"s0": in_registers(operands[0]), "s1": in_registers(operands[1]), "scc": np.arange(operands.shape[1]) % 2}
    snippets = [f"s_cmp_{name}_{suffix} s0, s1" for name in RELATIONS]
    mode = mode_for(suffix, NEAREST, keeps_denormals)
    results = run(target, snippets, inputs, ["scc"], wave_size=wave_size, mode=mode)
    for snippet, holds, result in zip(snippets, RELATIONS.values(), results, strict=True):
        assert np.array_equal(result["scc"], holds(*(operands if keeps_denormals else flushed(operands)))), snippet


@pytest.mark.parametrize(("target", "wave_size"), WITH_SCALAR_FLOATS)
@pytest.mark.parametrize("direction", range(4))
def test_conversions(target, wave_size, direction):
    floats, halves = samples(np.float32)[1], samples(np.float16)[1]
    floats[:8] = [2.0**31, -(2.0**31), 2.0**32, 3e9, -3e9, 65519, 65520, -70000]
    integers = np.random.default_rng(3).integers(0, 2**32, len(floats), np.uint32) >> np.arange(len(floats)) % 16
    integers = integers.astype(np.uint32)
    integers[:4] = [0, 2**24 + 1, 2**31, 2**32 - 1]

    def to_float(values, dtype, direction=direction):
        return np.array([rounded(each, dtype, direction) for each in values.tolist()])

    def to_integer(dtype):
        whole = np.trunc(np.nan_to_num(floats.astype(np.float64)))
        return whole.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)

    pairs = np.stack([to_float(each, np.float16, TOWARD_ZERO) for each in (floats, floats[::-1])], axis=-1)
    expected = {
        "s_cvt_f32_i32 s8, s3": to_float(integers.view(np.int32), np.float32),
        "s_cvt_f32_u32 s8, s3": to_float(integers, np.float32),
        "s_cvt_i32_f32 s8, s0": to_integer(np.int32),
        "s_cvt_u32_f32 s8, s0": to_integer(np.uint32),
        "s_cvt_f16_f32 s8, s0": to_float(floats, np.float16),
        "s_cvt_f32_f16 s8, s2": halves.astype(np.float32),
        "s_cvt_hi_f32_f16 s8, s2": halves[::-1].astype(np.float32),
        "s_cvt_pk_rtz_f16_f32 s8, s0, s1\ns_and_b32 s8, s8, 0xffff": pairs[:, 0].copy(),
        "s_cvt_pk_rtz_f16_f32 s8, s0, s1\ns_lshr_b32 s8, s8, 16": pairs[:, 1].copy(),
    }
    both_halves = np.stack([halves, halves[::-1]], axis=-1).view(np.uint32)[:, 0]
    inputs = {"s0": floats, "s1": floats[::-1], "s2": both_halves, "s3": integers}
    mode = FloatMode(round_32=direction, round_16_64=direction)
    results = run(target, list(expected), inputs, ["s8"], wave_size=wave_size, mode=mode)
    for (snippet, values), result in zip(expected.items(), results, strict=True):
        assert_same(result["s8"], values, snippet)


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("suffix", ["f16", "f32"])
def test_transcendentals_ignore_exec_and_take_modifiers(wave_size, suffix):
    dtype = TYPES[suffix]
    values = np.array([0, np.inf, np.nan, 1, 4, *np.random.default_rng(4).uniform(0.01, 12, 50)], dtype)
    snippets = [f"v_s_{name}_{suffix} s2, -s0" for name in TRANSCENDENTALS]
    results = run("gfx1201", snippets, {"s0": in_registers(-values), "exec": 0}, ["s2"], wave_size=wave_size)
    for snippet, function, result in zip(snippets, TRANSCENDENTALS.values(), results, strict=True):
        with np.errstate(divide="ignore"):
            expected = function(values.astype(np.float64))
        assert result["s2"].max() < 2 ** (8 * values.itemsize)
        actual = result["s2"].astype(f"u{values.itemsize}").view(dtype)
        np.testing.assert_allclose(actual, expected, rtol=np.finfo(dtype).eps, err_msg=snippet)
