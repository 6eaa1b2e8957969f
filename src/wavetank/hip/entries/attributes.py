"""The attributes of launches, kernel nodes and streams. Most are hints about scheduling and caches, which are kept."""

import struct
from collections.abc import Mapping

from wavetank.hip.entry_point import Int, Word, entry
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import require
from wavetank.hip.streams import Stream

ACCESS_POLICY, COOPERATIVE, SYNCHRONIZATION, CLUSTER, PRIORITY = 1, 2, 3, 4, 8
NODE_ATTRIBUTES = (ACCESS_POLICY, COOPERATIVE, PRIORITY)
_WINDOW = struct.Struct("QifiQ")
_PERSISTING = 2
_DEFAULTS = {ACCESS_POLICY: bytes(_WINDOW.size), SYNCHRONIZATION: struct.pack("i", 1)}


def read_attribute(runtime: Runtime, attribute: int, address: int) -> bytes:
    """From a hipLaunchAttributeValue."""
    if attribute == ACCESS_POLICY:
        _, _, ratio, on_miss, size = _WINDOW.unpack(data := runtime.program.read(address, _WINDOW.size))
        require(0 <= ratio <= 1 and on_miss != _PERSISTING and not size)  # the device's largest window is empty
        return data
    (value,) = runtime.program.unpack(address, "i")
    require(value in {SYNCHRONIZATION: range(1, 5), PRIORITY: range(-1, 2)}.get(attribute, (value,)))
    return struct.pack("i", value)


def put_attribute(runtime: Runtime, out: int, attribute: int, values: Mapping[int, bytes]) -> None:
    runtime.program.write(out, values.get(attribute) or _DEFAULTS.get(attribute, bytes(4)))


@entry("hipStreamSetAttribute")
def set_stream_attribute(runtime: Runtime, stream: Stream, attribute: Int, value: Word) -> None:
    require(attribute == SYNCHRONIZATION)
    stream.attributes[attribute] = read_attribute(runtime, attribute, value)


@entry("hipStreamGetAttribute")
def get_stream_attribute(runtime: Runtime, stream: Stream, attribute: Int, out: Word) -> None:
    require(attribute in (SYNCHRONIZATION, PRIORITY))
    put_attribute(runtime, out, attribute, stream.attributes | {PRIORITY: struct.pack("i", stream.priority)})


@entry("hipStreamCopyAttributes")
def copy_stream_attributes(runtime: Runtime, to: Stream, source: Stream) -> None:
    to.attributes = dict(source.attributes)
