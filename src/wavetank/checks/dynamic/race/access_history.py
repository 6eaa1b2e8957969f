"""The accesses that each dword of one memory space has seen.

A cell holds the head of a short list, newest first. Lists never change, so the dwords that have had the same accesses
share one, and an instruction is checked once for each distinct list that it meets rather than once for each dword.
"""

from typing import NamedTuple

import numpy as np

from wavetank.observers.numba_support import Array, cached_jit, inline_jit

LONGEST_LIST = 6
PAGE_BITS = 12
_PAGE_CELLS = (1 << PAGE_BITS) // 4
_FIRST_ROOM, _LEAST_ROOM = 1 << 12, 1 << 15  # in accesses
_CELLS_PER_ACCESS = 16  # so that the time spent collecting stays in proportion
MEMO = 256
ACCESS = np.dtype(
    [
        *((name, "<i8") for name in ("time", "node")),
        *((name, "<i4") for name in ("site", "slot", "next")),
        ("workgroup", "<u4"),
        *((name, "<u2") for name in ("wave", "traits")),
        *((name, "i1") for name in ("bytes", "kind", "queue")),
        ("repeats", "?"),  # a write of the very bytes that another wave had put there
    ],
    align=True,
)
# An entry is the current event's if its head was made since the event began.
_MEMO_ENTRY = np.dtype([("key", "<i8"), ("head", "<i8")])
# Of accesses: how many are in use, how many were when the current event began, and how many more it may need.
_COUNTS = np.dtype([("used", "<i8"), ("before", "<i8"), ("wanted", "<i8")])


class History(NamedTuple):
    cells: Array
    used_pages: Array
    accesses: Array  # entry 0 is the access being checked, and ends every list
    counts: Array  # one record
    memo: Array  # for the current event: from a list to the one that it becomes
    made: Array  # and from a list to that list with the new access in front


def new_history(cells: int) -> History:
    pages = cells // _PAGE_CELLS + 1
    return History(
        np.zeros(pages * _PAGE_CELLS, np.int32),
        np.zeros(pages, np.bool_),
        np.zeros(_FIRST_ROOM, ACCESS),
        np.zeros(1, _COUNTS),
        np.zeros(MEMO, _MEMO_ENTRY),
        np.zeros(MEMO, _MEMO_ENTRY),
    )


def make_room(history: History) -> None:
    used, _, wanted = history.counts.item()
    live = _collect(history.cells, history.used_pages, history.accesses, used, np.zeros(used + 1, np.int32))
    history.counts["used"] = live
    history.memo[:] = history.made[:] = 0
    cells = int(np.count_nonzero(history.used_pages)) * _PAGE_CELLS
    room = max(live // 2, cells // _CELLS_PER_ACCESS, 2 * wanted, _LEAST_ROOM)
    if live + room > len(history.accesses):
        history.accesses.resize((live + room) * 5 // 4, refcheck=False)  # a copy would double the peak


@inline_jit
def has_room(history: History, dwords: int) -> bool:
    counts = history.counts[0]
    counts.wanted = dwords * LONGEST_LIST
    return bool(counts.used + counts.wanted < len(history.accesses))


@inline_jit
def prepend(history: History, original: int, remaining: int, tail: int) -> int:
    """A copy of an entry, for the `remaining` bytes, in front of a list."""
    history.counts[0].used += 1
    head = np.uint64(history.counts[0].used)
    history.accesses[head] = history.accesses[np.uint64(original)]
    history.accesses[head].bytes, history.accesses[head].next = remaining, tail
    return int(history.counts[0].used)


@inline_jit
def mark_pages(used_pages: Array, start: int, end: int) -> None:
    for page in range(start >> PAGE_BITS, (end >> PAGE_BITS) + 1):
        used_pages[np.uint64(page)] = True


@cached_jit
def _collect(cells: Array, used_pages: Array, accesses: Array, used: int, places: Array) -> int:
    """Pack the entries that cells still lead to, and return their number. `places` starts as zeros."""
    for page in range(len(used_pages)):
        for cell in range(page * _PAGE_CELLS, (page + 1) * _PAGE_CELLS if used_pages[page] else 0):
            places[np.uint32(cells[np.uint64(cell)])] = 1
    for index in range(used, 0, -1):  # a list runs towards lower entries
        if places[index]:
            places[accesses[index].next] = 1
    places[0] = live = 0
    for index in range(1, used + 1):
        if places[index]:
            live += 1
            places[index] = live
            accesses[live] = accesses[index]
            accesses[live].next = places[accesses[live].next]
    for page in range(len(used_pages)):
        for cell in range(page * _PAGE_CELLS, (page + 1) * _PAGE_CELLS if used_pages[page] else 0):
            cells[np.uint64(cell)] = places[np.uint32(cells[np.uint64(cell)])]
    return live
