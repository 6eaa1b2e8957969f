"""The order in which a GPU would do the work of torch's streams. Here it is all done in the order of the calls.

While a program keeps to the default stream nothing can race, so its latest steps are only noted. They get their places
in the order if another stream appears, or if the host does not wait before there are many more.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from wavetank.checks.findings import Finding
from wavetank.checks.streams.accesses import Access
from wavetank.checks.streams.order import Order, Stamp, happens_before
from wavetank.errors import KernelFault
from wavetank.pytorch import state, stream_races
from wavetank.pytorch.pinned_copies import PinnedCopies, PinnedCopy
from wavetank.pytorch.stream_races import PythonOperation, Races, TensorMemory
from wavetank.pytorch.user_lines import at, user_line
from wavetank.runtime.memory import Buffer

Stamps = tuple[Stamp, ...]
_MOST_NOTED = 256


class Step(NamedTuple):
    """What a stream is given to do."""

    name: str
    accesses: Callable[[str], Iterable[Access]]  # given the user's line; it must keep no tensor alive
    kernel: str = ""  # its symbol


@dataclass
class Point:
    """A place in a stream, as an event marks one."""

    stamps: Stamps = ()
    capture: state.Capture | None = None
    nodes: frozenset[int] = frozenset()  # of that


class Queues:
    """What the next work on each stream comes after. Once HIP is in use, a subclass shares its runtime's."""

    def __init__(self) -> None:
        self._latest: dict[int, Stamps] = {}

    def latest(self, stream: int) -> Stamps:
        return self._latest.get(stream, ())

    def set_latest(self, stream: int, stamps: Stamps) -> None:
        self._latest[stream] = stamps

    def name(self, stream: int) -> str:
        return state.stream_names.get(stream, "an external stream")

    def finish(self) -> None:
        """Let the work that HIP has queued run to its end, which orders nothing."""

    def wait(self, stamps: Sequence[Stamp]) -> None:
        order.note_awaited(stamps)

    def wait_for_all(self) -> None:
        self.wait([each for stamps in self._latest.values() for each in stamps])
        self._latest.clear()

    def judge(self) -> None:
        races.judge()

    def refuse_foreign_capture(self, stream: int) -> None:
        pass

    def allocation_at(self, address: int) -> Buffer | None:
        """Device memory that HIP has allocated."""
        return None

    def release(self) -> None:
        """Forget a fault, and the tensors that have been freed."""


lock = threading.Condition()
order = Order()
races, queues = Races(order), Queues()
is_concurrent = False
_pinned = PinnedCopies()
failures: deque[BaseException] = deque()  # of HIP's work, which nobody has yet been told of
_noted: deque[Callable[[], None]] = deque()


def _renew_lock() -> None:
    """A child has not got the thread that may hold it. That may be running a copy, so a fork does not wait for it."""
    global lock
    lock = threading.Condition()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def expect_other_streams() -> None:
    global is_concurrent
    with lock:
        is_concurrent = True
        while _noted:
            _noted.popleft()()


def _note(step: Callable[[], None]) -> None:
    _noted.append(step)
    if len(_noted) > _MOST_NOTED:
        oldest = _noted.popleft()
        if "stream-race" in stream_races.current_options().check:
            oldest()
            queues.judge()


def share_with(others: Queues) -> None:
    """Before a call of HIP's."""
    global queues
    if others is not queues:
        for stream in list(state.stream_names):
            others.set_latest(stream, queues.latest(stream))
        queues = others
    before_use_of_pinned()
    expect_other_streams()


def finish_queued_work() -> None:
    """Before torch or Triton touches memory."""
    if is_concurrent and not failures:
        with lock:
            queues.finish()
    if failures:
        raise failures.popleft()


def settle() -> None:
    """Raise or report all that is wrong with the work so far. The program has not waited for it."""
    finish_queued_work()
    with lock:
        races.found += _pinned.settle(lambda copy: False, looks_at_all=True)
        if is_concurrent:
            queues.judge()
        found = take_findings()
    stream_races.report(found)


def report_at_exit() -> None:
    """A fault has been reported already."""
    with suppress(KernelFault):
        settle()


def note_pinned_copy(storage: object, address: int, size: int, stream: int, *, is_upload: bool) -> None:
    """It has been submitted."""
    if "stream-race" not in stream_races.current_options().check:
        return
    with lock:
        stamps = queues.latest(stream) if is_concurrent else ()  # with one stream, any wait is taken to be for it

        def is_awaited() -> bool:
            return all(each.is_awaited for each in stamps)

        copy = PinnedCopy(storage, address, size, queues.name(stream), is_awaited, is_upload=is_upload)
        races.found += _pinned.add(copy)


