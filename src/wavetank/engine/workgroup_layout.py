"""Where a cluster's waves, LDS and scratch lie in its slot, and how many slots a launch may have."""

from math import prod

from wavetank.binary import KernelInfo
from wavetank.engine import abi
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.state import BARRIERS_PER_WORKGROUP, REGISTER_BYTES, SPARE_ROWS, WAVES_OFFSET, Launch
from wavetank.isa import File
from wavetank.target import Target

# Shared by all threads, for workgroups that wait for each other. Most of each one's slot is never touched.
_RESIDENT_BYTES = 150 << 20
_RESERVED_BYTES = 2 << 30
_MOST_RESIDENT = 8192
_PAGE = 4096


class Layouts:
    """Those of one image's kernels. Each one's last is kept to copy, since its next launch often has the same shape."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._templates: dict[object, abi.WaveTemplates] = {}
        self._last: dict[str, tuple[object, Launch, abi.WaveTemplates]] = {}

    def new_launch(self, kernel: KernelInfo, shape: abi.Shape, *, planes: int) -> tuple[Launch, abi.WaveTemplates]:
        last = self._last.get(kernel.name)
        if last is None or last[0] != (shape, planes):
            key = kernel.name, shape.block, abi.partial_block(shape), shape.cluster, shape.stack
            if key not in self._templates:
                self._templates[key] = abi.wave_templates(kernel, self._target, shape)
            launch = _laid_out(kernel, self._target, shape, self._templates[key], planes=planes)
            last = self._last[kernel.name] = (shape, planes), launch, self._templates[key]
        return Launch.from_buffer_copy(last[1]), last[2]


def _laid_out(
    kernel: KernelInfo, target: Target, shape: abi.Shape, templates: abi.WaveTemplates, *, planes: int
) -> Launch:
    """A launch with its sizes and offsets, and no addresses yet. Each further plane is a copy of the slot."""
    descriptor = kernel.descriptor
    waves, row = templates.rows.shape[1], 4 * descriptor.wave_size
    wave_stride = register_offset(File.VECTOR, SPARE_ROWS, descriptor.wave_size) + REGISTER_BYTES
    lds_size = -(-(descriptor.lds_size + shape.dynamic_lds) // target.lds_granule) * target.lds_granule
    lds_offset = WAVES_OFFSET + waves * wave_stride
    scratch_size = abi.scratch_per_lane(kernel, shape)
    vectors = min(descriptor.accum_offset or descriptor.vgprs, target.vgprs_per_wave)
    workgroups = prod(shape.cluster)
    size = lds_offset + workgroups * lds_size + waves * scratch_size * descriptor.wave_size
    sizes = zip(shape.grid, shape.cluster, abi.partial_block(shape), shape.block, strict=True)
    return Launch(
        clusters=prod(shape.grid) // workgroups,
        cluster_step=1,
        grid_x=shape.grid[0] // shape.cluster[0],
        grid_y=shape.grid[1] // shape.cluster[1],
        edge=tuple(grid // cluster - (partial < block) for grid, cluster, partial, block in sizes),
        cluster_shape=shape.cluster,
        workgroups=workgroups,
        waves_per_workgroup=waves // workgroups,
        named_barriers=min(descriptor.named_barriers, BARRIERS_PER_WORKGROUP - 2) if waves > workgroups else 0,
        waves=waves,
        wave_stride=wave_stride,
        slot_stride=planes * size,
        to_shadow=size if planes > 1 else 0,
        lds_offset=lds_offset,
        lds_size=lds_size,
        scratch_offset=lds_offset + workgroups * lds_size,
        scratch_size=scratch_size,
        register_bytes=vectors * row,
        accumulator_bytes=min(max(descriptor.vgprs - vectors, 0), 256) * row,
        id_bytes=4 * (templates.rows.shape[2] - abi.TEMPLATE_IDS),
        id_offsets=tuple(4 * register for register in templates.id_registers),
    )


def residency(launch: Launch) -> tuple[int, int]:
    """How many clusters may be resident at once, and the bytes that each one touches."""
    size = launch.to_shadow or launch.slot_stride
    untouched = launch.waves * (launch.wave_stride - launch.register_bytes - launch.accumulator_bytes - 2 * _PAGE)
    clusters = min(_RESIDENT_BYTES // (size - untouched), _RESERVED_BYTES // size, _MOST_RESIDENT)
    return clusters, launch.slot_stride // size * (size - untouched)
