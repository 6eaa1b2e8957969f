"""The stream-race check in torch's terms: its memory, its advice, and who is told."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary, ref

from wavetank.checks.findings import Finding, FindingLog, Findings, Site
from wavetank.checks.streams.accesses import Access, Operation, Party
from wavetank.checks.streams.order import Order, Stamp, Timeline
from wavetank.checks.streams.races import Race, StreamRaces
from wavetank.pytorch import state
from wavetank.pytorch.user_lines import at, site_of, user_line
from wavetank.runtime.options import DEFAULT_OPTIONS, LaunchOptions
from wavetank.runtime.pytest_reports import current_supervisor
from wavetank.runtime.run import Run

_VERDICTS_BETWEEN_SWEEPS = 64
_RECORD_STREAM = (
    "the first tensor was freed while {earlier} could still be using it, and torch gave its memory to the second; "
    "call the first's record_stream() with that stream, or before it is freed make its own stream wait for that one"
)
_WAIT_IN_CAPTURE = "in the capture, make the second's stream wait for the first's, with wait_stream() or an event"
_WAIT = (
    "between the two, make {later} wait for {earlier}: call its wait_stream(), or its wait_event() with an event "
    "that is recorded after the first"
)


@dataclass(eq=False)
class TensorMemory:
    """A block of torch's caching allocator, which holds one tensor's storage after another."""

    address: int
    size: int
    line: str  # that made the tensor
    stream: int | None  # the one that may take it again as soon as it is freed
    granules: "ref[Any]"  # once they have gone, nothing can touch it
    reused: int = 0  # the tick at which it last was
    users: dict[Timeline | None, Stamp] = field(default_factory=dict)  # the latest on each

    @property
    def name(self) -> str:
        return f"a tensor of {self.size:,} bytes{f', made{at(self.line)}' if self.line else ''}"


class PythonOperation(Operation):
    """One of torch's operators, or a Triton launch."""


class Races(StreamRaces):
    """HIP's runtime may share it. The races that concern torch or Triton are then kept from it, in `found`."""

    def __init__(self, order: Order) -> None:
        super().__init__(order)
        self.found: list[Finding] = []
        self._verdicts = self._next_sweep = 0
        self._lines = WeakKeyDictionary[Operation, str]()  # those that called HIP

    def add(self, operation: Operation) -> None:
        if not isinstance(operation, PythonOperation):
            line = user_line() if state.this_thread.replayed_line is None else state.this_thread.replayed_line
            self._lines[operation] = line
            operation.name = re.sub(r"(?=( in a graph)? on )", lambda _: at(line), operation.name, count=1)
        super().add(operation)

    def judge(self) -> list[Race]:
        for operation in self._unjudged:
            if operation.accesses:
                operation.accesses = [_on_tensor(each, operation.stamp) for each in operation.accesses]
        races = super().judge()
        self.found += [self._finding(race) for race in races if _is_ours(race)]
        return [race for race in races if not _is_ours(race)]

    def _finding(self, race: Race) -> Finding:
        placed = race._replace(earlier=self._placed(race.earlier), later=self._placed(race.later))
        return placed.finding(_fix(race), race.later.access.memory)

    def _placed(self, party: Party) -> Party:
        """Code that has no debug information is known by the line of Python that led to it."""

        def site_at(address: int) -> Site:
            site, line = party.access.site_at(address), self._lines.get(party.operation)
            return site if site.stack or not line else replace(site_of(site.instruction, line), address=site.address)

        return party._replace(access=party.access._replace(site_at=site_at))

    def start_afresh(self) -> None:
        """Each test gets its own findings, though another had them too."""
        super()._forget()
        self._reported.clear()

    def _forget(self) -> None:
        """It looks at all that is remembered, and there is a verdict after every operation."""
        self._verdicts += 1
        if self._handoffs or self._verdicts >= self._next_sweep:
            super()._forget()
            for memory in [each for each in self._history if isinstance(each, TensorMemory)]:
                if memory.granules() is None:
                    del self._history[memory]
            self._next_sweep = self._verdicts + _VERDICTS_BETWEEN_SWEEPS + len(self._history)


def _on_tensor(access: Access, stamp: Stamp) -> Access:
    """HIP knows a tensor as a block that was lent to it."""
    memory = getattr(getattr(access.memory, "block", None), "memory", access.memory)
    if isinstance(memory, TensorMemory):
        memory.users[stamp.timeline] = stamp
    return access._replace(memory=memory)


def _is_ours(race: Race) -> bool:
    is_from_python = any(isinstance(each.operation, PythonOperation) for each in race[:2])
    return not race.later.is_host and (is_from_python or isinstance(race.later.access.memory, TensorMemory))


def _fix(race: Race) -> str:
    earlier, later, memory = race.earlier.operation, race.later.operation, race.later.access.memory
    fix = (
        _WAIT_IN_CAPTURE if earlier.is_in_graph and later.is_in_graph and _stream(earlier) == _stream(later) else _WAIT
    )
    if isinstance(memory, TensorMemory) and earlier.stamp.submitted < memory.reused:
        fix = _RECORD_STREAM
    return fix.format(earlier=_stream(earlier), later=_stream(later))


def _stream(operation: Operation) -> str:
    return operation.name.rpartition(" on ")[2]


@dataclass(eq=False)
class Watcher:
    """`wavetank exec` or an `emulate` block, which says what is checked and takes the findings that have no launch."""

    options: LaunchOptions
    checks: Mapping[str, Any]  # as in an Emulation
    report: Callable[[Run], None]


on_unchecked: list[Callable[[str], None]] = []  # the command's
watchers: list[Watcher] = []  # the command's is first, and the innermost block's last
_NOBODY = Watcher(DEFAULT_OPTIONS, {}, lambda run: None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    watchers.append(watcher)
    try:
        yield
    finally:
        watchers.remove(watcher)


def current_watcher() -> Watcher:
    return watchers[-1] if watchers else _NOBODY


def current_options() -> LaunchOptions:
    watcher, supervisor = current_watcher(), current_supervisor()
    return supervisor.options_for(watcher.options, watcher.checks) if supervisor else watcher.options


def logged(findings: Iterable[Finding], options: LaunchOptions) -> Findings:
    log = FindingLog(options.check, options.suppressions, is_one_launch=False)
    for finding in findings:
        log.add(finding)
    return log.findings()


def note_unchecked(message: str) -> None:
    """A limit has kept a check from a verdict."""
    if supervisor := current_supervisor():
        supervisor.run.unchecked.add(message)
    for note in on_unchecked:
        note(message)


def report(findings: Iterable[Finding]) -> None:
    """As a run of no instructions."""
    if (found := list(findings)) and (kept := logged(found, current_options())):
        run, watcher, supervisor = Run(0, 0.0, kept), current_watcher(), current_supervisor()
        watcher.report(supervisor.charged(run, watcher.checks) if supervisor else run)
