"""Streams, events and host callbacks."""

import time
from collections.abc import Callable
from dataclasses import replace

from wavetank.checks.streams.accesses import Mode
from wavetank.hip.entry_point import Extent, Int, UInt, Word, entry
from wavetank.hip.graphs import NodeType, Region, Work
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import NON_BLOCKING, Event, Expansion, Mark, Stream, are_reached
from wavetank.hip.transfers import Box, fill_work

_LOWEST_PRIORITY, _HIGHEST_PRIORITY = 1, -1
_DISABLE_TIMING = 2
_EVENT_FLAGS = 0xE000_0007
_POLL_SECONDS = 0.0002
_WAIT_TESTS: tuple[Callable[[int, int, int], object], ...] = (
    lambda found, value, mask: found & mask >= value,
    lambda found, value, mask: found & mask == value,
    lambda found, value, mask: found & mask & value,
    lambda found, value, mask: ~(found | value) & mask,
)


@entry("hipStreamCreateWithPriority")
@entry("hipStreamCreateWithFlags", priority=0)
@entry("hipStreamCreate", flags=0, priority=0)
def create_stream(runtime: Runtime, out: Word, flags: UInt, priority: Int) -> None:
    require(flags in (0, NON_BLOCKING))
    streams = runtime.streams
    streams.created += 1
    priority = min(max(priority, _HIGHEST_PRIORITY), _LOWEST_PRIORITY)
    stream = streams.new(f"stream {streams.created}", runtime.thread.device, flags, priority)
    runtime.program.put(out, "Q", runtime.handles.add(stream))


@entry("hipStreamDestroy")
def destroy_stream(runtime: Runtime, stream: Stream) -> None:
    require(stream.handle, Status.InvalidHandle)
    runtime.streams.close(stream)
    runtime.handles.remove(stream)
    runtime.streams.wait([stream.mark])  # as AMD's runtime does


@entry("hipDeviceGetStreamPriorityRange")
def get_priority_range(runtime: Runtime, lowest: Word, highest: Word) -> None:
    runtime.program.put_if_wanted(lowest, "i", _LOWEST_PRIORITY)
    runtime.program.put_if_wanted(highest, "i", _HIGHEST_PRIORITY)


@entry("hipStreamGetFlags")
def get_flags(runtime: Runtime, stream: Stream, out: Word) -> None:
    runtime.program.put(out, "I", stream.flags)


@entry("hipStreamGetPriority")
def get_priority(runtime: Runtime, stream: Stream, out: Word) -> None:
    runtime.program.put(out, "i", stream.priority)


@entry("hipStreamGetId")
def get_id(runtime: Runtime, stream: Stream, out: Word) -> None:
    runtime.program.put(out, "Q", id(stream))


@entry("hipStreamGetDevice")
def get_device(runtime: Runtime, stream: Stream, out: Word) -> None:
    runtime.program.put(out, "i", stream.device)


@entry("hipStreamSynchronize")
def synchronize_stream(runtime: Runtime, stream: Stream) -> None:
    runtime.wait(runtime.streams.pending(stream))


@entry("hipStreamQuery")
def query_stream(runtime: Runtime, stream: Stream) -> Status:
    return _readiness(runtime, runtime.streams.pending(stream))


def _readiness(runtime: Runtime, marks: list[Mark]) -> Status:
    if not are_reached(marks):
        return Status.NotReady
    runtime.streams.wait(marks)
    return runtime.sticky_error


@entry("hipLaunchHostFunc")
def launch_host_function(runtime: Runtime, stream: Stream, function: Word, data: Word) -> None:
    runtime.streams.submit(stream, host_work(runtime, function, data))


def host_work(runtime: Runtime, function: int, data: int) -> Work:
    require(function)
    return Work(NodeType.HOST, lambda: runtime.callbacks.call(function, data), may_block=True)


@entry("hipStreamAddCallback", per_thread=0)
@entry("hipStreamAddCallback_spt", per_thread=1)
def add_callback(runtime: Runtime, handle: Word, function: Word, data: Word, flags: UInt, per_thread: Int) -> None:
    """The function is given the handle as the program wrote it."""
    require(function and flags == 0)
    work = Work(NodeType.HOST, lambda: runtime.callbacks.call(function, handle, runtime.sticky_error, data), True)
    runtime.streams.submit(runtime.find(Stream, handle, bool(per_thread)), work)


