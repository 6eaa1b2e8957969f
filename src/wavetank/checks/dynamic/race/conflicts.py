"""Whether a new access conflicts with a list of earlier ones, and which of those are still worth remembering."""

from typing import NamedTuple

import numpy as np

from wavetank.asm.waitcnt.counters import operation, wait_text
from wavetank.checks.dynamic.bounds import lane_address
from wavetank.checks.dynamic.messages import VERBS, Wording, Words, problem
from wavetank.checks.dynamic.missing_wait import complete_until, weakest_wait
from wavetank.checks.dynamic.race import happens_before
from wavetank.checks.dynamic.race.access_history import LONGEST_LIST, MEMO, History, prepend
from wavetank.checks.dynamic.race.happens_before import HEARD, IN_FLIGHT, OVER, UNKNOWN
from wavetank.checks.dynamic.sites import (
    ACQUIRES,
    ATOMIC,
    COMPARES_AND_SWAPS,
    COPIES,
    DETACHED,
    POLLS,
    READS_FLAGS,
    STARTS_SWAPS,
)
from wavetank.checks.dynamic.state import GLOBAL, LDS, READ, UPDATE, WRITE, is_first_time, need_wait
from wavetank.observers.numba_support import Array, Record, inline_jit

_NOUNS = {READ: "read", WRITE: "write", UPDATE: "atomic"}


class Scratch(NamedTuple):
    heads: Array  # a copy of the cells that an event touches
    kept: Array  # the entries of a list that stay, and their bytes
    nodes: Array
    stack: Array


def _bytes_of(wording: Wording, fault: Record) -> str:
    address = int(fault["address"])
    if fault["space"] == LDS:
        return f"LDS at {address:#x}"
    holder = next(each for each in wording.launch.buffers if each.start <= address < each.end)
    return f"byte {address - holder.start:,} of {holder.name}"


def _race(wording: Wording, kind: str, fault: Record) -> Words:
    is_near, earlier = fault["workgroup"] == fault["other_workgroup"], int(fault["other_site"])
    who = f"wave {fault['other_wave']}" if is_near else wording.wave(fault["other_workgroup"], fault["other_wave"])
    what = f"{_bytes_of(wording, fault)} is {VERBS[fault['kind']]}"
    other = f"the {_NOUNS[fault['other_kind']]} by {who}"
    if fault["detail"] != IN_FLIGHT:
        fix = "put a barrier between the two" if is_near else "use atomics, or hand the data over with a flag"
        return Words(kind, f"{what} with nothing to order it after {other}", fix)
    flight = operation(wording.launch.sites[earlier], wording.target, wording.launch.wave_size)
    assert flight is not None
    (wait,) = wait_text({flight.queues[-1 if fault["space"] == LDS else 0].counter: 0}, wording.target)
    fix = f"{wait} after {wording.address(earlier)}, before the {'barrier or ' * bool(is_near)}flag"
    return Words(kind, f"{what} while {other} may be in flight", fix)


def _memory_in_flight(wording: Wording, site: int, fault: Record) -> Words:
    earlier = f"the wave's own {_NOUNS[fault['other_kind']]} of it"
    message = f"{_bytes_of(wording, fault)} is {VERBS[fault['kind']]} while {earlier} may be in flight"
    return Words("missing-wait", message, wording.wait_before(site, fault))


def _lds_race(wording: Wording, site: int, fault: Record) -> Words:
    return _race(wording, "lds-race", fault)


def _global_race(wording: Wording, site: int, fault: Record) -> Words:
    return _race(wording, "global-race", fault)


MEMORY_IN_FLIGHT = problem(_memory_in_flight)
LDS_RACE = problem(_lds_race)
GLOBAL_RACE = problem(_global_race)


@inline_jit
def _knowledge_of(
    launch: Record, wave: Record, clock: Array, space: int, old: Record, history: History, scratch: Scratch
) -> int:
    new, turn = history.accesses[0], old.slot - wave.first_slot
    is_own_group = old.time > wave.started and 0 <= turn < launch.waves_per_group
    is_near = is_own_group and old.workgroup == new.workgroup
    issue_suffices = space == GLOBAL and launch.shares_one_cache and not old.traits & DETACHED
    known = UNKNOWN
    if is_own_group and old.slot == new.slot:
        is_in_step = old.queue == new.queue or not (old.traits | new.traits) & (COPIES if space == LDS else DETACHED)
        known = OVER if is_in_step or old.time <= complete_until(wave, old.queue) else IN_FLIGHT
    elif is_own_group and old.time <= clock[turn, HEARD]:
        is_over = (is_near and issue_suffices) or old.time <= clock[turn, old.queue]
        known = OVER if is_over else IN_FLIGHT
    if known == OVER or wave.knowledge == 0:
        return known
    return max(known, happens_before.search(launch, wave, old, issue_suffices, is_near, scratch.nodes, scratch.stack))


@inline_jit
def _tolerates(first: Record, second: Record) -> bool:
    """Whether the two are meant to meet in either order."""
    if (
        first.kind == UPDATE
        and second.kind == READ
        and (first.traits & COMPARES_AND_SWAPS or second.traits & STARTS_SWAPS)
    ):
        return True  # such a loop starts from a plain load
    are_atomic = (first.kind == UPDATE or first.traits & ATOMIC) and (second.kind == UPDATE or second.traits & ATOMIC)
    return bool(are_atomic or (first.traits & READS_FLAGS and second.kind == WRITE))


@inline_jit
def _is_overtaken(old: Record, new: Record, known: int) -> bool:
    """Data may be read with cache bits too. A store that a later flag has overtaken is data, unless it is polled."""
    return bool(known == IN_FLIGHT and old.kind == WRITE and new.kind == READ and not new.traits & POLLS)


