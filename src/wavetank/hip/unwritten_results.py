"""Device memory that nothing has written, and that is copied to the host.

The copy alone is no bug: padding and the unused end of an output are copied all the time. So by default a finding needs
the host's own code to read such a byte, which a hardware watchpoint shows.
"""

import errno
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from wavetank.checks.findings import Finding
from wavetank.checks.streams.spans import Spans
from wavetank.hip.block_copies import is_inlined_copy
from wavetank.hip.call_sites import HostCall, call_site, is_in_copy
from wavetank.hip.client_process import ProgramMemory
from wavetank.hip.graphs import Region
from wavetank.hip.heap import Heap, MemoryType
from wavetank.hip.watchpoints import FirstRead
from wavetank.runtime.memory import Bytes

# One load can take in shorter gaps with what lies around them, as a copy of a struct does with its padding.
_WIDEST_LOAD = 64
_FIX = "see that the grid and the kernel's bounds cover the whole result; if zeros are meant, call hipMemset first"
_NO_WATCHPOINTS = (
    "whether the host reads the unwritten device memory that it copied, since perf_event_open gives no watchpoints "
    "here; --checks default,unwritten-copy lists those copies"
)


@dataclass
class _Suspect:
    watch: FirstRead
    value: bytes
    message: str
    copy: HostCall


class UnwrittenResults:
    def __init__(
        self, process: int, program: ProgramMemory, heap: Heap, kinds: frozenset[str], unchecked: Callable[[str], None]
    ) -> None:
        self._process, self._program, self._heap, self._unchecked = process, program, heap, unchecked
        self._finds_copies, self._finds_reads = "unwritten-copy" in kinds, "uninitialized" in kinds
        self._suspects: list[_Suspect] = []

    def shadow_of(self, source: Region, to: Region) -> Bytes | None:
        """The rows' unwritten bits, if this is a copy to the host and there are any."""
        destination, shadow = self._heap.block_at(to.address), self._heap.shadow(source.address)
        is_to_host = destination is None or destination.kind is not MemoryType.DEVICE
        if shadow is None or not is_to_host or not (self._finds_copies or self._finds_reads):
            return None
        shape, strides = (source.depth, source.height, source.width), (source.layer_pitch, source.pitch, 1)
        rows: Bytes = np.ndarray(shape, np.uint8, shadow, 0, strides)
        return rows if rows.max() else None

    def note_copy(self, source: Region, to: Region, call: HostCall, thread: int) -> Iterator[Finding]:
        """Once it has been made."""
        rows, block = self.shadow_of(source, to), self._heap.block_at(source.address)
        if rows is None or block is None:
            return
        gaps = Spans.where(rows.ravel() != 0)
        first = source.address_of(int(gaps.starts[0])) - block.address
        if self._finds_copies:
            message = f"{gaps.size:,} of the {rows.size:,} bytes copied from {block.name}, were never written"
            site = call_site(self._process, call)
            yield Finding.at(site, "unwritten-copy", f"{message}; the first is byte {first:,}", fix=_FIX)
        places = _worth_watching(gaps, rows.size) if self._finds_reads else []
        if places:
            yield from self.settle(lambda address: True)  # a thread has few watchpoints
        for place in places:
            address, offset = to.address_of(place), source.address_of(place) - block.address
            message = f"the host reads its copy of byte {offset:,} of {block.name}, which was never written"
            message += f"; nor were {gaps.size - 1:,} more of the {rows.size:,} bytes copied"
            try:
                value = self._value_at(address)
                self._suspects.append(_Suspect(FirstRead(thread, address), value, message, call))
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.ESRCH) and not self._finds_copies:  # all in use; no thread
                    self._unchecked(_NO_WATCHPOINTS)

    def note_written(self, start: int, end: int) -> Iterator[Finding]:
        """By the device, which no watchpoint sees; or else freed."""
        return self.settle(lambda address: start <= address < end)

    def settle(self, is_over: Callable[[int], bool] = lambda address: False) -> Iterator[Finding]:
        """Report the reads so far, and stop watching the addresses for which the function is true."""
        is_reported = False  # the suspects are all of one copy
        for suspect in list(self._suspects):
            watch, reader = suspect.watch, suspect.watch.reader()
            if reader is None and not (is_reported or is_over(watch.address)):
                continue
            # A system call writes unseen too.
            is_same = watch.is_written or self._value_at(watch.address) in (suspect.value, b"")
            self._suspects.remove(suspect)
            watch.close()
            if is_reported or not (reader and is_same) or is_inlined_copy(self._program, reader):
                continue
            site = call_site(self._process, HostCall("a load by the host", reader))
            if not is_in_copy(self._process, site, reader):
                copy, is_reported = call_site(self._process, suspect.copy), True
                yield Finding.at(site, "uninitialized", suspect.message, other=copy, fix=_FIX)

    def _value_at(self, address: int) -> bytes:
        view = self._heap.view(address, 1) if self._heap.block_at(address) else None
        return self._program.peek(address, 1) if view is None else view.tobytes()


def _worth_watching(gaps: Spans, size: int) -> list[int]:
    """The first and the last unwritten byte, leaving out what may be a struct's padding."""
    is_lone = gaps.starts.size <= 2 and size >= 4 * _WIDEST_LOAD
    chosen = np.flatnonzero(gaps.ends - gaps.starts >= (1 if gaps.size == size else 4 if is_lone else _WIDEST_LOAD))
    return sorted({int(gaps.starts[chosen[0]]), int(gaps.ends[chosen[-1]]) - 1}) if chosen.size else []
