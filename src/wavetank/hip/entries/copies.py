"""Every shape of memcpy and memset."""

from collections.abc import Sequence

from wavetank.hip.entry_point import Copy, Extent, Int, Pitched, UInt, Word, entry, with_async
from wavetank.hip.node_parameters import COPY, DRIVER_COPY
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import Stream
from wavetank.hip.transfers import Box, copy_on, fill_on

_DEFAULT = 4
DIRECTIONS = (0, 1, 2, 3, _DEFAULT, 1024)
_HOST_MEMORY, _ARRAY_MEMORY = 1, 10
NO_ARRAYS = "copies to and from hipArrays are not supported"

Route = tuple[Box, Box, Extent]  # to, from and size


def check_direction(direction: int) -> None:
    """The addresses themselves say where the memory is."""
    require(direction in DIRECTIONS, Status.InvalidMemcpyDirection)


@with_async("hipMemcpy")
@entry("hipMemcpyWithStream", waits=True)
@with_async("hipMemcpyHtoD", "hipMemcpyDtoH", "hipMemcpyDtoD", direction=_DEFAULT)
def copy(runtime: Runtime, to: Word, source: Word, size: Word, direction: Int, stream: Stream) -> Copy | None:
    check_direction(direction)
    return copy_on(runtime, stream, Box(to), Box(source), Extent(size))


@entry("hipMemcpyPeer", stream=0, orders_destination=True)
@entry("hipMemcpyPeerAsync", orders_destination=False)
def copy_between_devices(
    runtime: Runtime,
    to: Word,
    to_device: Int,
    source: Word,
    source_device: Int,
    size: Word,
    stream: Stream,
    orders_destination: Int,
) -> Copy | None:
    """In AMD's runtime the host waits for neither. After the first, the destination's null stream does."""
    for device in to_device, source_device:
        runtime.device_numbered(device)
    answer = copy(runtime, to, source, size, _DEFAULT, stream)
    if orders_destination:
        runtime.wait_briefly([stream.mark])
        block = runtime.heap.block_at(to)
        runtime.streams.follow(runtime.streams.nulls[block.device if block else to_device], stream)
    return answer


@with_async("hipMemcpy3DPeer")
def copy_box_between_devices(runtime: Runtime, parameters: Word, stream: Stream) -> Copy | None:
    words = runtime.program.unpack(parameters, "8Qi8Qi3Q")
    for device in words[8], words[17]:
        runtime.device_numbered(device)
    return copy_on(runtime, stream, *_route(words[:8], words[9:17], Extent(*words[18:])))


@with_async("hipMemcpyToSymbol")
def copy_to_symbol(
    runtime: Runtime, symbol: Word, source: Word, size: Word, offset: Word, direction: Int, stream: Stream
) -> Copy | None:
    return copy(runtime, within_symbol(runtime, symbol, offset, size), source, size, direction, stream)


@with_async("hipMemcpyFromSymbol")
def copy_from_symbol(
    runtime: Runtime, to: Word, symbol: Word, size: Word, offset: Word, direction: Int, stream: Stream
) -> Copy | None:
    return copy(runtime, to, within_symbol(runtime, symbol, offset, size), size, direction, stream)


def within_symbol(runtime: Runtime, symbol: int, offset: int, size: int) -> int:
    address, capacity = runtime.device.binaries.variable(symbol)
    require(offset + size <= capacity)
    return address + offset


@with_async("hipMemcpy2D")
def copy_rows(
    runtime: Runtime,
    to: Word,
    to_pitch: Word,
    source: Word,
    source_pitch: Word,
    width: Word,
    height: Word,
    direction: Int,
    stream: Stream,
) -> Copy | None:
    check_direction(direction)
    require(width <= min(to_pitch, source_pitch), Status.InvalidPitchValue)
    return copy_on(runtime, stream, Box(to, to_pitch), Box(source, source_pitch), Extent(width, height))


