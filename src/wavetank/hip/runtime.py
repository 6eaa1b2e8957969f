"""The state of HIP for one process of the program."""

import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

from wavetank.binary import plain_name
from wavetank.errors import Error, KernelFault
from wavetank.hip.client_process import ProgramMemory, Service
from wavetank.hip.device_heap import DeviceHeap
from wavetank.hip.dump_and_throughput import Recorder
from wavetank.hip.handles import AnyHandle, Handles
from wavetank.hip.heap import Heap
from wavetank.hip.host_register import RegisteredMemory
from wavetank.hip.modules import FatBinaries
from wavetank.hip.properties import device_properties
from wavetank.hip.settings import Settings
from wavetank.hip.status import HipError, Status
from wavetank.hip.streams import CaptureMode, Mark, Stream, Streams
from wavetank.runtime.device import dispatch
from wavetank.runtime.dispatching import KernelCall, launch_options
from wavetank.runtime.exec_reports import complain
from wavetank.runtime.reporting import Reporter
from wavetank.support.ulimits import explained

_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2
_FAILED_ASSERTION = re.compile(".*Device-side assertion.*\n")


class _ThreadState(threading.local):
    """Each thread of the program is served by one thread here."""

    stream: Stream | None = None
    capture_mode: int = CaptureMode.GLOBAL


class Connection(NamedTuple):
    """What a process hands over in its first message."""

    process: int  # its id as we see it, which is not its own in another namespace
    device: int
    memory: int
    pages: int
    callbacks: Service
    pager: Service


class Runtime:
    def __init__(self, settings: Settings, hello: Sequence[int], connection: Connection) -> None:
        self.process, device, memory, pages, callbacks, pager = connection
        own_id, self.major_version, base, registry = hello
        self.settings, self.target, self.callbacks = settings, settings.target, callbacks
        self.lock = threading.Condition()  # held for the whole of a call, except while it waits
        self.thread = _ThreadState()
        self.program = ProgramMemory(memory)
        self.is_checked = settings.new_log() is not None
        self.heap = Heap(device, base, is_checked=self.is_checked)
        self.device_heap = DeviceHeap(self.heap)
        self.registered = RegisteredMemory(self.process, self.program, pages, pager, callbacks)
        self.forking = ExitStack()  # what is held while the program is in fork()
        self.handles = Handles()
        self.streams = Streams(self.lock)
        self.binaries = FatBinaries(self.program, registry, self.target, self.heap)
        self.properties = device_properties(self.target, self.heap.total)
        self.preferences: dict[object, int] = {}  # what a program may set and read back, to no other effect
        self.sticky_error = Status.Success
        self._recorder = Recorder(settings, own_id)
        self._reporter, self._modelled_seconds = Reporter(settings.mailbox, settings.artifacts, complain), 0.0
        if settings.profile:
            self.streams.clock = lambda: self._modelled_seconds
        if self.is_checked:
            self.streams.on_launch = partial(settings.mailbox.add_to, "queued")
        self._said: set[str] = set()
        options = launch_options(settings.threads, settings.max_instructions)
        self._options = replace(
            options, count_classes=settings.throughput is not None, device_heap=self.device_heap.serve
        )

    def find(self, kind: type[AnyHandle], number: int, per_thread: bool = False) -> AnyHandle:
        if kind is not Stream or number > _PER_THREAD_STREAM:
            return self.handles.find(kind, number)
        if number == _LEGACY_STREAM or not (number or per_thread):
            return cast(AnyHandle, self.streams.null)
        self.thread.stream = self.thread.stream or Stream()
        return cast(AnyHandle, self.thread.stream)

    def wait(self, marks: Sequence[Mark]) -> None:
        self.streams.wait(marks)
        if self.sticky_error:
            raise HipError(self.sticky_error)

    def refuse_during_capture(self) -> None:
        """For the calls that a graph could not repeat."""
        mode = self.thread.capture_mode
        for capture in self.streams.captures if mode != CaptureMode.RELAXED else ():
            is_mine = capture.thread == threading.get_ident() and capture.mode != CaptureMode.RELAXED
            if is_mine or capture.mode == mode == CaptureMode.GLOBAL:
                raise capture.spoil(Status.StreamCaptureUnsupported)

    def synchronize(self) -> None:
        self.refuse_during_capture()
        self.wait(self.streams.everything())

    def run_kernel(self, call: KernelCall) -> None:
        """On a stream's thread, without the lock."""
        if self.sticky_error:
            return
        try:
            with self.lock:
                registered = self.registered.allocations()
                self._recorder.before(call, self.heap.memory, registered)
            log = self.settings.new_log()
            options = replace(self._options, gate=self.registered.gate) if registered else self._options
            result = dispatch(call, self.heap.memory, options, registered, log, self.settings.profile)
            if result.profile:
                with self.lock:
                    self._modelled_seconds += result.profile.seconds
                    self._reporter.profile(result.profile, call.image.code_object, call.kernel)
            if log:
                with self.lock:
                    self._reporter.findings(log.findings())
                self.settings.mailbox.add_to("checked")
            self._recorder.after(call, result)
        except (MemoryError, OSError) as error:
            if isinstance(error, ConnectionError):
                raise
            self.fail(Status.OutOfMemory, f"{plain_name(call.kernel.name)}: {explained(error)}")
        except Error as error:
            status = Status.IllegalAddress if isinstance(error, KernelFault) else Status.NotSupported
            # The assertion itself has been printed already.
            report, assertions = _FAILED_ASSERTION.subn("", str(error))
            self.fail(Status.Assert if assertions else status, f"{plain_name(call.kernel.name)}: {report}")

    def fail(self, status: Status, report: str) -> None:
        """From now on, most calls return this status."""
        self.settings.report_error(report)
        self.sticky_error = self.sticky_error or status

    def explain(self, entry: str, error: HipError, *, is_launch: bool) -> None:
        """Each message comes once. A launch that HIP rejects is not checked, so it fails a checked program."""
        say, message = complain, error.reason
        if is_launch and self.is_checked and not self.sticky_error:
            say, message = self.settings.report_error, f"{entry} rejected {error.subject or 'a launch'}"
            message += f": {error.status.c_name}, {error.reason or error.status.text}"
        if message and message not in self._said:
            self._said.add(message)
            say(message)
