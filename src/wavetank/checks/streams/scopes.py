"""Hand-offs between kernels on two devices, whose fences and atomics must have system scope.

It goes by when each instruction first and last ran in its launch, so whatever it cannot tell apart passes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from wavetank.checks.findings import Finding, Site
from wavetank.checks.streams.accesses import READS, WRITES, Access, Memory, Operation, Party
from wavetank.checks.streams.order import Stamp, happens_before
from wavetank.checks.streams.spans import Spans
from wavetank.isa.cache_policy import Scope
from wavetank.target import CacheBits, Target

_AT_SYSTEM = "at __HIP_MEMORY_SCOPE_SYSTEM"
_RELEASE = (
    f"call __threadfence_system() after the data and before the flag, or set it with __ATOMIC_RELEASE {_AT_SYSTEM}"
)
_ACQUIRE = (
    f"call __threadfence_system() after the flag and before the data, or read it with __ATOMIC_ACQUIRE {_AT_SYSTEM}"
)
_WIDEN = f"do it {_AT_SYSTEM}, or with atomicAdd_system and its like; plain atomicAdd has agent scope"

# The scope that a device needs for a write, or for a read, of memory that it shares with another device.
Need = Callable[[Memory, int, bool], Scope]
Handoffs = Sequence[tuple[Stamp, Stamp]]


def shows_scope(target: Target) -> bool:
    """Whether an atomic at system scope is another instruction than one at agent scope."""
    return target.cache_bits in (CacheBits.SC_NT, CacheBits.SCOPE_TH)


class Reach(NamedTuple):
    """How far one memory instruction's accesses are coherent, by its own bits or by the fences round it."""

    site: Callable[[], Site]
    writes: bool
    start: int  # of the bytes that it touched
    end: int
    own: Scope
    first_write: Scope
    every_write: Scope
    last_read: Scope
    every_read: Scope
    is_atomic: bool  # as a read-modify-write, or by its cache bits
    polls: bool
    precedes_waits: bool  # it first ran before any flag was read
    follows_signals: bool  # it last ran after every flag had been set


class _Side(NamedTuple):
    party: Party
    device: int
    reach: Reach


class ScopeCheck:
    """`StreamRaces` tells it what operations share, and then which of them set flags for which."""

    def __init__(self, target: Target, need: Need) -> None:
        self._shows_scope, self._need = shows_scope(target), need
        self._kernels = WeakKeyDictionary[Operation, tuple[int, Mapping[int, Reach]]]()
        self._shared: list[tuple[_Side, _Side, int, bool]] = []

    def add(self, kernel: Operation, device: int, reaches: Mapping[int, Reach]) -> None:
        """`reaches` goes by the instructions' addresses."""
        self._kernels[kernel] = device, reaches

    def note_shared(self, first: Party, second: Party, shared: Spans, is_synchronization: bool) -> None:
        kernels = [self._kernels.get(each.operation) for each in (first, second)]
        if not (kernels[0] and kernels[1]) or kernels[0][0] == kernels[1][0]:
            return
        address, sides = int(shared.starts[0]), []
        for party in first, second:
            device, reaches = self._kernels[party.operation]
            if (reach := _reach_at(party.access, reaches, address)) is None:
                return
            sides.append(_Side(party, device, reach))
        self._shared += [(sides[0], sides[1], address, is_synchronization)]
        self._shared += [(sides[1], sides[0], address, is_synchronization)]

    def judge(self, handoffs: Handoffs) -> Iterator[Finding]:
        shared, self._shared, handoffs = self._shared, [], list(dict.fromkeys(handoffs))
        for side, other, address, is_synchronization in shared:
            if is_synchronization:
                yield from self._flag(side, other, address)
            elif side.party.access.mode in WRITES and other.party.access.mode in READS:
                yield from self._data(side, other, address, handoffs)

    def _flag(self, side: _Side, other_side: _Side, address: int) -> Iterator[Finding]:
        """What nothing polls may be data, for which fences are enough."""
        (party, _, reach), other = side, other_side.party
        is_write = party.access.mode in WRITES
        scope = reach.every_write if is_write else reach.every_read
        scope = reach.own if reach.is_atomic and (reach.polls or other_side.reach.polls) else scope
        if self._shows_scope and (is_write or reach.is_atomic) and scope < self._needed(side, is_write=is_write):
            how = "at agent scope" if reach.is_atomic and scope is Scope.DEVICE else "without system scope"
            message = f"is {'updated' if is_write else 'read'} {how} by {party.operation.name}"
            message += f", while {other.operation.name} {'updates' if other.access.mode in WRITES else 'reads'} it"
            yield _finding(side, other_side, address, message, _WIDEN)

    def _data(self, writer: _Side, reader: _Side, address: int, handoffs: Handoffs) -> Iterator[Finding]:
        source, sink = writer.party.operation.stamp, reader.party.operation.stamp
        if (source, sink) not in handoffs:
            return
        # With flags both ways, the read may have come first, and then it needs no fence.
        may_be_older = any(happens_before(sink, a) and happens_before(b, source) for a, b in handoffs)
        if may_be_older and not (writer.reach.precedes_waits or reader.reach.follows_signals):
            return
        # The end of a kernel counts as a write-back, and the start of one as an invalidation.
        routes = [(a, b) for a, b in handoffs if happens_before(source, a) and happens_before(b, sink)]
        handed = f"is handed from {writer.party.operation.name} to {reader.party.operation.name}, but"
        if writer.reach.first_write < self._needed(writer, is_write=True) and all(a is source for a, _ in routes):
            message = f"{handed} is not written back at system scope before the flag is set"
            yield _finding(reader, writer, address, message, _RELEASE)
        elif reader.reach.last_read < self._needed(reader, is_write=False) and all(b is sink for _, b in routes):
            message = f"{handed} the reader's caches are not invalidated at system scope once it has seen the flag"
            yield _finding(reader, writer, address, message, _ACQUIRE)

    def _needed(self, side: _Side, *, is_write: bool) -> Scope:
        return self._need(side.party.access.memory, side.device, is_write)


def _reach_at(access: Access, reaches: Mapping[int, Reach], address: int) -> Reach | None:
    """An access knows the first instruction to touch each cache line, which may have been after other bytes of it."""
    first = reaches.get(access.site_at(address).address)
    if first is None or first.start <= address < first.end:
        return first
    others = [each for each in reaches.values() if each.writes == first.writes and each.start <= address < each.end]
    return others[0] if len(others) == 1 else None


def _finding(side: _Side, other: _Side, address: int, message: str, fix: str) -> Finding:
    memory, kernel = side.party.access.memory, side.party.operation.kernel
    message = f"byte {address - memory.address:,} of {memory.name}, {message}"
    rest = {"kernel": kernel, "other": other.reach.site(), "fix": fix, "device": side.device}
    return Finding.at(side.reach.site(), "stale-read", message, **rest)
