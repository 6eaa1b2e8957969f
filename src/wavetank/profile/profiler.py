"""What `profile=` asks for, and the observer that counts and traces one launch."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

import numpy as np

from wavetank.asm.disassembly import reachable_functions
from wavetank.binary import CodeObject, KernelInfo
from wavetank.engine.abi import Shape
from wavetank.engine.events.format import Addresses, Events, ObservedLaunch
from wavetank.engine.memory.address_space import merged_ranges
from wavetank.engine.observed.dispatch import Selection
from wavetank.errors import InputError
from wavetank.observers.numba_support import grown
from wavetank.profile.code_summary import resources_of, summarise
from wavetank.profile.model.setup import Workload
from wavetank.profile.model.sites import Sites
from wavetank.profile.overrides import Overrides, checked, overridden, read_overrides
from wavetank.profile.report import Profile
from wavetank.profile.schema import CodeSummary
from wavetank.profile.trace import coalescer, format, lds_banks
from wavetank.profile.trace import recorder as trace_recorder
from wavetank.profile.trace.coalescer import Touches
from wavetank.profile.trace.format import BLOCK
from wavetank.profile.trace.recorder import Tables
from wavetank.support.sparse_array import lazy_zeros
from wavetank.target.timing_parameters import Machine
from wavetank.target.timing_values import machine_for

_MOST_TRACED_WAVES = 1 << 20
_SPARE_STEPS = 1 << 19  # for the starts and ends of waves, once the trace is full
_HOST_ALIGNMENT = 16
_MANY_SETS = 6


@dataclass(frozen=True)
class Limits:
    """On a trace, in the work of replaying it. At most it takes three bytes for each."""

    most_work: int = 1 << 27
    enough_work: int = 1 << 25  # beyond the workgroups that the model cannot do without


@dataclass(frozen=True)
class Settings:
    """For wavetank's own front ends, as the value of `profile=`.

    With `sample`, only the workgroups that the timing model needs are run: a resident set or two and the last round,
    of one die. The time is that of the whole launch; the arrays and the exact figures are left incomplete. It is not
    for kernels whose workgroups wait for each other. With `time_only`, the profile has the modelled time, its
    bottleneck and the kernel's resources, and no counts, instructions, diagnoses or timeline.
    """

    overrides: Overrides = field(default_factory=dict)
    sample: bool = False
    limits: Limits = field(default_factory=Limits)
    time_only: bool = False


def settings_for(profile: object) -> Settings:
    if isinstance(profile, Settings):
        return profile
    if isinstance(profile, Mapping):
        return Settings(checked(profile))
    if isinstance(profile, str | os.PathLike):
        return Settings(read_overrides(profile))
    if profile is not True:
        raise InputError(f"profile must be True, False, a parameter file or a dict of parameters, not {profile!r}")
    return Settings()


def needed_groups(groups: int, resident: int) -> int:
    """One whole resident set, or two if there are many, and then as many workgroups as the last round has."""
    sets, last = divmod(groups, resident)
    return min(sets, 2 if sets >= _MANY_SETS else 1) * resident + last


class Profiler:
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


class Profiling:
    """One launch's profile in the making."""

    def __init__(self, code: CodeObject, kernel: KernelInfo, shape: Shape, profile: object) -> None:
        from wavetank.profile.extrapolation import one_die

        settings = settings_for(profile)
        self._code, self._kernel, self._time_only = code, kernel, settings.time_only
        self._machine = machine = overridden(machine_for(code.target), settings.overrides)
        self.selection: Selection | None = None
        groups = None
        if settings.sample and prod(shape.cluster) == 1 and shape.items is None:
            resources = resources_of(kernel, code.target, prod(shape.block), shape.dynamic_lds)
            step, machine = machine.dies, one_die(machine)
            groups = -(-prod(shape.grid) // step)
            self.selection = Selection(
                needed_groups(groups, max(resources.workgroups_per_unit, 1) * machine.units), step
            )
        self.observer = Profiler(machine, settings.limits, groups)

    def finish(self) -> Profile | None:
        """None if the launch did not run to its end."""
        from wavetank.profile.figures.assemble import build_profile

        if not self.observer.has_ended:
            return None
        code = None if self._time_only else code_summary(self._code, self._kernel)
        return build_profile(self.observer, code, self._machine)


@lru_cache(maxsize=32)
def code_summary(code: CodeObject, kernel: KernelInfo) -> CodeSummary:
    instructions = [each for function in reachable_functions(code, kernel) for each in function.instructions]
    return summarise(instructions, code.target, kernel.descriptor.wave_size)