@inline_jit
def _report(
    launch: Record, wave: Record, event: Record, lane: int, addresses: Array, old: Record, known: int, faults: Array
) -> None:
    is_own = old.slot == event.slot and old.time > wave.started
    race = LDS_RACE if event.space == LDS else GLOBAL_RACE
    fault = faults[MEMORY_IN_FLIGHT if is_own else race]
    if is_first_time(fault, event, wave.time):
        fault.address, fault.lane, fault.detail = lane_address(event, addresses, lane), lane, known
        fault.other_site, fault.other_kind = old.site, old.kind
        fault.other_workgroup, fault.other_wave = old.workgroup, old.wave
    if is_own:
        need_wait(fault, old.queue, weakest_wait(launch, wave, old.queue, old.time))


@inline_jit
def _synchronise(
    launch: Record, wave: Record, clock: Array, event: Record, head: int, history: History, scratch: Scratch
) -> None:
    """Acquire from the latest write in a list, and release if the new access could be setting a flag."""
    accesses, nodes = history.accesses, scratch.nodes
    new, earlier = accesses[0], 0
    while head and not (accesses[head].kind != READ and accesses[head].bytes & new.bytes):
        head = accesses[head].next
    acquires = new.traits & ACQUIRES
    if head and new.kind != WRITE and (event.space != LDS or accesses[head].time > wave.started):
        old = accesses[head]
        known = (
            UNKNOWN if old.kind == UPDATE else _knowledge_of(launch, wave, clock, event.space, old, history, scratch)
        )
        earlier = 0 if _is_overtaken(old, new, known) else old.node
        if earlier == 0 and known == UNKNOWN:
            earlier = happens_before.everything_until(launch, nodes, old.time)
        if earlier and acquires:
            happens_before.acquire(launch, wave, earlier, nodes)
    if new.node:
        # A flag in LDS takes effect after all that went before it in its own queue.
        drained = new.queue if event.space == LDS else -1
        new.node = happens_before.release(launch, wave, event.slot, clock, 0 if acquires else earlier, drained, nodes)


@inline_jit
def check_list(
    launch: Record,
    wave: Record,
    clock: Array,
    event: Record,
    lane: int,
    addresses: Array,
    head: int,
    faults: Array,
    history: History,
    scratch: Scratch,
) -> int:
    """Check the access in entry 0 against a list, and return the list that it leaves."""
    accesses, kept, new = history.accesses, scratch.kept, history.accesses[0]
    if new.node or new.traits & ACQUIRES:
        _synchronise(launch, wave, clock, event, head, history, scratch)
    count, culprit, culprit_known = 0, 0, UNKNOWN
    saw_repeat = saw_ordered_write = saw_unordered_write = False
    index = head
    while index:
        old = accesses[np.uint64(index)]
        if event.space == LDS and old.time <= wave.started:
            break  # the rest are from an earlier workgroup
        known = UNKNOWN
        if old.bytes & new.bytes and (old.kind != READ or new.kind != READ or old.bytes & ~new.bytes == 0):
            is_search_wasted = old.kind == READ and new.kind == READ and old.workgroup != new.workgroup
            known = (
                UNKNOWN if is_search_wasted else _knowledge_of(launch, wave, clock, event.space, old, history, scratch)
            )
            if old.kind == WRITE:
                saw_repeat |= old.repeats
                saw_ordered_write |= known == OVER
                saw_unordered_write |= known != OVER
            if known != OVER and (old.kind != READ or new.kind != READ):
                is_overtaken = _is_overtaken(old, new, known)
                is_worse = not culprit or (accesses[culprit].kind == WRITE and old.kind == UPDATE)
                if is_worse and (is_overtaken or not (_tolerates(old, new) or _tolerates(new, old))):
                    culprit, culprit_known = index, known
        is_superseded = known == OVER and old.kind == new.kind
        kept[count, 0], kept[count, 1] = index, old.bytes & ~new.bytes if is_superseded else old.bytes
        count, index = count + 1, old.next

    # Several waves may write the same bytes, and then any one of those writes is enough for a reader.
    new.repeats = new.kind == WRITE and saw_unordered_write and not event.changed >> lane & 1
    is_repeated = new.repeats or (new.kind == READ and saw_repeat and saw_ordered_write)
    if culprit and (not is_repeated or accesses[culprit].kind == UPDATE):
        _report(launch, wave, event, lane, addresses, accesses[culprit], culprit_known, faults)
    live, spare = 0, -1
    needs_write = new.kind == READ
    for number in range(count):
        if new.kind == WRITE and not new.repeats:
            kept[number, 1] &= ~new.bytes
        if kept[number, 1]:
            live += 1
            if needs_write and accesses[kept[number, 0]].kind != READ:
                needs_write = False
            elif spare < 0:
                spare = number
    if live == LONGEST_LIST:
        kept[spare, 1] = 0

    tail = 0
    for number in range(count - 1, -1, -1):
        index, remaining = kept[number, 0], kept[number, 1]
        if remaining == accesses[np.uint64(index)].bytes and accesses[np.uint64(index)].next == tail:
            tail = index
        elif remaining:
            tail = prepend(history, index, remaining, tail)
    # Lists that come out alike must be one list, or in time no two dwords would share theirs.
    made, key = history.made[tail % MEMO], tail << 5 | new.repeats << 4 | new.bytes
    if made.head <= history.counts[0].before or made.key != key or new.node:
        made.key, made.head = key, prepend(history, 0, new.bytes, tail)
    return int(made.head)
