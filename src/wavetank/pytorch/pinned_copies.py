"""Copies to and from pinned memory that the host has not waited for, and whether it has used that memory meanwhile.

A copy of an upload's source shows any change. A hardware watchpoint shows a use of a download's first byte.
"""

import ctypes
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from wavetank.checks.findings import Finding
from wavetank.hip.watchpoints import Watchpoint
from wavetank.pytorch.stream_races import note_unchecked
from wavetank.pytorch.user_lines import at, site_of, user_line

_MOST_DOWNLOADS, _MOST_UPLOADS = 2, 256  # that are followed at once
_MOST_COMPARED = 64 << 20  # bytes of one upload, and of all the others together
_FIX = (
    "call synchronize() on that stream, or on an event that is recorded after the copy, before the host {} the tensor"
)


class PinnedCopy:
    def __init__(
        self, owner: Any, address: int, size: int, stream: str, is_awaited: Callable[[], bool], *, is_upload: bool
    ) -> None:
        """It has been made. `owner` keeps the memory from other uses, as torch's allocator of pinned memory would."""
        self.owner, self.is_awaited, self.is_upload = owner, is_awaited, is_upload
        self._address, self._size, self._stream, self._line = address, size, stream, user_line()
        self._before, self._watchpoint = self._contents() if is_upload else b"", None
        self.kept_bytes = len(self._before)
        if is_upload and size > _MOST_COMPARED:
            note_unchecked(f"whether the host changes a non_blocking upload's source beyond {_MOST_COMPARED >> 20} MiB")
        try:
            self._watchpoint = None if is_upload else Watchpoint(threading.get_native_id(), address)
        except OSError:
            note_unchecked("whether the host waits for non_blocking downloads, since no watchpoint can be had")

    def is_out_of_reach(self) -> bool:
        """The program has dropped its tensor, as it does each batch of a loader's."""
        import torch  # Triton's programs load this file too, and may have no torch

        return bool(torch._C._storage_Use_Count(self.owner._cdata) == 1)

    def _contents(self) -> bytes:
        return ctypes.string_at(self._address, min(self._size, _MOST_COMPARED))

    def finding(self) -> Finding | None:
        if self.is_upload and (now := self._contents()) != self._before:
            byte = int(np.argmax(np.frombuffer(now, np.uint8) != np.frombuffer(self._before, np.uint8)))
            copy, host, use = "read", "written", "changes"
        elif self._watchpoint and self._watchpoint.hit:
            byte, copy, host, use = 0, "written", "touched", "uses"
        else:
            return None
        message = f"nothing orders two accesses to a pinned tensor of {self._size:,} bytes: byte {byte:,} is {copy} by "
        message += f"a non_blocking copy{at(self._line)} on {self._stream} and {host} by the host"
        here, there = site_of("the host's own code, before this", user_line()), site_of("copy_", self._line)
        return Finding.at(here, "stream-race", message, other=there, fix=_FIX.format(use))


class PinnedCopies:
    """Callers take turns."""

    def __init__(self) -> None:
        self._copies = {is_upload: deque[PinnedCopy]() for is_upload in (False, True)}

    def add(self, copy: PinnedCopy) -> Iterator[Finding]:
        (copies := self._copies[copy.is_upload]).append(copy)
        most, noun = (_MOST_UPLOADS, "uploads") if copy.is_upload else (_MOST_DOWNLOADS, "downloads")
        while len(copies) > most or sum(each.kept_bytes for each in copies) - copy.kept_bytes > _MOST_COMPARED:
            if finding := (oldest := copies.popleft()).finding():
                yield finding
            elif not oldest.is_out_of_reach():
                note_unchecked(f"whether the host waits for the older of many non_blocking {noun}")

    def settle(self, is_over: Callable[[PinnedCopy], bool], *, looks_at_all: bool = False) -> Iterator[Finding]:
        """The races so far. Those copies, and any that the function picks, are followed no further.

        Comparing takes time, and a change lasts. So an upload is usually looked at only when it is over.
        """
        for copies in self._copies.values():
            for copy in list(copies):
                is_last_look = is_over(copy)
                finding = copy.finding() if is_last_look or looks_at_all or not copy.is_upload else None
                if finding or is_last_look:
                    copies.remove(copy)
                if finding:
                    yield finding
