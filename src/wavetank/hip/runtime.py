"""The state of HIP for one process of the program."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

from wavetank.hip.client_process import ProgramMemory, Service
from wavetank.hip.device import HipDevice
from wavetank.hip.dump_and_throughput import Recorder
from wavetank.hip.handles import AnyHandle, Handles
from wavetank.hip.heap import Heap
from wavetank.hip.host_register import RegisteredMemory
from wavetank.hip.modules import FatBinaries
from wavetank.hip.settings import ExecSettings
from wavetank.hip.status import HipError, Status, error_text
from wavetank.hip.streams import CaptureMode, Stream
from wavetank.runtime.device import Device
from wavetank.runtime.exec_reports import complain

_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2


class _ThreadState(threading.local):
    """Each thread of the program is served by one thread here."""

    device: int = 0
    stream: Stream | None = None
    capture_mode: int = CaptureMode.GLOBAL
    promises_to_wait: bool = False  # for its stream: the call that is being served, in AMD's runtime too


class Runtime:
    def __init__(
        self,
        settings: ExecSettings,
        process: int,
        hello: Sequence[int],
        files: Sequence[int],
        callbacks: Service,
        pager: Service,
    ) -> None:
        """`process` is its id as we see it, which is not its own in another namespace."""
        self.process, (device, memory, pages) = process, files
        own_id, self.major_version, base, registry = hello
        self.settings, self.callbacks = settings, callbacks
        self.lock = threading.Condition()  # held for the whole of a call, except while it waits
        self.thread = _ThreadState()
        self.program = ProgramMemory(memory)
        self.registered = RegisteredMemory(self.process, self.program, pages, pager, callbacks)
        self.forking = ExitStack()  # what is held while the program is in fork()
        self.handles = Handles()
        self.preferences: dict[object, int] = {}  # what a program may set and read back, to no other effect
        heap = Heap(Device(settings.target), device, base, is_checked=bool(settings.options.check))
        binaries, recorder = FatBinaries(self.program, registry, heap), Recorder(settings, own_id)
        self.devices = [
            HipDevice(heap, binaries, self.registered, recorder, settings, self.lock, process, self.program, pager)
        ]
        self._said: set[str] = set()

    @property
    def device(self) -> HipDevice:
        """The calling thread's current one."""
        return self.devices[self.thread.device]

    def find(self, kind: type[AnyHandle], number: int, per_thread: bool = False) -> AnyHandle:
        if kind is not Stream or number > _PER_THREAD_STREAM:
            return self.handles.find(kind, number)
        if number == _LEGACY_STREAM or not (number or per_thread):
            return cast(AnyHandle, self.device.streams.null)
        self.thread.stream = self.thread.stream or Stream()
        return cast(AnyHandle, self.thread.stream)

    def refuse_during_capture(self) -> None:
        """For the calls that a graph could not repeat."""
        mode = self.thread.capture_mode
        for capture in self.device.streams.captures if mode != CaptureMode.RELAXED else ():
            is_mine = capture.thread == threading.get_ident() and capture.mode != CaptureMode.RELAXED
            if is_mine or capture.mode == mode == CaptureMode.GLOBAL:
                raise capture.spoil(Status.StreamCaptureUnsupported)

    def synchronize(self) -> None:
        self.refuse_during_capture()
        self.device.wait(self.device.streams.everything())

    def explain(self, entry: str, error: HipError, *, is_launch: bool) -> None:
        """Each message comes once. A launch that HIP rejects is not checked, so it fails a checked program."""
        say, message = complain, error.reason
        if is_launch and self.settings.options.check and not self.device.sticky_error:
            say, message = self.settings.report_error, f"{entry} rejected {error.subject or 'a launch'}"
            message += f": {error.status.c_name}, {error.reason or error_text(error.status.c_name)}"
        if message and message not in self._said:
            self._said.add(message)
            say(message)
