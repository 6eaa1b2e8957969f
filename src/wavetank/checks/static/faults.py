"""What a static check finds, before it is put into words for a user."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from wavetank.isa import Instruction


class Fault(NamedTuple):
    message: str
    instruction: Instruction
    other: Instruction | None = None
    fix: str | None = None


def insertion(lines: Sequence[str], before: Instruction) -> str:
    counted = [(line, len(list(repeats))) for line, repeats in groupby(lines)]
    text = " and ".join(line if count == 1 else f"{line}, {count} times," for line, count in counted)
    return f"{text} before {before.address:#x}"
