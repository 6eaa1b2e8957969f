"""Registers that are used before their loads must have landed."""

from typing import Annotated

import numpy as np

from wavetank.checks.dynamic.check import Check, Context
from wavetank.checks.dynamic.messages import Wording, Words
from wavetank.checks.dynamic.sites import ASKS_IF_FIRST, AWAITS_BARRIER, CROSSES_LANES, REGISTER_WORDS, RegisterWord
from wavetank.checks.dynamic.state import Fault, Wave, is_first_time, need_wait
from wavetank.checks.kinds import Problem
from wavetank.checks.static.waits import in_flight_message
from wavetank.engine.events.format import Event
from wavetank.isa.effects import effects
from wavetank.isa.register_sets import FIRST_VECTOR_ID, REGISTER_IDS, SCC_ID
from wavetank.observers.accesses import READ, WRITE
from wavetank.observers.compiled import grown, inline_jit, lowest_bit
from wavetank.support.records import I64, Array, Record, as_numpy, zeros
from wavetank.support.sparse_array import lazy_zeros

_FEW_SLOTS = 64


class Load(Record):
    site: I64
    number: I64  # in the site's queue
    lds_number: I64  # and in its LDS queue
    lanes: I64


class Scoreboard(Record):
    loading: Annotated[Array[I64], REGISTER_WORDS]  # a bit for each of a wave's register ids that may be in flight
    loads: Annotated[Array[Load], REGISTER_IDS]  # the latest into each


def _with_slots(boards: Array[Scoreboard], slots: int) -> Array[Scoreboard]:
    """Most of a board is never touched, and a launch may have thousands, so only the loads in flight are copied."""
    if slots <= max(_FEW_SLOTS, len(boards)):
        return grown(boards, slots)
    old, new = as_numpy(boards), lazy_zeros(slots, Scoreboard.DTYPE)
    new["loading"][: len(old)] = loading = np.ascontiguousarray(old["loading"])
    in_flight = np.unpackbits(loading.view(np.uint8), axis=1, bitorder="little").nonzero()
    new["loads"][in_flight] = old["loads"][in_flight]
    return new


def _register_in_flight(wording: Wording, site: int, fault: Fault) -> Words:
    user, loader = (wording.launch.sites[number] for number in (site, fault.other_site))
    used, loaded = (effects(each, wording.target, wording.launch.wave_size) for each in (user, loader))
    message = in_flight_message(used, loaded.writes, "a load into", is_read=fault.kind == READ)
    return Words("missing-wait", message, wording.wait_before(site, fault))


@inline_jit
def _on_wave_start(context: Context, boards: Array[Scoreboard], event: Event, wave: Wave) -> None:
    for word in range(REGISTER_WORDS):
        boards[event.slot].loading[word] = 0


@inline_jit
def _check_word(context: Context, board: Scoreboard, event: Event, wave: Wave, word: RegisterWord) -> None:
    """Report a word's registers in flight. The wave goes on as if it had waited, so one missing wait is one finding."""
    site, bits = context.sites[event.site], board.loading[word.number] & (word.reads | word.writes)
    while bits:
        bit = lowest_bit(bits)
        bits &= bits - 1
        register = 64 * word.number + bit
        load = board.loads[register]
        user, loader = site.counters, context.sites[load.site].counters
        done, lds_done = wave.done[loader.queue], wave.done[loader.lds_queue]
        if load.number <= done and load.lds_number <= lds_done:
            board.loading[word.number] &= ~(1 << bit)
            continue
        is_read = word.reads >> bit & 1
        lands_later = load.number <= done or user.follows >> loader.queue & 1 == 1
        if not is_read and lands_later and (load.lds_number <= lds_done or user.follows >> loader.lds_queue & 1 == 1):
            continue
        if register >= FIRST_VECTOR_ID and not load.lanes & (-1 if site.traits & CROSSES_LANES else event.lanes):
            continue
        fault = context.faults[event.site, Problem.REGISTER_IN_FLIGHT.value]
        if is_first_time(fault, event, wave.time):
            fault.kind, fault.other_site = READ if is_read else WRITE, load.site
        for queue, number in ((loader.queue, load.number), (loader.lds_queue, load.lds_number)):
            if number > wave.done[queue] and (is_read or user.follows >> queue & 1 == 0):
                is_ordered = context.launch[0].is_ordered[queue]
                need_wait(fault, queue, wave.issued[queue] - number if is_ordered else 0)
                wave.done[queue] = number if is_ordered else wave.issued[queue]


@inline_jit
def _on_instruction(context: Context, boards: Array[Scoreboard], event: Event, wave: Wave) -> None:
    board, site = boards[event.slot], context.sites[event.site]
    for index in range(site.first_word, site.words_end):
        word = context.words[index]
        if board.loading[word.number] & (word.reads | word.writes):
            _check_word(context, board, event, wave, word)
    if site.counters.queue < 0:
        # A barrier cannot complete before it has told each wave whether it came first.
        if site.traits & AWAITS_BARRIER and context.sites[board.loads[SCC_ID].site].traits & ASKS_IF_FIRST:
            board.loading[SCC_ID // 64] &= ~(1 << SCC_ID % 64)
        return
    number, lds_number = wave.issued[site.counters.queue] + 1, wave.issued[site.counters.lds_queue] + 1
    for index in range(site.first_word, site.words_end):
        word = context.words[index]
        bits = word.loads
        while bits:
            bit = lowest_bit(bits)
            bits &= bits - 1
            load = board.loads[64 * word.number + bit]
            earlier_lanes = load.lanes if board.loading[word.number] >> bit & 1 else 0
            load.site, load.lanes = event.site, event.lanes | earlier_lanes
            load.number, load.lds_number = number, lds_number
        board.loading[word.number] |= word.loads


CHECK = Check[Array[Scoreboard]](
    {Problem.REGISTER_IN_FLIGHT: _register_in_flight},
    new_state=lambda launch, kinds, context: zeros(Scoreboard, 0),
    with_slots=_with_slots,
    on_wave_start=_on_wave_start,
    on_instruction=_on_instruction,
)
