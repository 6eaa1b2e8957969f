"""Copies and fills of any shape, as work for a stream."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.checks.streams.accesses import Mode
from wavetank.hip.entry_point import Copy, Extent
from wavetank.hip.graphs import NodeType, Region, Work
from wavetank.hip.heap import MemoryType
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import Stream
from wavetank.runtime.memory import Bytes

_LARGEST_SPAN = 1 << 47
_LARGEST_STAGED = 1 << 20  # AMD's runtime queues a copy of so much pageable memory, from a buffer of its own
_MOST_STAGED = 64 << 20  # bytes on one stream, after which an upload waits for it


class Box(NamedTuple):
    """Where rows start, and how far apart rows and layers are."""

    address: int
    pitch: int = 0
    layer_pitch: int = 0

    def span(self, extent: Extent) -> int:
        return (extent.depth - 1) * self.layer_pitch + (extent.height - 1) * self.pitch + extent.width

    def is_dense(self, extent: Extent) -> bool:
        return self.span(extent) == extent.width * extent.height * extent.depth

    def rows(self, data: Bytes, extent: Extent) -> Bytes:
        return np.ndarray(extent[::-1], np.uint8, data, 0, (self.layer_pitch, self.pitch, 1))

    def region(self, mode: Mode, extent: Extent) -> Region:
        return Region(mode, self.address, *extent, self.pitch, self.layer_pitch)


def copy_on(
    runtime: Runtime, stream: Stream, to: Box, source: Box, extent: Extent, *, may_delegate: bool = True
) -> Copy | None:
    """AMD's runtime moves a copy that involves only another device to that one's null stream, keeping its place."""
    devices = {_device_of(runtime, each) for each in (to, source)} - {None}
    device = devices.pop() if len(devices) == 1 else None
    if device is None or device == stream.device or stream.capture:
        return _copy_on(runtime, stream, to, source, extent, may_delegate)
    null = runtime.streams.nulls[device]
    runtime.streams.follow(null, stream)
    answer = _copy_on(runtime, null, to, source, extent, may_delegate)
    runtime.streams.follow(stream, null)
    return answer


def _copy_on(runtime: Runtime, stream: Stream, to: Box, source: Box, extent: Extent, may_delegate: bool) -> Copy | None:
    """As in HIP, pageable memory is finished with when the call returns. The caller may be left to make the copy."""
    work, streams = copy_work(runtime, to, source, extent), runtime.streams
    if stream.capture or not all(extent) or not (_is_pageable(runtime, to) or _is_pageable(runtime, source)):
        if (device := _device_of(runtime, to)) is not None and device == _device_of(runtime, source):
            runtime.thread.promises_to_wait &= _is_synchronous(runtime, to, source)
        streams.submit(stream, work)
        return None
    is_staged = not (runtime.thread.promises_to_wait or _is_pageable(runtime, to) or to.span(extent) > _LARGEST_STAGED)
    if not is_staged or stream.staged_bytes + source.span(extent) > _MOST_STAGED:
        runtime.wait(streams.pending(stream), is_promised=False)
    elif not runtime.wait_briefly(streams.pending(stream)):
        streams.submit(stream, copy_work(runtime, to, source, extent, is_staged=True))
        stream.staged_bytes += source.span(extent)
        return None
    stream.staged_bytes = 0
    _fault_if_gone(runtime, work.regions)
    require(not runtime.sticky_error, runtime.sticky_error)
    is_dense = may_delegate and to.is_dense(extent) and source.is_dense(extent)
    if checks := runtime.checks:
        # A watchpoint on unwritten bytes must not see the copy itself, so the program does not make that one.
        is_made_here = not is_dense or checks.unwritten.shadow_of(*work.regions) is not None
        streams.submit(stream, work if is_made_here else replace(work, run=lambda: None))
        streams.wait([stream.mark], is_promised=not is_staged)
        if is_made_here:
            return None
    if is_dense:
        _note_written(runtime, to, extent, source)
        return Copy(to.address, source.address, to.span(extent))
    work.run()
    return None


def fill_on(runtime: Runtime, stream: Stream, to: Box, extent: Extent, value: int, size: int) -> None:
    """AMD's runtime does not wait for a fill that begins where an ordinary device allocation does."""
    block = runtime.heap.block_at(to.address)
    if block and block.address == to.address and block.kind is MemoryType.DEVICE and not block.flags:
        runtime.thread.promises_to_wait &= _is_synchronous(runtime, to)
    runtime.streams.submit(stream, fill_work(runtime, to, extent, value, size))


