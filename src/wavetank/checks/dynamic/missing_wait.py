"""Follow each wave's counters, and find registers that are used before their loads must have landed.

The rule is that of asm.counters: the emulator finishes every operation at once, but only a wait proves that.
"""

import numpy as np

from wavetank.checks.dynamic.messages import VERBS, Wording, Words, problem
from wavetank.checks.dynamic.sites import CROSSES_LANES, MOST_QUEUES, REGISTER_WORDS
from wavetank.checks.dynamic.state import READ, RING, WRITE, is_first_time, need_wait
from wavetank.isa.effects import effects
from wavetank.isa.register_sets import FIRST_VECTOR_ID, register_names, whole
from wavetank.observers.numba_support import Array, Record, inline_jit, lowest_bit

# For each register id: the load into it, and its numbers in the site's two queues.
LOAD = np.dtype([("site", "<i8"), ("number", "<i8"), ("lds_number", "<i8"), ("lanes", "<i8")])


def _register_in_flight(wording: Wording, site: int, fault: Record) -> Words:
    user, loader = (wording.launch.sites[number] for number in (site, fault["other_site"]))
    used, loaded = (effects(each, wording.target, wording.launch.wave_size) for each in (user, loader))
    shared = loaded.writes & (used.reads if fault["kind"] == READ else used.writes)
    name = register_names(shared or whole(1 << int(fault["detail"])))
    message = f"{name} is {VERBS[fault['kind']]} while a load into it may be in flight"
    return Words("missing-wait", message, wording.wait_before(site, fault))


REGISTER_IN_FLIGHT = problem(_register_in_flight)


@inline_jit
def start_wave(wave: Record) -> None:
    for queue in range(MOST_QUEUES):
        wave.issued[queue] = wave.done[queue] = 0
    for word in range(REGISTER_WORDS):
        wave.loading[word] = 0


@inline_jit
def complete_until(wave: Record, queue: int) -> int:
    """The time up to which the wave's operations in a queue are known to be over."""
    if wave.done[queue] == wave.issued[queue]:
        return int(wave.time)
    return int(wave.issue_times[queue, (wave.done[queue] + 1) % RING] - 1)


@inline_jit
def weakest_wait(launch: Record, wave: Record, queue: int, time: int) -> int:
    """The count that would finish the operation issued at a time, if waited for before the current instruction."""
    younger = 0
    if launch.is_ordered[queue]:
        for number in range(wave.done[queue] + 1, wave.issued[queue] + 1):
            younger += time < wave.issue_times[queue, number % RING] < wave.time
    return younger


@inline_jit
def wait(launch: Record, wave: Record, site: Record) -> None:
    for queue in range(launch.queues):
        count = site.waits[queue]
        if count == 0 or (count > 0 and launch.is_ordered[queue]):
            wave.done[queue] = max(wave.done[queue], wave.issued[queue] - count)


@inline_jit
def _join_queue(launch: Record, wave: Record, queue: int) -> None:
    number = wave.issued[queue] + 1
    wave.issued[queue] = number
    if launch.is_ordered[queue] or wave.done[queue] == number - 1:
        wave.issue_times[queue, number % RING] = wave.time
    if launch.is_ordered[queue]:
        wave.done[queue] = max(wave.done[queue], number - launch.largest[queue])


@inline_jit
def issue(launch: Record, wave: Record, event: Record, site: Record, words: Array, loads: Array) -> None:
    _join_queue(launch, wave, site.queue)
    if site.lds_queue != site.queue:
        _join_queue(launch, wave, site.lds_queue)
    for index in range(site.first_word, site.first_word + site.words):
        word = words[np.uint64(index)]
        bits = word.loads
        while bits:
            bit = lowest_bit(bits)
            bits &= bits - 1
            load = loads[np.uint64(64 * word.number + bit)]
            earlier_lanes = load.lanes if wave.loading[word.number] >> bit & 1 else 0
            load.site, load.lanes = event.site, event.lanes | earlier_lanes
            load.number, load.lds_number = wave.issued[site.queue], wave.issued[site.lds_queue]
        wave.loading[word.number] |= word.loads


@inline_jit
def check_word(
    launch: Record, wave: Record, event: Record, word: Record, sites: Array, loads: Array, fault: Record
) -> None:
    """After a fault, the wave goes on as if it had waited, so that one missing wait makes one finding."""
    site, bits = sites[event.site], wave.loading[word.number] & (word.reads | word.writes)
    while bits:
        bit = lowest_bit(bits)
        bits &= bits - 1
        register = 64 * word.number + bit
        load = loads[np.uint64(register)]
        loader = sites[np.uint64(load.site)]
        if load.number <= wave.done[loader.queue] and load.lds_number <= wave.done[loader.lds_queue]:
            wave.loading[word.number] &= ~(1 << bit)
            continue
        is_read = word.reads >> bit & 1
        if not is_read and site.overwrites_in_order and loader.overwrites_in_order and site.queue == loader.queue:
            continue
        if register >= FIRST_VECTOR_ID and not load.lanes & (-1 if site.traits & CROSSES_LANES else event.lanes):
            continue
        if is_first_time(fault, event, wave.time):
            fault.kind, fault.detail, fault.other_site = READ if is_read else WRITE, register, load.site
        for queue, number in ((loader.queue, load.number), (loader.lds_queue, load.lds_number)):
            if number > wave.done[queue]:
                is_ordered = launch.is_ordered[queue]
                need_wait(fault, queue, wave.issued[queue] - number if is_ordered else 0)
                wave.done[queue] = number if is_ordered else wave.issued[queue]
