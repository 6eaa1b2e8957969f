"""The state of HIP for one process of the program."""

import os
import re
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from wavetank.api.dispatching import KernelCall, launch_options
from wavetank.api.reporting import Reporter
from wavetank.api.resident import dispatch
from wavetank.binary import plain_name
from wavetank.errors import Error, InputError, KernelFault
from wavetank.hip.device_heap import DeviceHeap
from wavetank.hip.handles import AnyHandle, Handles
from wavetank.hip.heap import Heap
from wavetank.hip.modules import FatBinaries
from wavetank.hip.program import ProgramMemory, Service
from wavetank.hip.properties import device_properties
from wavetank.hip.recorder import Recorder
from wavetank.hip.registered import RegisteredMemory
from wavetank.hip.settings import Settings
from wavetank.hip.status import HipError, Status
from wavetank.hip.streams import CaptureMode, Mark, Stream, Streams

_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2
_FAILED_ASSERTION = re.compile(".*Device-side assertion.*\n")


class _ThreadState(threading.local):
    """Each thread of the program is served by one thread here."""

    stream: Stream | None = None
    capture_mode: int = CaptureMode.GLOBAL


class Runtime:
    def __init__(self, settings: Settings, hello: Sequence[int], device: int, memory: int, callbacks: Service) -> None:
        self.process, self.major_version, base, registry = hello
        self.settings, self.target, self.callbacks = settings, settings.target, callbacks
        self.lock = threading.Condition()  # held for the whole of a call, except while it waits
        self.thread = _ThreadState()
        self.program = ProgramMemory(memory)
        self.heap = Heap(device, base, is_checked=settings.new_log() is not None)
        self.device_heap = DeviceHeap(self.heap)
        self.registered = RegisteredMemory(self.program)
        self.handles = Handles()
        self.streams = Streams(self.lock)
        self.binaries = FatBinaries(self.program, registry, self.target, self.heap)
        self.properties = device_properties(self.target, self.heap.total)
        self.preferences: dict[object, int] = {}  # what a program may set and read back, to no other effect
        self.sticky_error = Status.Success
        self._recorder = Recorder(settings, self.process)
        self._reporter, self._modelled_seconds = Reporter(settings.mailbox, settings.artifacts, complain), 0.0
        if settings.profile:
            self.streams.clock = lambda: self._modelled_seconds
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
                copies = self.registered.borrow(call.arguments)
                self._recorder.before(call, self.heap.memory, list(copies))
            log = self.settings.new_log()
            result = dispatch(call, self.heap.memory, self._options, list(copies), log, self.settings.profile)
            if result.profile:
                with self.lock:
                    self._modelled_seconds += result.profile.seconds
                    self._reporter.profile(result.profile, call.image.code_object, call.kernel)
            if log:
                with self.lock:
                    self._reporter.findings(log.findings())
            self.registered.give_back(copies)
            self._recorder.after(call, result)
        except HipError:
            self.fail(Status.IllegalAddress, "registered host memory was freed before hipHostUnregister")
        except Error as error:
            status = Status.IllegalAddress if isinstance(error, KernelFault) else Status.NotSupported
            # The assertion itself has been printed already.
            report, assertions = _FAILED_ASSERTION.subn("", str(error))
            self.fail(Status.Assert if assertions else status, f"{plain_name(call.kernel.name)}: {report}")

    def fail(self, status: Status, report: str) -> None:
        """From now on, most calls return this status."""
        self.settings.failed.set()
        complain(report)
        with suppress(InputError):
            self.settings.mailbox.post("errors", report)
        self.sticky_error = self.sticky_error or status

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            complain(message)


def complain(message: str) -> None:
    visible = "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in message)
    os.write(sys.stderr.fileno(), f"wavetank: {visible}\n".encode())
