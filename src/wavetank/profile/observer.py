"""The observer that counts and traces one launch, and owns the recorder's tables."""

from dataclasses import dataclass
from math import prod

import numpy as np

from wavetank.engine.events.format import Addresses, Events, ObservedLaunch
from wavetank.engine.memory.address_space import merged_ranges
from wavetank.observers.numba_support import grown
from wavetank.profile.code_summary import resources_of
from wavetank.profile.model.setup import Workload
from wavetank.profile.model.sites import Sites
from wavetank.profile.trace import coalescer, format, lds_banks
from wavetank.profile.trace import recorder as trace_recorder
from wavetank.profile.trace.coalescer import Touches
from wavetank.profile.trace.format import BLOCK
from wavetank.profile.trace.recorder import Tables
from wavetank.support.sparse_array import lazy_zeros
from wavetank.target.timing_parameters import Machine

_MOST_TRACED_WAVES = 1 << 20
_SPARE_STEPS = 1 << 19  # for the starts and ends of waves, once the trace is full
_HOST_ALIGNMENT = 16
_MANY_SETS = 6


@dataclass(frozen=True)
class Limits:
    """On a trace, in the work of replaying it. At most it takes three bytes for each."""

    most_work: int = 1 << 27
    enough_work: int = 1 << 25  # beyond the workgroups that the model cannot do without


def needed_groups(groups: int, resident: int) -> int:
    """One whole resident set, or two if there are many, and then as many workgroups as the last round has."""
    sets, last = divmod(groups, resident)
    return min(sets, 2 if sets >= _MANY_SETS else 1) * resident + last


class TraceObserver:
    is_thread_safe = False
    _tables: Tables

    def __init__(self, machine: Machine, limits: Limits, groups: int | None = None) -> None:
        """`groups` is for a launch that stands for that many workgroups, whatever its own grid."""
        self.machine, self._limits, self._groups = machine, limits, groups
        self.has_ended = False

    def begin(self, launch: ObservedLaunch) -> None:
        self.launch, shape, target, limits = launch, launch.shape, launch.code_object.target, self._limits
        self.block, self.grid = shape.block, shape.grid
        self.groups = self._groups or prod(self.grid)
        self.resources = resources_of(launch.kernel, target, prod(self.block), shape.dynamic_lds)
        self.resident = max(self.resources.workgroups_per_unit, 1) * self.machine.units
        sites = Sites(target, launch.wave_size, self.machine)
        self._sites: Sites = launch.site_tables.setdefault((Sites, self.machine), sites)

        ranges = merged_ranges(launch.buffers)
        buffers = np.zeros(len(ranges), coalescer.BUFFER)
        for number, (start, end, to_host) in enumerate(ranges):
            # Where a buffer lies in the host's memory differs from one run to the next.
            buffers[number] = start, end, start % (BLOCK if to_host else _HOST_ALIGNMENT), 0
        waves = min(self.resident, self.groups) * -(-prod(self.block) // launch.wave_size)
        first_address = BLOCK + -(-waves * launch.scratch_size * launch.wave_size // BLOCK) * BLOCK
        size = first_address + sum(end - start + 3 * BLOCK for start, end, _ in ranges)
        self._touches = Touches(
            np.zeros(coalescer.MOST_TOUCHED, coalescer.TOUCHED),
            np.zeros(coalescer.BUCKETS, np.int64),
            buffers,
            lazy_zeros(min(size // BLOCK + 1, format.MOST_BLOCKS), np.dtype(np.uint32)),
        )
        recorder = np.zeros(1, format.RECORDER)
        self.recorder = recorder[0]
        for name, value in {
            "wave_size": launch.wave_size,
            "waves_per_workgroup": launch.waves_per_workgroup,
            "scratch_size": launch.scratch_size,
            "l1_line": self.machine.l1_line,
            "resident_groups": self.resident,
            "needed_groups": needed_groups(self.groups, self.resident),
            "most_work": limits.most_work,
            "enough_work": limits.enough_work,
            "stamp": 1,
            "scratch_address": BLOCK,
            "next_address": first_address,
        }.items():
            recorder[name] = value
        slots = launch.resident_groups * launch.waves_per_group
        self._tables = Tables(
            recorder,
            self._sites.table,
            counts=np.zeros(0, coalescer.COUNTS),
            waves=lazy_zeros(slots, trace_recorder.WAVE),
            barriers=lazy_zeros(slots * format.BARRIERS, trace_recorder.BARRIER).reshape(slots, -1),
            phases=lds_banks.phase_table(target, launch.wave_size),
            bank_rows=np.zeros((lds_banks.MOST_BANKS, 2 * 64 + 1), np.int64),
            patterns=np.zeros(0, lds_banks.PATTERN),
            steps=lazy_zeros(limits.most_work // format.STEP_WORK + _SPARE_STEPS, format.STEP),
            groups=lazy_zeros(min(self.groups, _MOST_TRACED_WAVES), format.TRACED_GROUP),
            first_steps=lazy_zeros(_MOST_TRACED_WAVES, np.dtype(np.int32)),
        )
        self._known_sites = 0

    def observe(self, events: Events, addresses: Addresses) -> None:
        if self._known_sites < len(self.launch.sites):
            self._known_sites = len(self.launch.sites)
            self._sites.catch_up(self.launch.sites)
            counts, patterns = (grown(each, self._known_sites) for each in (self._tables.counts, self._tables.patterns))
            self._tables = self._tables._replace(sites=self._sites.table, counts=counts, patterns=patterns)
        trace_recorder.record(events, addresses, self._tables, self._touches)

    def end(self) -> None:
        self.has_ended = True

    @property
    def counts(self) -> Events:
        """By site."""
        counts: Events = self._tables.counts[: self._known_sites]
        return counts

    def workload(self) -> Workload:
        """Whole resident sets from the start of the grid, and then as many workgroups as the last round has."""
        tables, target = self._tables, self.launch.code_object.target
        groups, needed = tables.groups[: self.recorder["traced_groups"]], int(self.recorder["needed_groups"])
        cut = np.flatnonzero(groups["traced"][needed:] < groups["instructions"][needed:])
        further = int(cut[0]) if cut.size else max(len(groups) - needed, 0)
        parts = 1 if self.launch.kernel.descriptor.wgp_mode else target.cus_per_unit
        return Workload(
            self._sites,
            tables.steps,
            groups[: needed + further // self.resident * self.resident],
            tables.first_steps,
            blocks=min(int(self.recorder["next_address"]) // BLOCK + 1, len(self._touches.footprint)),
            groups_per_unit=self.resident // self.machine.units,
            simds_per_group=target.simds_per_unit // parts,
        )
