"""The state of a replay: the machine, its resident waves, and what is learnt about each site."""

from typing import NamedTuple

import numpy as np

from wavetank.observers.numba_support import Array
from wavetank.profile.model.sites import MOST_QUEUES
from wavetank.profile.model.stall_reasons import Cause
from wavetank.profile.trace import format

IN_FLIGHT = 64  # more than any counter holds

_WHOLE_NUMBERS = (
    *("units", "dies", "simds", "simds_per_group", "places", "waves_per_group", "groups", "queues", "pipes", "l1_line"),
    *("lds_ports", "lds_latency", "branch_cycles", "barrier_cycles", "atomic_cycles", "returns_in_order"),
    *("spans", "spans_dropped"),
)
_FRACTIONS = ("epoch", "wave_launch_cycles", "mover_bytes_per_cycle")
MODEL = np.dtype(
    [
        *((name, "<i8") for name in _WHOLE_NUMBERS),
        *((name, "<f8") for name in _FRACTIONS),
        ("largest", "<i8", MOST_QUEUES),
    ]
)
_WAVE_FIELDS = ("step", "done", "time", "simd", "group", "next_address", "clause", "barrier", "wanted", "last_site")
WAVE = np.dtype(
    [
        *((name, "<i8") for name in _WAVE_FIELDS),
        ("is_cleared", "<i8"),
        ("last_result", "<i8"),
        ("issued", "<i8", MOST_QUEUES),
    ]
)
PLACE = np.dtype(
    [("live", "<i8"), ("blocked", "<i8"), ("signals", "<i8", format.BARRIERS), ("last", "<i8", format.BARRIERS)]
)
PIPE = np.dtype([("instructions", "<i8"), ("lines", "<i8"), ("last_return", "<f8"), ("sent", "<f8")])
DIE = np.dtype([("next_group", "<i8"), ("free", "<f8")])
STALLS = np.dtype([("by_cause", "<i8", len(Cause)), ("caused", "<i8"), ("awaited", "<i8")])
LIFETIME = np.dtype([("unit", "<i8"), ("start", "<i8"), ("end", "<i8")])
SPAN = np.dtype([(name, "<i8") for name in ("wave", "group", "simd", "start", "cycles", "cause", "site")])


class Replay(NamedTuple):
    model: Array  # one record
    sites: Array
    registers: Array
    steps: Array
    groups: Array
    first_steps: Array
    dies: Array
    ports: Array  # [unit, Port, which one]
    routes: Array  # [unit, SIMD]: the cache of each level, and room to work in
    pipes: Array  # [unit, pipe or mover]
    windows: Array  # the same, then [line]
    pipe_queues: Array  # the same, then when each of the last instructions left the pipe
    heaps: Array  # [unit]
    loads: Array  # [unit, SIMD]: its waves
    places: Array  # [unit, place for a workgroup]
    waves: Array  # [unit, wave]
    results: Array  # [unit, wave, register]: when it is ready
    flights: Array  # [unit, wave, queue, operation]
    stalls: Array  # [site]
    traffic: Array  # [site]
    lifetimes: Array  # [workgroup]
    spans: Array  # the longer stalls of the first unit
