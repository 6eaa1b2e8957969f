"""Sees what the program's own code does to memory that it shares with the device, without getting in its way.

Dropping shared pages from the program's page table loses nothing, and its next touch brings each back with no signal,
even inside a system call. So /proc/PID/pagemap shows which it has touched since, and a copy shows what it has changed.
"""

import mmap
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from wavetank.checks.streams.spans import NO_SPANS, Spans
from wavetank.hip.client_process import Service
from wavetank.hip.protocol import Action
from wavetank.runtime.memory import Allocation

_PAGE = mmap.PAGESIZE
_PRESENT_AND_SHARED = np.uint64(1 << 63 | 1 << 61)
# A fault brings in the pages around it too, but only from its own mapping. So each cell is made a mapping of its own.
_MOST_CELLS, _MOST_MAPPINGS = 256, 16_384


class Touches(NamedTuple):
    changed: Spans
    cells: Spans  # the program has read or written some byte of each
    suspected: Spans  # those, and whatever cannot be watched


class PageTable:
    """The program's."""

    def __init__(self, process: int, pager: Service) -> None:
        self._pager, self._descriptor, self.spare_mappings = pager, -1, _MOST_MAPPINGS
        with suppress(OSError):
            self._descriptor = os.open(f"/proc/{process}/pagemap", os.O_RDONLY)

    def split(self, start: int, end: int, cell: int) -> bool:
        """A cell of 0 joins them again."""
        return not self._pager.order(Action.SPLIT, start, end - start, cell)

    def take_touched(self, start: int, end: int) -> Spans | None:
        """The pages that are present, which are then dropped. None if the system allows neither."""
        size = (end - start) // _PAGE * 8
        try:
            entries = np.frombuffer(os.pread(self._descriptor, size, start // _PAGE * 8), np.uint64)
        except OSError:
            return None
        # Not private pages, which the program may have mapped over registered ones: dropping those would clear them.
        is_present = entries & _PRESENT_AND_SHARED == _PRESENT_AND_SHARED
        pages = Spans.where(is_present, start, _PAGE) if is_present.any() else NO_SPANS
        has_failed = any(self._pager.order(Action.DROP, low, high - low) for low, high in pages.runs())
        return None if has_failed or entries.nbytes < size else pages


class PageWatch:
    def __init__(self, table: PageTable, memory: Allocation, *, owns_last_page: bool) -> None:
        self.memory, self._table, self._limit = memory, table, memory.address + memory.size
        # A touch says nothing if the page holds other data too.
        self.start = -(-memory.address // _PAGE) * _PAGE
        self.end = max(self._limit + (_PAGE - 1) * owns_last_page & -_PAGE, self.start)
        pages = (self.end - self.start) // _PAGE
        self._cell = max(-(-pages // min(_MOST_CELLS, max(table.spare_mappings, 1))), 1) * _PAGE
        self._cells = -(-pages * _PAGE // self._cell)
        table.spare_mappings -= self._cells
        self._is_watching = pages > 0 and table.spare_mappings >= 0 and table.split(self.start, self.end, self._cell)
        self._is_watching = self._is_watching and table.take_touched(self.start, self.end) is not None
        self._whole = Spans.of(memory.address, self._limit)
        self._margins = self._whole.without(Spans.of(self.start, self.end)) if pages else self._whole
        self._copy = memory.pages[: memory.size].copy()

    def close(self) -> None:
        self._table.spare_mappings += self._cells
        if self._cells:
            self._table.split(self.start, self.end, 0)

    def collect(self, *, wants_changes: bool) -> Touches | None:
        """Since the last time; None if there is nothing to tell."""
        pages = self._table.take_touched(self.start, self.end) if self._is_watching else None
        self._is_watching = pages is not None
        if pages is None:
            pages, suspected = NO_SPANS, self._whole
        elif pages or self._margins:
            pages = pages.within(self.start, self._limit)
            suspected = pages.union(self._margins)
        else:
            return None
        changes = [self._update(start, end, compare=wants_changes) for start, end in suspected.runs()]
        first, last = ((edges - self.start) // self._cell for edges in (pages.starts, pages.ends - 1))
        numbers = sorted({each for low, high in zip(first, last, strict=True) for each in range(low, high + 1)})
        starts = self.start + self._cell * np.array(numbers, np.int64)
        return Touches(_all_of(changes), Spans(starts, np.minimum(starts + self._cell, self._limit)), suspected)

    def accept(self, written: Spans) -> None:
        """These bytes are the device's work."""
        offsets = Spans(written.starts - self.memory.address, written.ends - self.memory.address)
        for start, end in offsets.runs():
            self._copy[start:end] = self.memory.pages[start:end]

    def _update(self, start: int, end: int, *, compare: bool) -> Spans:
        part = slice(start - self.memory.address, end - self.memory.address)
        # Another thread may be writing, so the bytes are read only once.
        now = self.memory.pages[part].copy() if compare else self.memory.pages[part]
        changed = Spans.where(now != self._copy[part], start) if compare else NO_SPANS
        self._copy[part] = now
        return changed


def _all_of(parts: Sequence[Spans]) -> Spans:
    return Spans(np.concatenate([each.starts for each in parts]), np.concatenate([each.ends for each in parts]))
