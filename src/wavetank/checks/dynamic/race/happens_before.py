"""The happens-before order between waves, which barriers and flags make.

Within a cluster, a wave has a vector clock: for each other wave, the time of its latest instruction that happens
before this wave's next, and how far its queues had drained by then. A barrier phase joins the clocks of the waves that
signal it. Flags pass the same facts between any waves, as a graph of releases that is searched only when two accesses
conflict. Wherever a limit is reached, accesses count as ordered, so none causes a false alarm.
"""

from typing import Annotated, NamedTuple

from wavetank.checks.dynamic.race.access_history import Access
from wavetank.checks.dynamic.sites import COPIES, DETACHED, POLLS
from wavetank.checks.dynamic.state import Launch, Wave
from wavetank.checks.dynamic.wait_counters import complete_until
from wavetank.engine.events.format import NOT_HELD, Event, EventKind, ObservedLaunch
from wavetank.engine.state import BARRIERS_PER_WORKGROUP
from wavetank.observers.accesses import GLOBAL, LDS, UPDATE
from wavetank.observers.compiled import grown, inline_jit, noinline_jit
from wavetank.observers.site_table import MOST_QUEUES
from wavetank.semantics.wave import CLUSTER_BARRIER
from wavetank.support.records import I64, Array, Array2, Array3, Record, zeros
from wavetank.support.sparse_array import lazy_zeros

# How an earlier access stands to a wave: unordered, issued before but not waited for, or wholly before.
CONCURRENT, IN_FLIGHT, HAPPENS_BEFORE = 0, 1, 2
_RELEASES = 1 << 17  # the latest are kept
# Any store could be a flag for each lane, so only the first of a launch, and of each site, are remembered as such.
_WIDE_RELEASES, _WIDE_RELEASES_OF_A_SITE, _SITE_BUCKETS = 1 << 12, 32, 1 << 10
_LONGEST_SEARCH = 2048
_NOBODY, _EVERYBODY = -1, -2


class Epoch(Record):
    """How far one wave had come. A vector clock has one for each wave of a cluster."""

    issued: I64
    complete: Annotated[Array[I64], MOST_QUEUES]
    # The times up to which its stores are covered by a write-back, and by one that has been waited for.
    write_back_issued: I64
    written_back: I64
    # The releases that it had acquired when it last invalidated each level of cache.
    fresh_inner: I64
    fresh_outer: I64
    invalidated: I64  # what `issued` was when the clock's owner last invalidated its inner cache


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
    is_in_lds: bool
    is_wide: bool  # that instruction's lanes wrote to different addresses
    first_write: Access  # to the flag, in this launch
    first_value: I64  # what the flag held before that, or NOT_HELD


class Graph(Record):
    releases: I64  # so far
    searches: I64
    grid_met_at: I64  # when a wave was last at the device library's grid barrier
    has_fences: bool  # whether any epoch has a mark of a write-back or an invalidation
    wide_releases: Annotated[Array[I64], _SITE_BUCKETS]
    stack: Annotated[Array[I64], 2 * _LONGEST_SEARCH + 2]


class Suspicion(Record):
    """A wait that need not have ended with the write that it saw."""

    set_at: I64  # the time of that write, or 0 if there is no suspicion
    set_by: I64  # its workgroup
    known: I64  # the release that the wave had acquired before
    address: I64
    wait: Access
    first_write: Access
    first_value: I64


class Acquired(Record):
    """What a wave has acquired besides its vector clock."""

    pending_phase: I64  # one more than the index of a barrier phase whose clock it has yet to join, or 0
    release: I64  # all that flags have told it
    summary: I64  # a release for that and its vector clock, or 0 if either has changed
    latest: I64  # the release that it acquired last
    # The load that did, and what `release` was before it.
    flag_time: I64
    flag_queue: I64
    before_flag: I64
    # The address that it has been reading with no other access between, or 0, and what `release` was before that.
    polled: I64
    before_polls: I64
    write_back_time: I64  # of one that may be in flight, or 0
    write_back_queue: I64
    # A cluster's first wave keeps these for them all.
    inner_flag_time: I64  # of the latest write that one of its waves has acquired from another, or 0
    suspicion: Suspicion


class Order(NamedTuple):
    acquired: Array[Acquired]  # [slot]
    clocks: Array2[Epoch]  # [slot, wave of the cluster]
    phase_clocks: Array3[Epoch]  # [cluster, barrier phase, wave of the cluster]
    phase_releases: Array2[int]  # [cluster, barrier phase]
    graph: Array[Graph]  # one record
    releases: Array[Release]


