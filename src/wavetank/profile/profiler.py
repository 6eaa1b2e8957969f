"""What `profile=` asks for, and the object that a launch holds to get it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

from wavetank.asm.disassembly import reachable_functions
from wavetank.binary import CodeObject, KernelInfo
from wavetank.engine.abi import Shape
from wavetank.engine.instrumentation import Selection
from wavetank.errors import InputError
from wavetank.profile.code_summary import resources_of, summarise
from wavetank.profile.extrapolation import one_die
from wavetank.profile.figures.assemble import build_profile
from wavetank.profile.observer import TraceLimits, TraceObserver, needed_groups
from wavetank.profile.overrides import Overrides, checked, overridden, read_overrides
from wavetank.profile.report import Profile
from wavetank.profile.schema import CodeSummary
from wavetank.target.timing_values import machine_for


@dataclass(frozen=True)
class ProfileSettings:
    """For wavetank's own front ends, as the value of `profile=`.

    With `sample`, only the workgroups that the timing model needs are run: a resident set or two and the last round,
    of one die. The time is that of the whole launch; the arrays and the exact figures are left incomplete. It is not
    for kernels whose workgroups wait for each other. With `time_only`, the profile has the modelled time, its
    bottleneck and the kernel's resources, and no counts, instructions, diagnoses or timeline.
    """

    overrides: Overrides = field(default_factory=dict)
    sample: bool = False
    limits: TraceLimits = field(default_factory=TraceLimits)
    time_only: bool = False


def settings_for(profile: object) -> ProfileSettings:
    if isinstance(profile, ProfileSettings):
        return profile
    if isinstance(profile, Mapping):
        return ProfileSettings(checked(profile))
    if isinstance(profile, str | os.PathLike):
        return ProfileSettings(read_overrides(profile))
    if profile is not True:
        raise InputError(f"profile must be True, False, a parameter file or a dict of parameters, not {profile!r}")
    return ProfileSettings()


class Profiling:
    """One launch's profile in the making."""

    def __init__(self, code: CodeObject, kernel: KernelInfo, shape: Shape, profile: object) -> None:
        settings = settings_for(profile)
        self._code, self._kernel, self._time_only = code, kernel, settings.time_only
        self._machine = machine = overridden(machine_for(code.target), settings.overrides)
        self.selection: Selection | None = None
        groups = None
        if settings.sample and prod(shape.cluster) == 1 and shape.items is None:
            resources = resources_of(kernel, code.target, prod(shape.block), shape.dynamic_lds)
            step, machine = machine.dies, one_die(machine)
            groups, resident = -(-prod(shape.grid) // step), max(resources.workgroups_per_unit, 1) * machine.units
            self.selection = Selection(needed_groups(groups, resident), step)
        self.observer = TraceObserver(machine, settings.limits, groups)

    def finish(self) -> Profile | None:
        """None if the launch did not run to its end."""
        if not self.observer.has_ended:
            return None
        code = None if self._time_only else code_summary(self._code, self._kernel)
        return build_profile(self.observer, code, self._machine)


@lru_cache(maxsize=32)
def code_summary(code: CodeObject, kernel: KernelInfo) -> CodeSummary:
    instructions = [each for function in reachable_functions(code, kernel) for each in function.instructions]
    return summarise(instructions, code.target, kernel.descriptor.wave_size)
