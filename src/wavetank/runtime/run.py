"""The result of a launch."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING

from wavetank.checks.findings import Findings

if TYPE_CHECKING:
    from wavetank.profile.report import Profile


@dataclass(frozen=True)
class Run:
    """What a launch did."""

    instructions: int  # wave instructions executed
    seconds: float  # host time
    findings: Findings = field(default_factory=Findings)
    profile: "Profile | None" = None
    _dispatches: InitVar[Sequence["Run"]] = ()  # if it took several; `fields` and `asdict` show only the four above

    def __post_init__(self, _dispatches: Sequence["Run"]) -> None:
        vars(self)["_dispatches"] = _dispatches

    @property
    def dispatches(self) -> "list[Run]":
        """One run for each dispatch of the launch."""
        return list(vars(self)["_dispatches"]) or [self]
