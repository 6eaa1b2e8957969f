"""Whether a new access conflicts with a list of earlier ones."""

from wavetank.asm.waitcnt.counters import operation, wait_text
from wavetank.checks.advice import Advice
from wavetank.checks.dynamic.check import Context
from wavetank.checks.dynamic.messages import AWAIT_COPY, NOUNS, USE_ATOMIC, VERBS, Wording, Words, as_statement
from wavetank.checks.dynamic.race import happens_before
from wavetank.checks.dynamic.race.access_history import Access, History, intern_list, prune
from wavetank.checks.dynamic.race.hand_off_messages import missing_hand_off_fix, missing_release_fix
from wavetank.checks.dynamic.race.hand_offs import check_hand_off, is_outside_swap_loop
from wavetank.checks.dynamic.race.happens_before import (
    CONCURRENT,
    HAPPENS_BEFORE,
    IN_FLIGHT,
    Accessor,
    ordering_of,
)
from wavetank.checks.dynamic.race.stale_flags import remember_flag
from wavetank.checks.dynamic.sites import (
    ACQUIRES,
    ATOMIC,
    COMPARES_AND_SWAPS,
    COUNTS,
    DETACHED,
    NEVER_SWAPS,
    POLLS,
    READS_FLAGS,
    RETRIES,
    STARTS_SWAPS,
    SiteFacts,
)
from wavetank.checks.dynamic.state import Fault, is_first_time, need_wait
from wavetank.checks.dynamic.suspects import (
    OTHER_BITS,
    SAME_BITS,
    USE,
    Cause,
    Suspects,
    add_pattern,
    cause_of,
    share_count,
    wants_marks,
)
from wavetank.checks.dynamic.wait_counters import weakest_wait
from wavetank.checks.kinds import Problem
from wavetank.engine.events.format import Event
from wavetank.engine.replay.marks import ANY_WAVE, OTHER_WORKGROUPS, WIDEST_ACCESS
from wavetank.observers.accesses import GLOBAL, LDS, READ, UPDATE, WRITE, lane_address
from wavetank.observers.compiled import inline_jit
from wavetank.support.records import Array

_BARRIER = Advice(
    *(f"put a barrier between the two{call}" for call in ("", ": __syncthreads()", ": tl.debug_barrier()"))
)


def _completion(wording: Wording, site: int, wait: str) -> Advice:
    """For an access that is still in flight at the barrier or flag that was to order it within its workgroup."""
    in_hip = f"put {as_statement(wait)} before the barrier or flag"
    in_triton = f"{AWAIT_COPY}, before the barrier"
    if not wording.is_copy(site):
        in_hip = (
            "use __syncthreads() for the barrier, or call __threadfence_block() before the flag; "
            f"if the access is inline assembly, {in_hip}"
        )
        in_triton = _BARRIER.triton
    return Advice(f"{wait} after {wording.address(site)}, before the barrier or flag", in_hip, in_triton)


def explain_race(wording: Wording, site: int, fault: Fault) -> Words:
    kind, is_near = "lds-race" if fault.space == LDS else "global-race", fault.workgroup == fault.other_workgroup
    what, other = f"{wording.place(fault)} is {VERBS[fault.kind]}", wording.other_access(fault)
    if not fault.is_in_flight:
        fix = wording.advise(_BARRIER)
        if fault.other_site == site:
            fix = f"give each wave its own bytes, or let only one write; if they are meant to take turns, {fix}"
        elif not wording.shared_stores.isdisjoint((site, fault.other_site)):
            fix = f"if several waves update one element, {wording.advise(USE_ATOMIC)}; otherwise {fix}"
        message = f"{what} with nothing to order it after {other}"
        message += "; the two have equal bits here, but different inputs" if fault.has_same_bits else ""
        return Words(kind, message, fix if is_near else missing_hand_off_fix(wording), is_symmetric=True)
    flight = operation(wording.launch.sites[fault.other_site], wording.target, wording.launch.wave_size)
    assert flight is not None
    (wait,) = wait_text({flight.queues[-1 if fault.space == LDS else 0].counter: 0}, wording.target)
    if is_near or fault.space == LDS:
        fix = wording.advise(_completion(wording, fault.other_site, wait))
    else:
        fix = missing_release_fix(wording, fault.other_site, wait, fault.other_kind)
    return Words(kind, f"{what} while {other} may be in flight", fix, is_symmetric=True)


def explain_own_access(wording: Wording, site: int, fault: Fault) -> Words:
    earlier = f"the wave's own {NOUNS[fault.other_kind]} of it"
    message = f"{wording.place(fault)} is {VERBS[fault.kind]} while {earlier} may be in flight"
    return Words("missing-wait", message, wording.wait_before(site, fault))


