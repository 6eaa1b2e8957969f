"""Recording a graph from what is put on streams."""

import threading
from itertools import count

from wavetank.hip.entry_point import Int, Word, entry
from wavetank.hip.graphs import Node
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import Capture, CaptureMode, Stream

_NONE, _ACTIVE, _INVALIDATED = range(3)
_numbers = count(1)


@entry("hipStreamBeginCapture")
def begin(runtime: Runtime, stream: Stream, mode: Int) -> None:
    require(stream is not runtime.device.streams.null, Status.StreamCaptureUnsupported)
    require(0 <= mode < len(CaptureMode))
    require(stream.capture is None, Status.IllegalState)
    stream.capture = Capture(stream, mode, next(_numbers), frontiers={stream: []})
    runtime.device.streams.captures.append(stream.capture)


@entry("hipStreamEndCapture")
def end(runtime: Runtime, stream: Stream, out: Word) -> None:
    runtime.program.put(out, "Q", 0)
    capture = stream.capture
    if capture is None:
        raise HipError(Status.IllegalState)
    require(capture.origin is stream, Status.StreamCaptureUnmatched)
    is_allowed = capture.mode == CaptureMode.RELAXED or capture.thread == threading.get_ident()
    require(is_allowed, Status.StreamCaptureWrongThread)
    joined = set(capture.frontiers[stream])
    runtime.device.streams.end_capture(capture)
    require(capture.is_valid, Status.StreamCaptureInvalidated)
    followed: set[Node] = {earlier for earlier, _ in capture.graph.edges()}
    require(set(capture.graph.nodes) - followed <= joined, Status.StreamCaptureUnjoined)
    runtime.program.put(out, "Q", runtime.handles.add(capture.graph))


@entry("hipStreamGetCaptureInfo_v2")
@entry("hipStreamGetCaptureInfo", graph_out=0, frontier_out=0, count_out=0)
@entry("hipStreamIsCapturing", number_out=0, graph_out=0, frontier_out=0, count_out=0)
def describe(
    runtime: Runtime, stream: Stream, out: Word, number_out: Word, graph_out: Word, frontier_out: Word, count_out: Word
) -> None:
    capture = stream.capture
    runtime.program.put(out, "i", _NONE if capture is None else _ACTIVE if capture.is_valid else _INVALIDATED)
    if capture:
        if frontier_out:
            raise HipError(Status.NotSupported, "hipStreamGetCaptureInfo_v2 cannot list dependencies")
        runtime.program.put_if_wanted(number_out, "Q", capture.number)
        runtime.program.put_if_wanted(count_out, "Q", len(capture.frontiers[stream]))
        if graph_out:
            runtime.program.put(graph_out, "Q", runtime.handles.add(capture.graph))


@entry("hipThreadExchangeStreamCaptureMode")
def exchange_mode(runtime: Runtime, address: Word) -> None:
    (mode,) = runtime.program.unpack(address, "i")
    require(0 <= mode < len(CaptureMode))
    runtime.program.put(address, "i", runtime.thread.capture_mode)
    runtime.thread.capture_mode = mode
