"""Facts about float formats, and the rules that several families of instructions share."""

from collections.abc import Iterable

from wavetank.semantics.mode import Mode
from wavetank.semantics.values import F64, I32, U32, Bool, Float, FloatT, join, select, split
from wavetank.semantics.vector.parts import as_dword
from wavetank.target import Feature, Target


def infinity_bits(kind: type[Float]) -> int:
    return (1 << (kind.width - 1)) - (1 << kind.fraction_bits)


def largest_finite(kind: type[FloatT]) -> FloatT:
    return kind.from_bits(infinity_bits(kind) - 1)


def smallest_normal(kind: type[FloatT]) -> FloatT:
    return kind.from_bits(1 << kind.fraction_bits)


def exponent_field(value: Float) -> I32:
    top = split(value)[1] if value.width == 64 else as_dword(value)
    return top.field(value.fraction_bits % 32, value.width - value.fraction_bits - 1).view(I32)


def power_of_two(kind: type[FloatT], exponent: I32) -> FloatT:
    """An F32 or F64, for an exponent in the normal range."""
    top = (exponent + kind.bias()).view(U32) << (kind.fraction_bits % 32)
    return (join(U32(0), top) if kind is F64 else top).view(kind)


def quieted(nan: FloatT) -> FloatT:
    return (nan.bits | (1 << (nan.fraction_bits - 1))).view(type(nan))


def is_signalling(value: Float) -> Bool:
    return value.is_nan() & (value.bits & (1 << (value.fraction_bits - 1)) == 0)


def clamp_to_unit(value: FloatT, mode: Mode, target: Target) -> FloatT:
    capped = select(value > 1.0, value.of(1.0), value)
    if mode.dx10_clamp or not target.has(Feature.IEEE_MODE_BIT):
        return select(value > 0.0, capped, 0.0)
    return select(value <= 0.0, value.of(0.0), capped)


def limit_overflow(result: FloatT, inputs: Iterable[Float], *, has_pole: bool = False) -> FloatT:
    """FP16_OVFL: an infinity that comes only from rounding becomes the largest finite number."""
    overflowed = result.is_infinite()
    for value in inputs:
        overflowed &= ~value.is_infinite()
        if has_pole:
            overflowed &= ~value.is_zero()
    return select(overflowed, largest_finite(type(result)).copysign(result), result)
