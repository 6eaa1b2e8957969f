"""Streams and events. Each stream has a thread, so the program runs on while its kernels do."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from queue import SimpleQueue

from wavetank.hip.graphs import Graph, Node, NodeType, Work
from wavetank.hip.handles import Handle
from wavetank.hip.status import HipError, Status, require

NON_BLOCKING = 1
_LONGEST_QUEUE = 16_384


class CaptureMode(IntEnum):
    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2


@dataclass(eq=False)
class Capture:
    origin: "Stream"
    mode: int
    number: int
    graph: Graph = field(default_factory=Graph)
    thread: int = field(default_factory=threading.get_ident)
    is_valid: bool = True
    # The streams that have joined, each with the nodes that its next work depends on.
    frontiers: dict["Stream", list[Node]] = field(default_factory=dict)

    def spoil(self, status: Status) -> HipError:
        self.is_valid = False
        return HipError(status)


@dataclass(eq=False)
class Stream(Handle):
    flags: int = 0
    priority: int = 0
    issued: int = 0
    done: int = 0
    capture: Capture | None = None
    queue: "SimpleQueue[tuple[Work, Sequence[Mark]] | None] | None" = None


@dataclass(frozen=True, kw_only=True)
class Expansion(Work):
    """Work that queues other work, once its stream is known."""

    expand: Callable[[Stream], object]


Mark = tuple[Stream, int]  # reached once the stream has done so much work


@dataclass
class Moment:
    mark: Mark
    time: float = 0.0


@dataclass(eq=False)
class Event(Handle):
    is_timed: bool
    moment: Moment | None = None
    captured: tuple[Capture, list[Node]] | None = None


def are_reached(marks: Iterable[Mark]) -> bool:
    return all(stream.done >= count for stream, count in marks)


class Streams:
    """Orders the work of all streams. Callers hold `lock`, and give it up while they wait."""

    def __init__(self, lock: threading.Condition) -> None:
        self.null = Stream()
        self.captures: list[Capture] = []
        self.clock: Callable[[], float] = time.perf_counter  # what events record
        self.on_launch: Callable[[], None] = lambda: None
        self._lock = lock
        self._busy: set[Stream] = set()

    def submit(self, stream: Stream, work: Work, after: Sequence[Mark] = ()) -> None:
        if capture := stream.capture:
            require(capture.is_valid, Status.StreamCaptureInvalidated)
            capture.frontiers[stream] = [capture.graph.add(work, capture.frontiers[stream])]
        elif isinstance(work, Expansion):
            work.expand(stream)
        else:
            self._lock.wait_for(lambda: stream.issued - stream.done < _LONGEST_QUEUE)
            marks = [*after, *self.pending(stream)]
            if not work.may_block and are_reached(marks):
                work.run()
                return
            if work.type is NodeType.KERNEL:
                self.on_launch()
            stream.issued += 1
            self._busy.add(stream)
            if stream.queue is None:
                stream.queue = SimpleQueue()
                threading.Thread(target=self._work, args=(stream, stream.queue), daemon=True).start()
            stream.queue.put((work, marks))

    def pending(self, stream: Stream) -> list[Mark]:
        """What new work on a stream comes after. The null stream and the blocking streams wait for each other."""
        if stream.capture:
            raise stream.capture.spoil(Status.StreamCaptureUnsupported)
        if stream is self.null:
            for capture in self.captures:
                if any(not each.flags & NON_BLOCKING for each in capture.frontiers):
                    raise capture.spoil(Status.StreamCaptureImplicit)
            return [(each, each.issued) for each in self._busy if not each.flags & NON_BLOCKING]
        related = (stream,) if stream.flags & NON_BLOCKING else (stream, self.null)
        return [(each, each.issued) for each in related if each in self._busy]

    def everything(self) -> list[Mark]:
        return [(each, each.issued) for each in self._busy]

    def wait(self, marks: Sequence[Mark]) -> None:
        self._lock.wait_for(lambda: are_reached(marks))

    def close(self, stream: Stream) -> None:
        """What is queued still runs."""
        if stream.capture and stream.capture.origin is stream:
            self.end_capture(stream.capture)
        if stream.queue:
            stream.queue.put(None)
            stream.queue = None

    def record(self, event: Event, stream: Stream) -> None:
        if capture := stream.capture:
            require(capture.is_valid, Status.StreamCaptureInvalidated)
            event.captured = capture, capture.frontiers[stream]
            return
        moment = Moment((stream, 0))
        self.submit(stream, Work(NodeType.RECORD_EVENT, lambda: setattr(moment, "time", self.clock())))
        moment.mark = stream, stream.issued
        event.moment, event.captured = moment, None

    def await_event(self, event: Event, stream: Stream) -> None:
        if event.captured and event.captured[0] in self.captures:
            capture, nodes = event.captured
            if stream is self.null:
                raise capture.spoil(Status.StreamCaptureImplicit)
            if stream.capture not in (None, capture):
                raise capture.spoil(Status.StreamCaptureMerge)
            stream.capture = capture
            capture.frontiers[stream] = list(dict.fromkeys([*capture.frontiers.get(stream, ()), *nodes]))
        elif event.moment and stream.capture:
            raise stream.capture.spoil(Status.StreamCaptureIsolation)
        elif event.moment:
            self.submit(stream, Work(NodeType.WAIT_EVENT), [event.moment.mark])

    def end_capture(self, capture: Capture) -> None:
        self.captures.remove(capture)
        for stream in capture.frontiers:
            stream.capture = None
        capture.frontiers.clear()  # events remember the capture, and must not keep its nodes alive

    def _work(self, stream: Stream, queue: "SimpleQueue[tuple[Work, Sequence[Mark]] | None]") -> None:
        while self._do_next(stream, queue.get()):
            pass

    def _do_next(self, stream: Stream, task: tuple[Work, Sequence[Mark]] | None) -> bool:
        if task is None:
            return False
        work, marks = task
        if not are_reached(marks):
            with self._lock:
                self.wait(marks)
        work.run()
        with self._lock:
            stream.done += 1
            if stream.done == stream.issued:
                self._busy.remove(stream)
            self._lock.notify_all()
        return True
