"""What a static check is given, and what it finds."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from wavetank.asm.cfg.graph import Graph
from wavetank.binary import CodeObject, KernelInfo
from wavetank.isa import Instruction


class Subject(NamedTuple):
    code: CodeObject
    kernel: KernelInfo
    graph: Graph
    strict: bool
    is_launch: bool = False  # the graph has only the paths that a launch took


class Fault(NamedTuple):
    message: str
    instruction: Instruction
    other: Instruction | None = None
    fix: str | None = None


Check = Callable[[Subject], Iterable[Fault]]
CHECKS: dict[Check, str] = {}  # with the kind of each one's findings


def register_check(kind: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        CHECKS[check] = kind
        return check

    return register


def insertion(lines: Sequence[str], before: Instruction) -> str:
    counted = [(line, len(list(repeats))) for line, repeats in groupby(lines)]
    text = " and ".join(line if count == 1 else f"{line}, {count} times," for line, count in counted)
    return f"{text} before {before.address:#x}"
