"""Which accesses of other waves are known to be over: what barriers and flags have told a wave.

Within a group, a wave's clock holds, for each other wave, the time of the last that it heard of it and how far that
wave's queues had drained by then. Flags pass the same facts between any waves, as nodes of a graph that is searched
only when two accesses conflict. Wherever a limit is reached, accesses count as ordered, so none causes a false alarm.
"""

import numpy as np

from wavetank.checks.dynamic.missing_wait import complete_until
from wavetank.checks.dynamic.sites import MOST_QUEUES
from wavetank.engine.state import BARRIERS_PER_WORKGROUP
from wavetank.observers.numba_support import Array, Record, inline_jit
from wavetank.semantics.wave import CLUSTER_BARRIER

UNKNOWN, IN_FLIGHT, OVER = 0, 1, 2  # what a wave knows of an access
HEARD = MOST_QUEUES  # a clock's last column
NODES = 1 << 17  # the latest are kept
_LONGEST_SEARCH = 2048
_NOBODY, _EVERYBODY = -1, -2

NODE = np.dtype(
    [
        *((name, "<i8") for name in ("made", "slot", "started", "parent", "other_parent", "visited")),
        ("times", "<i8", MOST_QUEUES + 1),
        ("set_flag", "?"),  # the wave itself did, at the time that it was heard of
    ],
    align=True,
)
SEARCH_STACK = 2 * _LONGEST_SEARCH + 2


def meetings_per_group(workgroups: int) -> int:
    return 2 * (1 + BARRIERS_PER_WORKGROUP * workgroups)


@inline_jit
def meeting_of(launch: Record, event: Record) -> int:
    """Within the group. Two phases of a barrier can be in use at once."""
    workgroup = event.slot % launch.waves_per_group // launch.waves_per_workgroup
    barrier = 0 if event.stride == CLUSTER_BARRIER else 2 + workgroup * BARRIERS_PER_WORKGROUP + event.stride
    return int(2 * barrier + (event.size & 1))


@inline_jit
def _new_node(launch: Record, nodes: Array, slot: int, parent: int, other_parent: int) -> int:
    launch.nodes_used += 1
    node = nodes[launch.nodes_used % NODES]
    node.made, node.slot, node.parent, node.other_parent = launch.time, slot, parent, other_parent
    node.set_flag = False
    return int(launch.nodes_used)


@inline_jit
def _both(launch: Record, nodes: Array, first: int, second: int) -> int:
    if first == 0 or second == 0 or first == second:
        return max(first, second)
    return _new_node(launch, nodes, _NOBODY, first, second)


@inline_jit
def everything_until(launch: Record, nodes: Array, time: int) -> int:
    """A node that stands in for a release of which no record was kept."""
    number = _new_node(launch, nodes, _EVERYBODY, 0, 0)
    nodes[number % NODES].times[HEARD] = time
    return number


@inline_jit
def _raise_clock(clock: Array, other: Array) -> None:
    for wave in range(clock.shape[0]):
        for column in range(HEARD + 1):
            clock[wave, column] = max(clock[wave, column], other[wave, column])


@inline_jit
def arrive(
    launch: Record, wave: Record, turn: int, clock: Array, meeting_clock: Array, known: int, nodes: Array
) -> int:
    """Add what the wave knows to a phase of a barrier. Returns the phase's new node, in place of `known`."""
    for queue in range(launch.queues):
        clock[turn, queue] = complete_until(wave, queue)
    clock[turn, HEARD] = wave.time
    _raise_clock(meeting_clock, clock)
    return _both(launch, nodes, known, wave.knowledge)


@inline_jit
def leave(launch: Record, wave: Record, clock: Array, meeting_clock: Array, known: int, nodes: Array) -> None:
    _raise_clock(clock, meeting_clock)
    wave.knowledge, wave.summary, wave.meeting = _both(launch, nodes, known, wave.knowledge), 0, 0


@inline_jit
def acquire(launch: Record, wave: Record, node: int, nodes: Array) -> None:
    if node != wave.last_acquired:
        wave.knowledge, wave.summary, wave.last_acquired = _both(launch, nodes, wave.knowledge, node), 0, node


@inline_jit
def release(launch: Record, wave: Record, slot: int, clock: Array, earlier: int, drained: int, nodes: Array) -> int:
    """A node for all that the wave knows, on top of an `earlier` one. The queue `drained` counts as empty."""
    first_slot = slot - slot % launch.waves_per_group
    if wave.summary == 0:
        wave.summary = wave.knowledge
        for turn in range(launch.waves_per_group):
            if clock[turn, HEARD] > wave.started and first_slot + turn != slot:
                wave.summary = _new_node(launch, nodes, first_slot + turn, wave.summary, 0)
                node = nodes[wave.summary % NODES]
                node.started = wave.started
                for column in range(HEARD + 1):
                    node.times[column] = clock[turn, column]
    number = _new_node(launch, nodes, slot, wave.summary, earlier)
    node = nodes[number % NODES]
    node.started, node.set_flag, node.times[HEARD] = wave.started, True, wave.time
    for queue in range(launch.queues):
        node.times[queue] = wave.time if queue == drained else complete_until(wave, queue)
    return number


@inline_jit
def search(
    launch: Record, wave: Record, access: Record, issue_suffices: bool, is_near: bool, nodes: Array, stack: Array
) -> int:
    """What flags have told the wave of an access.

    With `issue_suffices`, it need not have been waited for, provided that a barrier came between it and the flag or
    that it `is_near`, in the wave's own workgroup.
    """
    launch.searches += 1
    stack[0], depth, best = wave.knowledge, 1, UNKNOWN
    for _ in range(_LONGEST_SEARCH):
        if depth == 0:
            return best
        depth -= 1
        number = stack[depth]
        node = nodes[number % NODES]
        if number <= launch.nodes_used - NODES:
            break
        if node.made < access.time or node.visited == launch.searches:
            continue
        node.visited = launch.searches
        if node.slot == _EVERYBODY and access.time <= node.times[HEARD]:
            break
        if node.slot == access.slot and node.started < access.time <= node.times[HEARD]:
            is_the_flag = node.set_flag and access.time == node.times[HEARD]
            trusted = issue_suffices and (is_near or not node.set_flag)
            if is_the_flag or trusted or access.time <= node.times[access.queue]:
                break
            best = IN_FLIGHT
        for parent in (node.other_parent, node.parent):
            if parent:
                stack[depth] = parent
                depth += 1
    return OVER
