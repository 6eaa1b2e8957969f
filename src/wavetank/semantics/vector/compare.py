"""Comparisons. Clamp only makes one raise an exception flag, and those are not kept."""

from collections.abc import Callable

from wavetank.semantics.values import U16, U32, Bool, FloatT, Number, NumberT, select
from wavetank.semantics.vector.float_rules import is_signalling, smallest_normal
from wavetank.semantics.vector.frame import instruction
from wavetank.semantics.vector.site import Denormals

Relation = Callable[[Number, Number], Bool]

_INTEGERS = "{i,u}{16,32,64}"
_FLOATS = "f{16,32,64}"

_ORDERINGS: dict[str, Relation] = {
    "f": lambda left, right: Bool(False),
    "lt": lambda left, right: left < right,
    "eq": lambda left, right: left == right,
    "le": lambda left, right: left <= right,
    "gt": lambda left, right: left > right,
    "ge": lambda left, right: left >= right,
}
_FLOAT_RELATIONS: dict[str, Relation] = {
    **_ORDERINGS,
    "lg": lambda left, right: (left < right) | (left > right),
    "o": lambda left, right: (left == left) & (right == right),
}
_FLOAT_OPPOSITES = {"f": "{t,tru}", "o": "u"}
_INTEGER_OPPOSITES = {"f": "t", "eq": "ne"}


def _define(name: str, types: str, relation: Relation, *, negated: bool = False) -> None:
    @instruction(f"v_cmp_{name}_{types}", ignores=("clamp",))
    @instruction(f"v_cmpx_{name}_{types}", ignores=("clamp",), writes_exec=True)
    def compare(left: NumberT, right: NumberT) -> Bool:
        return ~relation(left, right) if negated else relation(left, right)


for _name, _relation in _FLOAT_RELATIONS.items():
    _define(_name, _FLOATS, _relation)
    _define(_FLOAT_OPPOSITES.get(_name, f"n{_name}"), _FLOATS, _relation, negated=True)

for _name, _relation in _ORDERINGS.items():
    _define(_name, _INTEGERS, _relation)
    if _name in _INTEGER_OPPOSITES:
        _define(_INTEGER_OPPOSITES[_name], _INTEGERS, _relation, negated=True)


@instruction(f"v_cmp_class_{_FLOATS}", denormals=Denormals.KEPT)
@instruction(f"v_cmpx_class_{_FLOATS}", denormals=Denormals.KEPT, writes_exec=True)
def is_in_class(value: FloatT, classes: U16) -> Bool:
    """Bits 0 and 1 stand for signalling and quiet NaNs, and 2 to 9 for the classes from -infinity up to +infinity."""
    magnitude = abs(value)
    size = (magnitude > 0.0).to(U32) + (magnitude >= smallest_normal(type(value))).to(U32) + value.is_infinite().to(U32)
    number_class = select(value.is_negative(), 5 - size, 6 + size)
    return classes.to(U32).bit(select(value.is_nan(), (~is_signalling(value)).to(U32), number_class))
