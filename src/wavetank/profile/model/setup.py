"""Lays out a machine as tables, and replays a trace on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wavetank.asm.waitcnt.counters import queues
from wavetank.errors import InputError
from wavetank.observers.numba_support import Array
from wavetank.observers.simd import SHORT_RUN
from wavetank.profile.model import caches, state, wave_scheduler
from wavetank.profile.model.caches import Caches
from wavetank.profile.model.ready_queue import empty_heaps
from wavetank.profile.model.sites import Sites
from wavetank.profile.model.stall_reasons import Level, Port
from wavetank.profile.model.state import Replay
from wavetank.profile.trace.format import BLOCK, HALF
from wavetank.support.sparse_array import lazy_zeros
from wavetank.target import Target
from wavetank.target.timing_parameters import Machine

MOST_SPANS = 8192
_MOST_CYCLES = 1 << 38
_TURNS_BETWEEN_INTERRUPTS = 1 << 20


@dataclass(frozen=True)
class Workload:
    """Traced workgroups, and how they fit on a unit."""

    sites: Sites
    steps: Array
    groups: Array
    first_steps: Array
    blocks: int  # in its address space
    groups_per_unit: int
    simds_per_group: int


@dataclass(frozen=True)
class Simulation:
    cycles: float  # until the last store has reached DRAM
    replay: Replay
    caches: Caches


def simulate(workload: Workload, target: Target, machine: Machine) -> Simulation:
    replay, hierarchy = _replay(workload, target, machine), _caches(machine, workload.blocks)
    has_finished = False
    while not has_finished:
        has_finished = wave_scheduler.replay_until(replay, hierarchy, _TURNS_BETWEEN_INTERRUPTS)
        if max(replay.model["epoch"][0], hierarchy.ports["free"].max()) > _MOST_CYCLES:
            raise InputError(f"with these parameters the launch would take over {_MOST_CYCLES:,} cycles")
    end = float(replay.lifetimes["end"].max())
    l2 = hierarchy.levels[Level.L2]
    lines = slice(l2["first_line"], l2["first_line"] + l2["caches"] * l2["sets"] * l2["ways"])
    unwritten = BLOCK * int(np.count_nonzero(hierarchy.dirty[lines]))
    for level in hierarchy.levels[Level.INFINITY :]:
        if level["caches"]:
            port, cycles = hierarchy.ports[level["first_port"]], unwritten * level["cycles_per_byte"]
            port["free"], port["busy"] = port["free"] + cycles, port["busy"] + cycles
            level["bytes_written"] += unwritten
    return Simulation(max(end, float(hierarchy.ports["free"].max())), replay, hierarchy)


def _caches(machine: Machine, blocks: int) -> Caches:
    per_cycle, ways = 1000 / machine.clock_mhz, machine.outer_ways
    dram_rate = machine.dram_gb_per_second * machine.dram_efficiency * per_cycle
    infinity_rate = machine.infinity_gb_per_second * per_cycle
    l1_caches, l1_rate = machine.units * machine.l1_caches, machine.l1_fill_bytes_per_cycle
    rows = (
        (machine.units, machine.scalar_kib, HALF, ways, machine.scalar_cache_latency, HALF),
        (l1_caches, machine.l1_kib, machine.l1_line, machine.l1_ways, machine.l1_latency, l1_rate),
        (machine.mid_caches, machine.mid_kib, BLOCK, ways, machine.mid_latency, machine.mid_bytes_per_cycle),
        (machine.l2_caches, machine.l2_kib, BLOCK, ways, machine.l2_latency, machine.l2_bytes_per_cycle),
        (int(machine.infinity_kib > 0), machine.infinity_kib, BLOCK, ways, machine.infinity_latency, infinity_rate),
        (1, 0, BLOCK, 1, machine.dram_latency, dram_rate),
    )
    levels, lines, ports = np.zeros(len(Level), caches.LEVEL), 0, 0
    for number, (count, kib, line, most_ways, latency, rate) in enumerate(rows):
        # A cache that is several times the size of all the buffers acts no differently from a larger one.
        held = max(min((kib << 10) // line, 8 * blocks + 4096), 1)
        used_ways = min(most_ways, held)
        levels[number] = count, held // used_ways, used_ways, lines, ports, latency, 1 / rate, 0, 0, 0, 0, 0
        lines, ports = lines + count * held, ports + count
    per_line = (_aligned_zeros(lines + SHORT_RUN, np.dtype(it)) for it in (np.int32, np.int32, np.float64, np.bool_))
    return Caches(levels, np.zeros(ports, caches.PORT), *per_line, lazy_zeros(blocks, caches.HISTORY))  # type: ignore[call-arg]


def _aligned_zeros(count: int, kind: np.dtype[Any]) -> Array:
    """A set's tags then lie in one of the host's lines. NumPy asks for huge pages, which suit scattered use."""
    room = np.zeros(count * kind.itemsize + HALF, np.uint8)
    return room[-room.ctypes.data % HALF :][: count * kind.itemsize].view(kind)


def _replay(workload: Workload, target: Target, machine: Machine) -> Replay:
    units, simds, sites, groups = machine.units, target.simds_per_unit, workload.sites, workload.groups
    waves_per_group = int(groups["waves"].max())
    places = min(workload.groups_per_unit, -(-len(groups) // machine.dies))
    waves, pipes = places * waves_per_group, machine.pipes + simds // 2
    model = np.zeros(1, state.MODEL)
    settings = vars(machine) | {
        "dies": min(machine.dies, units),
        "simds": simds,
        "simds_per_group": workload.simds_per_group,
        "places": places,
        "waves_per_group": waves_per_group,
        "groups": len(groups),
        "queues": len(queues(target)),
        "epoch": -1,
    }
    for name in settings.keys() & set(state.MODEL.names or ()):
        model[name] = settings[name]
    for queue in queues(target):
        model["largest"][0, queue.number] = queue.counter.largest

    dies = np.zeros(settings["dies"], state.DIE)
    dies["next_group"] = np.arange(len(dies))
    routes = np.zeros((units, simds, 2 * len(Level)), np.int64)
    unit, simd = np.indices((units, simds))
    routes[..., Level.SCALAR], routes[..., Level.L1] = unit, (unit * simds + simd) * machine.l1_caches // simds
    routes[..., Level.MID], routes[..., Level.L2] = (
        unit * machine.mid_caches // units,
        unit * machine.l2_caches // units,
    )
    wave_table = np.zeros((units, waves), state.WAVE)
    wave_table["barrier"] = -1
    # Pipes that share a cache share its lines in flight.
    window = max((machine.l1_kib << 10) // machine.l1_line * min(machine.l1_caches, machine.pipes) // machine.pipes, 1)
    return Replay(
        model,
        sites.table,
        sites.registers,
        workload.steps,
        groups,
        workload.first_steps,
        dies,
        ports=np.zeros((units, len(Port), simds), caches.PORT),
        routes=routes,
        pipes=np.zeros((units, pipes), state.PIPE),
        windows=np.zeros((units, pipes, window)),
        pipe_queues=np.zeros((units, pipes, machine.pipe_queue)),
        heaps=empty_heaps(units, waves),
        loads=np.zeros((units, simds), np.int64),
        places=np.zeros((units, places), state.PLACE),
        waves=wave_table,
        results=np.zeros((units, waves, len(sites.numbers) + 1), np.int64),
        flights=np.zeros((units, waves, len(queues(target)), state.IN_FLIGHT), np.int64),
        stalls=np.zeros(len(sites.table), state.STALLS),
        traffic=np.zeros(len(sites.table), caches.TRAFFIC),
        lifetimes=np.zeros(len(groups), state.LIFETIME),
        spans=np.zeros(MOST_SPANS, state.SPAN),
    )
