"""The memory model: whether a write that one wave hands to another gets through the caches between them.

The race check says whether two accesses are ordered. If they are, the write must also have left its writer's caches,
and the reader's must not hold an older copy. If they are not, they are a flag, which must go past those caches itself.
"""

from wavetank.checks.dynamic.check import Check, Context
from wavetank.checks.dynamic.footprint import Footprint
from wavetank.checks.dynamic.race import cache_controls, stale_flags
from wavetank.checks.dynamic.race.access_history import Access, History
from wavetank.checks.dynamic.race.hand_off_messages import (
    FLAG_READ,
    FLAG_WRITE,
    LEFT_SET,
    LOST_SIGNAL,
    NO_WRITE_BACK,
    WITHIN_CLUSTER,
    WRITE_BACK_IN_FLIGHT,
    explain_flag,
    explain_stale_data,
)
from wavetank.checks.dynamic.race.happens_before import (
    CONCURRENT,
    HAPPENS_BEFORE,
    IN_FLIGHT,
    Accessor,
    Suspicion,
    is_of_cluster,
    ordering_of,
    search,
)
from wavetank.checks.dynamic.sites import (
    ACQUIRES,
    ATOMIC,
    COMPARES_AND_SWAPS,
    INVALIDATES,
    NARROW,
    NEVER_SWAPS,
    PASSES_BOTH,
    PASSES_INNER,
    PASSES_OUTER,
    POLLS,
    READS_FLAGS,
    RETRIES,
    STARTS_SWAPS,
    WRITES_BACK,
)
from wavetank.checks.dynamic.state import Fault, Wave, is_first_time
from wavetank.checks.dynamic.suspects import add_pattern, cause_of, share_count, wants_marks
from wavetank.checks.kinds import Problem
from wavetank.engine.abi import GRID_BARRIER
from wavetank.engine.events.format import NOT_HELD, Event, ObservedLaunch
from wavetank.engine.replay.marks import WIDEST_ACCESS
from wavetank.observers.accesses import GLOBAL, READ, UPDATE, WRITE, lane_address
from wavetank.observers.compiled import inline_jit, lowest_bit, noinline_jit
from wavetank.support.records import Array, Array2

_GRID_BARRIER_BYTES = 64


def _new_state(launch: ObservedLaunch, kinds: frozenset[str], context: Context) -> int:
    """The address of the counter that a cooperative launch's grid barrier has, or 0."""
    return next((each.start for each in launch.buffers.own if each.name == GRID_BARRIER), 0)


@inline_jit
def _on_instruction(context: Context, grid_barrier: int, event: Event, wave: Wave) -> None:
    site = context.sites[event.site]
    if site.traits & (WRITES_BACK | INVALIDATES) and context.launch[0].checks_hand_offs:
        if site.traits & WRITES_BACK:
            cache_controls.write_back(context.launch[0], context.order, wave, event.slot, site.counters.queue)
        if site.traits & INVALIDATES:
            cache_controls.invalidate(context.launch[0], context.order, wave, event.slot, site.traits)


@inline_jit
def _on_access(context: Context, grid_barrier: int, event: Event, footprint: Footprint) -> None:
    if event.space != GLOBAL:
        return
    stale_flags.note_access(context.order.acquired[event.slot], context.waves[event.slot], event, footprint.low)
    if event.kind == UPDATE and grid_barrier and 0 <= footprint.low - grid_barrier < _GRID_BARRIER_BYTES:
        context.order.graph[0].grid_met_at = context.launch[0].time


@inline_jit
def is_outside_swap_loop(load: int, swap: int) -> bool:
    """By their traits: whether a plain load meets a compare-and-swap loop, and cannot be the start of one."""
    return swap & RETRIES != 0 and load & (NEVER_SWAPS | ATOMIC) == NEVER_SWAPS


@inline_jit
def check_hand_off(
    context: Context, accessor: Accessor, history: History, event: Event, addresses: Array[int], head: int, lane: int
) -> None:
    """Check a global access, in entry 0, against the writes in a list. It must not have acquired from them yet."""
    accesses, new = history.accesses, history.accesses[0]
    if not (accessor.launch.checks_hand_offs and _needs_judging(accessor, accesses, head, event.held)):
        return
    address = lane_address(event, addresses, lane)
    culprit, problem, cause = _judge(context.faults, accessor, accesses, event, head, lane, address)
    if not culprit:
        return
    fault = context.faults[event.site, problem]
    if problem == Problem.STALE_DATA.value and new.kind == READ:  # which matters only if its value is used
        suspect = cause_of(context.suspects, event.site, problem, accesses[culprit].site)
        share_count(context.suspects, suspect, new.time)
        suspect.is_certain |= event.size > WIDEST_ACCESS
        if wants_marks(suspect):
            add_pattern(context.suspects, suspect, new.workgroup, new.wave, new.time - 1, new.time)
            history.usage[0].suspect_bytes = new.bytes & accesses[culprit].bytes
        fault = suspect.fault
    if is_first_time(fault, event, new.time):
        _describe(fault, accesses[culprit], cause, address, lane)


@inline_jit
def _needs_judging(accessor: Accessor, accesses: Array[Access], head: int, held: int) -> bool:
    """Most lists have no write from behind another cache, or only atomics."""
    new, order, is_split = accesses[0], accessor.order, accessor.launch.splits_inner_cache
    while head:
        old = accesses[head]
        if old.kind != READ and (old.workgroup != new.workgroup or (is_split and old.slot != new.slot)):
            if old.traits & new.traits & PASSES_BOTH != PASSES_BOTH or (old.traits | new.traits) & NARROW:
                return True
            if order.acquired[accessor.wave.first_slot].suspicion.set_at:
                return True
            if new.traits & ACQUIRES and stale_flags.may_be_stale(order, old, held):
                return True
        head = old.next
    return False


