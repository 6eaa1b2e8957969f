"""Exact models of the values that vector instructions work on, as Python numbers, and samples of them."""

import math
import re
import struct
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

import ml_dtypes
import numpy as np

NEAREST, UP, DOWN, TOWARD_ZERO = range(4)


class Signalling(float):
    """A signalling NaN. Any other NaN stands for a quiet one."""


def is_negative(value):
    return math.copysign(1, value) < 0 if isinstance(value, float) else value < 0


def is_special(value):
    return isinstance(value, float) and not math.isfinite(value)


@dataclass(frozen=True)
class Integer:
    width: int
    signed: bool

    def decode(self, bits):
        return bits - (1 << self.width) if self.signed and bits >> (self.width - 1) else bits

    def saturate(self, value):
        limit = 1 << (self.width - self.signed)
        return max(-limit if self.signed else 0, min(limit - 1, value))

    def edges(self):
        top = 1 << (self.width - 1)
        numbers = [0, 1, 2, 5, 16, 31, 32, 63, -1, -2, top - 1, top, top >> 8, (top >> 8) - 1]
        return [number % (2 * top) for number in numbers]

    def sample(self, random):
        return random.choice([1, -1]) * random.getrandbits(random.choice([3, 4, 8, 11, 24, 64, 64])) % (1 << self.width)


