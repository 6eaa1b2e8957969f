"""Streams and events. Each stream has a thread, so the program runs on while its kernels do."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from itertools import count, cycle
from math import inf
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from wavetank.checks.streams.order import Stamp
from wavetank.hip.graphs import Graph, Node, NodeType, Work
from wavetank.hip.handles import Handle
from wavetank.hip.shared_events import SharedEvent
from wavetank.hip.status import HipError, Status, require

if TYPE_CHECKING:
    from wavetank.hip.program_checks import ProgramChecks

NON_BLOCKING = 1
_LONGEST_QUEUE = 16_384
_MOST_SIDE_STREAMS = 7  # for a graph's branches; AMD's runtime uses four streams in all
_FIRST_GRACE_SECONDS = 1.0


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

    def invalidate(self, status: Status) -> HipError:
        self.is_valid = False
        return HipError(status)


@dataclass(eq=False)
class Stream(Handle):
    IF_INVALID = Status.ContextIsDestroyed
    name: str = ""
    device: int = 0
    flags: int = 0
    priority: int = 0
    is_null: bool = False
    attributes: dict[int, bytes] = field(default_factory=dict)
    cu_mask: int = 0  # the compute units that it may use, if not all; kept only to be read back
    issued: int = 0
    done: int = 0
    awaited: float = inf  # the least that a thread is waiting for `done` to reach
    capture: Capture | None = None
    queue: "SimpleQueue[tuple[Work, Sequence[Mark]] | None] | None" = None
    # For the checks: the operations that its next one comes after, however quickly they ran here.
    latest: tuple[Stamp, ...] = ()
    graph_depth: int = 0
    staged_bytes: int = 0  # that its queued uploads may still hold
    side_streams: list["Stream"] = field(default_factory=list)  # on which its graphs' other branches run
    number: int = field(default_factory=count(1).__next__)  # never used twice

    @property
    def mark(self) -> "Mark":
        return Mark(self, self.issued, self.latest)

    @property
    def is_settled(self) -> bool:
        return self.done == self.issued and all(each.is_awaited for each in self.latest)

    def blocks(self, null: "Stream") -> bool:
        return self.device == null.device and not self.flags & NON_BLOCKING


@dataclass(frozen=True, kw_only=True)
class Expansion(Work):
    """Work that queues other work, once its stream is known."""

    expand: Callable[[Stream], object]


class Mark(NamedTuple):
    stream: Stream
    issued: int  # it is reached once the stream has done so much work
    stamps: tuple[Stamp, ...]


@dataclass
class EventRecord:
    mark: Mark
    time: float = 0.0


@dataclass(eq=False)
class Event(Handle):
    is_timed: bool
    last_record: EventRecord | None = None
    captured: tuple[Capture, list[Node]] | None = None
    shared: SharedEvent | None = None  # with other processes
    record: int = 0  # the number that its last record has there

    @property
    def foreign_record(self) -> int:
        """The number of its latest record, if another process made that."""
        latest = self.shared.latest if self.shared else 0
        return 0 if latest == self.record else latest


def are_reached(marks: Iterable[Mark]) -> bool:
    for stream, issued, _ in marks:  # noqa: SIM110 (twice as quick as all(), and it runs for every launch)
        if stream.done < issued:
            return False
    return True


def _stamps_of(marks: Iterable[Mark]) -> tuple[Stamp, ...]:
    return tuple({each: None for mark in marks for each in mark.stamps})


def _streams_for_branches(stream: Stream) -> Iterator[Stream]:
    """The stream itself for the first, and then its side streams in turn."""
    yield stream
    for number in cycle(range(_MOST_SIDE_STREAMS)):
        if number >= len(stream.side_streams):
            stream.side_streams.append(Stream(stream.name, stream.device, NON_BLOCKING, graph_depth=1))
        yield stream.side_streams[number]


class Streams:
    """Orders the work of all streams. Callers hold `lock`, and give it up while they wait."""

    def __init__(self, lock: threading.Condition, checks: "ProgramChecks | None", devices: Sequence[str]) -> None:
        """`devices` has the words that end the name of each device's streams."""
        self._devices, self.created = devices, 0
        self.nulls = [Stream(f"the null stream{words}", number, is_null=True) for number, words in enumerate(devices)]
        self.used_devices: set[int] = set()
        self.captures: list[Capture] = []
        self.clock: Callable[[int], float] = lambda device: time.perf_counter()  # what events record
        self.on_launch: Callable[[], None] = lambda: None
        self.on_drained: Callable[[], None] = lambda: None  # a stream has done all that it was given
        self._lock, self._checks = lock, checks
        self._told: dict[Stream, Mark] = {}  # the last record on each of an event that other processes can wait for
        self._busy: set[Stream] = set()  # those that are not settled
        self._grace = _FIRST_GRACE_SECONDS

    def new(self, name: str, device: int, flags: int = 0, priority: int = 0) -> Stream:
        self.used_devices.add(device)
        return Stream(name + self._devices[device], device, flags, priority)

    def submit(self, stream: Stream, work: Work, after: Sequence[Mark] = ()) -> None:
        if capture := stream.capture:
            require(capture.is_valid, Status.StreamCaptureInvalidated)
            work = replace(work, origin=self._checks.thread.call) if self._checks else work
            capture.frontiers[stream] = [capture.graph.add(work, capture.frontiers[stream])]
        elif isinstance(work, Expansion):
            work.expand(stream)
        elif work.type is NodeType.GRAPH:
            self._submit_graph(work.parameters, stream)
        else:
            while stream.issued - stream.done >= _LONGEST_QUEUE:
                self._await([Mark(stream, stream.issued - _LONGEST_QUEUE + 1, ())])
            self.enqueue(stream, work, [*after, *self.pending(stream)])

    def enqueue(self, stream: Stream, work: Work, marks: Sequence[Mark]) -> None:
        """Past any capture, and however long the queue is."""
        self.used_devices.add(stream.device)
        if self._checks:
            earlier = [*stream.latest, *(each for mark in marks for each in mark.stamps)]
            stamp, work = self._checks.submit(work, stream.name, earlier, is_in_graph=stream.graph_depth > 0)
            stream.latest = (stamp,)
            self._busy.add(stream)
        self._run_or_queue(stream, work, marks)

    def _run_or_queue(self, stream: Stream, work: Work, marks: Sequence[Mark]) -> None:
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

    def _submit_graph(self, graph: Graph, stream: Stream) -> None:
        """Branches run side by side. Some may share a stream, though for the checks only the edges order them."""
        steps = {node: node.work if node.is_enabled else None for node in graph.nodes}
        start, ends = [stream.mark, *self.pending(stream)], dict[Node, Mark]()
        tails, spare = set[Node](), _streams_for_branches(stream)  # a branch may go on from each of those nodes
        stream.graph_depth += 1
        try:
            for node, work in steps.items():
                earlier = [each for each in node.dependencies if each in tails]
                tail = min(earlier, key=lambda each: ends[each].stream.number, default=None)
                branch = ends[tail].stream if tail else next(spare)
                tails ^= {node, tail} if tail else {node}
                self._go_on_after(branch, [ends[each] for each in node.dependencies] or start)
                if work:
                    self.submit(branch, work)
                ends[node] = branch.mark
        finally:
            stream.graph_depth -= 1
            self._go_on_after(stream, [ends[each] for each in ends if each in tails] or start)

    def _go_on_after(self, stream: Stream, marks: Sequence[Mark]) -> None:
        """For the checks, its next work comes after these alone."""
        if others := [each for each in marks if each.stream is not stream and each.stream.done < each.issued]:
            self._run_or_queue(stream, Work(NodeType.WAIT_EVENT, may_block=True), others)
        if stamps := _stamps_of(marks):
            self._busy.add(stream)
        stream.latest = stamps

    def pending(self, stream: Stream) -> list[Mark]:
        """What new work on a stream comes after. A device's null and blocking streams wait for each other."""
        if stream.capture:
            raise stream.capture.invalidate(Status.StreamCaptureUnsupported)
        for capture in self.captures if stream.is_null else ():
            if any(each.blocks(stream) for each in capture.frontiers):
                raise capture.invalidate(Status.StreamCaptureImplicit)
        return self.before_next(stream)

    def before_next(self, stream: Stream) -> list[Mark]:
        if stream.is_null:
            return [each.mark for each in self._busy if each.blocks(stream)]
        related = (stream,) if stream.flags & NON_BLOCKING else (stream, self.nulls[stream.device])
        return [each.mark for each in related if each in self._busy]

    def follow(self, later: Stream, earlier: Stream) -> None:
        """What is put on one stream from now on comes after what is on the other."""
        if later is not earlier:
            self.submit(later, Work(NodeType.WAIT_EVENT), self.pending(earlier))

    def set_latest(self, stream: Stream, stamps: tuple[Stamp, ...]) -> None:
        """For work that was done elsewhere, and has its place in the order."""
        stream.latest = stamps
        self._busy.add(stream)

    def everything(self, device: int | None = None) -> list[Mark]:
        return [each.mark for each in self._busy if device in (None, each.device)]

    def wait(self, marks: Sequence[Mark], *, is_promised: bool = True) -> None:
        """For the host. A wait that HIP does not promise orders nothing for the checks."""
        stamps = [each for mark in marks for each in mark.stamps]
        if not are_reached(marks):
            with self._checks.waiting_for(stamps) if self._checks else nullcontext():
                self._await(marks)
        if self._checks and is_promised:
            self._checks.note_awaited(stamps)
            self._busy = {each for each in self._busy if not each.is_settled}

    def wait_briefly(self, marks: Sequence[Mark]) -> bool:
        """Where HIP does not wait, but a GPU would soon be done. Returns whether the marks were reached.

        The work may be waiting for a later call, and so each wait in vain makes the next one shorter.
        """
        if not are_reached(marks):
            with self._checks.waiting_for(_stamps_of(marks)) if self._checks else nullcontext():
                self._await(marks, time.monotonic() + self._grace)
        if not (is_reached := are_reached(marks)):
            self._grace /= 2
        return is_reached

    def _await(self, marks: Sequence[Mark], deadline: float | None = None) -> None:
        """To wake at each step on the way would take Python's lock from the stream's thread."""
        for stream, issued, _ in marks:
            while stream.done < issued:
                stream.awaited = min(stream.awaited, issued)
                if not self._lock.wait(deadline and max(deadline - time.monotonic(), 0)):
                    return

    def await_idle(self) -> None:
        """For a change to addresses that a running kernel would not see. This orders nothing for the checks."""
        while not are_reached(marks := self.everything()):
            self.wait(marks, is_promised=False)

    def close(self, stream: Stream) -> None:
        """What is queued still runs."""
        if stream.capture and stream.capture.origin is stream:
            self.end_capture(stream.capture)
        if stream.queue:
            stream.queue.put(None)
            stream.queue = None
        while stream.side_streams:
            self.close(stream.side_streams.pop())

    def record(self, event: Event, stream: Stream) -> None:
        if capture := stream.capture:
            require(capture.is_valid, Status.StreamCaptureInvalidated)
            event.captured = capture, capture.frontiers[stream]
            return
        record = EventRecord(stream.mark)
        self.submit(stream, Work(NodeType.RECORD_EVENT, lambda: setattr(record, "time", self.clock(stream.device))))
        record.mark = stream.mark
        if shared := event.shared:
            event.record = shared.begin()
            self.submit(stream, Work(NodeType.RECORD_EVENT, partial(shared.finish, event.record)))
            self._told[stream] = Mark(stream, 0, stream.latest)
        event.last_record, event.captured = record, None

    def await_event(self, event: Event, stream: Stream) -> None:
        if event.captured and event.captured[0] in self.captures:
            capture, nodes = event.captured
            if stream.is_null:
                raise capture.invalidate(Status.StreamCaptureImplicit)
            if stream.capture not in (None, capture):
                raise capture.invalidate(Status.StreamCaptureMerge)
            stream.capture = capture
            capture.frontiers[stream] = list(dict.fromkeys([*capture.frontiers.get(stream, ()), *nodes]))
        elif event.shared and (record := event.foreign_record):
            work = Work(NodeType.WAIT_EVENT, partial(event.shared.wait, record), may_block=True, parameters=event)
            self.submit(stream, work, self.told_others())
        elif event.last_record and stream.capture:
            if event.last_record.mark.stream.capture:
                raise stream.capture.invalidate(Status.StreamCaptureIsolation)
            # In AMD's runtime the stream itself waits, and the graph gets no node.
            self.enqueue(stream, Work(NodeType.WAIT_EVENT), [event.last_record.mark, *self.before_next(stream)])
        elif event.last_record:
            self.submit(stream, Work(NodeType.WAIT_EVENT), [event.last_record.mark])

    def told_others(self) -> list[Mark]:
        """For the checks alone: another process's event may come after any that this one has recorded for it."""
        return list(self._told.values())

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
                self._await(marks)
        work.run()
        with self._lock:
            stream.done += 1
            if stream.done == stream.issued:
                if stream.is_settled:
                    self._busy.discard(stream)
                self.on_drained()
            if stream.done >= stream.awaited:
                stream.awaited = inf
                self._lock.notify_all()
        return True
