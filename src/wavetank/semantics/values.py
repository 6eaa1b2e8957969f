"""Typed values, in which the meaning of an instruction is written.

A value is a node of an expression graph: operators build nodes, and the engine lowers them. It is either uniform (one
for the wave) or has one element per lane; mixing the two broadcasts. Python numbers take the other operand's type.
Every operation is defined for every input, since inactive lanes are computed too.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

UNIFORM = 1
EACH_LANE = 0  # as many elements as the lowering works on at once

V = TypeVar("V", bound="Value")
IntT = TypeVar("IntT", bound="Int")
FloatT = TypeVar("FloatT", bound="Float")
NumberT = TypeVar("NumberT", bound="Number")


class Value:
    """A node. Calling a subclass makes a constant: U32(7), F32(0.5)."""

    __slots__ = ("args", "detail", "halves", "lanes", "op", "span", "stage")
    width: ClassVar[int]

    op: str
    args: tuple[Any, ...]
    detail: Any  # a constant's bits, a predicate, a lane pattern or a table
    lanes: int
    span: int  # how many neighbouring lanes must be computed together
    stage: int  # how many times all lanes must have been visited before this is known
    halves: tuple[U32, U32] | None

    def __init__(self, number: float) -> None:
        self.op, self.args, self.detail = "constant", (), self._encode(number)
        self.lanes, self.span, self.stage, self.halves = UNIFORM, 1, 0, None

    @classmethod
    def _encode(cls, number: float) -> int:
        if not isinstance(number, int):
            raise TypeError(f"{number!r} is no {cls.__name__}")
        return number & ((1 << cls.width) - 1)

    @classmethod
    def node(cls, op: str, *args: Value, detail: Any = None, lanes: int | None = None) -> Self:
        node = cls.__new__(cls)
        node.op, node.args, node.detail, node.halves = op, args, detail, None
        node.lanes, node.span, node.stage = UNIFORM, 1, 0
        for arg in args:
            if arg.lanes != UNIFORM:
                node.lanes = arg.lanes
            node.span = max(node.span, arg.span)
            node.stage = max(node.stage, arg.stage)
        if lanes is not None:
            node.lanes = lanes
        return node

    @classmethod
    def from_bits(cls, bits: int) -> Self:
        return cls.node("constant", detail=bits & ((1 << cls.width) - 1))

    @classmethod
    def of(cls, value: Self | float) -> Self:
        if not isinstance(value, Value):
            return cls(value)
        if type(value) is not cls:
            raise TypeError(f"expected {cls.__name__}, got {type(value).__name__}")
        return value

    @property
    def known(self) -> int | None:
        """The bits of a constant."""
        return self.detail if self.op == "constant" else None

    def view(self, kind: type[V]) -> V:
        """The same bits as another type of the same width."""
        if kind.width != self.width:
            raise TypeError(f"cannot view {type(self).__name__} as {kind.__name__}")
        source = self.args[0] if self.op == "view" else self
        if isinstance(source, kind):
            return source
        return kind.from_bits(source.detail) if source.op == "constant" else kind.node("view", source)

    def __bool__(self) -> bool:
        raise TypeError("a value is not known until the kernel runs; use select()")


class Bool(Value):
    __slots__ = ()
    width = 1

    def __and__(self, other: Bool) -> Bool:
        if self.known is not None:
            return other if self.known else self
        return other & self if other.known is not None else Bool.node("and", self, other)

    def __or__(self, other: Bool) -> Bool:
        if self.known is not None:
            return self if self.known else other
        return other | self if other.known is not None else Bool.node("or", self, other)

    def __xor__(self, other: Bool) -> Bool:
        return Bool.node("xor", self, other)

    def __invert__(self) -> Bool:
        return self ^ Bool(True) if self.known is None else Bool(not self.known)

    def to(self, kind: type[IntT]) -> IntT:
        """One or zero."""
        return kind.node("zext", self) if self.known is None else kind(self.known)


def select(condition: Bool, if_true: V, if_false: V | float) -> V:
    other = type(if_true).of(if_false)
    if condition.known is not None:
        return if_true if condition.known else other
    return type(if_true).node("select", condition, if_true, other)


def lookup(kind: type[V], table: Sequence[int], index: U32) -> V:
    """An entry of a table of bit patterns. An index past the end gives the last entry."""
    if index.known is not None:
        return kind.from_bits(table[min(index.known, len(table) - 1)])
    return kind.node("lookup", index.min(len(table) - 1), detail=tuple(table))


class Number(Value):
    """What integers and floats share. Comparisons with a NaN are false, except for !=."""

    __slots__ = ()

    def _arithmetic(self, op: str, other: Self | float) -> Self:
        raise NotImplementedError

    def _compare(self, relation: str, other: Self | float) -> Bool:
        raise NotImplementedError

    def __add__(self, other: Self | float) -> Self:
        return self._arithmetic("add", other)

    def __radd__(self, other: float) -> Self:
        return self + other

    def __sub__(self, other: Self | float) -> Self:
        return self._arithmetic("sub", other)

    def __rsub__(self, other: float) -> Self:
        return self.of(other) - self

    def __mul__(self, other: Self | float) -> Self:
        return self._arithmetic("mul", other)

    def __rmul__(self, other: float) -> Self:
        return self * other

    def __eq__(self, other: Self | float) -> Bool:  # type: ignore[override]
        return self._compare("eq", other)

    def __ne__(self, other: Self | float) -> Bool:  # type: ignore[override]
        return ~self._compare("eq", other)

    def __lt__(self, other: Self | float) -> Bool:
        return self._compare("lt", other)

    def __le__(self, other: Self | float) -> Bool:
        return self._compare("le", other)

    def __gt__(self, other: Self | float) -> Bool:
        return self._compare("gt", other)

    def __ge__(self, other: Self | float) -> Bool:
        return self._compare("ge", other)


class Int(Number):
    """Arithmetic wraps. A shift count may be of any integer type, and is taken modulo the width."""

    __slots__ = ()
    signed: ClassVar[bool] = False

    @classmethod
    def smallest(cls) -> int:
        return -(1 << (cls.width - 1)) if cls.signed else 0

    @classmethod
    def largest(cls) -> int:
        return (1 << (cls.width - cls.signed)) - 1

    def _arithmetic(self, op: str, other: Self | float) -> Self:
        right = self.of(other)
        if right.known == 0 and op in ("add", "sub", "or", "xor", "shl", "lshr", "ashr"):
            return self
        if self.known == 0 and op in ("add", "or", "xor"):
            return right
        return self.node(op, self, right)

    def _compare(self, relation: str, other: Self | float) -> Bool:
        right = self.of(other)
        if self.width == 64 and (self.lanes != UNIFORM or right.lanes != UNIFORM):
            return _compare_halves(relation, self, right)
        sign = "" if relation == "eq" else "s" if self.signed else "u"
        return Bool.node("icmp", self, right, detail=sign + relation)

    def __and__(self, other: Self | int) -> Self:
        return self._arithmetic("and", other)

    def __or__(self, other: Self | int) -> Self:
        return self._arithmetic("or", other)

    def __xor__(self, other: Self | int) -> Self:
        return self._arithmetic("xor", other)

    def __floordiv__(self, other: Self | int) -> Self:
        """Unsigned. Dividing by zero is dividing by one."""
        return self._arithmetic("udiv", self.of(other).max(1))

    def __invert__(self) -> Self:
        return self ^ -1

    def __neg__(self) -> Self:
        return 0 - self

    def __abs__(self) -> Self:
        return self.max(-self) if self.signed else self

    def _shift(self, op: str, count: Int | int) -> Self:
        if isinstance(count, int):
            return self._arithmetic(op, count % self.width)
        if count.known is not None:
            return self._shift(op, count.known)
        return self._arithmetic(op, (count & (self.width - 1)).to(type(self)))

    def __lshift__(self, count: Int | int) -> Self:
        return self._shift("shl", count)

    def __rshift__(self, count: Int | int) -> Self:
        return self._shift("ashr" if self.signed else "lshr", count)

    def min(self, other: Self | int) -> Self:
        return self._arithmetic("smin" if self.signed else "umin", other)

    def max(self, other: Self | int) -> Self:
        return self._arithmetic("smax" if self.signed else "umax", other)

    def saturating_add(self, other: Self | int) -> Self:
        return self._arithmetic("sadd.sat" if self.signed else "uadd.sat", other)

    def saturating_sub(self, other: Self | int) -> Self:
        return self._arithmetic("ssub.sat" if self.signed else "usub.sat", other)

    def count_ones(self) -> Self:
        return self.node("ctpop", self)

    def leading_zeros(self) -> Self:
        """The width, for zero."""
        return self.node("ctlz", self)

    def trailing_zeros(self) -> Self:
        """The width, for zero."""
        return self.node("cttz", self)

    def reverse_bits(self) -> Self:
        return self.node("bitreverse", self)

    def bit(self, position: Int | int) -> Bool:
        return (self >> position) & 1 != 0

    def field(self, start: int, count: int) -> Self:
        """`count` bits from `start` up, extended by this type's sign."""
        if self.signed:
            return (self << (self.width - start - count)) >> (self.width - count)
        return (self >> start) & ((1 << count) - 1)

    def to(self, kind: type[NumberT]) -> NumberT:
        """Truncate, extend by this type's sign, or round to the nearest float."""
        if issubclass(kind, Half):
            return self.to(F32 if self.width <= 16 else F64).to(kind)
        if issubclass(kind, Float):
            wide = self if self.width >= 32 else self.to(I32)
            return kind.node("sitofp" if wide.signed else "uitofp", wide)
        if kind.width == self.width:
            return self.view(kind)
        if self.known is not None:
            return kind(self.known - (1 << self.width) if self.known > self.largest() else self.known)
        if kind.width > self.width:
            return kind.node("sext" if self.signed else "zext", self)
        return split(self)[0].to(kind) if self.width == 64 else kind.node("trunc", self)


