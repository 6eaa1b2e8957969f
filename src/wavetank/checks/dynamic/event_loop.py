"""The one pass over a batch of events, which hands each to the checks that have a hook for it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from wavetank.checks.dynamic import residency, shared_addresses, wait_counters
from wavetank.checks.dynamic.check import Check, Context
from wavetank.checks.dynamic.footprint import locate
from wavetank.checks.dynamic.race import happens_before
from wavetank.checks.dynamic.sites import MEETS_GRID
from wavetank.checks.dynamic.state import Launch, Wave
from wavetank.checks.kinds import DYNAMIC_CHECKS
from wavetank.engine.events.format import Event, EventKind
from wavetank.observers.compiled import cached_jit, inline_jit
from wavetank.observers.site_table import MOST_QUEUES
from wavetank.support.records import Array, T

CHECKS: list[Check[Any]] = [import_module(f"{__package__}.{name}").CHECK for name in DYNAMIC_CHECKS.values()]
CHECKS += residency.CHECK, shared_addresses.CHECK  # for more of the kinds "barrier" and "lane-conflict"
States = tuple[object, ...]  # one for each check


def _chain(hooks: list[Callable[[Context, Any, Event, T], None] | None]) -> Callable[[Context, States, Event, T], None]:
    """A compiled function that calls each check's hook, if it has one, with that check's state."""

    @inline_jit
    def call(context: Context, states: States, event: Event, detail: T) -> None:
        for hook, state in zip(hooks, states, strict=True):
            if hook is not None:
                hook(context, state, event, detail)

    return call


_on_wave_start = _chain([check.on_wave_start for check in CHECKS])
_on_instruction = _chain([check.on_instruction for check in CHECKS])
_before_access = _chain([check.before_access for check in CHECKS])
_on_access = _chain([check.on_access for check in CHECKS])
_on_clipped = _chain([check.on_clipped for check in CHECKS])
_on_barrier = _chain([check.on_barrier for check in CHECKS])
_on_undefined_bytes = _chain([check.on_undefined_bytes for check in CHECKS])
_on_slight_conflict = _chain([check.on_slight_conflict for check in CHECKS])
_on_undefined_use = _chain([check.on_undefined_use for check in CHECKS])
_on_wave_end = _chain([check.on_wave_end for check in CHECKS])


@inline_jit
def _execute(context: Context, states: States, event: Event, wave: Wave) -> None:
    launch, site = context.launch[0], context.sites[event.site]
    wave.time = launch.time = launch.time + 1
    happens_before.begin_instruction(launch, context.order, event.slot, site.traits & MEETS_GRID != 0)
    _on_instruction(context, states, event, wave)
    wait_counters.execute(launch, wave, site.counters)


@inline_jit
def _start_wave(launch: Launch, waves: Array[Wave], slot: int) -> None:
    wave = waves[slot]
    wave.first_slot = slot - slot % launch.waves_per_cluster
    wave.started = launch.time if slot == wave.first_slot else waves[wave.first_slot].started
    wave.lds_offset = 4 * (slot // launch.waves_per_workgroup * launch.lds_cells)
    for queue in range(MOST_QUEUES):
        wave.issued[queue] = wave.done[queue] = 0


@cached_jit
def read_events(events: Array[Event], start: int, addresses: Array[int], context: Context, states: States) -> int:
    """Read until the end, a pause, or an event that needs a slot or the padding. Returns the event to go on from."""
    launch, order = context.launch[0], context.order
    for number in range(start, len(events)):
        event = events[number]
        if event.slot >= len(context.waves):
            return number
        wave, kind = context.waves[event.slot], event.kind
        if kind == EventKind.INSTRUCTION.value:
            context.instruction[0] = event
            for site in range(event.site - event.earlier, event.site + 1):
                context.instruction[0].site = site
                _execute(context, states, context.instruction[0], wave)
        elif kind <= EventKind.ATOMIC.value:
            _before_access(context, states, event, wave)
            if not launch.is_paused:
                _on_access(context, states, event, locate(launch, context.shadow_map, wave, event, addresses))
            if launch.is_paused:
                return number
        elif kind == EventKind.CLIPPED.value:
            _on_clipped(context, states, event, addresses)
        elif kind == EventKind.UNDEFINED_USE.value:
            _on_undefined_use(context, states, event, wave)
        elif kind == EventKind.SLIGHT_CONFLICT.value:
            _on_slight_conflict(context, states, event, addresses)
        elif kind == EventKind.UNDEFINED_BYTES.value:
            if not launch.knows_padding:
                return number
            _on_undefined_bytes(context, states, event, addresses)
        else:
            happens_before.synchronise(launch, order, wave, event)
            if kind == EventKind.WAVE_START.value:
                _start_wave(launch, context.waves, event.slot)
                _on_wave_start(context, states, event, wave)
            elif kind == EventKind.WAVE_END.value:
                _on_wave_end(context, states, event, wave)
            elif kind == EventKind.BARRIER_SIGNAL.value or kind == EventKind.BARRIER_WAIT.value:
                _on_barrier(context, states, event, wave)
    return len(events)