@noinline_jit
def _judge(
    faults: Array2[Fault], accessor: Accessor, accesses: Array[Access], event: Event, head: int, lane: int, address: int
) -> tuple[int, int, int]:
    """The entry that is not handed over as it should be, or 0; the problem; and its cause."""
    new, wave, launch = accesses[0], accessor.wave, accessor.launch
    if new.traits & STARTS_SWAPS or (new.kind == WRITE and not event.changed >> lane & 1):
        return 0, 0, 0  # a stale first guess costs one more round, and either of two equal writes may stay
    suspicion = accessor.order.acquired[wave.first_slot].suspicion
    culprit = cause = problem = 0
    is_latest, saw_repeat, saw_sound_write = True, False, False
    while head:
        index, old = head, accesses[head]
        head = old.next
        if old.kind == READ or not old.bytes & new.bytes:
            continue
        is_in_cluster = is_of_cluster(launch, wave, old)
        is_near = old.workgroup == new.workgroup
        levels = PASSES_INNER if is_in_cluster else launch.cache_levels
        if is_near and (old.slot == new.slot or not launch.splits_inner_cache):
            levels = 0
        if new.kind == READ and old.traits & COMPARES_AND_SWAPS and not new.traits & ATOMIC:
            levels *= is_outside_swap_loop(new.traits, old.traits)  # the start of one may be stale
        ordering = ordering_of(accessor, old, new)
        if ordering == HAPPENS_BEFORE:
            found = _data_fault(accessor, old, new, levels, is_near)
            if suspicion.set_at and stale_flags.relies_on(accessor, suspicion, old, new):
                _report_suspicion(faults, event, suspicion)
        else:
            found = _flag_fault(old, new, levels, is_in_cluster) if ordering == CONCURRENT or new.traits & POLLS else 0
            if is_latest and not is_near and new.traits & ACQUIRES:
                held = event.held if lane == lowest_bit(event.lanes) else NOT_HELD
                stale_flags.suspect_flag(accessor, suspicion, old, new, held, address)
        if found and not culprit:
            culprit, cause = index, found | (WITHIN_CLUSTER if is_in_cluster else 0)
            problem = Problem.STALE_DATA.value if ordering == HAPPENS_BEFORE else Problem.STALE_FLAG.value
        is_latest = False
        saw_repeat |= old.repeats
        saw_sound_write |= old.kind == WRITE and ordering == HAPPENS_BEFORE and not found
    # Where several waves wrote the same bytes, any one of those writes is enough.
    return 0 if saw_repeat and saw_sound_write else culprit, problem, cause


@inline_jit
def _data_fault(accessor: Accessor, old: Access, new: Access, levels: int, is_near: bool) -> int:
    """The caches that may be stale, and what the write-back lacks."""
    order, stale = accessor.order, 0 if new.kind == WRITE else levels & ~new.traits
    if old.time < order.graph[0].grid_met_at:
        stale = 0  # at the grid barrier, every wave invalidates as it arrives, and none reads until all have
    needs_write_back, lack = levels & ~old.traits & PASSES_OUTER != 0, 0
    if stale and not cache_controls.stale_levels(accessor, new.slot, old, stale, is_near, needs_write_back):
        return 0
    if needs_write_back:
        found = search(order.graph[0], order.releases, accessor.acquired.release, old, True, True, True)
        lack = 0 if found == HAPPENS_BEFORE else WRITE_BACK_IN_FLIGHT if found == IN_FLIGHT else NO_WRITE_BACK
    if stale:
        stale = cache_controls.stale_levels(accessor, new.slot, old, stale, is_near, needs_write_back and not lack)
    return stale | lack


@inline_jit
def _flag_fault(old: Access, new: Access, levels: int, is_in_cluster: bool) -> int:
    """Which of two unordered accesses stops short of the other. Plain ones are the race check's."""
    if not levels or not (new.traits & READS_FLAGS or old.traits & new.traits & ATOMIC):
        return 0
    narrow = 0 if is_in_cluster else NARROW
    # A plain store under a coherent load that does not wait for it may be only a hint, such as to stop early.
    is_awaited = new.traits & POLLS or new.kind == UPDATE
    write_is_short = old.traits & narrow or (levels & ~old.traits & PASSES_OUTER and (is_awaited or old.kind == UPDATE))
    read_is_short = new.traits & narrow or (levels & ~new.traits and is_awaited)
    return (FLAG_WRITE if write_is_short else 0) | (FLAG_READ if read_is_short else 0)


@inline_jit
def _describe(fault: Fault, other: Access, cause: int, address: int, lane: int) -> None:
    fault.address, fault.lane, fault.cause = address, lane, cause
    fault.other_site, fault.other_kind = other.site, other.kind
    fault.other_workgroup, fault.other_wave = other.workgroup, other.wave


@inline_jit
def _report_suspicion(faults: Array2[Fault], event: Event, suspicion: Suspicion) -> None:
    wait, suspicion.set_at = suspicion.wait, 0
    fault = faults[wait.site, Problem.STALE_FLAG.value]
    if is_first_time(fault, event, wait.time):
        cause = LOST_SIGNAL if suspicion.first_value == stale_flags.CLEARED_LATE else LEFT_SET
        _describe(fault, suspicion.first_write, cause, suspicion.address, -1)
        fault.workgroup, fault.wave = wait.workgroup, wait.wave


CHECK = Check[int](
    {Problem.STALE_DATA: explain_stale_data, Problem.STALE_FLAG: explain_flag},
    _new_state,
    on_instruction=_on_instruction,
    on_access=_on_access,
)
