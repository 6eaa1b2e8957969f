"""Barriers. One host thread runs all the waves that share one, so they are plain counters."""

from ctypes import sizeof

from wavetank.engine.lowering.control import time_of
from wavetank.engine.state import PACE_SLACK, Barrier, Cluster
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.structs import StructView
from wavetank.semantics.values import I32, U32, U64, Bool, select
from wavetank.semantics.wave import CLUSTER_BARRIER, WORKGROUP_BARRIER


class Barriers:
    """A workgroup's are in a row: its own, a null one that takes what is to be ignored, and the named ones."""

    def __init__(self, code: FunctionBuilder, wave: StructView) -> None:
        self.code, self.wave = code, wave

    def _numbered(self, number: I32) -> StructView:
        if number.known == I32(CLUSTER_BARRIER).known:
            return StructView(self.code, Barrier, StructView(self.code, Cluster, self.wave.cluster).barrier)
        if number.known == I32(WORKGROUP_BARRIER).known:
            return StructView(self.code, Barrier, self.wave.barriers)
        return StructView(self.code, Barrier, self.wave.barriers + (self._named(number).to(U64) + 1) * sizeof(Barrier))

    def _named(self, number: I32) -> U32:
        return select(number.view(U32) <= self.wave.named_barriers, number.view(U32), 0)

    def _open_if_complete(self, barrier: StructView) -> None:
        arrived, members = barrier.arrived, barrier.members
        with self.code.when((members != 0) & (arrived >= members)):
            barrier.arrived, barrier.passed = 0, barrier.passed + 1
            barrier.opened_at = barrier.last_arrival
            StructView(self.code, Cluster, self.wave.cluster).skipped_waves = 0

    def signal(self, number: I32, members: U32 | None) -> Bool:
        barrier = self._numbered(number)
        if members is not None:
            barrier.members = select(members != 0, members, barrier.members)
        if number.known == I32(WORKGROUP_BARRIER).known:
            self.wave.signalled = barrier.passed + 1
        earlier: U32 = barrier.arrived
        barrier.arrived, barrier.last_arrival = earlier + 1, barrier.last_arrival.max(time_of(self.wave))
        self._open_if_complete(barrier)
        return earlier == 0

    def real_number(self, number: I32) -> I32:
        """A named barrier that does not exist is the null one, 0."""
        is_named = number.known not in (I32(CLUSTER_BARRIER).known, I32(WORKGROUP_BARRIER).known)
        return self._named(number).view(I32) if is_named else number

    def phase(self, number: I32) -> U32:
        passed: U32 = self._numbered(number).passed
        return passed

    def awaited(self, number: int) -> tuple[I32, U64, Bool]:
        """The barrier that a wait means, where the wave counts its passes, and whether there is one."""
        wave = self.wave
        if number == WORKGROUP_BARRIER:
            return I32(number), wave.barriers_seen, wave.waves > 1
        if number == CLUSTER_BARRIER:
            return I32(number), wave.barriers_seen + 4, wave.in_cluster != 0
        joined: U32 = wave.joined
        return joined.view(I32), wave.barriers_seen + 8, joined != 0

    def start_waiting(self, number: int) -> Bool:
        """Whether the wave must pause. A completion that it has not yet waited for lets it straight through."""
        awaited, seen_at, exists = self.awaited(number)
        wave, barrier = self.wave, self._numbered(awaited)
        seen, passed = self.code.load(U32, seen_at), barrier.passed
        must_wait: Bool = exists & (seen == passed)
        self.code.store(seen_at, passed + must_wait.to(U32))
        wave.waiting_at, wave.waiting_since = select(must_wait, barrier.at, 0), passed
        with self.code.when(exists & ~must_wait):
            self.set_off_from(barrier, time_of(wave))
        return must_wait

    def set_off_from(self, barrier: StructView, time: U64) -> None:
        """The waves that pass a barrier all go on from the time at which it opened."""
        wave, opened_at = self.wave, barrier.opened_at
        wave.clock, wave.since = wave.clock + opened_at.saturating_sub(time), opened_at
        StructView(self.code, Cluster, wave.cluster).horizon = opened_at + PACE_SLACK

    def initialise(self, number: I32, members: U32) -> None:
        barrier = self._numbered(number)
        barrier.members, barrier.arrived = select(members != 0, members, barrier.members), 0

    def join(self, number: I32) -> None:
        self.wave.joined = self._named(number)
        self.code.store(self.wave.barriers_seen + 8, self._numbered(number).passed)

    def leave(self) -> Bool:
        joined: U32 = self.wave.joined
        barrier = self._numbered(joined.view(I32))
        left: U32 = barrier.members.saturating_sub(1)
        barrier.members, self.wave.joined = left, 0
        self._open_if_complete(barrier)
        return (joined != 0) & (left == 0)

    def counts(self, number: I32) -> tuple[U32, U32, U32]:
        barrier = self._numbered(number)
        return barrier.members, barrier.arrived, self.wave.named_barriers

    def stop_expecting_wave(self) -> None:
        """For a wave that has ended."""
        own = self._numbered(I32(WORKGROUP_BARRIER))
        left = own.members - 1
        own.members, own.arrived = left, own.arrived - (self.wave.signalled == own.passed + 1).to(U32)
        self._open_if_complete(own)
        with self.code.when(left == 0):
            cluster = self._numbered(I32(CLUSTER_BARRIER))
            cluster.members = cluster.members - 1
            self._open_if_complete(cluster)