@dataclass(frozen=True)
class Binary:
    """An IEEE 754 format."""

    width: int
    fraction_bits: int

    @cached_property
    def bias(self):
        return (1 << (self.width - self.fraction_bits - 2)) - 1

    @cached_property
    def infinity(self):
        return (1 << (self.width - 1)) - (1 << self.fraction_bits)

    @cached_property
    def largest(self):
        return self.decode(self.infinity - 1)

    @cached_property
    def smallest_normal(self):
        return 2.0 ** (1 - self.bias)

    def decode(self, bits):
        if bits % (1 << (self.width - 1)) > self.infinity:
            return math.nan if bits >> (self.fraction_bits - 1) & 1 else Signalling("nan")
        code, size = {10: ("<e", 2), 52: ("<d", 8)}.get(self.fraction_bits, ("<f", 4))
        return struct.unpack(code, (bits << (8 * size - self.width)).to_bytes(size, "little"))[0]

    def encode(self, value, rounding=NEAREST):
        negative = is_negative(value)
        sign = negative << (self.width - 1)
        if is_special(value):
            return sign | self.infinity | math.isnan(value) << (self.fraction_bits - 1 - isinstance(value, Signalling))
        if value == 0:
            return sign
        top, bottom = abs(value).as_integer_ratio()
        exponent = top.bit_length() - bottom.bit_length()
        exponent -= top << max(-exponent, 0) < bottom << max(exponent, 0)
        exponent = max(exponent, 1 - self.bias)
        shift = self.fraction_bits - exponent
        bottom <<= max(-shift, 0)
        units, rest = divmod(top << max(shift, 0), bottom)
        outward = rounding == (DOWN if negative else UP)
        units += (2 * rest + units % 2 > bottom) if rounding == NEAREST else (outward and rest > 0)
        bits = ((exponent + self.bias - 1) << self.fraction_bits) + units
        return sign | min(bits, self.infinity if outward or rounding == NEAREST else self.infinity - 1)

    def round(self, value, rounding=NEAREST):
        return self.decode(self.encode(value, rounding))

    def flush(self, value):
        return math.copysign(0, value) if abs(value) < self.smallest_normal else value

    def edges(self):
        sign, normal, one = 1 << (self.width - 1), 1 << self.fraction_bits, self.bias << self.fraction_bits
        signed = [0, self.infinity, one, self.infinity - 1, normal - 1]
        return [*signed, *(sign | bits for bits in signed), 1, normal, self.infinity + 1, self.infinity + normal // 2]

    def sample(self, random):
        near = random.choice([0.25, 0.5, 1.5, 2.5, 240, 255.5, 464, 2**15, 61440, 65520, 2**31, 2**32, 2**-14, 2**-25])
        choices = [
            lambda: random.getrandbits(self.width - 1),
            lambda: random.getrandbits(self.fraction_bits + 2),
            lambda: max(0, self.encode(near) + random.choice([-1, 0, 0, 1])),
            lambda: self.encode(random.uniform(0, 4)),
            lambda: self.encode(2 ** random.uniform(-12, 12)),
            lambda: self.encode(random.randrange(200) / 8),
        ]
        return random.choice(choices)() | random.getrandbits(1) << (self.width - 1)


@dataclass(frozen=True)
class Small:
    """A float of eight bits or fewer, as ml_dtypes has it."""

    dtype: type

    @cached_property
    def width(self):
        return ml_dtypes.finfo(self.dtype).bits

    @cached_property
    def fraction_bits(self):
        return ml_dtypes.finfo(self.dtype).nmant

    @cached_property
    def largest(self):
        return float(ml_dtypes.finfo(self.dtype).max)

    def decode(self, bits):
        return float(np.uint8(bits).view(self.dtype))

    def round(self, value):
        """Where the format has no NaN, the manuals do not say what one becomes."""
        if math.isnan(value) and self.width < 8:
            return None
        with np.errstate(all="ignore"):
            return float(np.float32(value).astype(self.dtype))

    def edges(self):
        return [bits % (1 << self.width) for bits in (0, 1, 3, 4, 7, 8, 0x7B, 0x7C, 0x7D, 0x7E, 0x7F, 0x80, 0xFC, 0xFF)]

    def sample(self, random):
        return random.getrandbits(self.width)


@dataclass(frozen=True)
class UnsignedByte(Small):
    """E5M3, which ml_dtypes lacks. The manual does not say what a negative number becomes."""

    width, fraction_bits, largest = 8, 3, 114688.0

    def decode(self, bits):
        exponent, fraction = divmod(bits, 8)
        return math.nan if bits == 255 else math.ldexp(fraction + 8 * (exponent > 0), max(exponent, 1) - 18)

    def round(self, value):
        if not math.isfinite(value) or value > 118784:
            return math.nan
        return self.decode(min(range(255), key=lambda bits: (abs(self.decode(bits) - value), bits % 2)))


@dataclass(frozen=True)
class Scale(Integer):
    """The bits of an E8M0 scale, mostly near one."""

    def sample(self, random):
        return random.randrange(112, 143)


E5M3 = UnsignedByte(None)
F16, BF16, F32, F64 = Binary(16, 10), Binary(16, 7), Binary(32, 23), Binary(64, 52)
_NAMED = {
    "f16": F16,
    "bf16": BF16,
    "f32": F32,
    "f64": F64,
    "fp8": Small(ml_dtypes.float8_e4m3fn),
    "bf8": Small(ml_dtypes.float8_e5m2),
    "e5m3": E5M3,
    "e8m0": Scale(8, signed=False),
    "fp6": Small(ml_dtypes.float6_e2m3fn),
    "bf6": Small(ml_dtypes.float6_e3m2fn),
    "fp4": Small(ml_dtypes.float4_e2m1fn),
}
_FNUZ = {"fp8": Small(ml_dtypes.float8_e4m3fnuz), "bf8": Small(ml_dtypes.float8_e5m2fnuz)}


@cache
def format_named(name, target=""):
    """The format that a word of a mnemonic stands for, if any."""
    if match := re.fullmatch(r"([biu])(\d+)", name):
        return Integer(int(match[2]), match[1] == "i")
    return (_NAMED | _FNUZ if target == "gfx942" else _NAMED).get(name)


def exact_sum(left, right, rounding=NEAREST):
    if is_special(left) or is_special(right):
        return sum(value for value in (left, right) if is_special(value))
    if total := Fraction(left) + Fraction(right):
        return total
    negative = is_negative(left) if is_negative(left) == is_negative(right) else rounding == DOWN
    return -0.0 if negative else 0.0


def exact_product(left, right):
    if is_special(left) or is_special(right) or left == 0 or right == 0:
        return left * right
    return Fraction(left) * Fraction(right)


def exact_scaling(value, exponent):
    if is_special(value) or value == 0:
        return value * 1.0
    return Fraction(value) * Fraction(2) ** max(-4000, min(4000, exponent))
