"""How labels follow bytes through the operations that move them about, worked out from an instruction's graph.

An exact label lasts only while its byte is unchanged. A loose one also survives the integer arithmetic with which
kernels round, negate and repack floats.
"""

from abc import ABC, abstractmethod
from typing import Any

from wavetank.semantics.lanes import pull, push, rearrange
from wavetank.semantics.minifloats import Conversion
from wavetank.semantics.values import U8, UNSIGNED, Bool, Value, join, select, split

_FLOAT_ARITHMETIC = {"fadd", "fsub", "fmul", "fdiv", "fma", "sqrt", "floor", "ceil", "ftrunc", "roundeven"}
WIDENINGS = {"fpext", "from_half"}
FLOAT_CONVERSIONS = {"fptrunc", "to_half", "fptosi", "fptoui", "sitofp", "uitofp", *WIDENINGS}


def bits_of(value: Value) -> Any:
    return value.view(UNSIGNED[value.width])


def is_clear(labels: Value) -> bool:
    """Whether that is known before the kernel runs."""
    return labels.known == 0


def each_byte(value: Value, byte: int) -> int:
    return int.from_bytes(bytes([byte]) * (value.width // 8))


def top_bit_mask(bits: Any) -> Any:
    """0xFF for each byte whose top bit is set."""
    tops = bits & each_byte(bits, 0x80)
    return tops | tops - (tops >> 7)


def nonzero_mask(bits: Any) -> Any:
    low = each_byte(bits, 0x7F)
    return top_bit_mask((bits & low) + low | bits)


def merged(first: Any, second: Any) -> Any:
    """Byte by byte, the first's label if it has one."""
    return first | second if is_clear(first) or is_clear(second) else first | second & ~nonzero_mask(first)


def byte_of(labels: Any, number: int) -> U8:
    byte: U8 = U8(0) if is_clear(labels) else (labels >> 8 * number).to(U8)
    return byte


def top_byte(labels: Any) -> U8:
    return byte_of(labels, labels.width // 8 - 1)


def largest_byte(labels: Any) -> U8:
    largest = byte_of(labels, 0)
    for number in range(1, 0 if is_clear(labels) else labels.width // 8):
        largest = largest.max(byte_of(labels, number))
    return largest


class Labels(ABC):
    """Values that have not been declared, and depend on none that has, have none."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Value, Any]] = {}  # holding the value keeps its id unique

    def declare(self, value: Value, labels: Value) -> None:
        self._known[id(value)] = value, labels

    def of(self, value: Value) -> Any:
        """Unsigned, and as wide as the value. This may emit code, so nothing may have been stored yet."""
        if id(value) not in self._known:
            self.declare(value, self._work_out(value))
        return self._known[id(value)][1]

    @abstractmethod
    def _loose(self, labels: Any) -> Any:
        """Those of the labels that are."""

    @abstractmethod
    def _of_float_operation(self, node: Value) -> Any: ...

    @abstractmethod
    def _of_decoded(self, node: Value, conversion: Conversion) -> Any: ...

    @abstractmethod
    def _of_encoded(self, node: Value, conversion: Conversion) -> Any: ...

    def _of_selection(self, node: Value, if_true: Any, if_false: Any) -> Any:
        return select(node.args[0], if_true, if_false)

    def _work_out(self, node: Value) -> Any:
        op, args, kind = node.op, node.args, UNSIGNED[node.width]
        if isinstance(node.detail, Conversion):
            return (self._of_decoded if node.detail.is_decoding else self._of_encoded)(node, node.detail)
        if op in _FLOAT_ARITHMETIC or op in FLOAT_CONVERSIONS:
            return self._of_float_operation(node)
        if op in ("and", "or", "xor", "add", "sub", "smin", "smax", "umin", "umax"):
            return merged(self._surviving(node, *args), self._surviving(node, *reversed(args)))
        if op in ("select", "join"):
            labels = [self.of(each) for each in args[-2:]]
            if all(map(is_clear, labels)):
                return kind(0)
            return join(*labels) if op == "join" else self._of_selection(node, *labels)
        moves = ("view", "broadcast", "zext", "sext", "trunc", "low", "high", "shl", "lshr", "ashr")
        if op not in (*moves, "rearrange", "pull", "push") or isinstance(args[0], Bool) or is_clear(self.of(args[0])):
            return kind(0)
        return self._moved(node, self.of(args[0]))

    def _surviving(self, node: Value, operand: Value, other: Value) -> Any:
        labels = self.of(operand)
        if is_clear(labels):
            return labels
        if node.op.endswith(("min", "max")):
            return select(bits_of(node) == bits_of(operand), labels, 0)
        loose = self._loose(labels)
        exact = (labels ^ loose) & ~nonzero_mask(bits_of(node) ^ bits_of(operand)) if loose is not labels else 0
        if node.op == "and":  # a mask that leaves only the sign, or nothing, leaves no number
            loose &= nonzero_mask(bits_of(other) & each_byte(other, 0x7F))
        return loose | exact

    def _moved(self, node: Value, labels: Any) -> Any:
        op, args = node.op, node.args
        if op in ("low", "high"):
            return split(labels)[op == "high"]
        if op == "rearrange":
            return rearrange(labels, node.detail)
        if op == "pull":
            return pull(labels, args[1])
        if op == "push":
            return push(labels, *args[1:])
        if op not in ("shl", "lshr", "ashr"):
            return labels.to(UNSIGNED[node.width])

        def shifted(value: Any, count: Any) -> Any:
            return value << count if op == "shl" else value >> count

        count = bits_of(args[1])
        if count.known is not None and count.known % 8 == 0:
            return shifted(labels, count)
        # Each byte now lies across two.
        nearer = shifted(self._loose(labels), count & ~7)
        across = merged(nearer, shifted(nearer, 8)) if node.width > 8 else nearer
        return select(count & 7 == 0, shifted(labels, count), across)
