"""A launch on one thread that can be put before any of its instructions.

It never goes on from a stop. It goes back to a snapshot and runs from there, so its state at a time is always that of
running straight to that time, and the scheduler knows nothing of stops.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from time import perf_counter
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wavetank.binary import KernelInfo
from wavetank.engine import abi, clock
from wavetank.engine.debug.code import DebugCode, Marks, Site, range_list
from wavetank.engine.debug.control import ANY_WAVE, MOST_FOCUSES, Focus, Range, Request
from wavetank.engine.debug.snapshots import Snapshots
from wavetank.engine.debug.trace import Trace
from wavetank.engine.execution import Execution, Options, WorkerState
from wavetank.engine.image import CodeCache, Image
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.state import FOREVER, WAVES_OFFSET, Cluster, Launch, Status, WaveState
from wavetank.engine.translator import Translator, Variant
from wavetank.engine.wave_view import WaveView, live_waves
from wavetank.errors import Error, KernelFault, UnsupportedError
from wavetank.support.sparse_array import lazy_zeros

_NEAR = 6000  # instructions: replaying so many costs about what a snapshot does
_SHORTEST_EPOCH_SECONDS = 0.002
_WORK_PER_SNAPSHOT = 8  # times as long as taking one
_LONGEST_SEARCH = 1 << 22
_MOST_WATCHES = 16
_Callback = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)
EVERY_WAVE = (0, FOREVER, ANY_WAVE)

_spare_code: WeakKeyDictionary[Image, dict[Variant, DebugCode]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Listener:
    """While its functions run, the timeline shows the launch as it is just before the instruction."""

    on_instruction: Callable[[Site, int], object] | None = None  # given the wave's serial; true stops the launch there
    marks: Marks | None = None  # None for every instruction
    focuses: Sequence[tuple[int, int, int]] = (EVERY_WAVE,)  # as a Focus
    watches: Sequence[tuple[int, int]] = ()
    on_write: Callable[[int], object] | None = None  # given the watch's index; true stops the launch after the write


NOBODY = Listener()


class _Stopped(Exception):
    pass


class Timeline(Execution):
    def __init__(
        self,
        image: Image,
        kernel: KernelInfo,
        shape: abi.Shape,
        arguments: bytearray,
        memory: AddressSpace,
        options: Options,
        *,
        tolerant: bool = False,
    ) -> None:
        self._limit = FOREVER if options.max_instructions is None else options.max_instructions
        super().__init__(image, kernel, shape, arguments, memory, replace(options, threads=1, max_instructions=None))
        self.launch: Launch = self._launch
        clock.detach(self.launch, clock.now())
        self.buffers, self._worker, self._control = self._memory.buffers, self._workers[0], self.code.control
        if tolerant:
            self.launch.tolerant, self.launch.lds_asked = True, kernel.descriptor.lds_size + shape.dynamic_lds
        self.end_time = FOREVER  # until it is known
        self.fault: Error | None = None
        self.site: Site | None = None  # of the next instruction; None at the end, or at a fault between two
        self.is_interrupted = False  # any thread may set it, to stop the launch soon; `play` leaves it set
        self.listener = NOBODY  # another only while the launch runs
        self._raised, self._interval = list[BaseException](), 4 * _NEAR
        self._answers: dict[int, list[tuple[int, bytes]]] = {}  # to hostcalls, by their times
        self._is_in_instruction = False
        self._trace: Trace | None = None
        ctypes.memset(ctypes.addressof(self._control), 0, ctypes.sizeof(self._control))
        writable = sum(each.end - each.start for each in self.buffers if each.writable)
        self._snapshots = Snapshots(self.code, self.launch, self._worker, self._worker.storage, writable)
        self._snapshots.take()
        self.seek(0)

    def _code_for(self, image: Image, variant: Variant) -> CodeCache:
        self._spares, self._variant = _spare_code.setdefault(image, {}), variant
        spare = self._spares.pop(variant, None)
        self.code = spare or DebugCode(Translator(image.code_object, image.memory.data, variant), image.address)
        return self.code

    def _new_arena(self, size: int) -> NDArray[np.uint8]:
        """A fresh one, so that no other launch has a part in what the debugger shows."""
        return lazy_zeros(size, np.dtype(np.uint8))

    def close(self) -> None:
        """It cannot move afterwards."""
        clock.catch_up_with(self.launch)
        self._spares[self._variant] = self.code
        self._snapshots.close()
        if self._trace:
            self._trace.close()

    # The present

    @property
    def time(self) -> int:
        return int(self._control.time)

    @property
    def running(self) -> WaveState:
        """The wave that runs next, or that ran last."""
        return WaveState.from_address(self._worker.wave)

    def wave_states(self) -> list[WaveState]:
        return [wave for cluster in self._clusters() for wave in live_waves(cluster, self.launch)]

    def wave_state(self, serial: int) -> WaveState | None:
        index, number = divmod(serial, self.launch.waves)
        for cluster in (self.running.cluster, *self._clusters()) if self._worker.resident else ():
            if self._index_of(cluster) == index:
                wave = WaveState.from_address(cluster + WAVES_OFFSET + number * self.launch.wave_stride)
                return None if wave.ended else wave
        return None

    def _clusters(self) -> Sequence[int]:
        return list((ctypes.c_uint64 * self._worker.resident).from_address(self._worker.slots))

    def _index_of(self, address: int) -> int:
        cluster = Cluster.from_address(address)
        return int(cluster.x + self.launch.grid_x * (cluster.y + self.launch.grid_y * cluster.z))

    def serial(self, wave: WaveState) -> int:
        return int(self._index_of(wave.cluster) * self.launch.waves + wave.index_in_cluster)

    def resident_clusters(self) -> set[int]:
        return set(map(self._index_of, self._clusters()))

    def next_landing(self, serial: int) -> int:
        """Of the copies to a wave's LDS that are in flight."""
        wave = self.wave_state(serial)
        return int(Cluster.from_address(wave.cluster).next_landing) if wave else FOREVER

    def view(self, wave: WaveState) -> WaveView:
        view = WaveView(wave, self.launch, self._worker.storage, self.code.translator.wave_size)
        if self.site and ctypes.addressof(wave) == self._worker.wave:
            view.pc = self.site.address
        return view

    # Moving

    def seek(self, time: int) -> None:
        self.play(time, time)

    def play(self, start: int, stop: int = FOREVER, listener: Listener = NOBODY, trace: Trace | None = None) -> None:
        """Run from `start` until `stop`, the end or a fault, or until the listener or an interrupt stops it."""
        try:
            self._play(start, stop, listener, trace)
        except (KernelFault, UnsupportedError) as fault:
            self.fault, self.end_time, self.site = fault.with_traceback(None), self.time, None
            if self._is_in_instruction:
                self._find_faulting_instruction()
        if self.time >= self._limit and self.site and not self.fault:
            message = f"the kernel ran past the limit of {self._limit:,} instructions"
            self.fault, self.end_time = KernelFault(message), self._limit
        if self._raised:
            raise self._raised.pop()

    def _find_faulting_instruction(self) -> None:
        """A fast segment counts all its instructions as it begins."""
        was_interrupted, self.is_interrupted = self.is_interrupted, False
        try:
            self._play(self._control.entered, FOREVER, NOBODY, None, probes_all=True)
        except (KernelFault, UnsupportedError):
            self.end_time = self._limit = self.time - 1
        self._play(self.end_time, self.end_time, NOBODY, None)
        self.is_interrupted |= was_interrupted

    def _play(
        self, start: int, stop: int, listener: Listener, trace: Trace | None, *, probes_all: bool = False
    ) -> None:
        control, worker, start = self._control, self._worker, min(start, self._limit)
        self._snapshots.restore(start)
        worker.is_done = control.has_stopped = self._is_in_instruction = False
        control.since, control.stop_at, control.probes_all, control.entries = (
            start,
            min(stop, self._limit),
            probes_all,
            0,
        )
        watches, callback = self._listen(listener), _Callback(self._on_request)
        control.watches, control.callback = ctypes.addressof(watches), ctypes.cast(callback, ctypes.c_void_p).value
        if trace:
            trace.begin(control, start)
        try:
            self._run_epochs(start, is_interruptible=trace is None)
            self.site, self.end_time = None, self.time
        except _Stopped:
            self.site = None if self._raised and not self.code.sites else self.code.sites[control.site]
        finally:
            self.listener = NOBODY

    def _listen(self, listener: Listener) -> ctypes.Array[Range]:
        control, self.listener = self._control, listener
        focuses = listener.focuses if len(listener.focuses) <= MOST_FOCUSES else [EVERY_WAVE]
        is_listening = bool(listener.on_instruction and focuses)
        control.hears_all = is_listening and listener.marks is None
        control.hears_marks = is_listening and listener.marks is not None
        if listener.marks and is_listening:
            self.code.mark(listener.marks)
        control.focus_count = len(focuses)
        for number, focus in enumerate(focuses):
            control.focuses[number] = Focus(*focus)
        return range_list(listener.watches)

    def _run_epochs(self, start: int, *, is_interruptible: bool) -> None:
        """Snapshots come ever closer together as `start` nears, so that the times just before it are cheap too."""
        worker, control = self._worker, self._control
        while True:
            left, began = start - control.time, perf_counter()
            length = min(self._interval, left // 2) if left > _NEAR else self._interval
            self._work(worker, worker.executed + length)
            if worker.is_done:
                return
            ran = perf_counter()
            self._snapshots.take()
            if length == self._interval:
                wanted = max(_SHORTEST_EPOCH_SECONDS, _WORK_PER_SNAPSHOT * (perf_counter() - ran))
                self._interval = max(int(length * min(max(wanted / (ran - began), 0.5), 2)), _NEAR)
            if self.is_interrupted and is_interruptible:
                control.stop_at = start

    def _on_request(self, request: int, detail: int) -> bool:
        """An exception cannot pass through native code, so it stops the launch and is raised afterwards."""
        control, listener = self._control, self.listener
        try:
            if request == Request.TAKE_PAGES:
                self._snapshots.take_pages()
            elif request == Request.LINK:
                self.code.link_probed(detail)
            elif request == Request.INSTRUCTION and listener.on_instruction:
                self.site = self.code.sites[control.site]
                return bool(listener.on_instruction(self.site, detail))
            elif listener.on_write:
                self.site, control.time = self.code.sites[control.site], control.time - 1
                try:
                    if listener.on_write((detail - control.watches) // ctypes.sizeof(Range)):
                        control.stop_at = control.time + 1
                finally:
                    control.time += 1
        except BaseException as error:
            self._raised[:], control.stop_at = [error], 0
            return True
        return False

    def _answer(self, status: int, worker: WorkerState) -> None:
        if self._control.has_stopped:
            raise _Stopped
        if status == Status.INTERRUPT and self._hostcalls:
            self._answer_hostcalls(worker)
        else:
            self._is_in_instruction = status in (Status.STOPPED, Status.BAD_ACCESS)
            super()._answer(status, worker)

    def _answer_hostcalls(self, worker: WorkerState) -> None:
        """The host prints and allocates once. A replay gets the same answers."""
        assert self._hostcalls
        to_host, places = self._hostcalls.buffer.to_host, self._hostcalls.answered_places()
        for start, end in places:
            self._snapshots.save(start, end, self._hostcalls.buffer)
        if self.time not in self._answers:
            super()._answer(Status.INTERRUPT, worker)
            self._answers[self.time] = [(a + to_host, ctypes.string_at(a + to_host, b - a)) for a, b in places]
        for address, content in self._answers[self.time]:
            ctypes.memmove(address, content, len(content))

    # The past

    def windows_before(self, end: int, first_size: int) -> Iterator[tuple[int, int]]:
        """Ever longer stretches of time, going back to the start."""
        size = first_size
        while end > 0:
            start = max(end - size, 0)
            yield start, end
            end, size = start, min(4 * size, _LONGEST_SEARCH)

    def trace(self, start: int, stop: int) -> Trace:
        """Of at most LONGEST_TRACE instructions. The launch is left at its end."""
        trace = self._trace = self._trace or Trace(self.code.sites, self.code.translator.wave_size)
        self.seek(start)
        trace.resident = self.resident_clusters() if start else set()
        self.play(start, stop, trace=trace)
        trace.end(self._control)
        return trace

    def written_pages(self) -> set[int]:
        """The numbers of those that the launch has written so far."""
        return self._snapshots.written_pages()

    def last_write(self, pages: Set[int], ranges: Callable[[Set[int]], list[tuple[int, int]]], end: int) -> int | None:
        """The last time before `end`, which is not in the future, that may write to some bytes of global memory.

        They lie in `pages`, and `ranges` gives those that lie in some of them, in order.
        """
        times: list[int] = []
        while not times and (found := self._snapshots.last_writing(pages, end)):
            start, end, written = found
            watches = _fewer(ranges(written))
            self.play(
                start, end, Listener(watches=watches, on_write=lambda _: times.__setitem__(slice(1), [self.time]))
            )
            if self.is_interrupted:
                break
            end = start
        return times[0] if times else None


def _fewer(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Close all but the widest gaps."""
    gaps = sorted(range(1, len(ranges)), key=lambda n: ranges[n - 1][1] - ranges[n][0])
    firsts = [0, *sorted(gaps[: _MOST_WATCHES - 1])]
    return [
        (ranges[first][0], ranges[end - 1][1]) for first, end in zip(firsts, [*firsts[1:], len(ranges)], strict=True)
    ]
