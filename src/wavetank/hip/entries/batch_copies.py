"""Several copies in one call. They run in the order given, though HIP promises none."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from wavetank.hip.entries.copies import NO_ARRAYS, Route
from wavetank.hip.entry_point import Extent, Word, entry
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import Stream
from wavetank.hip.transfers import Box, copy_on, copy_work

_OPERATION = struct.Struct("i4Q" * 2 + "3Q2I")  # a hipMemcpy3DBatchOp: its source, destination, extent and hints
_POINTER, _ARRAY = 1, 2
_NO_FAILURE = (1 << 64) - 1


@entry("hipMemcpyBatchAsync")
def copy_each(
    runtime: Runtime,
    destinations: Word,
    sources: Word,
    sizes: Word,
    count: Word,
    hints: Word,
    first_hinted: Word,
    hint_count: Word,
    failure_out: Word,
    stream: Stream,
) -> None:
    require(count and hint_count <= count)
    columns = [runtime.program.words(each, count) for each in (destinations, sources, sizes)]
    routes = [(Box(to), Box(source), Extent(size)) for to, source, size in zip(*columns, strict=True)]
    _submit(runtime, routes, failure_out, stream)


@entry("hipMemcpy3DBatchAsync")
def copy_boxes(runtime: Runtime, count: Word, operations: Word, failure_out: Word, flags: Word, stream: Stream) -> None:
    require(count and not flags)
    routes = []
    for number in range(count):
        with _blamed(runtime, failure_out, number):
            words = runtime.program.unpack(operations + number * _OPERATION.size, _OPERATION.format)
            extent = Extent(*words[10:13])
            routes.append((_box(words[5:9], extent), _box(words[:4], extent), extent))
    _submit(runtime, routes, failure_out, stream)


def _box(operand: Sequence[int], extent: Extent) -> Box:
    kind, address, pitch, height = operand
    if kind == _ARRAY:
        raise HipError(Status.NotSupported, NO_ARRAYS)
    pitch, height = pitch or extent.width, height or extent.height
    require(kind == _POINTER and pitch >= extent.width and height >= extent.height)
    return Box(address, pitch, pitch * height)


def _submit(runtime: Runtime, routes: Sequence[Route], failure_out: int, stream: Stream) -> None:
    """None is queued unless all are valid."""
    for number, route in enumerate(routes):
        with _blamed(runtime, failure_out, number):
            copy_work(runtime, *route)
    runtime.program.put_if_wanted(failure_out, "Q", _NO_FAILURE)
    for route in routes:
        copy_on(runtime, stream, *route, may_delegate=False)


@contextmanager
def _blamed(runtime: Runtime, out: int, number: int) -> Iterator[None]:
    try:
        yield
    except HipError:
        runtime.program.put_if_wanted(out, "Q", number)
        raise
