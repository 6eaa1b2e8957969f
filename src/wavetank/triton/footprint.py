"""The bytes that a launch touches, for the check of races between torch's streams."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from wavetank.checks.findings import Site
from wavetank.checks.streams.accesses import READS, WRITES, Access, Memory
from wavetank.checks.streams.recorder import AccessRecorder
from wavetank.checks.streams.spans import Spans
from wavetank.pytorch.allocator import TensorBlock
from wavetank.runtime.event_sample import EventSample
from wavetank.runtime.memory import Allocation, Buffer


class _Mapped(NamedTuple):
    """Memory, where a launch sees it."""

    name: str
    address: int
    size: int
    memory: Memory


class Footprint:
    def __init__(self, buffers: Iterable[Buffer], *, is_whole: bool) -> None:
        """While a program has one stream, a sample will do, which costs next to nothing."""
        self._mapped = list(filter(None, map(_mapped, buffers)))
        self.observer = AccessRecorder() if is_whole else EventSample()

    def accesses(self, line: str) -> Iterator[Access]:
        """After the launch, at the addresses that torch and HIP know."""
        if isinstance(self.observer, AccessRecorder):
            recorder = self.observer
        else:
            self.observer.show_to(recorder := AccessRecorder())
        for mapped, mode, (starts, ends), site_at in recorder.accesses(self._mapped_at):
            if mode in READS | WRITES and isinstance(mapped, _Mapped):
                shift = mapped.memory.address - mapped.address
                yield Access(mapped.memory, mode, Spans(starts + shift, ends + shift), partial(_site, site_at, shift))

    def _mapped_at(self, address: int) -> _Mapped | None:
        return next((each for each in self._mapped if 0 <= address - each.address < each.size), None)


def _mapped(buffer: Buffer) -> _Mapped | None:
    """A tensor's whole storage, or an allocation of HIP's. The host's arrays are on no stream."""
    if isinstance(buffer.block, TensorBlock):
        memory = buffer.block.memory
        return _Mapped(buffer.name, memory.address - buffer.to_host, memory.size, memory)
    if isinstance(buffer.owner, tuple) and isinstance(allocation := buffer.owner[0], Allocation):
        return _Mapped(buffer.name, allocation.address, allocation.size, allocation)
    return None


def _site(site_at: Callable[[int], Site], shift: int, address: int) -> Site:
    return site_at(address - shift)
