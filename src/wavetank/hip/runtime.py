"""The state of HIP for one process of the program."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from wavetank.hip.client_process import Callbacks, ProgramMemory, Service
from wavetank.hip.device import HipDevice
from wavetank.hip.dump_and_throughput import Recorder
from wavetank.hip.handles import AnyHandle, Handles
from wavetank.hip.heap import HeapBlock
from wavetank.hip.loans import Loans
from wavetank.hip.modules import FatBinaries, SharedCode
from wavetank.hip.parts import Parts
from wavetank.hip.pools import GraphMemory
from wavetank.hip.protocol import HAS_FAILED
from wavetank.hip.reservations import Reservation
from wavetank.hip.settings import ExecSettings
from wavetank.hip.status import APART_FROM_TORCH, HipError, Status, error_text, require
from wavetank.hip.streams import CaptureMode, Mark, Stream, Streams
from wavetank.hip.visible_devices import SELECTORS, visible_devices
from wavetank.runtime.exec_reports import complain
from wavetank.runtime.grid import Dimensions

if TYPE_CHECKING:
    from wavetank.hip.program_checks import ProgramChecks

_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2


class _ThreadState(threading.local):
    """Each thread of the program is served by one thread here."""

    device: int = 0
    has_set_device: bool = False
    capture_mode: int = CaptureMode.GLOBAL
    promises_to_wait: bool = False  # for its stream: the call that is being served, in AMD's runtime too

    def __init__(self) -> None:
        self.streams: dict[int, Stream] = {}  # its own, on each device
        self.contexts: list[int] = []
        # From hipConfigureCall: a grid, a block, dynamic LDS, a stream, and the arguments so far.
        self.configured: list[tuple[Dimensions, Dimensions, int, Stream, bytearray]] = []


class Runtime:
    def __init__(
        self,
        settings: ExecSettings,
        process: int,
        hello: Sequence[int],
        files: Sequence[int],
        callbacks: Service,
        pager: Service,
        parts: Parts,
        printer: Service | None = None,
    ) -> None:
        """`process` is its id as we see it, which is not its own in another namespace."""
        self.process, (device, memory, pages) = process, files
        own_id, self.major_version, base, registry, *environ = hello  # beside torch, no variable chooses the device
        self.settings, self.target, self.callbacks = settings, settings.target, Callbacks(callbacks, printer or pager)
        self.lock = parts.lock  # held for the whole of a call, except while it waits
        self.thread = _ThreadState()
        self.program = ProgramMemory(process, memory, *environ)
        self.registered = parts.registered(self.process, self.program, pages, pager, self.callbacks)
        self.forking = ExitStack()  # what is held while the program is in fork()
        self.handles = Handles(lambda: self.thread.device)
        environment = self.program.environment() if environ else {}
        indices, shared = visible_devices(settings.devices, environment), SharedCode()
        self.hidden_by = "" if indices else " and ".join(f"{n}={environment[n]}" for n in SELECTORS if n in environment)
        indices = indices or [0]  # managed variables still need somewhere to be
        emulators = [parts.emulator(self.target) for _ in indices]
        self.heap = parts.heap(emulators, device, base, is_checked=bool(settings.options.check))
        self.devices = [
            HipDevice(number, index, self.heap, FatBinaries(self.program, registry, self.heap, number, shared))
            for number, index in enumerate(indices)
        ]
        self.loans, self.graph_memory = Loans(self.heap), WeakValueDictionary[HeapBlock, GraphMemory]()
        self.pager, self.imports = pager, dict[Reservation, int]()  # with the token in each one's IPC handle
        self.advice = WeakKeyDictionary[HeapBlock, dict[object, list[tuple[range, int]]]]()
        self.synchronous = WeakSet[HeapBlock]()  # on which copies and fills always wait
        self.pools = [pool for each in self.devices for pool in (each.default_pool, each.graph_pool)]
        self.checks: ProgramChecks | None = None
        if settings.options.check:
            from wavetank.hip import program_checks

            device_heaps = [each.device_heap for each in self.devices]
            self.checks = program_checks.ProgramChecks(
                settings, process, self.program, self.heap, device_heaps, self.registered, pager, parts
            )
        self.streams = Streams(self.lock, self.checks, [self.heap.peers.suffix("of", n.number) for n in self.devices])
        if settings.options.profile:
            self.streams.clock = lambda number: self.devices[number].clock.read()
        if settings.options.check:
            self.streams.on_launch = partial(settings.mailbox.add_to, "queued")
        self.recorder = Recorder(settings, own_id, self.heap)
        self.reporter = parts.reporter(settings.mailbox, settings.artifacts)
        self.sticky_error = Status.Success  # a fault on one device ends the whole process in AMD's runtime
        self._has_failed = registry + HAS_FAILED
        for each in emulators:  # a kernel may be waiting for the one that faulted
            each.is_abandoned = partial(getattr, self, "sticky_error")
        self.grid_barrier: HeapBlock | None = None  # for cooperative launches on several devices
        self.is_apart_from_torch = False  # it was in use before the program imported that
        self._said: set[str] = set()

    @property
    def device(self) -> HipDevice:
        """The calling thread's current one."""
        return self.devices[self.thread.device]

    def require_device(self) -> None:
        if self.hidden_by:
            count = self.settings.devices
            raise HipError(
                Status.NoDevice, f"{self.hidden_by} leaves this process no device of the {count} (see --devices)"
            )

    def device_numbered(self, number: int) -> HipDevice:
        if not 0 <= number < len(self.devices):
            raise HipError(Status.InvalidDevice)
        return self.devices[number]

    def find(self, kind: type[AnyHandle], number: int, per_thread: bool = False) -> AnyHandle:
        if kind is not Stream or number > _PER_THREAD_STREAM:
            return self.handles.find(kind, number)
        device, own = self.thread.device, self.thread.streams
        if number == _LEGACY_STREAM or not (number or per_thread):
            return cast(AnyHandle, self.streams.nulls[device])
        if device not in own:
            own[device] = self.streams.new("the thread's own stream", device)
        return cast(AnyHandle, own[device])

    def wait(self, marks: Sequence[Mark], *, is_promised: bool = True) -> None:
        self.streams.wait(marks, is_promised=is_promised)
        if self.sticky_error:
            raise HipError(self.sticky_error)

    def wait_briefly(self, marks: Sequence[Mark]) -> bool:
        is_reached = self.streams.wait_briefly(marks)
        require(not self.sticky_error, self.sticky_error)
        return is_reached

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """For a call that waits for something other than a stream."""
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()

    def path_at(self, address: int) -> Path:
        """The program may have changed its folder."""
        return Path(f"/proc/{self.process}/cwd", self.program.text(address))

    def fail(self, status: Status, report: str) -> None:
        """From now on, most calls return this status."""
        self.settings.report_error(f"{report}\n{APART_FROM_TORCH}" if self.is_apart_from_torch else report)
        self.set_sticky_error(self.sticky_error or status)

    def set_sticky_error(self, status: Status) -> None:
        self.sticky_error = status
        with suppress(HipError):  # the program has gone
            self.program.put(self._has_failed, "Q", status)

    def refuse_during_capture(self) -> None:
        """For the calls that a graph could not repeat."""
        mode = self.thread.capture_mode
        for capture in self.streams.captures if mode != CaptureMode.RELAXED else ():
            is_mine = capture.thread == threading.get_ident() and capture.mode != CaptureMode.RELAXED
            if is_mine or capture.mode == mode == CaptureMode.GLOBAL:
                raise capture.invalidate(Status.StreamCaptureUnsupported)

    def synchronize(self, device: int) -> None:
        self.refuse_during_capture()
        self.wait(self.streams.everything(device))

    def explain(self, entry: str, error: HipError, *, is_launch: bool) -> None:
        """Each message comes once. A launch that HIP rejects is not checked, so it fails a checked program."""
        say, message = complain, error.reason
        if is_launch and self.settings.options.check and not self.sticky_error:
            say, message = self.settings.report_error, f"{entry} rejected {error.subject or 'a launch'}"
            message += f": {error.status.c_name}, {error.reason or error_text(error.status.c_name)}"
        if message and message not in self._said:
            self._said.add(message)
            say(message)
