"""Carrying what a hazard depends on along every path."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from wavetank.asm.hazards.rule import Basis
from wavetank.asm.hazards.views import HazardView
from wavetank.isa import Instruction

State = TypeVar("State")


@dataclass(eq=False, slots=True)
class HazardStep:
    """An instruction at its position in the graph."""

    instruction: Instruction
    view: HazardView
    position: int  # in its block


# Takes the second instruction, the first, a message, the remedy and the basis.
Report = Callable[[HazardStep, HazardStep, str, Sequence[str], Basis], None]


class Tracker(ABC, Generic[State]):
    """A forward analysis. After reporting a hazard it carries on as if the remedy were there."""

    start: State

    @abstractmethod
    def run(self, state: State, steps: Sequence[HazardStep], report: Report) -> State: ...

    @abstractmethod
    def join(self, one: State, other: State) -> State: ...

    def after_skipped_jump(self, state: State) -> State:
        """Once an s_cbranch has been taken that an s_branch follows."""
        return state

    @property
    def after_outside_code(self) -> State:
        """Once a function outside the graph has returned, or has called one inside."""
        return self.start
