"""HIP's runtime on torch's device. Its tensors are device memory there, and its streams are HIP's.

HIP's work still runs beside the program. Torch and Triton let all of it finish before they do any of theirs.
"""

import gc
import mmap
import os
import socket
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from wavetank.checks.findings import Finding, Findings
from wavetank.checks.streams.order import Stamp
from wavetank.errors import Error, KernelFault
from wavetank.hip.client_process import Service
from wavetank.hip.entries.modules import end_program
from wavetank.hip.graphs import Work
from wavetank.hip.heap import MemoryType, spare_addresses
from wavetank.hip.in_process import Shim
from wavetank.hip.lent_memory import LendingHeap, LentBlock, OwnMemory
from wavetank.hip.parts import Parts
from wavetank.hip.protocol import DEVICE_SPAN
from wavetank.hip.runtime import Runtime
from wavetank.hip.session import reply_to
from wavetank.hip.settings import ExecSettings
from wavetank.hip.status import HipError, Status
from wavetank.hip.streams import NON_BLOCKING, Capture, CaptureMode, Mark, Stream, are_reached
from wavetank.pytorch import allocator, ordering, state, stream_races
from wavetank.pytorch.allocator import TensorBlock
from wavetank.pytorch.pinned_buffers import pinned_buffers
from wavetank.runtime.device import Device
from wavetank.runtime.dump_choice import DumpChoice
from wavetank.runtime.exec_reports import ExecReporter, Mailbox
from wavetank.runtime.launch import KernelCall
from wavetank.runtime.memory import Allocation, Buffer
from wavetank.runtime.options import DEFAULT_OPTIONS, LaunchOptions
from wavetank.runtime.pytest_reports import current_supervisor
from wavetank.runtime.run import Run
from wavetank.target import Target

_SPAN = DEVICE_SPAN // 8  # which leaves addresses for every target's runtime


class _NoMailbox(Mailbox):
    def add_to(self, tally: str) -> None:
        """A test runner counts launches for itself."""


class _TestSettings(ExecSettings):
    def report_error(self, message: str) -> None:
        ordering.failures.append(KernelFault(message))


class _Reporter(ExecReporter):
    def hold(self, findings: Iterable[Finding]) -> Callable[[], None]:
        """Garbage is not followed through torch's operators, so there is no telling that it went unused."""
        self.findings(findings)
        return lambda: None


class _TestReporter(_Reporter):
    def findings(self, findings: Iterable[Finding]) -> None:
        stream_races.report(findings)

    def unchecked(self, message: str) -> None:
        stream_races.note_unchecked(message)

    def profile(self, *_: object, **__: object) -> None:
        """It is in the launch's Run."""


def _settings(target: Target, command: dict[str, Any] | None) -> ExecSettings:
    """A test runner's checks apply unless `wavetank exec` has its own."""
    settings = ExecSettings(target, _NoMailbox("", takes_profiles=False), DEFAULT_OPTIONS)
    if command:
        options, dump = DEFAULT_OPTIONS.updated(**command["options"]), command["dump"] and DumpChoice(*command["dump"])
        lines = command["throughput"] and os.open(command["throughput"], os.O_WRONLY | os.O_APPEND)
        settings = ExecSettings(target, Mailbox(*command["mailbox"]), options, lines, dump, command["artifacts"])
    if (supervisor := current_supervisor()) is None or settings.options.check:
        return settings
    options = supervisor.run.defaults if supervisor.run.checks_by_default else DEFAULT_OPTIONS
    return _TestSettings(**vars(replace(settings, options=options)))


class _Emulator(Device):
    def is_plain(self, call: KernelCall, options: LaunchOptions) -> bool:
        """A test may bring options of its own."""
        return False

    def launch(self, call: KernelCall, options: LaunchOptions) -> Run:
        """In a test, with its options, and charged to it."""
        supervisor, watcher = current_supervisor(), stream_races.current_watcher()
        try:
            if supervisor is None:
                return self._launch(call, options, ())
            run = supervisor.launch(partial(self._launch, call), watcher.options, watcher.checks, ())
        except (Error, MemoryError, OSError):
            raise
        except Exception as error:  # or the stream's thread would die, and the program wait for it for ever
            raise Error(f"the emulator has failed: {''.join(traceback.format_exception(error))}") from error
        watcher.report(run)
        return Run(run.instructions, run.seconds, Findings(), run.profile)

    def _launch(self, call: KernelCall, options: LaunchOptions, before: Iterable[Callable[[KernelCall], None]]) -> Run:
        buffers = [*(_for_launch(each, options) for each in call.buffers), *pinned_buffers(call)]
        call = replace(call, buffers=buffers, observers=call.observers if options.check else ())
        for hook in before:
            hook(replace(call, buffers=[*buffers, *self._own_buffers(call)]))
        run = super().launch(call, options)
        state.seconds_in_hip += run.profile.seconds if run.profile else 0
        return run

    def _own_buffers(self, call: KernelCall) -> list[Buffer]:
        return [each.exact_buffer() for each in list(self.memory.live.values()) if each.address != call.image.address]


