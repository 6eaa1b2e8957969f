"""Cuts what the host does to pinned, managed and registered memory into stretches, for the stream-race check.

A stretch of one allocation ends whenever its place in the order could change: before an operation that may touch the
allocation is submitted, before the host learns that one is over, and around callbacks.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wavetank.checks.findings import Site
from wavetank.checks.streams.accesses import WRITES, HostAccesses, Memory, Operation
from wavetank.checks.streams.order import Order, Stamp
from wavetank.checks.streams.races import StreamRaces
from wavetank.checks.streams.spans import Spans
from wavetank.hip.call_sites import HostCall, call_site, is_in_copy
from wavetank.hip.heap import HeapBlock
from wavetank.hip.host_register import RegisteredMemory
from wavetank.hip.page_watch import PageTable, PageWatch
from wavetank.hip.watchpoints import Watchpoint
from wavetank.runtime.memory import Allocation

_MOST_WATCHPOINTS = 2  # of a thread's four


@dataclass
class _Watched:
    pages: PageWatch
    since: int  # the tick at which its stretch began
    after: HostCall  # the call that began it
    users: list[Stamp]  # the operations that may touch it, until the host has waited for them
    watchpoint: Watchpoint | None = None  # on one byte, since a page's touch may say too little


class HostWatch:
    """Callers hold the runtime's lock."""

    def __init__(
        self, process: int, table: PageTable, registered: RegisteredMemory, order: Order, races: StreamRaces
    ) -> None:
        self._process, self._table, self._registered = process, table, registered
        self._order, self._races = order, races
        self._watched: dict[Memory, _Watched] = {}
        self._in_use: dict[Memory, _Watched] = {}
        self._running: list[Operation] = []
        self._callbacks: list[Stamp] = []
        self._copying: dict[Operation, Iterable[Memory]] = {}  # through the program's own page table

    @property
    def is_watching(self) -> bool:
        return bool(self._in_use)

    def prepare(self, memories: Iterable[Allocation], call: HostCall) -> None:
        """Before an operation that may touch these is submitted."""
        for memory in memories:
            if memory in self._watched:
                self._cut(self._watched[memory], call)
            else:
                pages = PageWatch(self._table, memory, owns_last_page=isinstance(memory, HeapBlock))
                self._watched[memory] = _Watched(pages, self._order.tick(), call, [])

    def expect(self, memories: Mapping[Allocation, int | None], stamp: Stamp, thread: int) -> None:
        """Once it has been. Each allocation may come with the address that it is likeliest to write."""
        spare = (
            _MOST_WATCHPOINTS - sum(each.watchpoint is not None for each in self._in_use.values()) if memories else 0
        )
        for memory, address in memories.items():
            watched = self._in_use[memory] = self._watched[memory]
            watched.since = self._order.tick()
            watched.users = [each for each in watched.users if each.timeline is not stamp.timeline] + [stamp]
            if address and spare > 0 and not watched.watchpoint:
                with suppress(OSError):
                    watched.watchpoint, spare = Watchpoint(thread, address), spare - 1

    def cut(self, call: HostCall | None = None, waits_for: Sequence[Stamp] = ()) -> None:
        for watched in list(self._in_use.values()):
            self._cut(watched, call, waits_for)

    def note_awaited(self, stamps: Iterable[Stamp], call: HostCall | None = None) -> None:
        self.cut(call)
        self._order.note_awaited(stamps)
        for watched in list(self._in_use.values()):
            if all(each.is_awaited for each in watched.users):
                self._release(watched)

    def begin(self, operation: Operation, copied: Iterable[Memory], *, is_callback: bool) -> None:
        if is_callback:
            # It may tell another thread that it has been called.
            self.note_awaited([operation.stamp])
            self._callbacks.append(operation.stamp)
            return
        self._cut_each(registered := [each for each in copied if not isinstance(each, HeapBlock)])
        operation.began, self._copying[operation] = self._order.tick(), registered
        self._running.append(operation)

    def end(self, operation: Operation) -> None:
        if operation.stamp in self._callbacks:
            self.cut()
            self._callbacks.remove(operation.stamp)
            return
        written = [each for each in operation.accesses or () if each.mode in WRITES and each.memory in self._watched]
        self._cut_each({*(each.memory for each in written), *self._copying[operation]})
        for access in written:
            self._watched[access.memory].pages.accept(access.spans)
        self._running.remove(operation)
        del self._copying[operation]

    def forget(self, memory: Memory) -> None:
        if memory in self._watched:
            self._cut(self._watched[memory], None)
            self._release(self._watched[memory])
            self._watched.pop(memory).pages.close()

    def forget_registered(self) -> None:
        """Before their pages move."""
        for memory in [each for each in self._watched if not isinstance(each, HeapBlock)]:
            self.forget(memory)

    def _cut_each(self, memories: Iterable[Memory]) -> None:
        for memory in memories:
            if memory in self._watched:
                self._cut(self._watched[memory], None)

    def _release(self, watched: _Watched) -> None:
        self._in_use.pop(watched.pages.memory, None)
        if watched.watchpoint:
            watched.watchpoint.close()
        watched.watchpoint = None

    def _cut(self, watched: _Watched, call: HostCall | None, waits_for: Sequence[Stamp] = ()) -> None:
        memory, hits = watched.pages.memory, {}
        if (watchpoint := watched.watchpoint) and watchpoint.hit:
            hits[watchpoint.address], watched.watchpoint = watchpoint.hit, None
            watchpoint.close()
        watched.users = [each for each in watched.users if not each.is_awaited]
        touches = watched.pages.collect(wants_changes=bool(watched.users))
        stamp, after = Stamp(self._order.tick(), awaited=watched.since), watched.after
        watched.since, watched.after = stamp.submitted, call or after
        if not watched.users:
            self._release(watched)
        elif touches:
            cells = self._trusted(watched.pages, touches.cells)
            exact = Spans.of(list(hits), [each + 1 for each in hits])
            touched = Spans(np.r_[exact.starts, cells.starts], np.r_[exact.ends, cells.ends])
            circumstances = tuple(self._running), tuple(self._callbacks), waits_for, partial(self._site, after, hits)
            self._races.add_host(
                HostAccesses(stamp, memory, touches.changed, touched, touches.suspected, *circumstances)
            )

    def _trusted(self, pages: PageWatch, cells: Spans) -> Spans:
        """Without those that something else may have brought in: our own copy, or a fault in the next range."""
        if isinstance(pages.memory, HeapBlock) or not cells:
            return cells
        is_kept = np.full(cells.starts.size, all(pages.memory not in each for each in self._copying.values()))
        if self._registered.has_neighbour(pages.memory.address):
            is_kept &= (cells.starts > pages.start) & (cells.ends < pages.end)
        return Spans(cells.starts[is_kept], cells.ends[is_kept])

    def _site(self, call: HostCall, hits: Mapping[int, int], address: int) -> Site:
        if address in hits:
            site = call_site(self._process, HostCall("an access by the host", hits[address]))
            if not is_in_copy(self._process, site, hits[address]):
                return site
        return replace(call_site(self._process, call), instruction=f"the host's own code, after {call.name}")
