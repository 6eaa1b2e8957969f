"""The stream-race check: two accesses to one byte, not both reads or both atomics, with nothing to order them.

Flags order operations too, and only their accesses show that. So a verdict waits until all that was submitted has run.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from wavetank.checks.findings import Finding
from wavetank.checks.streams.accesses import (
    ACQUIRES,
    PLAIN_WRITES,
    READS,
    RELEASES,
    WRITES,
    Access,
    HostAccesses,
    Memory,
    Mode,
    Operation,
    Party,
)
from wavetank.checks.streams.history import History
from wavetank.checks.streams.order import Order, Stamp, Timeline, happens_before
from wavetank.checks.streams.spans import NO_SPANS, Spans

_WIDEST_FLAG = 8
# Of one mode and timeline. Each is a race or a synchronisation, so more would add nothing but time.
_MOST_OVERLAPS = 256
_ATOMIC = RELEASES | ACQUIRES
_VERBS = dict.fromkeys(READS, "read") | dict.fromkeys(PLAIN_WRITES, "written") | dict.fromkeys(RELEASES, "updated")
_VERBS |= {Mode.ALLOCATE: "allocated", Mode.FREE: "freed", Mode.DEVICE_ATOMIC: "updated"}


class Race(NamedTuple):
    earlier: Party  # in the order of submission; the host is always the later
    later: Party
    spans: Spans
    partners: Sequence[Stamp] = ()  # the host may have raced with one of these instead, so none must be ordered

    def finding(self, fix: str, memory: Memory) -> Finding:
        """`memory` is the allocation, or a part of it that has a better name."""
        address, last = int(self.spans.starts[0]), int(self.spans.ends[0]) - 1
        first, second = (f"{_VERBS[each.access.mode]} by {each.operation.name}" for each in self[:2])
        first += " or another operation" * bool(self.partners)
        part = f"byte {address - memory.address:,}"
        if self.later.is_host and self.later.access.mode is Mode.READ:  # how is not known, and perhaps not which byte
            if last > address:
                part = f"one of bytes {address - memory.address:,} to {last - memory.address:,}"
            second = f"touched by {self.later.operation.name}"
        message = f"nothing orders two accesses to {memory.name}: {part} is {first} and {second}"
        there, here = (each.access.site_at(address) for each in self[:2])
        kernel = self.later.operation.kernel or self.earlier.operation.kernel
        return Finding.at(here, "stream-race", message, kernel=kernel, other=there, fix=fix)


class StreamRaces:
    """Callers take turns."""

    def __init__(self, order: Order) -> None:
        self._order = order
        self._unjudged: list[Operation] = []
        self._host: list[HostAccesses] = []
        self._history: defaultdict[Memory, dict[tuple[Timeline | None, Mode], History]] = defaultdict(dict)
        self._handoffs: list[tuple[Stamp, Stamp]] = []  # the first sets a flag that the second reads
        self._reported: set[Hashable] = set()
        # Told of two unordered accesses, their common bytes, and whether those are a flag or an atomic variable;
        self.on_shared: Callable[[Party, Party, Spans, bool], None] = lambda *shared: None
        self.on_judged: Callable[[Sequence[tuple[Stamp, Stamp]]], None] = lambda handoffs: None  # and then of this

    @property
    def backlog(self) -> int:
        return len(self._unjudged) + len(self._host)

    def add(self, operation: Operation) -> None:
        self._unjudged.append(operation)

    def add_host(self, accesses: HostAccesses) -> None:
        self._host.append(accesses)

    def judge(self) -> list[Race]:
        """The new races among the operations that have run, and between them and the host."""
        done = [each for each in self._unjudged if each.accesses is not None]
        self._unjudged = [each for each in self._unjudged if each.accesses is None]
        # An operation that is still running may be what changed those bytes.
        host = [each for each in self._host if all(other.accesses is not None for other in each.running)]
        self._host = [each for each in self._host if any(other.accesses is None for other in each.running)]
        steps: list[Operation | HostAccesses] = [*done, *host]
        suspects: list[Race] = []
        for step in sorted(steps, key=_submitted):
            suspects += self._with_device(step) if isinstance(step, Operation) else self._with_host(step)
        races = [race for race in suspects if self._is_new(race)]
        self.on_judged(self._handoffs)
        self._forget()
        return races

    def _unordered(
        self, memory: Memory, stamp: Stamp, whole: Spans, part_for: Callable[[Mode], Spans]
    ) -> Iterator[Party]:
        """The earlier accesses that are not known to come before, and touch the part of `whole` for their mode."""
        low, high = (int(whole.starts[0]), int(whole.ends[-1])) if whole else (0, 0)
        for (_, mode), history in self._history.get(memory, {}).items():
            if history.low < high and low < history.high and (spans := part_for(mode)):
                found = history.not_before(stamp, spans)
                found = (each for each in found if not happens_before(stamp, each.operation.stamp))
                yield from islice(found, _MOST_OVERLAPS) if stamp.timeline or mode in _ATOMIC else found

    def _with_device(self, operation: Operation) -> Iterator[Race]:
        parties = [Party(operation, each) for each in operation.accesses or () if each.mode is not Mode.FLOAT_ATOMIC]
        for party in parties:
            memory, mode, spans, _ = party.access
            for other in self._unordered(memory, operation.stamp, spans, partial(_conflicting, party.access)):
                is_plain = mode not in _ATOMIC and other.access.mode not in _ATOMIC
                if is_plain and _key(other, party) in self._reported:
                    continue
                shared = spans.intersection(other.access.spans)
                handoffs = [pair for pair in ((other, party), (party, other)) if _is_handoff(*pair, shared)]
                self._handoffs += [(first.operation.stamp, then.operation.stamp) for first, then in handoffs]
                is_synchronization = bool(handoffs) or {mode, other.access.mode} <= _ATOMIC
                self.on_shared(other, party, shared, is_synchronization)
                if not is_synchronization:
                    yield Race(other, party, shared)
        for party in parties:
            histories, mode = self._history[party.access.memory], party.access.mode
            if (key := (operation.stamp.timeline, mode)) not in histories:
                histories[key] = History(keeps_repeats=mode in (Mode.EXCHANGE, Mode.POLL))
            histories[key].add(party)

    def _with_host(self, host: HostAccesses) -> Iterator[Race]:
        written, writers = host.changed, list[Party]()
        for operation in host.running:
            for access in operation.accesses or ():
                if written and access.memory is host.memory and access.mode in WRITES:
                    written = written.without(access.spans)
        seen = Spans.merged([host.suspected, host.touched])
        for party in self._unordered(
            host.memory, host.stamp, seen, lambda mode: written if mode is Mode.READ else seen
        ):
            operation, (_, mode, spans, _) = party
            if any(happens_before(each, operation.stamp) for each in host.callbacks):
                continue
            has_begun = operation.began < host.stamp.submitted
            if mode is Mode.DEVICE_ATOMIC:
                # Hosts do poll such counters. One that looks before the kernel begins, and then waits, does not.
                is_polling = has_begun or not any(happens_before(operation.stamp, each) for each in host.waits_for)
                if not (is_polling or written) and (shared := host.touched.covered_by(spans)):
                    yield Race(party, _host_party(host, Mode.READ), shared)
                continue
            # A host that was reading a word while it changed may have been waiting for it.
            saw_it_change = mode is Mode.WORD_WRITE and operation in host.running and spans.intersection(host.changed)
            if mode in _ATOMIC or saw_it_change:
                if spans.intersection(host.suspected):
                    self._handoffs += [(operation.stamp, host.stamp)] * (has_begun and mode not in READS)
                    self._handoffs += [(host.stamp, operation.stamp)] * (mode in ACQUIRES and _is_flag(party))
                if mode is not Mode.COHERENT_READ or _is_flag(party):
                    continue
            if shared := spans.intersection(written):
                yield Race(party, _host_party(host, Mode.WRITE), shared)
            elif shared := host.touched.covered_by(spans) if mode not in READS else NO_SPANS:
                yield Race(party, _host_party(host, Mode.READ), shared)
            elif mode in PLAIN_WRITES and host.touched.intersection(spans):
                writers.append(party)
        if len(writers) > 1 and not written:
            yield from _with_shared_page(host, writers)

    def _is_new(self, race: Race) -> bool:
        key, later = _key(race.earlier, race.later), race.later.operation.stamp
        if key in self._reported or any(
            self._is_handed(each, later) or self._is_handed(later, each)
            for each in (race.earlier.operation.stamp, *race.partners)
        ):
            return False
        self._reported.add(key)
        return True

    def _is_handed(self, start: Stamp, goal: Stamp) -> bool:
        """Whether a chain of flags puts one before the other."""
        reached, unused = [start], self._handoffs
        while reached:
            here, rest = reached.pop(), []
            for source, sink in reversed(unused):
                if not happens_before(here, source):
                    rest.append((source, sink))
                elif happens_before(sink, goal):
                    return True
                else:
                    reached.append(sink)
            unused = rest[::-1]
        return False

    def _forget(self) -> None:
        """What the host has waited for comes before all that is yet to be submitted."""
        for source, sink in self._handoffs:
            if sink.timeline is None:
                self._order.note_awaited([source], sink.awaited)
        horizon = min([*map(_submitted, self._unjudged), *map(_submitted, self._host)], default=self._order.tick())
        self._handoffs = [each for each in dict.fromkeys(self._handoffs) if each[0].awaited > horizon]
        for memory, lists in list(self._history.items()):
            for key, history in list(lists.items()):
                history.forget_awaited(horizon)
                if not history:
                    del lists[key]
            if not lists:
                del self._history[memory]


def _submitted(step: Operation | HostAccesses) -> int:
    return step.stamp.submitted


def _key(*parties: Party) -> Hashable:
    return frozenset((each.operation.origin, each.access.mode) for each in parties)


def _conflicting(access: Access, other: Mode) -> Spans:
    """Those of its bytes that an access in the other mode could race on."""
    is_harmless = Mode.DEVICE_ATOMIC in (access.mode, other) or (access.mode in READS and other in READS)
    return NO_SPANS if is_harmless else access.spans


def _is_flag(reader: Party) -> bool:
    """Data may be volatile too, but there is more of it."""
    return reader.access.mode is not Mode.COHERENT_READ or reader.access.spans.size <= 8 * _WIDEST_FLAG


def _is_handoff(writer: Party, reader: Party, shared: Spans) -> bool:
    written, read = writer.access.mode, reader.access.mode
    if written in RELEASES:
        return read in ACQUIRES
    # A copy, or a plain store, may set a flag.
    return written in PLAIN_WRITES and (
        read is Mode.POLL or (read is Mode.COHERENT_READ and shared.size <= _WIDEST_FLAG)
    )


def _with_shared_page(host: HostAccesses, writers: Sequence[Party]) -> Iterator[Race]:
    """Several operations may write a page between them, as the copies of an array's chunks do."""
    if pages := host.touched.covered_by(Spans.merged([each.access.spans for each in writers])):
        page = Spans(pages.starts[:1], pages.ends[:1])
        writers = [each for each in writers if each.access.spans.intersection(page)]
        first, *others = sorted(writers, key=lambda each: each.access.spans.intersection(page).starts[0])
        yield Race(first, _host_party(host, Mode.READ), page, [each.operation.stamp for each in others])


def _host_party(host: HostAccesses, mode: Mode) -> Party:
    return Party(Operation(host.stamp, "the host", None), Access(host.memory, mode, NO_SPANS, host.site_at))