@inline_jit
def _tolerates(first: Access, second: Access) -> bool:
    """Whether the two are meant to meet in either order."""
    is_swap_loop = first.traits & COMPARES_AND_SWAPS or second.traits & STARTS_SWAPS
    if first.kind == UPDATE and second.kind == READ and is_swap_loop:
        return True  # such a loop starts from a plain load
    are_atomic = (first.kind == UPDATE or first.traits & ATOMIC) and (second.kind == UPDATE or second.traits & ATOMIC)
    return bool(are_atomic or (first.traits & READS_FLAGS and second.kind == WRITE))


@inline_jit
def _is_overtaken(old: Access, new: Access, ordering: int) -> bool:
    """Whether a later flag has overtaken a store of data. Data may be read with cache bits too, but is not polled."""
    return ordering == IN_FLIGHT and old.kind == WRITE and new.kind == READ and not new.traits & POLLS


@inline_jit
def _is_race(sites: Array[SiteFacts], old: Access, new: Access, ordering: int) -> bool:
    if old.traits & new.traits & COUNTS or is_outside_swap_loop(new.traits, old.traits):
        return True
    if new.traits & RETRIES and is_outside_swap_loop(old.traits | sites[old.site].traits & NEVER_SWAPS, new.traits):
        return True  # that trait may have been worked out since the load ran
    return _is_overtaken(old, new, ordering) or not (_tolerates(old, new) or _tolerates(new, old))


@inline_jit
def _acquire_and_release(accessor: Accessor, accesses: Array[Access], head: int, event: Event, lane: int) -> None:
    """Acquire from the latest write in a list, and release if the new access could be setting a flag."""
    (launch, order, wave, _, _, space), new, earlier = accessor, accesses[0], 0
    while head and not (accesses[head].kind != READ and accesses[head].bytes & new.bytes):
        head = accesses[head].next
    acquires = new.traits & ACQUIRES
    if head and new.kind != WRITE and (space != LDS or accesses[head].time > wave.started):
        old = accesses[head]
        ordering = CONCURRENT if old.kind == UPDATE else ordering_of(accessor, old, new)
        earlier = 0 if _is_overtaken(old, new, ordering) else happens_before.release_of(order, old, new)
        if earlier == 0 and ordering == CONCURRENT:
            earlier = happens_before.everything_until(launch, order, old.time)
        if earlier and acquires:
            happens_before.acquire(accessor, earlier, old, new)
    if new.release:
        # A flag in LDS takes effect after all that went before it in its own queue.
        drained = new.queue if space == LDS else -1
        is_wide = event.stride != 0 and event.lanes & event.lanes - 1 != 0
        new.release = happens_before.release(accessor, new, 0 if acquires else earlier, drained, is_wide)
        if space == GLOBAL and launch.checks_hand_offs:
            remember_flag(accessor, accesses, head, event, lane)


@inline_jit
def _is_own(accessor: Accessor, old: Access, new: Access) -> bool:
    return old.slot == new.slot and old.time > accessor.wave.started


@inline_jit
def _find_conflicts(
    sites: Array[SiteFacts], accessor: Accessor, history: History, head: int, is_unchanged: bool
) -> tuple[int, int, int]:
    """How many entries of a list the new access races with; one that it may be a replica of, or 0; and the length.

    The list goes to `history.kept`, less the bytes of each entry that the new access supersedes.
    """
    accesses, new = history.accesses, history.accesses[0]
    oldest = accessor.wave.started if accessor.space == LDS else -1
    count, races, rival, index = 0, 0, 0, head
    saw_repeat = saw_ordered_write = False
    while index:
        old = accesses[index]
        if old.time <= oldest:
            break  # the rest are from an earlier workgroup
        ordering, are_reads = CONCURRENT, old.kind == READ and new.kind == READ
        kept = history.kept[count]
        kept.ordering = HAPPENS_BEFORE
        # A read is compared with a read only to supersede it, which is not worth a search beyond the workgroup.
        is_wasted = are_reads and (old.bytes & ~new.bytes != 0 or old.workgroup != new.workgroup)
        if old.bytes & new.bytes and not is_wasted:
            ordering = ordering_of(accessor, old, new)
            if old.kind == WRITE:
                saw_repeat |= old.repeats
                saw_ordered_write |= ordering == HAPPENS_BEFORE
            if ordering != HAPPENS_BEFORE and not are_reads:
                if _is_race(sites, old, new, ordering):
                    kept.ordering, races = ordering, races + 1
                if not rival and old.kind == WRITE and new.kind == WRITE and not _is_own(accessor, old, new):
                    is_alike = old.site == new.site and kept.ordering != HAPPENS_BEFORE and not new.traits & DETACHED
                    rival = index if is_unchanged or is_alike else -1
        is_superseded = ordering == HAPPENS_BEFORE and old.kind == new.kind
        kept.index, kept.bytes = index, old.bytes & ~new.bytes if is_superseded else old.bytes
        count, index = count + 1, old.next
    new.repeats = rival > 0
    # A replica changes nothing, and any one of several is enough for a reader.
    if races and (new.repeats or (new.kind == READ and saw_repeat and saw_ordered_write)):
        for number in range(count):
            kept = history.kept[number]
            if kept.ordering != HAPPENS_BEFORE and kept.index != rival and accesses[kept.index].kind != UPDATE:
                kept.ordering, races = HAPPENS_BEFORE, races - 1
    return races, max(rival, 0), count


