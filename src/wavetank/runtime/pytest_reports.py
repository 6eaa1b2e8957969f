"""Checks that a test runner puts on every Triton launch, whichever `emulate` block or thread makes it."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wavetank.checks.findings import Findings
from wavetank.errors import KernelFault
from wavetank.runtime.options import LaunchOptions
from wavetank.runtime.run import Run

if TYPE_CHECKING:
    from wavetank.runtime.launch import KernelCall

CHECK_OPTIONS = ("check", "suppressions")


@dataclass
class Charge:
    """A launch's findings, which someone has to answer for."""

    findings: Findings
    is_shared: bool  # it was made for many tests, or for none
    was_read: bool = False


@dataclass
class SuiteRun:
    """What all of a test runner's supervisors share."""

    defaults: LaunchOptions  # the checks, and suppressions that add to a test's own
    checks_by_default: bool
    configs: int  # of an autotuned kernel, to try
    keeps_dumps: bool
    charges: deque[Charge] = field(default_factory=deque)  # not yet reported
    launches: Counter[str] = field(default_factory=Counter)  # that "ran", and that were "checked"
    unchecked: set[str] = field(default_factory=set)  # what limits kept from a verdict
    # Saves the test's first launch that went wrong, or else its latest, to a folder.
    save_dump: Callable[[Path], None] | None = None
    has_gone_wrong: bool = False

    def note_call(self, call: "KernelCall") -> None:
        if self.keeps_dumps and not self.has_gone_wrong:
            from wavetank.runtime.dump import copied_memory, save_dump

            self.save_dump = partial(save_dump, call=call, allocations=copied_memory(call))


@dataclass(eq=False)
class Supervisor:
    run: SuiteRun
    options: Mapping[str, Any]  # any of CHECK_OPTIONS, for blocks that do not set them
    is_shared: bool

    def options_for(self, options: LaunchOptions, checks: Mapping[str, Any]) -> LaunchOptions:
        """`checks` has those of CHECK_OPTIONS that the block has set."""
        chosen, suite = {**self.options, **checks}, self.run
        if not chosen.setdefault("check", suite.checks_by_default and suite.defaults.check):
            chosen["suppressions"] = None  # they were written for the checks that are now off
        options = options.updated(**chosen)
        if options.check and (shared := suite.defaults.suppressions):
            options = options.updated(suppressions=shared.joined(options.suppressions))
        return options

    def launch(
        self, launch: Callable[..., Run], options: LaunchOptions, checks: Mapping[str, Any], before: Iterable[object]
    ) -> Run:
        """`before` has the block's hooks."""
        options, suite = self.options_for(options, checks), self.run
        suite.launches.update(["ran", "checked"] if options.check else ["ran"])
        try:
            run = launch(options, [*before, suite.note_call])
        except KernelFault:
            suite.has_gone_wrong = True
            raise
        return self.charged(run, checks) if run.findings else run

    def charged(self, run: Run, checks: Mapping[str, Any]) -> Run:
        charge, self.run.has_gone_wrong = Charge(run.findings, self.is_shared), True
        self.run.charges.append(charge)
        return _noting_reads(run, charge) if "check" in {**self.options, **checks} else run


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
