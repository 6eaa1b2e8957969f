"""One GPU of a HIP program: its memory, streams and code, and the kernels that run on it."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from wavetank.binary import plain_name
from wavetank.errors import AssertionFault, Error, KernelFault
from wavetank.hip.client_process import ProgramMemory, Service
from wavetank.hip.device_heap import DeviceHeap
from wavetank.hip.dump_and_throughput import Recorder
from wavetank.hip.heap import Heap
from wavetank.hip.host_register import RegisteredMemory
from wavetank.hip.modules import FatBinaries
from wavetank.hip.properties import device_properties
from wavetank.hip.settings import ExecSettings
from wavetank.hip.status import HipError, Status
from wavetank.hip.streams import Mark, Streams
from wavetank.runtime.exec_reports import ExecReporter
from wavetank.runtime.launch import KernelCall
from wavetank.support.ulimits import explained

if TYPE_CHECKING:
    from wavetank.checks.streams.recorder import AccessRecorder
    from wavetank.hip.program_checks import ProgramChecks

_PRINTED_BY_ASSERT = "Device-side assertion"  # by HIP's own macro; a kernel may trap after any other message too


class HipDevice:
    def __init__(
        self,
        heap: Heap,
        binaries: FatBinaries,
        registered: RegisteredMemory,
        recorder: Recorder,
        settings: ExecSettings,
        lock: threading.Condition,
        process: int,
        program: ProgramMemory,
        pager: Service,
    ) -> None:
        self._settings, self._lock, self._registered, self._recorder = settings, lock, registered, recorder
        self.heap, self.binaries, self.target = heap, binaries, settings.target
        self.device_heap = DeviceHeap(heap)
        heap.device.device_heap = self.device_heap.serve
        self.checks: ProgramChecks | None = None
        if settings.options.check:
            from wavetank.hip import program_checks

            self.checks = program_checks.ProgramChecks(
                settings, process, program, heap, self.device_heap, registered, pager, lock
            )
        self.streams = Streams(lock, self.checks)
        self.properties = device_properties(self.target, heap.total)
        self.sticky_error = Status.Success
        self._reporter, self._modelled_seconds = ExecReporter(settings.mailbox, settings.artifacts), 0.0
        if settings.options.profile:
            self.streams.clock = lambda: self._modelled_seconds
        if settings.options.check:
            self.streams.on_launch = partial(settings.mailbox.add_to, "queued")

    def wait(self, marks: Sequence[Mark], *, is_promised: bool = True) -> None:
        self.streams.wait(marks, is_promised=is_promised)
        if self.sticky_error:
            raise HipError(self.sticky_error)

    def run_kernel(self, call: KernelCall) -> "AccessRecorder | None":
        """On a stream's thread, without the lock. Returns what it touched, if the checks want that."""
        if self.sticky_error:
            return None
        options, accesses = self._settings.options, self.checks.recorder() if self.checks else None
        call = replace(call, observers=[accesses]) if accesses else call
        try:
            with self._lock:
                registered = self._registered.allocations()
                self._recorder.before(call, self.heap.memory, registered)
            if registered:
                buffers = [each.exact_buffer() if options.check else each.buffer for each in registered]
                call = replace(call, buffers=buffers, gate=self._registered.gate)
            if self._settings.throughput is not None:
                call = replace(call, unit_counts={})
            run = self.heap.device.launch(call, options)
            if run.profile:
                with self._lock:
                    self._modelled_seconds += run.profile.seconds
                    self._reporter.profile(run.profile, call.image.code_object, call.kernel)
            if options.check:
                with self._lock:
                    self._reporter.findings(run.findings)
                self._settings.mailbox.add_to("checked")
            self._recorder.after(call, run)
        except (MemoryError, OSError) as error:
            if isinstance(error, ConnectionError):
                raise
            self.fail(Status.OutOfMemory, f"{plain_name(call.kernel.name)}: {explained(error)}")
        except Error as error:
            status = Status.IllegalAddress if isinstance(error, KernelFault) else Status.NotSupported
            report = str(error)
            if isinstance(error, AssertionFault) and _PRINTED_BY_ASSERT in error.assertion:
                status, report = Status.Assert, report.removeprefix(error.assertion)  # which has been printed already
            self.fail(status, f"{plain_name(call.kernel.name)}: {report}")
        return accesses

    def fail(self, status: Status, report: str) -> None:
        """From now on, most calls return this status."""
        self._settings.report_error(report)
        self.sticky_error = self.sticky_error or status
