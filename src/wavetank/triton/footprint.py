"""The bytes that a launch touches, for the check of races between torch's streams."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from wavetank.checks.findings import Site
from wavetank.checks.streams.accesses import READS, WRITES, Access, Memory
from wavetank.checks.streams.recorder import AccessRecorder
from wavetank.checks.streams.spans import Spans
from wavetank.pytorch.allocator import TensorBlock
from wavetank.runtime.memory import Allocation, Buffer

_SAMPLED_BATCHES = 2


class Mapped(NamedTuple):
    """Memory, where a launch sees it."""

    name: str
    address: int
    size: int
    memory: Memory


class Footprint(AccessRecorder):
    def __init__(self, buffers: Iterable[Buffer], *, is_whole: bool) -> None:
        """While a program has one stream, only the start of each launch is recorded, which costs next to nothing."""
        super().__init__()
        self._mapped = list(filter(None, map(_mapped, buffers)))
        self._batches_left = -1 if is_whole else _SAMPLED_BATCHES

    def observe(self, batch: Any) -> None:
        if self._batches_left:
            self._batches_left -= 1
            super().observe(batch)

    def on_device(self, line: str) -> Iterator[Access]:
        """At the addresses that torch and HIP know."""
        for mapped, mode, (starts, ends), site_at in self.accesses(self._mapped_at):
            if mode in READS | WRITES and isinstance(mapped, Mapped):
                shift = mapped.memory.address - mapped.address
                yield Access(mapped.memory, mode, Spans(starts + shift, ends + shift), partial(_site, site_at, shift))

    def _mapped_at(self, address: int) -> Mapped | None:
        return next((each for each in self._mapped if 0 <= address - each.address < each.size), None)


def _mapped(buffer: Buffer) -> Mapped | None:
    """A tensor's whole storage, or an allocation of HIP's. The host's arrays are on no stream."""
    if isinstance(buffer.block, TensorBlock):
        memory = buffer.block.memory
        return Mapped(buffer.name, memory.address - buffer.to_host, memory.size, memory)
    if isinstance(buffer.owner, tuple) and isinstance(allocation := buffer.owner[0], Allocation):
        return Mapped(buffer.name, allocation.address, allocation.size, allocation)
    return None


def _site(site_at: Callable[[int], Site], shift: int, address: int) -> Site:
    return site_at(address - shift)
