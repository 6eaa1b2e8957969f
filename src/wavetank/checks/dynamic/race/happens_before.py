"""The happens-before order between waves, which barriers and flags make.

Within a cluster, a wave has a vector clock: for each other wave, the time of its latest instruction that happens
before this wave's next, and how far its queues had drained by then. A barrier phase joins the clocks of the waves that
signal it. Flags pass the same facts between any waves, as a graph of releases that is searched only when two accesses
conflict. Wherever a limit is reached, accesses count as ordered, so none causes a false alarm.
"""

from typing import Annotated, NamedTuple

from wavetank.checks.dynamic.race.access_history import Access
from wavetank.checks.dynamic.state import Launch, Wave
from wavetank.checks.dynamic.wait_counters import complete_until
from wavetank.engine.events.format import Event, EventKind, ObservedLaunch
from wavetank.engine.state import BARRIERS_PER_WORKGROUP
from wavetank.observers.numba_support import grown, inline_jit, noinline_jit
from wavetank.observers.site_table import MOST_QUEUES
from wavetank.semantics.wave import CLUSTER_BARRIER
from wavetank.support.records import I64, Array, Array2, Array3, Record, zeros
from wavetank.support.sparse_array import lazy_zeros

# How an earlier access stands to a wave: unordered, issued before but not waited for, or wholly before.
CONCURRENT, IN_FLIGHT, HAPPENS_BEFORE = 0, 1, 2
_RELEASES = 1 << 17  # the latest are kept
_LONGEST_SEARCH = 2048
_NOBODY, _EVERYBODY = -1, -2


class Epoch(Record):
    """How far one wave had come. A vector clock has one for each wave of a cluster."""

    issued: I64
    complete: Annotated[Array[I64], MOST_QUEUES]


VectorClock = Array[Epoch]


class Release(Record):
    """A wave's epoch, and all that its parents hold. Releases are numbered from 1, and 0 is none."""

    made: I64
    slot: I64  # or _NOBODY, which only joins its parents, or _EVERYBODY
    started: I64  # tells the wave from others that have had its slot
    parent: I64
    other_parent: I64
    visited: I64  # by the search of that number
    epoch: Epoch
    set_flag: bool  # the wave itself did, with the epoch's last instruction


class Graph(Record):
    releases: I64  # so far
    searches: I64
    stack: Annotated[Array[I64], 2 * _LONGEST_SEARCH + 2]


class Acquired(Record):
    """What a wave has acquired besides its vector clock."""

    pending_phase: I64  # one more than the index of a barrier phase whose clock it has yet to join, or 0
    release: I64  # all that flags have told it
    summary: I64  # a release for that and its vector clock, or 0 if either has changed
    latest: I64  # the release that it acquired last


class Order(NamedTuple):
    acquired: Array[Acquired]  # [slot]
    clocks: Array2[Epoch]  # [slot, wave of the cluster]
    phase_clocks: Array3[Epoch]  # [cluster, barrier phase, wave of the cluster]
    phase_releases: Array2[int]  # [cluster, barrier phase]
    graph: Array[Graph]  # one record
    releases: Array[Release]