def before_use_of_pinned(storage: object = None) -> None:
    """The device is about to use this pinned memory, or perhaps any, which would look like the host's doing."""
    with lock:
        races.found += _pinned.settle(lambda copy: storage is None or copy.owner is storage)


def wants_accesses(stream: int) -> bool:
    """Whether all those of the next step on it will be compared with others'."""
    return (is_concurrent or bool(stream)) and "stream-race" in stream_races.current_options().check


def submit(step: Step, stream: int) -> list[Finding]:
    """Once its work is done. Returns the races that it is the second half of."""
    replayed = state.this_thread.replayed_line
    line = user_line() if replayed is None else replayed
    with lock:
        if not (is_concurrent or stream):
            _note(partial(_add, step, stream, line, replayed is not None))
            return take_findings()
        expect_other_streams()
        queues.refuse_foreign_capture(stream)
        if wants_accesses(stream):
            _add(step, stream, line, replayed is not None)
            queues.judge()
        return take_findings()


def take_findings() -> list[Finding]:
    found, races.found = races.found, []
    return found


def _add(step: Step, stream: int, line: str, is_in_graph: bool) -> None:
    stamp = order.submit(queues.latest(stream))
    queues.set_latest(stream, (stamp,))
    name = f"{step.name}{at(line)} {'in a graph ' * is_in_graph}on {queues.name(stream)}"
    accesses = list(step.accesses(line))
    races.add(PythonOperation(stamp, name, (step.name, line), step.kernel, is_in_graph, stamp.submitted, accesses))


def point_in(stream: int) -> Point:
    if capture := state.capture(stream):
        return Point((), capture, capture.frontiers[stream])
    point = Point()

    def place() -> None:
        point.stamps = queues.latest(stream)

    with lock:
        place() if is_concurrent else _note(place)
    return point


def make_wait(stream: int, point: Point) -> None:
    """A stream that waits for a captured one joins its capture."""
    with lock:
        if (capture := point.capture) and capture in state.captures.values():
            state.captures[stream] = capture
            capture.frontiers[stream] = capture.frontiers.get(stream, frozenset()) | point.nodes
        elif (is_concurrent or stream) and not state.capture(stream):
            expect_other_streams()
            queues.finish()
            queues.set_latest(stream, _joined([queues.latest(stream), point.stamps]))


def host_waits_for(point: Point | None = None) -> None:
    """Or else for the whole device."""
    finish_queued_work()
    with lock:
        _noted.clear()
        queues.wait(point.stamps) if point and is_concurrent else queues.wait_for_all()
        races.found += _pinned.settle(lambda copy: copy.is_awaited())
        found = take_findings()
    if found:
        stream_races.report(found)


def is_in_use_elsewhere(memory: TensorMemory) -> bool:
    """Whether some work on it may come after the next on its own stream."""
    own = queues.latest(memory.stream or 0)
    return any(not (use.is_awaited or any(happens_before(use, each) for each in own)) for use in memory.users.values())


def replay(graph: state.Capture) -> None:
    """On the current stream. Only a graph's edges order its nodes."""
    stream, thread, ends = state.this_thread.stream, state.this_thread, list[Stamps]()
    expect_other_streams()
    start, outer = point_in(stream).stamps, thread.replayed_line

    def go_on_after(groups: Iterable[Stamps]) -> None:
        with lock:
            queues.set_latest(stream, _joined([start, *groups]))

    try:
        for work, after, thread.replayed_line in graph.nodes:
            go_on_after(ends[each] for each in after)
            work()
            ends.append(point_in(stream).stamps)
    finally:
        thread.replayed_line = outer
        go_on_after(ends)


def _joined(groups: Iterable[Stamps]) -> Stamps:
    """Of those on one timeline, the last says it all."""
    stamps = sorted((each for group in groups for each in group if not each.is_awaited), key=lambda each: each.time)
    return tuple({each.timeline: each for each in stamps}.values())


@contextmanager
def on_its_own() -> Iterator[None]:
    """A test, say, whose work races with none before it or after it."""
    _start_afresh()
    try:
        yield
    finally:
        _start_afresh()


def _start_afresh() -> None:
    global is_concurrent
    try:
        settle()
        host_waits_for()
    finally:
        with lock:
            if is_concurrent:
                races.start_afresh()
                queues.release()
            is_concurrent = False
            failures.clear()