def _for_launch(buffer: Buffer, options: LaunchOptions) -> Buffer:
    """A test may check a launch though the runtime has no checks."""
    if buffer.block and options.check:
        buffer = replace(buffer, end=buffer.start + buffer.block.data.size)
    return buffer.with_shadow(is_tracked="uninitialized" in options.check)


class _Reachable(OwnMemory):
    """What each launch is given, besides the heap's own allocations."""

    heap: LendingHeap

    def allocations(self) -> list[Allocation]:
        return [*super().allocations(), *self.heap.lent]


class SharedRuntime(Runtime):
    heap: LendingHeap

    def __init__(self, shim: Shim, target: Target, command: dict[str, Any] | None) -> None:
        device, pages = os.memfd_create("wavetank"), os.memfd_create("wavetank-pages")
        os.ftruncate(device, span := min(_SPAN, spare_addresses() // 4) & -mmap.PAGESIZE)
        self._mapping = mmap.mmap(device, span)  # the program's view, apart from ours so that its accesses show
        self._mapping.madvise(mmap.MADV_DONTDUMP)
        hello = os.getpid(), shim.major_version(), np.frombuffer(self._mapping, np.uint8).ctypes.data, shim.registry()
        files = device, os.open("/proc/self/mem", os.O_RDWR), pages
        callbacks, pager = (Service(socket.socket(fileno=shim.new_service())) for _ in range(2))
        settings = _settings(target, command)
        reporter = _TestReporter if isinstance(settings, _TestSettings) else _Reporter
        parts = Parts(ordering.lock, ordering.order, ordering.races, _Emulator, LendingHeap, _Reachable, reporter)
        super().__init__(settings, os.getpid(), hello, files, callbacks, pager, parts)
        cast(_Reachable, self.registered).heap = self.heap
        self.shim, self._queues = shim, _SharedQueues(self)
        self._lent: dict[TensorBlock, LentBlock] = {}
        self._lent_version, self._known_streams = -1, 1
        self._captures: dict[int, tuple[state.Capture, Capture]] = {}  # torch's and its twin here, by stream
        self._calls, self._has_paused_collector = 0, False
        self.streams.on_drained = self._resume_collector

    def answer(self, request: bytes) -> bytes:
        with self._in_call():
            reply = reply_to(self, request, threading.get_native_id())
            with self.lock:
                self._pass_on_captured_work()
                found = ordering.take_findings()
        if found:
            stream_races.report(found)
        return reply

    def fail(self, status: Status, report: str) -> None:
        """As on a GPU, torch's next operation fails too."""
        super().fail(status, report)
        if not isinstance(self.settings, _TestSettings):
            ordering.failures.append(KernelFault(report))

    def end(self) -> None:
        with self.lock:
            end_program(self)
            stream_races.report(ordering.take_findings())

    @contextmanager
    def _in_call(self) -> Iterator[None]:
        """The lock is not held meanwhile, since a call may have to give it up."""
        with self.lock:
            self._pause_collector()
        try:
            with self.lock:
                ordering.share_with(self._queues)
                self.lend_tensors()
                self.follow_streams()
            yield
        finally:
            with self.lock:
                self._calls -= 1
                self._resume_collector()

    # Memory

    @property
    def is_idle(self) -> bool:
        return are_reached(self.streams.everything())

    def lend_tensors(self) -> None:
        """A freed one stays for as long as queued work may use it, as the order of its stream would see to."""
        if self._lent_version != (version := allocator.version):
            kept = {} if self.is_idle else {each.address: each for each in self._lent.values()}
            self._lent_version = -1 if kept else version
            kept |= {address: self._lent.get(each) or _lent(each) for address, each in allocator.live.copy().items()}
            self._lent = {cast(TensorBlock, each.block): each for each in kept.values()}
            self.heap.lend(kept.values())

    # A finalizer may call HIP. On a stream's thread it would wait for itself, so garbage waits until HIP is idle.

    def _pause_collector(self) -> None:
        self._calls += 1
        self._has_paused_collector |= gc.isenabled()
        gc.disable()

    def _resume_collector(self) -> None:
        """Unless a call or a stream is still busy, and then the last of them will."""
        if self._has_paused_collector and not self._calls and self.is_idle:
            self._has_paused_collector = False
            gc.enable()

    # Streams and graphs

    def follow_streams(self) -> None:
        """Catch up with the streams that torch has made, and with those that it is capturing."""
        if self._known_streams < len(state.stream_names):
            for handle, name in list(state.stream_names.items())[self._known_streams :]:
                self.handles.add_as(handle, self.streams.new(name, 0, NON_BLOCKING))
                self._known_streams += 1
        for handle, (theirs, twin) in list(self._captures.items()):
            if state.captures.get(handle) is not theirs:
                self.streams.end_capture(twin)
                del self._captures[handle]
        for handle in state.captures.keys() - self._captures.keys():
            stream = self.find(Stream, handle)
            stream.capture = Capture(stream, CaptureMode.RELAXED, id(state.captures[handle]), frontiers={stream: []})
            self.streams.captures.append(stream.capture)
            self._captures[handle] = state.captures[handle], stream.capture

    def _pass_on_captured_work(self) -> None:
        for handle, (theirs, twin) in self._captures.items():
            for node in [each for each in twin.graph.nodes if each not in theirs.kept]:
                theirs.kept.add(node)
                theirs.add(partial(self._replay, node.work), handle)

    def _replay(self, work: Work) -> None:
        with self._in_call(), self.lock:
            stream = self.find(Stream, state.this_thread.stream)
            stream.graph_depth += 1
            try:
                self.streams.submit(stream, work)
            finally:
                stream.graph_depth -= 1


def _lent(block: TensorBlock) -> LentBlock:
    memory = block.memory
    return LentBlock(memory.name, memory.address, memory.size, block.granules, MemoryType.DEVICE, 0, 0, True, 0, block)


class _SharedQueues(ordering.Queues):
    """Callers hold the lock."""

    def __init__(self, runtime: SharedRuntime) -> None:
        super().__init__()
        self._runtime, self._streams = runtime, runtime.streams

    def latest(self, stream: int) -> ordering.Stamps:
        return tuple(each for mark in self._streams.before_next(self._find(stream)) for each in mark.stamps)

    def set_latest(self, stream: int, stamps: ordering.Stamps) -> None:
        self._streams.set_latest(self._find(stream), stamps)

    def name(self, stream: int) -> str:
        return state.stream_names.get(stream) or self._find(stream).name

    def finish(self) -> None:
        self._streams.wait(self._streams.everything(), is_promised=False)

    def wait(self, stamps: Sequence[Stamp]) -> None:
        self._streams.wait([Mark(self._streams.nulls[0], 0, tuple(stamps))])
        super().wait(stamps)  # which the runtime leaves undone if it has no checks

    def wait_for_all(self) -> None:
        self.wait([each for mark in self._streams.everything() for each in mark.stamps])

    def judge(self) -> None:
        self._runtime.checks.judge() if self._runtime.checks else super().judge()

    def refuse_foreign_capture(self, stream: int) -> None:
        if self._find(stream).capture:
            raise state.NotProvidedError("capture of torch's or Triton's work by HIP's own calls; use torch.cuda.graph")

    def allocation_at(self, address: int) -> Buffer | None:
        heap = self._runtime.heap
        block = heap.block_at(address)
        if block is None or isinstance(block, LentBlock) or block.kind is not MemoryType.DEVICE:
            return None
        return block.exact_buffer(heap.shadow(block.address))

    def release(self) -> None:
        self._runtime.sticky_error = Status.Success
        self._runtime.shim.clear_errors()
        self._runtime.lend_tensors()

    def _find(self, stream: int) -> Stream:
        self._runtime.follow_streams()
        try:
            return self._runtime.find(Stream, stream)
        except HipError:
            raise RuntimeError(f"HIP error: invalid resource handle; wavetank has no stream {stream:#x}") from None