def new_order(launch: ObservedLaunch) -> Order:
    waves = launch.waves_per_group
    phases = 2 * (1 + BARRIERS_PER_WORKGROUP * waves // launch.waves_per_workgroup)
    per_wave = zeros(Acquired, 0), zeros(Epoch, 0, waves), zeros(Epoch, 0, phases, waves), zeros(int, 0, phases)
    return Order(*per_wave, zeros(Graph, 1), lazy_zeros(_RELEASES, Release.DTYPE))


def with_clusters(order: Order, clusters: int, waves: int) -> Order:
    return order._replace(
        acquired=grown(order.acquired, clusters * waves),
        clocks=grown(order.clocks, clusters * waves),
        phase_clocks=grown(order.phase_clocks, clusters),
        phase_releases=grown(order.phase_releases, clusters),
    )


@inline_jit
def _phase_of(launch: Launch, event: Event) -> int:
    """A barrier phase's index in its cluster. Two phases of a barrier can be in use at once."""
    workgroup = event.slot % launch.waves_per_cluster // launch.waves_per_workgroup
    barrier = 0 if event.barrier == CLUSTER_BARRIER else 2 + workgroup * BARRIERS_PER_WORKGROUP + event.barrier
    return 2 * barrier + (event.phase & 1)


@inline_jit
def _new_release(launch: Launch, order: Order, slot: int, parent: int, other_parent: int) -> Release:
    order.graph[0].releases += 1
    new = order.releases[order.graph[0].releases % _RELEASES]
    new.made, new.slot, new.parent, new.other_parent = launch.time, slot, parent, other_parent
    new.set_flag = False
    return new


@inline_jit
def _both(launch: Launch, order: Order, first: int, second: int) -> int:
    if first == 0 or second == 0 or first == second:
        return max(first, second)
    _new_release(launch, order, _NOBODY, first, second)
    return order.graph[0].releases


@inline_jit
def everything_until(launch: Launch, order: Order, time: int) -> int:
    """A release of every access up to a time, for one of which no record was kept."""
    _new_release(launch, order, _EVERYBODY, 0, 0).epoch.issued = time
    return order.graph[0].releases


@inline_jit
def _join(clock: VectorClock, other: VectorClock) -> None:
    for wave in range(len(clock)):
        ours, theirs = clock[wave], other[wave]
        ours.issued = max(ours.issued, theirs.issued)
        for queue in range(MOST_QUEUES):
            ours.complete[queue] = max(ours.complete[queue], theirs.complete[queue])


@inline_jit
def _note_progress(launch: Launch, wave: Wave, epoch: Epoch, drained: int) -> None:
    epoch.issued = wave.time
    for queue in range(launch.queues):
        epoch.complete[queue] = wave.time if queue == drained else complete_until(wave, queue)


@inline_jit
def synchronise(launch: Launch, order: Order, wave: Wave, event: Event) -> None:
    """Follow a barrier's event, or the start or end of a wave or workgroup. A wave that ends signals its barrier."""
    (cluster, member), own = divmod(event.slot, launch.waves_per_cluster), order.acquired[event.slot]
    releases, clock = order.phase_releases[cluster], order.clocks[event.slot]
    if event.kind == EventKind.WORKGROUP_START.value:
        for phase in range(len(releases)):
            releases[phase] = 0
    elif event.kind == EventKind.WAVE_START.value:
        own.pending_phase = own.release = own.summary = own.latest = 0
    elif event.kind == EventKind.BARRIER_WAIT.value:
        own.pending_phase = _phase_of(launch, event) + 1
    elif event.kind == EventKind.BARRIER_SIGNAL.value or event.kind == EventKind.WAVE_END.value:
        phase = _phase_of(launch, event)
        _note_progress(launch, wave, clock[member], -1)
        _join(order.phase_clocks[cluster, phase], clock)
        releases[phase] = _both(launch, order, releases[phase], own.release)


@inline_jit
def acquire(launch: Launch, order: Order, own: Acquired, number: int) -> None:
    if number != own.latest:
        own.release, own.summary, own.latest = _both(launch, order, own.release, number), 0, number


@inline_jit
def begin_instruction(launch: Launch, order: Order, slot: int, meets_grid: bool) -> None:
    """Join the phase that the wave waited for, which is complete only once the wave goes on."""
    own = order.acquired[slot]
    if own.pending_phase:
        cluster, phase = slot // launch.waves_per_cluster, own.pending_phase - 1
        _join(order.clocks[slot], order.phase_clocks[cluster, phase])
        own.release = _both(launch, order, order.phase_releases[cluster, phase], own.release)
        own.summary = own.pending_phase = 0
    if meets_grid:
        acquire(launch, order, own, everything_until(launch, order, launch.time))


@inline_jit
def release(launch: Launch, order: Order, wave: Wave, slot: int, earlier: int, drained: int) -> int:
    """Release all that happens before the wave's instruction, and an `earlier` release. Queue `drained` is empty."""
    own, clock = order.acquired[slot], order.clocks[slot]
    if own.summary == 0:
        own.summary = own.release
        for member in range(launch.waves_per_cluster):
            if clock[member].issued > wave.started and wave.first_slot + member != slot:
                new = _new_release(launch, order, wave.first_slot + member, own.summary, 0)
                new.started, new.epoch, own.summary = wave.started, clock[member], order.graph[0].releases
    new = _new_release(launch, order, slot, own.summary, earlier)
    new.started, new.set_flag = wave.started, True
    _note_progress(launch, wave, new.epoch, drained)
    return order.graph[0].releases


@noinline_jit
def search(
    graph: Graph, releases: Array[Release], start: int, access: Access, issue_suffices: bool, is_near: bool
) -> int:
    """How an access stands to a wave that has acquired the release `start`.

    With `issue_suffices`, it need not have been waited for, provided that a barrier came between it and the flag or
    that it `is_near`, in the wave's own workgroup.
    """
    stack = graph.stack
    graph.searches += 1
    stack[0], depth, best = start, 1, CONCURRENT
    for _ in range(_LONGEST_SEARCH):
        if depth == 0:
            return best
        depth -= 1
        number = stack[depth]
        node = releases[number % _RELEASES]
        if number <= graph.releases - _RELEASES:
            break
        if node.made < access.time or node.visited == graph.searches:
            continue
        node.visited = graph.searches
        if node.slot == _EVERYBODY and access.time <= node.epoch.issued:
            break
        if node.slot == access.slot and node.started < access.time <= node.epoch.issued:
            is_the_flag = node.set_flag and access.time == node.epoch.issued
            trusted = issue_suffices and (is_near or not node.set_flag)
            if is_the_flag or trusted or access.time <= node.epoch.complete[access.queue]:
                break
            best = IN_FLIGHT
        for parent in (node.other_parent, node.parent):
            if parent:
                stack[depth] = parent
                depth += 1
    return HAPPENS_BEFORE
