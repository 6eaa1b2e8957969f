"""The values of the assembler's absolute expressions."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce

_TOKEN = re.compile(rb"[\w.$]+|<<|>>|[<>=!]=|<>|&&|\|\||\S")
_NUMBER = re.compile(rb"(?P<x>0x[0-9a-f]+)|(?P<b>0b[01]+)|(?P<o>0[0-7]*)|(?P<d>[1-9][0-9]*)", re.IGNORECASE)
_BASES = {"x": 16, "b": 2, "o": 8, "d": 10}
_MOST_TOKENS = 256
_QWORD = (1 << 64) - 1

_Binary = Callable[[int, int], int]


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _comparison(test: Callable[[int, int], bool]) -> _Binary:
    return lambda left, right: -test(left, right)


_TESTS = {b"==": operator.eq, b"!=": operator.ne, b"<>": operator.ne, b"<": operator.lt, b"<=": operator.le}
_TESTS |= {b">": operator.gt, b">=": operator.ge}
# From the loosest to the tightest, which is not the order of C.
_LEVELS: tuple[dict[bytes, _Binary], ...] = (
    {b"||": lambda left, right: int(bool(left or right))},
    {b"&&": lambda left, right: int(bool(left and right))},
    {name: _comparison(test) for name, test in _TESTS.items()},
    {b"+": operator.add, b"-": operator.sub},
    {b"|": operator.or_, b"^": operator.xor, b"&": operator.and_},
    {
        b"*": operator.mul,
        b"/": _quotient,
        b"%": lambda left, right: left - right * _quotient(left, right),
        b"<<": lambda left, right: left << (right & 63),
        b">>": lambda left, right: (left & _QWORD) >> (right & 63),
    },
)
_BINARY = {name: (level, apply) for level, names in enumerate(_LEVELS) for name, apply in names.items()}
_FUNCTIONS: dict[bytes, _Binary] = {b"max": max, b"or": operator.or_}
_UNARY: dict[bytes, Callable[[int], int]] = {b"-": operator.neg, b"+": int, b"~": operator.inv, b"!": operator.not_}


def evaluate(expression: bytes, symbols: Mapping[bytes, int | None]) -> int | None:
    """None if it needs a label or a symbol with no known value, or is not well formed."""
    tokens = _TOKEN.findall(expression)[::-1]

    def operand() -> int:
        token = tokens.pop()
        if token in _UNARY:
            return int(_UNARY[token](operand()))
        if token in _FUNCTIONS and tokens[-1:] == [b"("]:
            arguments = []
            while tokens.pop() != b")":
                arguments.append(chain(0))
            return reduce(_FUNCTIONS[token], arguments or [0])
        if token == b"(":
            inner = chain(0)
            return {b")": inner}[tokens.pop()]
        if number := _NUMBER.fullmatch(token):
            return int(token, _BASES[str(number.lastgroup)])
        if (known := symbols[token]) is None:
            raise KeyError(token)
        return known

    def chain(least: int) -> int:
        left = operand()
        while tokens and tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] >= least:
            level, apply = _BINARY[tokens.pop()]
            left = (apply(left, chain(level + 1)) + (1 << 63) & _QWORD) - (1 << 63)
        return left

    try:
        value = chain(0) if len(tokens) <= _MOST_TOKENS else None
    except (LookupError, ArithmeticError, ValueError):
        return None
    return None if tokens else value
