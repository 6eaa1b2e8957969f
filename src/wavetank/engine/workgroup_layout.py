"""Where a cluster's waves, LDS and scratch lie in its slot, and how many slots a launch may have."""

from dataclasses import dataclass
from math import prod

from wavetank.binary import KernelInfo
from wavetank.engine import abi
from wavetank.engine.hostcall import hostcall_argument
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.schedule import STUCK_INSTRUCTIONS, clusters_on_gpu, patience
from wavetank.engine.state import BARRIERS_PER_WORKGROUP, REGISTER_BYTES, SPARE_ROWS, WAVES_OFFSET, Launch
from wavetank.engine.undeclared_registers import Declared
from wavetank.isa import File
from wavetank.target import Target

# Shared by all threads, for workgroups that wait for each other. Most of each one's slot is never touched.
_RESIDENT_BYTES = 150 << 20
_RESERVED_BYTES = 2 << 30
_MOST_RESIDENT = 8192
_PAGE = 4096
_MOST_KEPT = 512  # layouts, for one image


@dataclass(slots=True)
class Layout:
    """All of a launch's set-up that depends on neither its arguments nor its memory."""

    launch: Launch  # to be copied; its only address is that of the templates
    templates: abi.WaveTemplates
    data: abi.LaunchData
    hostcall_argument: int | None
    threads: int
    first_capacity: int  # of each thread, in clusters
    on_gpu: int  # the clusters that a GPU holds at once
    together: int  # those that can be resident both there and here
    touched_per_cluster: int  # bytes
    heartbeat: int = 0  # the instructions between two returns to Python, as the last such launch left it


class Layouts:
    """Those of one image's kernels. Programs launch the same few shapes again and again."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._templates: dict[object, abi.WaveTemplates] = {}
        self._kept: dict[object, Layout] = {}

    def of(
        self, kernel: KernelInfo, image: int, shape: abi.Shape, planes: int, threads: int, all_resident: bool
    ) -> Layout:
        """`image` is its address. A plain launch has no `planes`, and an observed one has at least one."""
        key = kernel.name, shape, planes, threads, all_resident
        if (layout := self._kept.get(key)) is None:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            layout = self._kept[key] = self._new(kernel, image, shape, planes, threads, all_resident)
        return layout

    def _new(
        self, kernel: KernelInfo, image: int, shape: abi.Shape, planes: int, threads: int, all_resident: bool
    ) -> Layout:
        key = kernel.name, shape.block, abi.partial_block(shape), shape.cluster, shape.stack
        if (templates := self._templates.get(key)) is None:
            templates = self._templates[key] = abi.wave_templates(kernel, self._target, shape)
        launch = _laid_out(kernel, self._target, shape, templates, planes=planes or 1)
        launch.templates = templates.rows.ctypes.data
        resident, touched = _residency(launch)
        on_gpu = clusters_on_gpu(launch, kernel, self._target, shape) if launch.clusters > 1 else 1
        if launch.clusters <= min(on_gpu, 2 * resident):  # so that a grid which fills the GPU can go through stages
            resident = max(resident, launch.clusters)
        threads = max(min(threads, launch.clusters, resident), 1)
        first_capacity = max(min(-(-resident // threads), launch.clusters), 1)
        launch.capacity = min(2 * first_capacity, launch.clusters)
        launch.claim = max(min(launch.clusters // (threads * 256), 64), 1)
        if all_resident:
            first_capacity = launch.capacity = launch.clusters
        launch.patience = STUCK_INSTRUCTIONS
        if planes and threads == 1 and on_gpu < launch.clusters and not all_resident:
            # Then an observer can tell whether the workgroups that fill the GPU get anywhere by themselves.
            first_capacity, launch.patience = min(on_gpu, launch.capacity), patience(on_gpu * launch.waves)
        data, together = abi.LaunchData(kernel, image, shape), min(on_gpu, max(resident, 1))
        hostcalls = hostcall_argument(kernel)
        return Layout(launch, templates, data, hostcalls, threads, first_capacity, on_gpu, together, touched)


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
    declared = Declared.by(descriptor, target)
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
        register_bytes=declared.vgprs * row,
        accumulator_bytes=declared.agprs * row,
        id_bytes=4 * (templates.rows.shape[2] - abi.TEMPLATE_IDS),
        id_offsets=tuple(4 * register for register in templates.id_registers),
    )


def _residency(launch: Launch) -> tuple[int, int]:
    """How many clusters may be resident at once, and the bytes that each one touches."""
    size = launch.to_shadow or launch.slot_stride
    untouched = launch.waves * (launch.wave_stride - launch.register_bytes - launch.accumulator_bytes - 2 * _PAGE)
    clusters = min(_RESIDENT_BYTES // (size - untouched), _RESERVED_BYTES // size, _MOST_RESIDENT)
    return clusters, launch.slot_stride // size * (size - untouched)
