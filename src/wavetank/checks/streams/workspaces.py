"""Undefined values that a kernel stores to device memory, followed into the launches after it.

Such a store is no bug if the memory is a workspace: a split-K kernel stores whole tiles, and the next one drops the
spare rows. So its findings are held. They are withdrawn once later kernels have read those bytes and made no use of
them, or have overwritten them. Anything else reports them.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from wavetank.checks.findings import Finding, identity
from wavetank.checks.streams.accesses import READS, RELEASES, WRITES, Access, Memory, Mode
from wavetank.checks.streams.spans import Spans

_FROM_GLOBAL_MEMORY = "a value from unwritten device memory"


class Reporter(Protocol):
    def findings(self, findings: Iterable[Finding]) -> None: ...

    def hold(self, findings: Iterable[Finding]) -> Callable[[], None]:
        """They are reported when the program ends, unless the function that comes back has been called."""


@dataclass(eq=False)
class _Garbage:
    spans: Spans
    causes: list[Finding]
    withdraw: Callable[[], None]
    was_read: bool = False


class Workspaces:
    """Callers take turns."""

    def __init__(self, shadow_of: Callable[[Memory], NDArray[np.uint8] | None], reporter: Reporter) -> None:
        self._shadow_of, self._reporter = shadow_of, reporter
        self._garbage: dict[Memory, list[_Garbage]] = {}

    def after_launch(self, findings: Sequence[Finding], accesses: Sequence[Access], stored: Sequence[Access]) -> None:
        """Report the launch's findings, or hold them. `stored` is its garbage, unless that had other uses too."""
        causes = [each for each in findings if each.kind == "uninitialized"]
        reads = [each for each in accesses if each.mode in READS or each.mode in RELEASES]
        was_read = self._touched_by(reads)
        sources = was_read if any(map(_is_from_global_memory, causes)) else []
        if sources:
            has_own_source = any(map(self._reads_unwritten, reads))
            causes = [each for each in causes if has_own_source or not _is_from_global_memory(each)]
            inherited = (cause for _, garbage in sources for cause in garbage.causes)
            causes = list({identity(each): each for each in (*inherited, *causes)}.values())
        is_held = bool(causes and stored) and all(self._can_follow(each, reads) for each in stored)
        if is_held:
            self._reporter.findings(each for each in findings if each.kind != "uninitialized")
        else:
            self._report(sources)
            self._reporter.findings(each for each in findings if each.kind != "uninitialized" or each in causes)
        fresh = [(each.memory, _Garbage(each.spans, causes, self._reporter.hold(causes))) for each in stored if is_held]
        for _, garbage in was_read:
            garbage.was_read = True
            garbage.withdraw()
        self._overwrite(accesses)
        for memory, garbage in fresh:
            self._garbage.setdefault(memory, []).append(garbage)
            self._shade(memory, garbage.spans, 0xFF)

    def before_transfer(self, accesses: Sequence[Access]) -> None:
        """A copy or a fill. Garbage is not followed through copies, so one that takes any is its use."""
        self._report(self._touched_by(each for each in accesses if each.mode in READS))
        self._overwrite(accesses)

    def note_freed(self, memory: Memory) -> None:
        """What no kernel has read was no workspace."""
        self._report([(memory, each) for each in self._garbage.get(memory, ()) if not each.was_read])
        self._garbage.pop(memory, None)

    def _touched_by(self, accesses: Iterable[Access]) -> list[tuple[Memory, _Garbage]]:
        pairs = (
            (access.memory, each)
            for access in accesses
            for each in self._garbage.get(access.memory, ())
            if each.spans.intersection(access.spans)
        )
        return list(dict.fromkeys(pairs))

    def _can_follow(self, stored: Access, reads: Iterable[Access]) -> bool:
        """Within its own launch, what was stored counts as defined."""
        loads = (each for each in reads if each.memory is stored.memory and each.mode is not Mode.SIGNAL)
        is_read_back = any(each.spans.intersection(stored.spans) for each in loads)
        return self._shadow_of(stored.memory) is not None and not is_read_back

    def _reads_unwritten(self, read: Access) -> bool:
        """Other than garbage that has a finding."""
        shadow, spans, base = self._shadow_of(read.memory), read.spans, read.memory.address
        for garbage in self._garbage.get(read.memory, ()):
            spans = spans.without(garbage.spans)
        return shadow is not None and any(shadow[start - base : end - base].any() for start, end in spans.runs())

    def _overwrite(self, accesses: Iterable[Access]) -> None:
        for access in accesses:
            if access.mode in WRITES and access.memory in self._garbage:
                for garbage in list(self._garbage[access.memory]):
                    garbage.spans = garbage.spans.without(access.spans)
                    if not garbage.spans:
                        self._forget(access.memory, garbage)

    def _report(self, found: Iterable[tuple[Memory, _Garbage]]) -> None:
        for memory, garbage in found:
            self._reporter.findings(garbage.causes)
            self._shade(memory, garbage.spans, 0)  # one fault makes one finding
            self._forget(memory, garbage)

    def _forget(self, memory: Memory, garbage: _Garbage) -> None:
        garbage.withdraw()
        self._garbage[memory].remove(garbage)

    def _shade(self, memory: Memory, spans: Spans, bits: int) -> None:
        if (shadow := self._shadow_of(memory)) is not None:
            for start, end in spans.runs():
                shadow[start - memory.address : end - memory.address] = bits


def _is_from_global_memory(finding: Finding) -> bool:
    return finding.message.startswith(_FROM_GLOBAL_MEMORY)