@inline_jit
def _ordered_until(accessor: Accessor, member: int, like: Access) -> int:
    """The time up to which such reads by a wave of the cluster happen before the new access."""
    epoch = accessor.clock[member]
    issue_suffices = accessor.space == GLOBAL and accessor.launch.shares_one_cache and not like.traits & DETACHED
    return max(accessor.wave.started, epoch.issued if issue_suffices else epoch.complete[like.queue])


@inline_jit
def _name_readers(
    suspects: Suspects, cause: Cause, accessor: Accessor, old: Access, new: Access, is_list_full: bool
) -> None:
    """An entry also stands for the reads that it superseded, and a full list for any that it had no room for."""
    wave, member = accessor.wave, old.slot - accessor.wave.first_slot
    reader, after = old.wave, old.time - 1
    if accessor.acquired.release:  # flags may order those others
        is_list_full = False
    elif old.time > wave.started and 0 <= member < accessor.launch.waves_per_cluster:
        after = min(after, _ordered_until(accessor, member, old))
    else:
        reader, after = ANY_WAVE, 0
    add_pattern(suspects, cause, old.workgroup, reader, after, old.time)
    if is_list_full:
        for other in range(accessor.launch.waves_per_workgroup):
            if other != new.wave:
                after = _ordered_until(accessor, new.slot - wave.first_slot - new.wave + other, old)
                add_pattern(suspects, cause, new.workgroup, other, after, new.time)
        if accessor.space == GLOBAL:
            add_pattern(suspects, cause, new.workgroup, OTHER_WORKGROUPS, 0, new.time)


@inline_jit
def _report(
    context: Context,
    accessor: Accessor,
    history: History,
    event: Event,
    lane: int,
    address: int,
    rival: int,
    count: int,
) -> None:
    """A race with a read, or with a possible replica, is only suspected. Its patterns await the bytes to mark."""
    new, wave, suspects, usage = history.accesses[0], accessor.wave, context.suspects, history.usage[0]
    race = Problem.LDS_RACE.value if event.space == LDS else Problem.GLOBAL_RACE.value
    usage.suspect_bytes, is_list_full = 0, count == len(history.kept)
    for number in range(count):
        kept = history.kept[number]
        if kept.ordering == HAPPENS_BEFORE:
            continue
        old = history.accesses[kept.index]
        is_own = _is_own(accessor, old, new)
        fault = context.faults[event.site, Problem.MEMORY_IN_FLIGHT.value if is_own else race]
        if not is_own and (kept.index == rival or old.kind == READ or new.kind == READ):
            doubt = USE if kept.index != rival else OTHER_BITS if event.changed >> lane & 1 else SAME_BITS
            cause = cause_of(suspects, event.site, race, old.site, doubt)
            share_count(suspects, cause, new.time)
            fault, common = cause.fault, old.bytes & new.bytes
            fault.has_same_bits = doubt == SAME_BITS
            cause.is_certain |= new.kind == READ and event.size > WIDEST_ACCESS
            if wants_marks(cause) and old.kind == READ:
                _name_readers(suspects, cause, accessor, old, new, is_list_full)
                usage.suspect_bytes, is_list_full = new.bytes, False
            elif wants_marks(cause):
                add_pattern(suspects, cause, new.workgroup, new.wave, new.time - 1, new.time)
                if doubt != USE:
                    add_pattern(suspects, cause, old.workgroup, old.wave, old.time - 1, old.time)
                usage.suspect_bytes |= common if doubt == USE else common & -common
        if is_first_time(fault, event, wave.time):
            fault.address, fault.lane, fault.is_in_flight = address, lane, kept.ordering == IN_FLIGHT
            fault.other_site, fault.other_kind = old.site, old.kind
            fault.other_workgroup, fault.other_wave = old.workgroup, old.wave
        if is_own:
            need_wait(fault, old.queue, weakest_wait(accessor.launch, wave, old.queue, old.time))


@inline_jit
def check_list(
    context: Context, accessor: Accessor, history: History, event: Event, addresses: Array[int], head: int, lane: int
) -> int:
    """Check the access in entry 0 against a list, and return the list that it leaves."""
    new = history.accesses[0]
    if accessor.space == GLOBAL:
        check_hand_off(context, accessor, history, event, addresses, head, lane)
    if new.release or new.traits & ACQUIRES:
        _acquire_and_release(accessor, history.accesses, head, event, lane)
    races, rival, count = _find_conflicts(context.sites, accessor, history, head, not event.changed >> lane & 1)
    if races:
        _report(context, accessor, history, event, lane, lane_address(event, addresses, lane), rival, count)
    prune(history, count)
    return intern_list(history, count)