class Accessor(NamedTuple):
    """The wave that makes the new access, looked up once for all the lists that it meets."""

    launch: Launch
    order: Order
    wave: Wave
    clock: VectorClock
    acquired: Acquired
    space: int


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
def is_of_cluster(launch: Launch, wave: Wave, access: Access) -> bool:
    return access.time > wave.started and 0 <= access.slot - wave.first_slot < launch.waves_per_cluster


@inline_jit
def is_remembered(order: Order, number: int) -> bool:
    return number > max(order.graph[0].releases - _RELEASES, 0)


@inline_jit
def release_numbered(order: Order, number: int) -> Release:
    return order.releases[number & _RELEASES - 1]


@inline_jit
def may_set_flag(order: Order, site: int, is_wide: bool) -> bool:
    graph = order.graph[0]
    if not is_wide or graph.releases < _WIDE_RELEASES:
        return True
    return graph.wide_releases[site % _SITE_BUCKETS] < _WIDE_RELEASES_OF_A_SITE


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
def _join(order: Order, clock: VectorClock, other: VectorClock) -> None:
    for wave in range(len(clock)):
        ours, theirs = clock[wave], other[wave]
        ours.issued = max(ours.issued, theirs.issued)
        for queue in range(MOST_QUEUES):
            ours.complete[queue] = max(ours.complete[queue], theirs.complete[queue])
    for wave in range(len(clock) if order.graph[0].has_fences else 0):
        ours, theirs = clock[wave], other[wave]
        ours.write_back_issued = max(ours.write_back_issued, theirs.write_back_issued)
        ours.written_back = max(ours.written_back, theirs.written_back)
        ours.fresh_inner = max(ours.fresh_inner, theirs.fresh_inner)
        ours.fresh_outer = max(ours.fresh_outer, theirs.fresh_outer)


@inline_jit
def _forget_invalidations(order: Order, clock: VectorClock) -> None:
    """Times from an earlier cluster cover nothing of a later one's, but the numbers of releases would."""
    for wave in range(len(clock) if order.graph[0].has_fences else 0):
        clock[wave].fresh_inner = clock[wave].fresh_outer = 0


@inline_jit
def settle_write_back(own: Acquired, clock: VectorClock, wave: Wave) -> None:
    if own.write_back_time and own.write_back_time <= complete_until(wave, own.write_back_queue):
        own.write_back_time = own.summary = 0
        for member in range(len(clock)):
            clock[member].written_back = clock[member].write_back_issued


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
            _forget_invalidations(order, order.phase_clocks[cluster, phase])
    elif event.kind == EventKind.WAVE_START.value:
        own.pending_phase = own.release = own.summary = own.latest = 0
        own.flag_time = own.polled = own.write_back_time = own.inner_flag_time = own.suspicion.set_at = 0
        _forget_invalidations(order, clock)
    elif event.kind == EventKind.BARRIER_WAIT.value:
        own.pending_phase = _phase_of(launch, event) + 1
    elif event.kind == EventKind.BARRIER_SIGNAL.value or event.kind == EventKind.WAVE_END.value:
        phase = _phase_of(launch, event)
        _note_progress(launch, wave, clock[member], -1)
        settle_write_back(own, clock, wave)
        _join(order, order.phase_clocks[cluster, phase], clock)
        releases[phase] = _both(launch, order, releases[phase], own.release)


@inline_jit
def _acquire(launch: Launch, order: Order, own: Acquired, number: int) -> None:
    if number != own.latest:
        own.release, own.summary, own.latest = _both(launch, order, own.release, number), 0, number


@inline_jit
def release_of(order: Order, old: Access, new: Access) -> int:
    """What a read may acquire from a write, or 0. A wide write is most often data, unless it is waited for."""
    is_wide = is_remembered(order, old.release) and release_numbered(order, old.release).is_wide
    return 0 if is_wide and not (new.traits & POLLS or new.kind == UPDATE) else old.release


@inline_jit
def acquire(accessor: Accessor, number: int, old: Access, new: Access) -> None:
    """Acquire a release, with an access that reads what `old` wrote."""
    launch, order, wave, _, own, space = accessor
    if number != own.latest and space == GLOBAL and own.flag_time != new.time:
        own.flag_time, own.flag_queue, own.before_flag = new.time, new.queue, own.release
    if old.slot != new.slot and is_of_cluster(launch, wave, old):
        first = order.acquired[wave.first_slot]
        first.inner_flag_time = max(first.inner_flag_time, old.time)
    _acquire(launch, order, own, number)


