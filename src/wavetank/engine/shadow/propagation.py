"""Which bits of a value are undefined, worked out from the graph that computes it.

A value's shadow has a bit set for each bit that depends on something never written. The rules are exact for logic,
shifts, selection, comparison and moves between lanes, since that is how kernels mask off what they do not need.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from wavetank.jit.expressions import bottom_up
from wavetank.semantics.lanes import ballot, lanes_of, pull, push, rearrange
from wavetank.semantics.values import U32, UNSIGNED, Bool, Int, Value, join, select, split

_LEAVES = ("constant", "fetch", "lookup")


def _kind(value: Value) -> Any:
    return Bool if isinstance(value, Bool) else UNSIGNED[value.width]


def _bits(value: Value) -> Any:
    return value.view(_kind(value))


def is_defined(shadow: Value) -> bool:
    """Whether that is known before the kernel runs."""
    return shadow.known == 0


def any_bit(shadow: Value) -> Bool:
    if isinstance(shadow, Bool):
        return shadow
    if shadow.known is not None:
        return Bool(shadow.known != 0)
    if shadow.op == "select" and shadow.args[1].known and is_defined(shadow.args[2]):
        condition: Bool = shadow.args[0]
        return condition
    flag: Bool = _bits(shadow) != 0
    return flag


def _spread(flag: Bool, value: Value) -> Any:
    return flag if isinstance(value, Bool) else select(flag, _kind(value)(-1), 0)


def _masked(shadow: Any, mask: Any) -> Any:
    return shadow if is_defined(shadow) else shadow & mask


def _and(node: Value, left: Any, right: Any) -> Any:
    a, b = map(_bits, node.args)
    return _masked(left, b | right) | _masked(right, a)


def _or(node: Value, left: Any, right: Any) -> Any:
    a, b = map(_bits, node.args)
    return _masked(left, ~b | right) | _masked(right, ~a)


def _carried(node: Value, left: Any, right: Any) -> Any:
    either = left | right
    return either | -either


def _multiplied(node: Value, left: Any, right: Any) -> Any:
    a, b = map(_bits, node.args)
    return select(((a | left) == 0) | ((b | right) == 0), _kind(node)(0), _carried(node, left, right))


def _shifted(node: Value, shadow: Any, amount: Any) -> Any:
    moved = shadow if is_defined(shadow) else shadow.node(node.op, shadow, _bits(node.args[1]))
    return moved | _spread(any_bit(amount), node)


def _compared(node: Value, left: Any, right: Any) -> Any:
    a, b = map(_bits, node.args)
    if node.detail == "eq":
        either = left | right
        return any_bit(either) & ((a ^ b) & ~either == 0)
    if node.detail.startswith("s"):
        a, b = (each ^ 1 << each.width - 1 for each in (a, b))
    # The answer is settled if it is the same at both extremes.
    extremes = ((a & ~left, b | right), (a | left, b & ~right))
    first, second = (Bool.node("icmp", *pair, detail="u" + node.detail[1:]) for pair in extremes)
    return first ^ second


def _selected(node: Value, condition: Bool, if_true: Any, if_false: Any) -> Any:
    chooser, a, b = node.args
    chosen = if_true if is_defined(if_true) and is_defined(if_false) else select(chooser, if_true, if_false)
    if is_defined(condition):
        return chosen
    if a.op in _LEAVES and b.op in _LEAVES:
        return select(condition, (_bits(a) ^ _bits(b)) | if_true | if_false, chosen)
    return chosen | _spread(condition, node)


def _pushed(node: Value, shadow: U32, target: U32, sending: Bool) -> Any:
    return push(shadow | _spread(any_bit(target) | sending, node), *node.args[1:])


def _same_operation(node: Value, shadow: Any) -> Any:
    return _kind(node).node(node.op, shadow)


_RULES: dict[str, Callable[..., Value]] = {
    "view": lambda node, shadow: shadow,
    "and": _and,
    "or": _or,
    "xor": lambda node, left, right: left | right,
    "add": _carried,
    "sub": _carried,
    "mul": _multiplied,
    **dict.fromkeys(("shl", "lshr", "ashr"), _shifted),
    **dict.fromkeys(("zext", "sext", "trunc", "bitreverse"), _same_operation),
    "icmp": _compared,
    "select": _selected,
    "join": lambda node, low, high: join(low, high),
    "low": lambda node, whole: split(whole)[0],
    "high": lambda node, whole: split(whole)[1],
    "ballot": lambda node, shadow: ballot(shadow, node.width),
    "lanes_of": lambda node, shadow: lanes_of(shadow),
    "rearrange": lambda node, shadow: rearrange(shadow, node.detail),
    "pull": lambda node, shadow, lane: pull(shadow, node.args[1]) | _spread(any_bit(lane), node),
    "push": _pushed,
}


def _wholly(node: Value, *shadows: Value) -> Any:
    """For arithmetic in which any bit can affect any other."""
    flags = {id(flag): flag for flag in map(any_bit, shadows)}
    return _spread(reduce(Bool.__or__, flags.values()), node)


class Shadows:
    """Values that have not been declared, and depend on none that has, are defined."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Value, Any]] = {}  # holding the value keeps its id unique

    def declare(self, value: Value, shadow: Value) -> None:
        self._known[id(value)] = value, shadow

    def of(self, value: Value) -> Any:
        """A Bool for a Bool, and otherwise unsigned bits."""
        known = self._known
        for node, arguments in bottom_up(value, known):
            shadows = [known[id(each)][1] for each in arguments]
            rule: Callable[..., Value] = _RULES.get(node.op, _wholly)
            self.declare(node, _kind(node)(0) if all(map(is_defined, shadows)) else rule(node, *shadows))
        return known[id(value)][1]

    def undefined(self, *values: Int | Bool) -> Bool:
        return reduce(Bool.__or__, (any_bit(self.of(value)) for value in values))
