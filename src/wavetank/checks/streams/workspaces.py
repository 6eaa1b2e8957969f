"""Undefined values that a kernel stores to device memory, followed into the launches after it.

Such a store is no bug if the memory is a workspace: a split-K kernel stores whole tiles, and the next one drops the
spare rows. So its findings are held. They are withdrawn once later kernels have read what the launch wrote there and
made no use of those bytes, or have overwritten them. Anything else reports them.

A message that holds its own flag may be padded too, as RCCL's are. Its receiver polls it as it is stored, and a value
and its shadow do not change at one instant. So that cannot be followed, and gets no verdict.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from wavetank.binary import plain_name
from wavetank.checks.findings import Finding, identity
from wavetank.checks.streams.accesses import PLAIN_WRITES, READS, RELEASES, WRITES, Access, Memory, Mode
from wavetank.checks.streams.spans import NO_SPANS, Spans

_FROM_GLOBAL_MEMORY = "a value from unwritten device memory"
_WIDEST_LOAD = 16  # bytes; a message that holds its own flag fits in one
_SHORT_RUN = 64  # bytes; padding makes millions of these


class Reporter(Protocol):
    def findings(self, findings: Iterable[Finding]) -> None: ...

    def unchecked(self, message: str) -> None: ...

    def hold(self, findings: Iterable[Finding]) -> Callable[[], None]:
        """They are reported when the program ends, unless the function that comes back has been called."""


@dataclass(eq=False)
class _Garbage:
    """All that one set of causes has left in one allocation, so that a loop over its slices makes only one."""

    memory: Memory
    causes: list[Finding]
    spans: Spans = NO_SPANS
    unread: Spans = NO_SPANS  # the part for which the causes are held
    output: Spans = NO_SPANS  # that part, and whatever else its launches wrote to the allocation
    withdraw: Callable[[], None] = lambda: None

    def release(self) -> None:
        self.withdraw()
        self.unread, self.output, self.withdraw = NO_SPANS, NO_SPANS, lambda: None


class _Bytes(dict[Memory, Spans]):
    def add(self, accesses: Iterable[Access]) -> "_Bytes":
        for each in accesses:
            self[each.memory] = self[each.memory].union(each.spans) if each.memory in self else each.spans
        return self

    def part_of(self, memory: Memory, spans: Spans) -> Spans:
        return spans.intersection(self[memory]) if memory in self else NO_SPANS


@dataclass(eq=False)
class ConcurrentAccesses:
    """What other streams did during a launch. Until a launch ends, what it has stored counts as defined."""

    device: int | None
    read: _Bytes = field(default_factory=_Bytes)
    received_by_peers: _Bytes = field(default_factory=_Bytes)
    garbage: _Bytes = field(default_factory=_Bytes)


@dataclass(eq=False)
class _Padding:
    """Short runs of undefined bytes, which are in messages if other devices receive them along with defined ones."""

    causes: list[Finding]
    device: int | None
    unread: _Bytes
    withdraw: Callable[[], None]


class Workspaces:
    """Callers take turns."""

    def __init__(
        self,
        shadow_of: Callable[[Memory], NDArray[np.uint8] | None],
        is_private: Callable[[Memory], bool],  # so that every read of it is seen here
        takes_messages: Callable[[Memory], bool],
        reporter: Reporter,
    ) -> None:
        self._shadow_of, self._is_private, self._reporter = shadow_of, is_private, reporter
        self._takes_messages, self._padding = takes_messages, dict[Hashable, _Padding]()
        self._garbage: dict[Memory, dict[Hashable, _Garbage]] = {}
        self._running: set[ConcurrentAccesses] = set()

    def before_launch(self, device: int | None) -> ConcurrentAccesses:
        self._running.add(concurrent := ConcurrentAccesses(device))
        return concurrent

    def after_launch(
        self,
        concurrent: ConcurrentAccesses,
        findings: Sequence[Finding],
        accesses: Sequence[Access],
        stored: Sequence[Access],
        received: Sequence[Access],
        *,
        has_global_source: bool,
    ) -> None:
        """Report the launch's findings, or hold them. `stored` is its garbage, unless that had other uses too.

        `received` has those of its reads that may be of messages.
        Its findings cannot tell whether it used undefined global memory: one may be suppressed, or name another source.
        """
        self._running.discard(concurrent)
        causes = [each for each in findings if each.kind == "uninitialized"]
        reads = [each for each in accesses if each.mode in READS or each.mode in RELEASES]
        for each in reads:
            if too_soon := concurrent.garbage.part_of(each.memory, each.spans):
                self._report(self._touched_by([each._replace(spans=too_soon)]))
        sources = self._touched_by(reads) if has_global_source else []
        if sources:
            updated = _Bytes().add(stored or (each for each in accesses if each.mode in WRITES))
            has_own_source = any(self._may_read_unwritten(each, updated) for each in reads)
            causes = [each for each in causes if has_own_source or not _is_from_global_memory(each)]
            inherited = (cause for garbage in sources for cause in garbage.causes)
            causes = list({identity(each): each for each in (*inherited, *causes)}.values())
        is_held = bool(causes and stored) and all(self._can_follow(each, reads, concurrent) for each in stored)
        if awaited := [each for each in self._padding.values() if each.device != concurrent.device]:
            self._note_received(awaited, _Bytes().add(received))
        is_padding = bool(causes and stored) and not has_global_source and all(map(self._may_pad_message, stored))
        if is_padding:
            if (key := (_key(causes), concurrent.device)) not in self._padding:
                self._padding[key] = _Padding(causes, concurrent.device, _Bytes(), self._reporter.hold(causes))
            self._padding[key].unread.add(stored)
            self._note_received([self._padding[key]], concurrent.received_by_peers)
        if is_held or is_padding:
            self._reporter.findings(each for each in findings if each.kind != "uninitialized")
        else:
            self._report(sources)
            self._reporter.findings(each for each in findings if each.kind != "uninitialized" or each in causes)
        for each in reads:  # a kernel that masks its loads reads only what is beside the garbage
            for garbage in self._in(each.memory):
                if garbage.output.intersection(each.spans):
                    garbage.release()
        self._overwrite(accesses)
        for each in stored if is_held else ():
            self._hold(each, causes, accesses)
        for other in self._running:
            other.read.add(reads)
            other.received_by_peers.add(received if other.device != concurrent.device else ())
            other.garbage.add(stored if is_held else ())

    def before_transfer(self, accesses: Sequence[Access]) -> None:
        """A copy, a fill or a free. Garbage is not followed through copies, so one that takes any is its use."""
        reads = [each for each in accesses if each.mode in READS]
        self._report(self._touched_by(reads))
        self._overwrite(accesses)
        for running in self._running:
            running.read.add(reads)
        for each in accesses:
            if each.mode is Mode.FREE:  # a graph keeps its allocation, and starts it afresh
                self.note_freed(each.memory)

    def note_freed(self, memory: Memory) -> None:
        """What no kernel has read was no workspace."""
        self._report([each for each in self._in(memory) if each.unread])
        self._garbage.pop(memory, None)

    def note_shared(self, memory: Memory) -> None:
        """It is about to stop being private."""
        self._report(self._in(memory))

    def _in(self, memory: Memory) -> list[_Garbage]:
        return list(self._garbage.get(memory, {}).values())

    def _touched_by(self, accesses: Iterable[Access]) -> list[_Garbage]:
        found = (
            each for access in accesses for each in self._in(access.memory) if each.spans.intersection(access.spans)
        )
        return list(dict.fromkeys(found))

    def _can_follow(self, stored: Access, reads: Iterable[Access], concurrent: ConcurrentAccesses) -> bool:
        memory, spans = stored.memory, stored.spans
        loads = (each for each in reads if each.memory is memory and each.mode is not Mode.SIGNAL)
        is_read = concurrent.read.part_of(memory, spans) or any(each.spans.intersection(spans) for each in loads)
        return self._is_private(memory) and self._shadow_of(memory) is not None and not is_read

    def _may_pad_message(self, stored: Access) -> bool:
        return self._takes_messages(stored.memory) and (stored.spans.ends - stored.spans.starts).max() < _WIDEST_LOAD

    def _note_received(self, awaited: Iterable[_Padding], read: _Bytes) -> None:
        for padding in awaited:
            for memory in padding.unread.keys() & read.keys():
                spans = padding.unread.pop(memory)
                messages = read[memory].without(read[memory].covered_by(spans))  # the rest have no defined byte
                if rest := spans.without(messages):
                    padding.unread[memory] = rest
            if not padding.unread:
                padding.withdraw()
                del self._padding[_key(padding.causes), padding.device]
                self._reporter.unchecked(
                    f"whether another device uses the undefined bytes that {plain_name(padding.causes[0].kernel)} "
                    "sends among defined ones; --checks default,unwritten-copy shows their source"
                )

    def _may_read_unwritten(self, read: Access, updated: _Bytes) -> bool:
        """Other than garbage that has a finding. The shadows no longer tell of what was `updated` in place."""
        if (shadow := self._shadow_of(read.memory)) is None:
            return False
        spans = read.spans
        for garbage in self._in(read.memory):
            spans = spans.without(garbage.spans)
        return bool(updated.part_of(read.memory, spans)) or any(shadow[at].any() for at in _indices(read.memory, spans))

    def _hold(self, stored: Access, causes: list[Finding], accesses: Iterable[Access]) -> None:
        memory, spans = stored.memory, stored.spans
        garbage = self._garbage.setdefault(memory, {}).setdefault(_key(causes), _Garbage(memory, causes))
        if not garbage.unread:
            garbage.withdraw = self._reporter.hold(causes)
        garbage.spans, garbage.unread = garbage.spans.union(spans), garbage.unread.union(spans)
        for each in stored, *(each for each in accesses if each.memory is memory and each.mode in PLAIN_WRITES):
            garbage.output = garbage.output.union(each.spans)
        self._shade(memory, spans, 0xFF)

    def _overwrite(self, accesses: Iterable[Access]) -> None:
        for access in accesses:
            for garbage in self._in(access.memory) if access.mode in WRITES else ():
                old = garbage.spans, garbage.unread, garbage.output
                garbage.spans, garbage.unread, garbage.output = (each.without(access.spans) for each in old)
                if not garbage.spans:
                    self._forget(garbage)
                elif not garbage.unread:
                    garbage.release()

    def _report(self, found: Iterable[_Garbage]) -> None:
        for garbage in found:
            self._reporter.findings(garbage.causes)
            self._shade(garbage.memory, garbage.spans, 0)  # one fault makes one finding
            self._forget(garbage)

    def _forget(self, garbage: _Garbage) -> None:
        garbage.release()
        del self._garbage[garbage.memory][_key(garbage.causes)]

    def _shade(self, memory: Memory, spans: Spans, bits: int) -> None:
        if (shadow := self._shadow_of(memory)) is not None:
            for at in _indices(memory, spans):
                shadow[at] = bits


def _key(causes: Iterable[Finding]) -> Hashable:
    return frozenset(map(identity, causes))


def _indices(memory: Memory, spans: Spans) -> list[slice | NDArray[np.int64]]:
    """Into the allocation's shadow: a slice for each long run, and one array for the rest."""
    starts, sizes = spans.starts - memory.address, spans.ends - spans.starts
    is_long = sizes > _SHORT_RUN
    slices = map(slice, starts[is_long].tolist(), (starts + sizes)[is_long].tolist())
    starts, sizes = starts[~is_long], sizes[~is_long]
    return [*slices, np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())]


def _is_from_global_memory(finding: Finding) -> bool:
    return finding.message.startswith(_FROM_GLOBAL_MEMORY)