@with_async("hipMemcpy3D")
def copy_box(runtime: Runtime, parameters: Word, stream: Stream) -> Copy | None:
    return copy_on(runtime, stream, *read_route(runtime, parameters))


def read_route(runtime: Runtime, parameters: int) -> Route:
    """From a hipMemcpy3DParms."""
    *words, direction = runtime.program.unpack(parameters, COPY.format)
    check_direction(direction)
    return _route(words[:8], words[8:16], Extent(*words[16:]))


def _route(source: Sequence[int], to: Sequence[int], extent: Extent) -> Route:
    """Each side is an array, a position and a pitched pointer."""
    if source[0] or to[0]:
        raise HipError(Status.NotSupported, NO_ARRAYS)
    return _box(Pitched(*to[4:]), to[1:4], extent), _box(Pitched(*source[4:]), source[1:4], extent), extent


@with_async("hipMemcpyParam2D")
@entry("hipDrvMemcpy2DUnaligned", waits=True, stream=0)
def copy_described_rows(runtime: Runtime, parameters: Word, stream: Stream) -> Copy | None:
    words = runtime.program.unpack(parameters, "2Qi4Q" * 2 + "2Q")
    extent = Extent(*words[14:])
    source, to = (_described_box((*side[:2], 0), side[2:], 0, extent) for side in (words[:7], words[7:14]))
    return copy_on(runtime, stream, to, source, extent)


@with_async("hipDrvMemcpy3D")
def copy_described_box(runtime: Runtime, parameters: Word, stream: Stream) -> Copy | None:
    return copy_on(runtime, stream, *read_described_route(runtime, parameters))


def read_described_route(runtime: Runtime, parameters: int) -> Route:
    """From a HIP_MEMCPY3D."""
    words = runtime.program.unpack(parameters, DRIVER_COPY.format)
    extent = Extent(*words[20:])
    source, to = (_described_box(side[:3], side[4:9], side[9], extent) for side in (words[:10], words[10:20]))
    return to, source, extent


def _described_box(corner: Sequence[int], location: Sequence[int], height: int, extent: Extent) -> Box:
    kind, host, device, _, pitch = location
    if kind == _ARRAY_MEMORY:
        raise HipError(Status.NotSupported, NO_ARRAYS)
    require(not pitch or extent.width <= pitch)
    pointer = host if kind == _HOST_MEMORY else device or host
    return _box(Pitched(pointer, pitch or extent.width, 0, height or corner[1] + extent.height), corner, extent)


def _box(memory: Pitched, corner: Sequence[int], extent: Extent) -> Box:
    x, y, z = corner
    require(extent.width <= memory.pitch, Status.InvalidPitchValue)
    require(extent.depth == 1 or y + extent.height <= memory.height)
    layer_pitch = memory.pitch * memory.height
    return Box(memory.pointer + x + y * memory.pitch + z * layer_pitch, memory.pitch, layer_pitch)


@with_async("hipMemset", "hipMemsetD8", size=1)
@with_async("hipMemsetD16", size=2)
@with_async("hipMemsetD32", size=4)
def fill(runtime: Runtime, to: Word, value: UInt, count: Word, stream: Stream, size: Int) -> None:
    fill_on(runtime, stream, Box(to), Extent(count * size), value, size)


@with_async("hipMemset2D", "hipMemsetD2D8", size=1)
@with_async("hipMemsetD2D16", size=2)
@with_async("hipMemsetD2D32", size=4)
def fill_rows(
    runtime: Runtime, to: Word, pitch: Word, value: UInt, width: Word, height: Word, stream: Stream, size: Int
) -> None:
    require(width * size <= pitch or height <= 1)
    fill_on(runtime, stream, Box(to, pitch), Extent(width * size, height), value, size)


@with_async("hipMemset3D")
def fill_box(runtime: Runtime, to: Pitched, value: UInt, extent: Extent, stream: Stream) -> None:
    fill_on(runtime, stream, _box(to, (0, 0, 0), extent), extent, value, 1)