@inline_jit
def begin_instruction(launch: Launch, order: Order, slot: int, meets_grid: bool) -> None:
    """Join the phase that the wave waited for, which is complete only once the wave goes on."""
    own = order.acquired[slot]
    if own.pending_phase:
        cluster, phase = slot // launch.waves_per_cluster, own.pending_phase - 1
        _join(order, order.clocks[slot], order.phase_clocks[cluster, phase])
        own.release = _both(launch, order, order.phase_releases[cluster, phase], own.release)
        own.summary = own.pending_phase = own.flag_time = 0
    if meets_grid:
        order.graph[0].grid_met_at = launch.time
        _acquire(launch, order, own, everything_until(launch, order, launch.time))


@inline_jit
def summarise(launch: Launch, order: Order, wave: Wave, slot: int) -> int:
    """A release of all that the wave knows of other waves."""
    own, clock = order.acquired[slot], order.clocks[slot]
    if own.summary == 0:
        own.summary = own.release
        for member in range(launch.waves_per_cluster):
            if (
                max(clock[member].issued, clock[member].write_back_issued) > wave.started
                and wave.first_slot + member != slot
            ):
                new = _new_release(launch, order, wave.first_slot + member, own.summary, 0)
                new.started, new.epoch, own.summary = wave.started, clock[member], order.graph[0].releases
    return own.summary


@inline_jit
def release(accessor: Accessor, write: Access, earlier: int, drained: int, is_wide: bool) -> int:
    """Release all that happens before the wave's instruction, and an `earlier` release. Queue `drained` is empty."""
    (launch, order, wave, clock, own, space), slot = accessor, write.slot
    order.graph[0].wide_releases[write.site % _SITE_BUCKETS] += is_wide
    settle_write_back(own, clock, wave)
    new = _new_release(launch, order, slot, summarise(launch, order, wave, slot), earlier)
    new.started, new.set_flag, new.is_wide, new.first_value = wave.started, True, is_wide, NOT_HELD
    new.is_in_lds = space == LDS
    itself = clock[slot - wave.first_slot]
    new.epoch.write_back_issued, new.epoch.written_back = itself.write_back_issued, itself.written_back
    _note_progress(launch, wave, new.epoch, drained)
    return order.graph[0].releases


@noinline_jit
def search(
    graph: Graph,
    releases: Array[Release],
    start: int,
    access: Access,
    issue_suffices: bool,
    is_near: bool,
    needs_write_back: bool,
) -> int:
    """How an access stands to a wave that has acquired the release `start`.

    With `issue_suffices`, it need not have been waited for, provided that a barrier or a flag in LDS came between it
    and the flag, or that it `is_near`, in the wave's own workgroup. If it `needs_write_back`, the answer is about that.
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
        is_its_wave = node.slot == access.slot and node.started < access.time
        is_the_flag = node.set_flag and access.time == node.epoch.issued
        if is_its_wave and needs_write_back:
            if is_the_flag or access.time <= node.epoch.written_back:
                break
            best = IN_FLIGHT if access.time <= node.epoch.write_back_issued else best
        elif is_its_wave and access.time <= node.epoch.issued:
            trusted = issue_suffices and (is_near or not node.set_flag or node.is_in_lds)
            if is_the_flag or trusted or access.time <= node.epoch.complete[access.queue]:
                break
            best = IN_FLIGHT
        for parent in (node.other_parent, node.parent):
            if parent:
                stack[depth] = parent
                depth += 1
    return HAPPENS_BEFORE


@inline_jit
def ordering_of(accessor: Accessor, old: Access, new: Access) -> int:
    """How an earlier access stands to the wave's new one: CONCURRENT, IN_FLIGHT or HAPPENS_BEFORE."""
    launch, order, wave, clock, acquired, space = accessor
    member = old.slot - wave.first_slot
    is_own_cluster = is_of_cluster(launch, wave, old)
    is_near = is_own_cluster and old.workgroup == new.workgroup
    issue_suffices = space == GLOBAL and launch.shares_one_cache and not old.traits & DETACHED
    found = CONCURRENT
    if is_own_cluster and old.slot == new.slot:
        is_in_step = old.queue == new.queue or not (old.traits | new.traits) & (COPIES if space == LDS else DETACHED)
        found = HAPPENS_BEFORE if is_in_step or old.time <= complete_until(wave, old.queue) else IN_FLIGHT
    elif is_own_cluster and old.time <= clock[member].issued:
        is_complete = (is_near and issue_suffices) or old.time <= clock[member].complete[old.queue]
        found = HAPPENS_BEFORE if is_complete else IN_FLIGHT
    if found == HAPPENS_BEFORE or acquired.release == 0:
        return found
    graph, releases = order.graph[0], order.releases
    return max(found, search(graph, releases, acquired.release, old, issue_suffices, is_near, False))
