"""The published models of RDNA's dot products, in exact fractions. Numbers come and go as Python floats."""

import math
from fractions import Fraction

_LOWEST_EXPONENTS = {"f32": -126, "bf16": -126, "f16": -14, "fp8": -6, "bf8": -14}
_NO_EXPONENT = -999


def _exponent(value, lowest=_NO_EXPONENT):
    return max(math.frexp(value)[1] - 1, lowest) if value else lowest


def _product_exponent(x, y, types):
    if x * y == 0:
        return _NO_EXPONENT
    return _exponent(x, _LOWEST_EXPONENTS[types[0]]) + _exponent(y, _LOWEST_EXPONENTS[types[1]])


def _floor(value, exponent):
    unit = Fraction(2) ** exponent
    return Fraction(value) // unit * unit


def _round(value, precision, lowest, highest):
    unit = Fraction(2) ** (_exponent(value, lowest) - precision + 1)
    rounded = float(round(value / unit) * unit)
    return rounded if abs(rounded) < 2.0 ** (highest + 1) else math.copysign(math.inf, rounded)


def _narrow(value, result, *, flushes):
    if result == "f16":
        return _round(value, 11, -14, 15)
    single = _round(value, 24, _NO_EXPONENT if flushes else -126, 127)
    if flushes and abs(single) < 2.0**-126:
        return 0.0
    if result == "bf16" and math.isfinite(single):
        return math.copysign(_floor(abs(single), _exponent(single, -126) - 7), single)
    return single


def _flushed(value):
    return math.copysign(0, value) if abs(value) < 2.0**-126 else value


def _rdna3(a, b, c, types, result):
    products, c = [x * y for x, y in zip(a, b, strict=True)], _flushed(c)
    if not any([*products, c]):
        return 0.0
    leading = max(*map(_exponent, products), _exponent(c, -14 if result == "f16" else _NO_EXPONENT))
    unit = Fraction(2) ** max(leading - 26, *(_product_exponent(*pair, types) - 24 for pair in zip(a, b, strict=True)))
    sign, units = int(math.copysign(1, c)), 0
    for term in (c, *products):
        whole = Fraction(abs(term)) // unit
        units += whole if math.copysign(1, term) == sign else ~whole
    return _narrow(sign * units * unit, result, flushes=True)


def _rdna4(a, b, c, types, result):
    size, lowest = 4 if types[0].endswith("8") else 2, _LOWEST_EXPONENTS[result]
    pairs, sums, unit = list(zip(a, b, strict=True)), [], _exponent(c, lowest) - 26
    for first in range(0, len(pairs), size):
        own_unit = max(_product_exponent(*pair, types) for pair in pairs[first : first + size]) - 24
        sums.append(sum(_floor(x * y, own_unit) for x, y in pairs[first : first + size]))
        unit = max(unit, own_unit)
    if abs(c) >= 2.0**unit or unit <= lowest:
        sums.append(c)
    return _narrow(sum(_floor(each, unit) for each in sums), result, flushes=False)


def step(generation, a, b, c, types, result):
    if generation == 11 and types[0] == "bf16":
        a, b = list(map(_flushed, a)), list(map(_flushed, b))
    plain = sum(x * y for x, y in zip(a, b, strict=True)) + c
    return (_rdna3 if generation == 11 else _rdna4)(a, b, c, types, result) if math.isfinite(plain) else plain