@entry("hipStreamWriteValue32", size=4)
@entry("hipStreamWriteValue64", size=8)
def write_value(runtime: Runtime, stream: Stream, address: Word, value: Word, size: Int) -> None:
    work = fill_work(runtime, Box(address), Extent(size), value, size)
    regions = [Region(Mode.SIGNAL, address, size)]
    runtime.streams.submit(stream, replace(work, type=NodeType.MEMORY_OPERATION, regions=regions))


@entry("hipStreamWaitValue32", size=4)
@entry("hipStreamWaitValue64", size=8)
def wait_for_value(
    runtime: Runtime, stream: Stream, address: Word, value: Word, test: UInt, mask: Word, size: Int
) -> None:
    view = runtime.heap.view(address, size)
    require(view is not None or runtime.registered.range_at(address))
    if memory := runtime.registered.memory_at(address):
        view = memory.pages[address - memory.address :][:size]
    require(test < len(_WAIT_TESTS))
    value, mask = (each % (1 << 8 * size) for each in (value, mask))

    def read() -> int:
        with runtime.registered.gate:
            return int.from_bytes(runtime.program.peek(address, size) if view is None else view.tobytes(), "little")

    def poll() -> None:
        while not _WAIT_TESTS[test](read(), value, mask):
            time.sleep(_POLL_SECONDS)

    regions = [Region(Mode.POLL, address, size)]
    runtime.streams.submit(stream, Work(NodeType.MEMORY_OPERATION, poll, may_block=True, regions=regions))


@entry("hipEventCreateWithFlags")
@entry("hipEventCreate", flags=0)
def create_event(runtime: Runtime, out: Word, flags: UInt) -> None:
    require(not flags & ~_EVENT_FLAGS)
    runtime.program.put(out, "Q", runtime.handles.add(Event(is_timed=not flags & _DISABLE_TIMING)))


@entry("hipEventDestroy")
def destroy_event(runtime: Runtime, event: Event) -> None:
    runtime.handles.remove(event)


@entry("hipEventRecordWithFlags")
@entry("hipEventRecord", is_external=0)
def record(runtime: Runtime, event: Event, stream: Stream, is_external: UInt) -> None:
    require(is_external <= 1)
    if event.device != stream.device and not stream.capture:
        reason = f"an event of device {event.device} cannot be recorded on {stream.name}"
        raise HipError(Status.InvalidHandle, f"{reason}; call hipSetDevice({stream.device}) before creating the event")
    if is_external:
        runtime.streams.submit(stream, record_work(runtime, event))
    else:
        runtime.streams.record(event, stream)


@entry("hipStreamWaitEvent")
def await_event(runtime: Runtime, stream: Stream, event: Event, is_external: UInt) -> None:
    require(is_external <= 1)
    if is_external:
        runtime.streams.submit(stream, await_work(runtime, event))
    else:
        runtime.streams.await_event(event, stream)


def record_work(runtime: Runtime, event: Event) -> Work:
    return Expansion(NodeType.RECORD_EVENT, expand=lambda stream: runtime.streams.record(event, stream))


def await_work(runtime: Runtime, event: Event) -> Work:
    return Expansion(NodeType.WAIT_EVENT, expand=lambda stream: runtime.streams.await_event(event, stream))


@entry("hipEventSynchronize")
def synchronize_event(runtime: Runtime, event: Event) -> None:
    runtime.wait(_marks(runtime, event))


@entry("hipEventQuery")
def query_event(runtime: Runtime, event: Event) -> Status:
    return _readiness(runtime, _marks(runtime, event))


@entry("hipEventElapsedTime")
def elapsed_time(runtime: Runtime, out: Word, start: Event, stop: Event) -> None:
    """In the host's milliseconds, which say nothing of a GPU's; under --profile, in the kernels' modelled ones."""
    marks = _marks(runtime, start) + _marks(runtime, stop)
    if not (start.moment and stop.moment and start.is_timed and stop.is_timed and start.device == stop.device):
        raise HipError(Status.InvalidHandle)
    require(are_reached(marks), Status.NotReady)
    runtime.streams.wait(marks)
    runtime.program.put(out, "f", (stop.moment.time - start.moment.time) * 1000)


def _marks(runtime: Runtime, event: Event) -> list[Mark]:
    if event.captured and event.captured[0] in runtime.streams.captures:
        raise event.captured[0].spoil(Status.CapturedEvent)
    return [event.moment.mark] if event.moment else []
