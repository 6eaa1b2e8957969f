"""Scalar bitwise logic, and its forms that work on EXEC."""

from collections.abc import Callable
from typing import Any

from wavetank.isa import Instruction
from wavetank.semantics.operands import EXEC, read, write
from wavetank.semantics.registry import procedure
from wavetank.semantics.scalar.frame import scalar, suffix_kind
from wavetank.semantics.values import Int, IntT
from wavetank.semantics.wave import Wave

Logic = Callable[[Any, Any], Any]

_INVERTING_RIGHT: dict[str, Logic] = {
    "and{n2,_not1}": lambda left, right: left & ~right,
    "or{n2,_not1}": lambda left, right: left | ~right,
}
_INVERTING_LEFT: dict[str, Logic] = {
    "and{n1,_not0}": lambda left, right: ~left & right,
    "or{n1,_not0}": lambda left, right: ~left | right,
}
_SYMMETRIC: dict[str, Logic] = {
    "and": lambda left, right: left & right,
    "or": lambda left, right: left | right,
    "xor": lambda left, right: left ^ right,
    "nand": lambda left, right: ~(left & right),
    "nor": lambda left, right: ~(left | right),
    "xnor": lambda left, right: ~(left ^ right),
}


@scalar("s_not_b{32,64}", scc_if_nonzero=True)
def invert(value: IntT) -> IntT:
    return ~value


def _define_plain(name: str, logic: Logic) -> None:
    @scalar(f"s_{name}_b{{32,64}}", scc_if_nonzero=True)
    def combine(left: IntT, right: IntT) -> IntT:
        result: IntT = logic(left, right)
        return result


def _define_on_exec(name: str, logic: Logic) -> None:
    forms = "{save,wr}" if name.startswith("and{") else "save"

    @procedure(f"s_{name}_{forms}exec_b{{32,64}}")
    def combine_with_exec(wave: Wave, instruction: Instruction) -> None:
        kind = suffix_kind(instruction)
        before: Int = wave.exec if kind.width == wave.size else read(wave, EXEC, kind)
        after = logic(read(wave, instruction.sources[0], kind), before)
        write(wave, EXEC, after)
        write(wave, instruction.destinations[0], before if "saveexec" in instruction.mnemonic else after)
        wave.set_scc(after != 0)


for _name, _logic in (_SYMMETRIC | _INVERTING_RIGHT).items():
    _define_plain(_name, _logic)
for _name, _logic in (_SYMMETRIC | _INVERTING_RIGHT | _INVERTING_LEFT).items():
    _define_on_exec(_name, _logic)
