"""Recording a graph from what is put on streams."""

import struct
import threading
from itertools import count

from wavetank.hip.entries.graphs import read_nodes
from wavetank.hip.entry_point import Int, UInt, Word, entry
from wavetank.hip.graphs import Graph, Node
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import Capture, CaptureMode, Stream

_NONE, _ACTIVE, _INVALIDATED = range(3)
_numbers = count(1)


@entry("hipStreamBeginCapture")
def begin(runtime: Runtime, stream: Stream, mode: Int) -> None:
    _begin(runtime, stream, mode, Graph(), [])


@entry("hipStreamBeginCaptureToGraph")
def begin_in(runtime: Runtime, stream: Stream, graph: Graph, after: Word, edges: Word, count: Word, mode: Int) -> None:
    require(not edges, Status.NotSupported)
    require(bool(after) == bool(count))
    _begin(runtime, stream, mode, graph, read_nodes(runtime, graph, after, count))
    for node in graph.nodes:
        node.must_join = False


def _begin(runtime: Runtime, stream: Stream, mode: int, graph: Graph, frontier: list[Node]) -> None:
    require(not stream.is_null, Status.StreamCaptureUnsupported)
    require(0 <= mode < len(CaptureMode))
    require(stream.capture is None, Status.IllegalState)
    stream.capture = Capture(stream, mode, next(_numbers), graph, frontiers={stream: frontier})
    runtime.streams.captures.append(stream.capture)


@entry("hipStreamUpdateCaptureDependencies")
def change_frontier(runtime: Runtime, stream: Stream, nodes: Word, count: Word, is_replacing: UInt) -> None:
    capture = stream.capture
    if capture is None:
        raise HipError(Status.IllegalState)
    require(is_replacing <= 1)
    given, old = read_nodes(runtime, capture.graph, nodes, count), capture.frontiers[stream]
    for node in old if is_replacing else ():
        node.must_join = False
    capture.frontiers[stream] = list(dict.fromkeys(given if is_replacing else old + given))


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
    runtime.streams.end_capture(capture)
    require(capture.is_valid, Status.StreamCaptureInvalidated)
    followed: set[Node] = {earlier for earlier, _ in capture.graph.edges()}
    require({node for node in capture.graph.nodes if node.must_join} - followed <= joined, Status.StreamCaptureUnjoined)
    runtime.program.put(out, "Q", runtime.handles.add(capture.graph))


@entry("hipStreamGetCaptureInfo_v2")
@entry("hipStreamGetCaptureInfo", graph_out=0, frontier_out=0, count_out=0)
@entry("hipStreamIsCapturing", number_out=0, graph_out=0, frontier_out=0, count_out=0)
def describe(
    runtime: Runtime, stream: Stream, out: Word, number_out: Word, graph_out: Word, frontier_out: Word, count_out: Word
) -> None:
    capture, capturing = stream.capture, (each for other in runtime.streams.captures for each in other.frontiers)
    require(not (stream.is_null and any(each.blocks(stream) for each in capturing)), Status.StreamCaptureImplicit)
    runtime.program.put(out, "i", _NONE if capture is None else _ACTIVE if capture.is_valid else _INVALIDATED)
    if capture and capture.is_valid:
        if frontier_out:
            graph, handles = capture.graph, [runtime.handles.add(node) for node in capture.frontiers[stream]]
            graph.loan = runtime.loans.lend(8 * len(handles), graph.loan)
            runtime.program.put(frontier_out, "Q", graph.loan.write(struct.pack(f"{len(handles)}Q", *handles)))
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
