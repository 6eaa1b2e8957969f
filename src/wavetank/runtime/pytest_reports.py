"""Checks that a test runner puts on every Triton launch, whichever `emulate` block or thread makes it."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from wavetank.checks.findings import Findings
from wavetank.runtime.options import LaunchOptions
from wavetank.runtime.run import Run

CHECK_OPTIONS = ("check", "suppressions")


@dataclass
class Charge:
    """A launch's findings, which someone has to answer for."""

    findings: Findings
    is_shared: bool  # it was made for many tests, or for none
    was_read: bool = False


@dataclass(eq=False)
class Supervisor:
    charges: deque[Charge]
    options: Mapping[str, Any]  # any of CHECK_OPTIONS, for blocks that do not set them
    defaults: LaunchOptions  # the whole run's checks, and its suppressions, which add to a test's own
    checks_by_default: bool
    is_shared: bool

    def launch(self, launch: Callable[[LaunchOptions], Run], options: LaunchOptions, checks: Mapping[str, Any]) -> Run:
        """`checks` has those of CHECK_OPTIONS that the block has set."""
        chosen = {**self.options, **checks}
        was_asked_for = "check" in chosen
        if not chosen.setdefault("check", self.checks_by_default and self.defaults.check):
            chosen["suppressions"] = None  # they were written for the checks that are now off
        options = options.updated(**chosen)
        if options.check and (shared := self.defaults.suppressions):
            options = options.updated(suppressions=shared.joined(options.suppressions))
        run = launch(options)
        if not run.findings:
            return run
        charge = Charge(run.findings, self.is_shared)
        self.charges.append(charge)
        return _noting_reads(run, charge) if was_asked_for else run


def _noting_reads(run: Run, charge: Charge) -> Run:
    """Code that asks for checks, and then reads the findings, judges them itself."""

    class Watched(Run):
        def __getattribute__(self, name: str) -> Any:
            charge.was_read |= name == "findings"
            return super().__getattribute__(name)

        def __repr__(self) -> str:
            return repr(run)

    return Watched(**vars(run))


_supervisors: list[Supervisor] = []


def current_supervisor() -> Supervisor | None:
    return next(reversed(_supervisors), None)


@contextmanager
def supervised_by(supervisor: Supervisor) -> Iterator[None]:
    _supervisors.append(supervisor)
    try:
        yield
    finally:
        _supervisors.remove(supervisor)
