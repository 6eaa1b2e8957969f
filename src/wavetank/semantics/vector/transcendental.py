"""Reciprocals, roots, powers of two, logarithms, sines and tanh.

AMD publishes only an error bound for these, one unit in the last place, so the last bit may differ from a GPU's.
"""

import math
from collections.abc import Sequence
from itertools import zip_longest

from wavetank.semantics.values import BF16, F32, F64, I32, U32, FloatT, select
from wavetank.semantics.vector.frame import instruction
from wavetank.semantics.vector.site import Denormals

_INFINITY = float("inf")
_NAN_BITS = 0xFFC00000
_ROOT_HALF_BITS = 0x3F3504F3
_ROUNDER = 1.5 * 2.0**23  # adding this to an F32 leaves the nearest integer in the low bits

# Taylor series, of 2**x in x, of log2((1 + x) / (1 - x)) / x in x squared, and of sin(2 pi x) / x in x squared.
_EXP2_SERIES = [math.log(2) ** power / math.factorial(power) for power in range(8)]
_LOG2_SERIES = [2 / math.log(2) / (2 * term + 1) for term in range(6)]
_SINE_SERIES = [(-1) ** term * math.tau ** (2 * term + 1) / math.factorial(2 * term + 1) for term in range(7)]

_DENORMAL_SHIFT = 32  # brings any BF16 denormal among the normal numbers
_TANH_DEPTH = 16


def _tanh_series() -> tuple[list[float], list[float]]:
    """Lambert's continued fraction for tanh(x) / x, as a numerator and a denominator in x squared."""
    below, above = [0.0], [1.0]
    for level in reversed(range(_TANH_DEPTH)):
        below, above = above, [(2 * level + 1) * a + b for a, b in zip_longest(above, [0.0, *below], fillvalue=0.0)]
    return below, above


def _polynomial(value: FloatT, coefficients: Sequence[float]) -> FloatT:
    total = value.of(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.fma(value, coefficient)
    return total


@instruction("v_rcp_f{16,64}", has_pole=True)
@instruction("v_rcp_f32", "v_rcp_iflag_f32", denormals=Denormals.FLUSHED)
@instruction("v_rcp_bf16", has_pole=True, denormals=Denormals.KEPT)
def reciprocal(value: FloatT) -> FloatT:
    return 1.0 / value


@instruction("v_sqrt_f{16,64}")
@instruction("v_sqrt_f32", denormals=Denormals.FLUSHED)
@instruction("v_sqrt_bf16", denormals=Denormals.KEPT)
def square_root(value: FloatT) -> FloatT:
    return value.sqrt()


@instruction("v_rsq_f{16,64}", has_pole=True)
@instruction("v_rsq_f32", denormals=Denormals.FLUSHED)
@instruction("v_rsq_bf16", has_pole=True, denormals=Denormals.KEPT)
def reciprocal_square_root(value: FloatT) -> FloatT:
    """Rounding twice in the value's own type could be off by more than one unit."""
    return (1.0 / value.to(F32 if value.width == 16 else F64).sqrt()).to(type(value))


@instruction("v_exp_f16")
@instruction("v_exp{,_legacy}_f32", denormals=Denormals.FLUSHED_BY_FUNCTION)
def exp2(value: FloatT) -> FloatT:
    exponent = value.to(F32)
    shifted = exponent + _ROUNDER
    fraction_power = _polynomial(exponent - (shifted - _ROUNDER), _EXP2_SERIES)
    power = (fraction_power.view(U32) + (shifted.view(U32) << F32.fraction_bits)).view(F32)
    overflow = exponent + _INFINITY  # a NaN stays one
    return select(exponent < -126.0, F32(0.0), select(exponent < 128.0, power, overflow)).to(type(value))


@instruction("v_log_f16", has_pole=True)
@instruction("v_log{,_legacy}_f32", denormals=Denormals.FLUSHED)
def log2(value: FloatT) -> FloatT:
    number = value.to(F32)
    # Split off a power of two, so that what remains is within a factor of root 2 of one.
    exponent = (number.view(I32) - _ROOT_HALF_BITS) >> F32.fraction_bits
    near_one = (number.view(I32) - (exponent << F32.fraction_bits)).view(F32).to(F64)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    logarithm = ratio.fma(_polynomial(ratio * ratio, _LOG2_SERIES), exponent.to(F64)).to(F32)
    special = select(number.is_zero(), F32(-_INFINITY), select(number < 0.0, F32.from_bits(_NAN_BITS), number + number))
    return select((number > 0.0) & (number < _INFINITY), logarithm, special).to(type(value))


@instruction("v_exp_bf16", denormals=Denormals.KEPT)
def exp2_with_denormals(value: BF16) -> BF16:
    exponent = value.to(F32)
    is_tiny = exponent < -100.0
    power = exp2(select(is_tiny, exponent + _DENORMAL_SHIFT, exponent))
    return select(is_tiny, power * 2.0**-_DENORMAL_SHIFT, power).to(BF16)


@instruction("v_log_bf16", has_pole=True, denormals=Denormals.KEPT)
def log2_with_denormals(value: BF16) -> BF16:
    number = value.to(F32)
    is_tiny = number < 2.0**-100
    logarithm = log2(select(is_tiny, number * 2.0**_DENORMAL_SHIFT, number))
    return select(is_tiny, logarithm - _DENORMAL_SHIFT, logarithm).to(BF16)


@instruction("v_tanh_f{16,32}")
@instruction("v_tanh_bf16", denormals=Denormals.KEPT)
def hyperbolic_tangent(value: FloatT) -> FloatT:
    """The manual fixes the result below 1/1024 and from 8 up."""
    number = value.to(F32)
    wide = number.to(F64)
    numerator, denominator = (_polynomial(wide * wide, series) for series in _tanh_series())
    between = (wide * numerator / denominator).to(F32)
    result = select(abs(number) >= 8.0, F32(1.0).copysign(number), select(abs(number) < 2.0**-10, number, between))
    return result.to(type(value))


def _sine_within_quarter_turn(turns: F64) -> F32:
    return (turns * _polynomial(turns * turns, _SINE_SERIES)).to(F32)


def _less_whole_turns(turns: F32) -> F64:
    return (turns - turns.round_even()).to(F64)


@instruction("v_sin_f{16,32}")
@instruction("v_sin_bf16", denormals=Denormals.KEPT)
def sine(turns: FloatT) -> FloatT:
    angle = _less_whole_turns(turns.to(F32))
    mirrored = select(abs(angle) > 0.25, F64(0.5).copysign(angle) - angle, angle)
    return select(turns.is_zero(), turns, _sine_within_quarter_turn(mirrored).to(type(turns)))


@instruction("v_cos_f{16,32}")
@instruction("v_cos_bf16", denormals=Denormals.KEPT)
def cosine(turns: FloatT) -> FloatT:
    return _sine_within_quarter_turn(0.25 - abs(_less_whole_turns(turns.to(F32)))).to(type(turns))
