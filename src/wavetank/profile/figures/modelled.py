"""The modelled part of a profile, from a replay."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from wavetank.isa.properties import ExecutionUnit
from wavetank.observers.numba_support import Array
from wavetank.profile.extrapolation import Scaling
from wavetank.profile.figures.exact import Counted
from wavetank.profile.model.setup import Simulation
from wavetank.profile.model.stall_reasons import (
    CAUSE_NAMES,
    LEVEL_NAMES,
    PORT_NAMES,
    Cause,
    Level,
    Port,
    bandwidth_name,
)
from wavetank.profile.observer import TraceObserver
from wavetank.profile.schema import Costs, Lifetime, Modelled, Span, Timeline, Traffic, Usage

MOST_LIFETIMES = 4096
_SATURATED = 0.6
_LATENCIES = {
    **dict.fromkeys((Cause.LOAD, Cause.STORE, Cause.SCALAR_LOAD, Cause.TRANSFER, Cause.PIPE_FULL), "memory latency"),
    **dict.fromkeys((Cause.DEPENDENCY, Cause.BRANCH, Cause.NOP), "instruction latency"),
    **{Cause(port): PORT_NAMES[port] for port in Port if port <= Port.MATRIX},
    Cause.LDS: "LDS latency",
    Cause.BARRIER: "barriers",
}


def row_costs(simulation: Simulation, rows: list[Counted], scale: float) -> list[Costs]:
    stalls, traffic = simulation.replay.stalls, simulation.replay.traffic
    fetched = traffic["served"][:, Level.MID :].sum(1)
    refetched = (traffic[name] for name in ("l1_refetched", "l2_refetched", "dram_refetched"))
    table = np.rint(scale * np.column_stack([stalls["caused"], fetched, *refetched, stalls["by_cause"]])).astype(
        np.int64
    )
    costs = []
    for row in rows:
        caused, *others = (table[row.sites[0]] if len(row.sites) == 1 else table[row.sites].sum(0)).tolist()
        by_cause = others[4:]
        has_waited = any(by_cause[Cause.LOAD : Cause.TRANSFER + 1])
        awaited = int(simulation.replay.sites["address"][stalls["awaited"][row.sites].max()]) if has_waited else None
        named = {name: cycles for name, cycles in zip(CAUSE_NAMES, by_cause, strict=True) if cycles}
        costs.append(Costs(named, caused, awaited, *others[:4]))
    return costs


def modelled_figures(
    observer: TraceObserver, simulation: Simulation, rows: list[Counted], scaling: Scaling
) -> Modelled:
    machine, replay, scale = observer.machine, simulation.replay, scaling.counts
    by_cause = replay.stalls["by_cause"].sum(0).tolist()
    hertz, usage, lives = machine.clock_mhz * 1e6, _usage(observer, simulation), replay.lifetimes
    lived = lives["end"] - lives["start"]
    empty = 1 - int(lived.sum()) / (observer.resident * max(int(lives["end"].max()), 1))
    levels, fabric = simulation.caches.levels, Level.INFINITY if machine.infinity_kib else Level.DRAM
    counters = {
        "GRBM_GUI_ACTIVE": scaling.cycles,
        "TCP_TCC_READ_REQ": scale * levels[Level.L1]["bytes_read"] / machine.l1_line,
        "TCC_HIT": scale * levels[Level.L2]["hits"],
        "TCC_MISS": scale * levels[Level.L2]["misses"],
        "FETCH_SIZE": scale * levels[fabric]["bytes_read"] / 1024,
        "WRITE_SIZE": scale * levels[fabric]["bytes_written"] / 1024,
    }
    return Modelled(
        seconds=scaling.cycles / hertz,
        cycles=round(scaling.cycles),
        bottleneck=_bottleneck(usage, by_cause),
        wave_cycles=round(scale * int(lived @ replay.groups["waves"])),
        stalls={name: round(scale * cycles) for name, cycles in zip(CAUSE_NAMES, by_cause, strict=True) if cycles},
        usage=usage,
        traffic=_traffic(observer, simulation, scale),
        counters={name: round(value) for name, value in counters.items()},
        peak_operations=_peaks(observer, simulation, rows),
        resident_workgroups=observer.resident,
        sampled_workgroups=len(lives),
        unfilled=max(empty, 0) * len(lives) / observer.groups,
        diagnoses=(),
        timeline=_timeline(simulation) if rows else Timeline((), 0, (), 0),
        parameters=dict(vars(machine)),
        overridden=(),
    )


def _usage(observer: TraceObserver, simulation: Simulation) -> dict[str, Usage]:
    machine, simds = observer.machine, observer.launch.code_object.target.simds_per_unit
    counts = {
        Port.LDS_BANKS: machine.lds_ports,
        Port.PIPE: machine.pipes,
        Port.LDS_BUS: simds // 2,
        Port.MOVER: simds // 2,
    }
    busy = {PORT_NAMES[port]: simulation.replay.ports["busy"][:, port, : counts.get(port, simds)] for port in Port}
    for level, each in zip(Level, simulation.caches.levels, strict=True):
        busy[bandwidth_name(level)] = simulation.caches.ports["busy"][each["first_port"] :][: each["caches"]]
    if not machine.matrix_overlaps:  # then the vector ALU's time includes the matrix unit's
        busy[PORT_NAMES[Port.VECTOR]] = busy[PORT_NAMES[Port.VECTOR]] - busy[PORT_NAMES[Port.MATRIX]]
    shares = {name: cycles / max(simulation.cycles, 1) for name, cycles in busy.items() if cycles.any()}
    found = {name: Usage(min(float(each.max()), 1.0), min(float(each.mean()), 1.0)) for name, each in shares.items()}
    return dict(sorted(found.items(), key=lambda item: -item[1].busiest))


def _bottleneck(usage: Mapping[str, Usage], by_cause: list[int]) -> str:
    for name, each in usage.items():
        if each.busiest >= _SATURATED:
            return name
    lost: Counter[str] = Counter()
    for cause, name in _LATENCIES.items():
        lost[name] += by_cause[cause]
    name, cycles = lost.most_common(1)[0]
    return name if cycles else "instruction issue"


def _traffic(observer: TraceObserver, simulation: Simulation, scale: float) -> tuple[Traffic, ...]:
    machine = observer.machine
    sizes = (machine.scalar_kib, machine.l1_kib, machine.mid_kib, machine.l2_kib, machine.infinity_kib, 0)

    def of(level: Array, name: str, kib: int) -> Traffic:
        hits, misses, read, written = (
            round(scale * level[key]) for key in ("hits", "misses", "bytes_read", "bytes_written")
        )
        rate = float(level["caches"] * machine.clock_mhz * 1e6 / level["cycles_per_byte"])
        return Traffic(name, int(level["caches"]), kib, hits, misses, read, written, rate)

    return tuple(
        of(*each) for each in zip(simulation.caches.levels, LEVEL_NAMES, sizes, strict=True) if each[0]["caches"]
    )


def _peaks(observer: TraceObserver, simulation: Simulation, rows: list[Counted]) -> dict[str, float]:
    machine, launch, peaks = observer.machine, observer.launch, dict[str, float]()
    simd_cycles = machine.clock_mhz * 1e6 * machine.units * launch.code_object.target.simds_per_unit
    for row in rows:
        if row.operations:
            lanes = 1 if row.kind.unit is ExecutionUnit.MATRIX else launch.wave_size
            rate = simd_cycles * row.kind.operations * lanes / int(simulation.replay.sites["busy"][row.sites[0]])
            peaks[row.kind.arithmetic] = max(rate, peaks.get(row.kind.arithmetic, 0))
    return peaks


def _timeline(simulation: Simulation) -> Timeline:
    replay, model = simulation.replay, simulation.replay.model[0]
    addresses = replay.sites["address"].tolist()
    spans = tuple(
        Span(wave, group, simd, start, cycles, CAUSE_NAMES[cause], addresses[site])
        for wave, group, simd, start, cycles, cause, site in replay.spans[: model["spans"]].tolist()
    )
    lives = tuple(Lifetime(number, *each) for number, each in enumerate(replay.lifetimes[:MOST_LIFETIMES].tolist()))
    return Timeline(spans, int(model["spans_dropped"]), lives, len(replay.lifetimes) - len(lives))
