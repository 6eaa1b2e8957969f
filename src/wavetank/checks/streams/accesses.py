"""Who touched which bytes, and how."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol

from wavetank.checks.findings import Site
from wavetank.checks.streams.order import NEVER, Stamp
from wavetank.checks.streams.spans import Spans


class Mode(IntEnum):
    READ = 0
    COHERENT_READ = 1  # an atomic or volatile load
    POLL = 2  # a load in a loop that waits for it
    WRITE = 3
    WORD_WRITE = 4  # of one word by a wave, where a relaxed atomic store would look no different
    SIGNAL = 5  # an atomic that returns nothing, or a store of one word that is volatile or follows a fence
    EXCHANGE = 6  # an atomic that returns the old value
    ALLOCATE = 7
    FREE = 8
    # These come besides SIGNAL or EXCHANGE.
    FLOAT_ATOMIC = 9
    DEVICE_ATOMIC = 10  # its scope is known to leave out the host
    UNDEFINED = 11  # besides any write: what it stored there is undefined
    RECEIVE = 12  # besides a read: it polls or is non-temporal, as that of a message which holds its own flag is


READS = frozenset({Mode.READ, Mode.COHERENT_READ, Mode.POLL})
PLAIN_WRITES = frozenset({Mode.WRITE, Mode.WORD_WRITE})
RELEASES = frozenset({Mode.SIGNAL, Mode.EXCHANGE})
ACQUIRES = frozenset({Mode.COHERENT_READ, Mode.POLL, Mode.EXCHANGE})
WRITES = PLAIN_WRITES | RELEASES


class Memory(Protocol):
    """An allocation. It is known by its identity, since a later one may have its address."""

    @property
    def name(self) -> str: ...
    @property
    def address(self) -> int: ...
    @property
    def size(self) -> int: ...


class Access(NamedTuple):
    memory: Memory
    mode: Mode
    spans: Spans
    site_at: Callable[[int], Site]  # what touched the byte at an address


@dataclass(eq=False)
class Operation:
    """A kernel, a copy or any other step on a stream."""

    stamp: Stamp
    name: str  # such as "scale on stream 2"
    origin: object  # equal for those that repeat one kernel or one call
    kernel: str = ""  # its symbol
    is_in_graph: bool = False
    began: int = NEVER  # the tick at which it did here
    accesses: Sequence[Access] | None = None  # until it has run


class Party(NamedTuple):
    operation: Operation
    access: Access

    @property
    def is_host(self) -> bool:
        return self.operation.stamp.timeline is None


class HostAccesses(NamedTuple):
    """What the host did to an allocation between two ticks, which its stamp has as `awaited` and `submitted`."""

    stamp: Stamp
    memory: Memory
    changed: Spans  # by the host, or by an operation in `running`
    touched: Spans  # it read or wrote some byte of each run
    suspected: Spans  # it may have read any of these
    running: Sequence[Operation]
    callbacks: Sequence[Stamp]  # those that were running, and so may have done all this
    waits_for: Sequence[Stamp]  # if the stretch ended as the host began to wait
    site_at: Callable[[int], Site]