class U8(Int):
    __slots__ = ()
    width = 8


class I8(Int):
    __slots__ = ()
    width, signed = 8, True


class U16(Int):
    __slots__ = ()
    width = 16


class I16(Int):
    __slots__ = ()
    width, signed = 16, True


class U32(Int):
    __slots__ = ()
    width = 32


class I32(Int):
    __slots__ = ()
    width, signed = 32, True


class U64(Int):
    __slots__ = ()
    width = 64


class I64(Int):
    __slots__ = ()
    width, signed = 64, True


UNSIGNED: dict[int, type[Int]] = {8: U8, 16: U16, 32: U32, 64: U64}
SIGNED: dict[int, type[Int]] = {8: I8, 16: I16, 32: I32, 64: I64}


def join(low: U32, high: U32) -> U64:
    if low.op == "low" and high.op == "high" and low.args[0] is high.args[0]:
        whole: Value = low.args[0]
        return whole.view(U64)
    if low.known is not None and high.known is not None:
        return U64(high.known << 32 | low.known)
    return U64.node("join", low, high)


def split(value: Value) -> tuple[U32, U32]:
    """The low and high dwords of a 64-bit value."""
    if value.halves is None:
        value.halves = _find_halves(value)
    return value.halves


def _find_halves(value: Value) -> tuple[U32, U32]:
    # Registers hold the two dwords in separate rows, so working on halves saves interleaving them and back.
    op, args = value.op, value.args
    if op == "constant":
        return U32(value.detail), U32(value.detail >> 32)
    if op == "view":
        return split(args[0])
    if op == "join":
        return args[0], args[1]
    if op in ("zext", "sext"):
        low: U32 = args[0].to(U32)
        return low, U32(0) if op == "zext" else (low.view(I32) >> 31).view(U32)
    if value.lanes != UNIFORM:
        if op == "select":
            (true_low, true_high), (false_low, false_high) = split(args[1]), split(args[2])
            return select(args[0], true_low, false_low), select(args[0], true_high, false_high)
        if op in ("add", "sub", "and", "or", "xor", "shl", "lshr", "ashr"):
            return _operate_on_halves(op, *split(args[0]), *split(args[1]))
    return U32.node("low", value), U32.node("high", value)


