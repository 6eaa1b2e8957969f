"""Where a group's waves, LDS and scratch lie in its place, and how many places a launch may have."""

from math import prod
from typing import NamedTuple

from wavetank.binary import KernelInfo
from wavetank.engine import abi
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.state import BARRIERS_PER_WORKGROUP, REGISTER_BYTES, SPARE_ROWS, WAVES_OFFSET, Launch
from wavetank.isa import File
from wavetank.target import Target

# Shared by all threads, for workgroups that wait for each other. Most of each one's place is never touched.
_RESIDENT_BYTES = 150 << 20
_RESERVED_BYTES = 2 << 30
_MOST_RESIDENT = 8192
_PAGE = 4096


class Room(NamedTuple):
    groups: int  # that may be resident at once
    touched_per_group: int  # bytes


def laid_out(kernel: KernelInfo, target: Target, shape: abi.Shape, templates: abi.WaveTemplates, planes: int) -> Launch:
    """A launch with its sizes and offsets, and no addresses yet. Each place is there `planes` times over."""
    descriptor = kernel.descriptor
    waves, row = templates.rows.shape[1], 4 * descriptor.wave_size
    wave_stride = register_offset(File.VECTOR, SPARE_ROWS, descriptor.wave_size) + REGISTER_BYTES
    lds_size = -(-(descriptor.lds_size + shape.dynamic_lds) // target.lds_granule) * target.lds_granule
    lds_offset = WAVES_OFFSET + waves * wave_stride
    scratch_size = abi.scratch_per_lane(kernel)
    vectors = min(descriptor.accum_offset or descriptor.vgprs, target.vgprs_per_wave)
    workgroups = prod(shape.cluster)
    place_size = lds_offset + workgroups * lds_size + waves * scratch_size * descriptor.wave_size
    sizes = zip(shape.grid, shape.cluster, abi.partial_block(shape), shape.block, strict=True)
    return Launch(
        groups=prod(shape.grid) // workgroups,
        grid_x=shape.grid[0] // shape.cluster[0],
        grid_y=shape.grid[1] // shape.cluster[1],
        edge=tuple(grid // cluster - (partial < block) for grid, cluster, partial, block in sizes),
        cluster=shape.cluster,
        workgroups=workgroups,
        waves_per_workgroup=waves // workgroups,
        named_barriers=min(descriptor.named_barriers, BARRIERS_PER_WORKGROUP - 2) if waves > workgroups else 0,
        waves=waves,
        wave_stride=wave_stride,
        group_stride=planes * place_size,
        lds_offset=lds_offset,
        lds_size=lds_size,
        scratch_offset=lds_offset + workgroups * lds_size,
        scratch_size=scratch_size,
        register_bytes=vectors * row,
        accumulator_bytes=min(max(descriptor.vgprs - vectors, 0), 256) * row,
        id_bytes=4 * (templates.rows.shape[2] - abi.TEMPLATE_IDS),
        id_places=tuple(4 * register for register in templates.id_registers),
    )


def room_for(launch: Launch, planes: int) -> Room:
    size = launch.group_stride // planes
    untouched = launch.waves * (launch.wave_stride - launch.register_bytes - launch.accumulator_bytes - 2 * _PAGE)
    groups = min(_RESIDENT_BYTES // (size - untouched), _RESERVED_BYTES // size, _MOST_RESIDENT)
    return Room(groups, planes * (size - untouched))
