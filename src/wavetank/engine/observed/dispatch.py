"""A launch that hands its events to observers. One thread runs its waves, so their order is always the same."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from wavetank.binary import KernelInfo
from wavetank.engine import abi
from wavetank.engine.events.format import ObservedLaunch, Observer
from wavetank.engine.events.queue import Batches
from wavetank.engine.execution import Dispatch, Options, Outcome
from wavetank.engine.memory.address_space import AddressSpace, merged_ranges
from wavetank.engine.memory.host_arrays import LAUNCH_DATA, Buffer
from wavetank.engine.observed.program import ObservedProgram
from wavetank.engine.observed.scheduler import ObservedSchedulerBuilder
from wavetank.engine.scheduler import scheduler
from wavetank.engine.state import Status, WaveState
from wavetank.engine.translator import Image, Program, Variant
from wavetank.errors import InputError, KernelFault, UnsupportedError
from wavetank.support.sparse_array import lazy_zeros

_MOST_WORKGROUPS = 1 << 32


@dataclass(frozen=True)
class Selection:
    """The groups 0, step, 2 * step and so on: `count` of them."""

    count: int
    step: int


@dataclass(frozen=True)
class Observation:
    observers: Sequence[Observer]
    tolerant: bool = False  # a stray load gives zero and a stray store is dropped, in place of a fault
    tracks_definedness: bool = False
    selection: Selection | None = None  # in place of the whole grid


class ObservedDispatch(Dispatch):
    def __init__(
        self,
        image: Image,
        kernel: KernelInfo,
        shape: abi.Shape,
        arguments: bytearray,
        memory: AddressSpace,
        options: Options,
        observation: Observation,
    ) -> None:
        if prod(shape.grid) > _MOST_WORKGROUPS:
            raise InputError(f"a launch with checks or plugins may have {_MOST_WORKGROUPS:,} workgroups at most")
        self._observation = observation
        self._planes = 3 if observation.tracks_definedness else 1
        super().__init__(image, kernel, shape, arguments, memory, replace(options, threads=1))
        launch, program, everything = self._launch, self._program, self._memory.buffers
        assert isinstance(program, ObservedProgram)

        self._batches = Batches(observation.observers, read_behind=options.threads > 1)
        selection = observation.selection or Selection(launch.groups, 1)
        launch.groups, self._batches.log.group_step = selection.count, selection.step
        launch.log, launch.tolerant = ctypes.addressof(self._batches.log), observation.tolerant
        launch.lds_asked = kernel.descriptor.lds_size + shape.dynamic_lds
        if observation.tracks_definedness:
            self._shadow_memory, self._no_memory = AddressSpace(_shadow_buffers(everything)), AddressSpace()
            unwritten = abi.unwritten_scalars(kernel.descriptor, image.code_object.target)
            self._scalar_shadows = unwritten * np.uint32(0xFFFFFFFF)
            launch.plane, launch.scalar_shadows = launch.group_stride // self._planes, self._scalar_shadows.ctypes.data
            launch.shadow_regions = self._shadow_memory.link()
            launch.global_shadows = any(each.to_shadow is not None for each in everything)
            launch.no_regions = self._no_memory.link()
        self._observed = ObservedLaunch(
            image.code_object,
            kernel,
            shape,
            everything,
            program.sites,
            program.site_tables,
            program.instruction_at,
            lds_size=launch.lds_asked,
            scratch_size=launch.scratch_size,
            waves_per_workgroup=launch.waves_per_workgroup,
            waves_per_group=launch.waves,
            resident_groups=self._capacity,
        )

    def _engine_for(self, image: Image, variant: Variant) -> tuple[Program, Callable[[int, int], int]]:
        variant = variant._replace(tracks_definedness=self._observation.tracks_definedness)
        return image.program(variant, ObservedProgram), scheduler(ObservedSchedulerBuilder, variant.wave_size)

    def run(self) -> Outcome:
        for observer in self._observation.observers:
            observer.begin(self._observed)
        with closing(self._batches):
            try:
                outcome = super().run()
            except (KernelFault, UnsupportedError):
                self._batches.flush()  # what led up to a fault may explain it
                raise
            self._batches.flush()
        for observer in self._observation.observers:
            observer.end()
        return outcome

    def _answer(self, status: int, wave: WaveState) -> None:
        if status == Status.BATCH_DUE:
            self._batches.hand_over()
        else:
            super()._answer(status, wave)


def _shadow_buffers(buffers: Sequence[Buffer]) -> list[Buffer]:
    """Memory with no shadow of its own is defined and stays so, so all of it can share one run of zeros."""
    shadows = [replace(each, to_host=each.to_shadow) for each in buffers if each.to_shadow is not None]
    exact = [
        replace(each, end=each.end - abi.KERNARG_SLACK) if each.start == LAUNCH_DATA else each
        for each in buffers
        if each.to_shadow is None
    ]
    ranges = merged_ranges(exact)
    zeros = lazy_zeros(max(end - start for start, end, _ in ranges), np.dtype(np.uint8))
    return shadows + [Buffer("", start, start, end, zeros.ctypes.data - start, True, zeros) for start, end, _ in ranges]