def _operate_on_halves(op: str, low: U32, high: U32, other_low: U32, other_high: U32) -> tuple[U32, U32]:
    if op == "add":
        total = low + other_low
        return total, high + other_high + (total < low).to(U32)
    if op == "sub":
        return low - other_low, high - other_high - (low < other_low).to(U32)
    if op in ("and", "or", "xor"):
        return low._arithmetic(op, other_low), high._arithmetic(op, other_high)
    count = other_low
    within = count < 32
    if op == "shl":
        moved = low << count
        return select(within, moved, 0), select(within, (high << count) | (low >> 1 >> ~count), moved)
    top = high.view(I32 if op == "ashr" else U32)
    moved, fill = (top >> count).view(U32), (top >> 31 >> 1).view(U32)
    return select(within, (low >> count) | (high << 1 << ~count), moved), select(within, moved, fill)


def _compare_halves(relation: str, left: Int, right: Int) -> Bool:
    (left_low, left_high), (right_low, right_high) = split(left), split(right)
    kind = I32 if left.signed else U32
    decided_low = (left_high == right_high) & left_low._compare(relation, right_low)
    if relation == "eq":
        return decided_low
    return left_high.view(kind)._compare(relation[0] + "t", right_high.view(kind)) | decided_low


class Float(Number):
    """IEEE 754 arithmetic that keeps denormals. Which NaN an operation returns is left to the host."""

    __slots__ = ()
    fraction_bits: ClassVar[int]
    _struct_format: ClassVar[str]

    @classmethod
    def _encode(cls, number: float) -> int:
        return int.from_bytes(struct.pack(cls._struct_format, number)[-cls.width // 8 :], "little")

    @classmethod
    def bias(cls) -> int:
        return (1 << (cls.width - cls.fraction_bits - 2)) - 1

    @property
    def bits(self) -> Int:
        return self.view(UNSIGNED[self.width])

    def _operate(self, op: str, *others: Self | float) -> Self:
        return self.node(op, self, *map(self.of, others))

    def _arithmetic(self, op: str, other: Self | float) -> Self:
        return self._operate("f" + op, other)

    def _compare(self, relation: str, other: Self | float) -> Bool:
        return Bool.node("fcmp", self, self.of(other), detail="o" + relation)

    def __truediv__(self, other: Self | float) -> Self:
        return self._arithmetic("div", other)

    def __rtruediv__(self, other: float) -> Self:
        return self.of(other) / self

    def __neg__(self) -> Self:
        return (self.bits ^ (1 << (self.width - 1))).view(type(self))

    def __abs__(self) -> Self:
        return (self.bits & ((1 << (self.width - 1)) - 1)).view(type(self))

    def copysign(self, other: Self) -> Self:
        return (abs(self).bits | (other.bits & (1 << (self.width - 1)))).view(type(self))

    def fma(self, factor: Self | float, addend: Self | float) -> Self:
        """self * factor + addend, rounded once."""
        return self._operate("fma", factor, addend)

    def sqrt(self) -> Self:
        return self._operate("sqrt")

    def floor(self) -> Self:
        return self._operate("floor")

    def ceil(self) -> Self:
        return self._operate("ceil")

    def trunc(self) -> Self:
        return self._operate("ftrunc")

    def round_even(self) -> Self:
        return self._operate("roundeven")

    def is_nan(self) -> Bool:
        return self != self

    def is_zero(self) -> Bool:
        return self._compare("eq", 0.0)

    def is_infinite(self) -> Bool:
        return abs(self) == float("inf")

    def is_negative(self) -> Bool:
        """Whether the sign bit is set, even on a zero or a NaN."""
        return self.view(SIGNED[self.width]) < 0

    def flushed(self) -> Self:
        """A denormal becomes a zero of the same sign."""
        sign = 1 << (self.width - 1)
        exponent = self.bits & (sign - (1 << self.fraction_bits))
        return select(exponent == 0, self.bits & sign, self.bits).view(type(self))

    def to(self, kind: type[NumberT]) -> NumberT:
        """Round once to another float; or cut toward zero to an integer, saturating, with NaN as zero."""
        if isinstance(self, kind):
            return self
        if issubclass(kind, Int):
            return _float_to_int(self, kind).view(kind)
        if issubclass(kind, Half):
            return kind.narrow(self.to(F32) if self.width <= 32 else _narrow_to_odd(self.to(F64)))
        return kind.node("fpext" if kind.width > self.width else "fptrunc", self)


class F32(Float):
    __slots__ = ()
    width, fraction_bits, _struct_format = 32, 23, "<f"


class F64(Float):
    __slots__ = ()
    width, fraction_bits, _struct_format = 64, 52, "<d"


class Half(Float):
    """A 16-bit float. Hosts have no arithmetic for these, so it is done wider and rounded back."""

    __slots__ = ()
    width = 16

    @classmethod
    def narrow(cls, value: F32) -> Self:
        raise NotImplementedError

    def widen(self) -> F32:
        raise NotImplementedError

    def _operate(self, op: str, *others: Self | float) -> Self:
        # F32 has over twice the precision, so rounding twice is harmless for all but fma.
        return self.narrow(self.widen()._operate(op, *(self.of(other).widen() for other in others)))

    def _compare(self, relation: str, other: Self | float) -> Bool:
        return self.widen()._compare(relation, self.of(other).widen())

    def to(self, kind: type[NumberT]) -> NumberT:
        return self if isinstance(self, kind) else self.widen().to(kind)


class F16(Half):
    __slots__ = ()
    fraction_bits, _struct_format = 10, "<e"

    @classmethod
    def narrow(cls, value: F32) -> Self:
        return cls.node("to_half", value)

    def widen(self) -> F32:
        return F32.node("from_half", self)

    def fma(self, factor: Self | float, addend: Self | float) -> Self:
        product = self.widen() * self.of(factor).widen()  # exact
        return self.narrow(add_to_odd(product, self.of(addend).widen()))


class BF16(Half):
    __slots__ = ()
    fraction_bits, _struct_format = 7, "<f"

    @classmethod
    def narrow(cls, value: F32) -> Self:
        bits = value.view(U32)
        rounded = bits + 0x7FFF + ((bits >> 16) & 1)
        return (select(value.is_nan(), bits | 0x400000, rounded) >> 16).to(U16).view(cls)

    def widen(self) -> F32:
        return (self.bits.to(U32) << 16).view(F32)

    def fma(self, factor: Self | float, addend: Self | float) -> Self:
        product = self.to(F64) * self.of(factor).to(F64)  # exact, and F32 lacks the range
        return add_to_odd(product, self.of(addend).to(F64)).to(type(self))


def add_to_odd(left: FloatT, right: FloatT) -> FloatT:
    """A sum whose last bit is set if it is inexact, so that narrowing it rounds as the exact sum would."""
    total = left + right
    right_part = total - left
    error = (left - (total - right_part)) + (right - right_part)
    return _make_odd(total, abs(error) > 0.0, error.is_negative() ^ total.is_negative())


def _narrow_to_odd(value: F64) -> F32:
    near = value.to(F32)
    back = near.to(F64)
    return _make_odd(near, (back < value) | (back > value), abs(back) > abs(value))


def _make_odd(rounded: FloatT, inexact: Bool, too_far_out: Bool) -> FloatT:
    bits = rounded.bits
    return select(inexact, (bits - too_far_out.to(type(bits))) | 1, bits).view(type(rounded))


def _float_to_int(value: Float, kind: type[Int]) -> Int:
    # The host's conversion is undefined out of range, so it only sees values that fit.
    too_big = value >= float(kind.largest() + 1)
    too_small = value <= float(kind.smallest())
    safe = select(too_big | too_small | value.is_nan(), value.of(0.0), value)
    wide = kind if kind.width >= 32 else I32
    whole = wide.node("fptosi" if wide.signed else "fptoui", safe).to(kind)
    return select(too_big, kind(kind.largest()), select(too_small, kind(kind.smallest()), whole))