def copy_work(runtime: Runtime, to: Box, source: Box, extent: Extent, *, is_staged: bool = False) -> Work:
    """A staged copy takes its pageable source as it is now."""
    if not all(extent):
        return Work(NodeType.COPY)
    to_view, source_view = _view(runtime, to, extent), _view(runtime, source, extent)
    if is_staged:
        source_view = runtime.program.read_array(source.address, source.span(extent))

    def copy() -> None:
        data = runtime.program.read_array(source.address, source.span(extent)) if source_view is None else source_view
        _store(runtime, to, to_view, extent, source.rows(data, extent))
        _note_written(runtime, to, extent, source)

    return _work(runtime, NodeType.COPY, copy, source.region(Mode.READ, extent), to.region(Mode.WRITE, extent))


def fill_work(runtime: Runtime, to: Box, extent: Extent, value: int, size: int) -> Work:
    """`size` is the bytes in one value."""
    if not all(extent):
        return Work(NodeType.FILL)
    view = _view(runtime, to, extent)
    require(not _is_pageable(runtime, to))
    element = np.array(value % (1 << 8 * size), f"u{size}")

    def fill() -> None:
        if view is None:
            shape = (extent.depth, extent.height, extent.width // size)
            _store(runtime, to, None, extent, np.full(shape, element).view(np.uint8))
        else:
            values: NDArray[Any] = to.rows(view, extent).view(element.dtype)
            values[...] = element
            _note_written(runtime, to, extent)

    return _work(runtime, NodeType.FILL, fill, to.region(Mode.WRITE, extent), parameters=(value, size))


def _note_written(runtime: Runtime, to: Box, extent: Extent, source: Box | None = None) -> None:
    """A copy of what was never written is no better than the original."""
    if (shadow := runtime.heap.shadow(to.address)) is not None:
        original = runtime.heap.shadow(source.address) if source else None
        to.rows(shadow, extent)[...] = source.rows(original, extent) if source and original is not None else 0


def _work(
    runtime: Runtime, kind: NodeType, job: Callable[[], None], *regions: Region, parameters: object = None
) -> Work:
    def run() -> None:
        _fault_if_gone(runtime, regions)
        try:
            with runtime.registered.gate:
                job()
        except HipError:
            runtime.fail(Status.IllegalAddress, "a queued copy or fill reaches host memory that has been freed")

    return Work(kind, run, parameters=parameters, regions=regions)


def _fault_if_gone(runtime: Runtime, regions: Sequence[Region]) -> None:
    """A graph may have freed the memory, or the program unmapped it."""
    for region in regions if runtime.heap.suspended or runtime.heap.reservations else ():
        with runtime.lock:
            refusal = runtime.heap.refusal(region.address, region.reach)
        if refusal:
            runtime.fail(Status.IllegalAddress, f"a copy or fill reaches {refusal}")


def _device_of(runtime: Runtime, box: Box) -> int | None:
    block = runtime.heap.block_at(box.address)
    return block.device if block and block.kind is MemoryType.DEVICE else None


def _is_synchronous(runtime: Runtime, *boxes: Box) -> bool:
    return any(runtime.heap.block_at(each.address) in runtime.synchronous for each in boxes)


def _is_pageable(runtime: Runtime, box: Box) -> bool:
    return not (runtime.heap.block_at(box.address) or runtime.registered.range_at(box.address))


def _view(runtime: Runtime, box: Box, extent: Extent) -> Bytes | None:
    """None for the program's own memory, of which both ends must exist."""
    span = box.span(extent)
    require(span < _LARGEST_SPAN)
    view = runtime.heap.view(box.address, span)
    for end in (box.address, box.address + span - 1) if view is None else ():
        # The checks would take a look at watched memory for the program's own.
        require((runtime.checks and runtime.registered.range_at(end)) or runtime.program.peek(end, 1))
    return view


def _store(runtime: Runtime, to: Box, view: Bytes | None, extent: Extent, rows: Bytes) -> None:
    if view is not None:
        np.copyto(to.rows(view, extent), rows)
    elif to.is_dense(extent):
        runtime.program.write(to.address, rows.ravel().data)
    else:
        for z, layer in enumerate(rows):
            for y, row in enumerate(layer):
                runtime.program.write(to.address + z * to.layer_pitch + y * to.pitch, row.data)
