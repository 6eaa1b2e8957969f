"""Runs a kernel that has reached the head of its stream, and reports on it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from wavetank.binary import plain_name
from wavetank.errors import AssertionFault, Error, KernelFault
from wavetank.hip.device import HipDevice
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import Status
from wavetank.runtime.launch import KernelCall
from wavetank.support.ulimits import explained

if TYPE_CHECKING:
    from wavetank.hip.program_checks import Observed

_PRINTED_BY_ASSERT = "Device-side assertion"  # by HIP's own macro; a kernel may trap after any other message too


class _Abandoned(Exception):
    """Another kernel has faulted."""


@dataclass(frozen=True)
class _UntilFault:
    """A launch's gate, which ends it once the process has a fault. It may be waiting for the kernel that had it."""

    runtime: Runtime
    inner: AbstractContextManager[object]

    def __enter__(self) -> None:
        if self.runtime.sticky_error:
            raise _Abandoned
        self.inner.__enter__()

    def __exit__(self, *_: object) -> None:
        self.inner.__exit__(None, None, None)


def run_kernel(runtime: Runtime, device: HipDevice, call: KernelCall) -> "Observed | None":
    """On a stream's thread, without the lock. Returns what it touched, if the checks want that."""
    if runtime.sticky_error:
        return None
    settings, peers = runtime.settings, runtime.heap.peers
    options, checks, number = settings.options, runtime.checks, device.number if peers.are_several else None
    name = plain_name(call.kernel.name) + peers.suffix("on", device.number)
    observed = checks.observe(number) if checks else None
    call = replace(call, observers=observed.observers) if observed else call
    if call.kernel.uses_dynamic_stack:
        call = replace(call, shape=replace(call.shape, stack=device.stack_limit))
    try:
        with runtime.lock:
            registered = runtime.registered.allocations()
            runtime.recorder.before(call, device, registered)
        if registered:
            buffers = [each.exact_buffer() if options.check else each.buffer for each in registered]
            call = replace(call, buffers=buffers, gate=runtime.registered.gate)
        call = replace(call, gate=_UntilFault(runtime, call.gate))
        if settings.throughput is not None:
            call = replace(call, unit_counts={})
        run = device.emulator.launch(call, options)
        if run.profile:
            with runtime.lock:
                device.modelled_seconds += run.profile.seconds
                runtime.reporter.profile(run.profile, call.image.code_object, call.kernel, device=number)
        if checks and observed:
            with runtime.lock:
                checks.after_launch(observed, run.findings)
            settings.mailbox.add_to("checked")
        runtime.recorder.after(call, device, run)
    except _Abandoned:
        pass
    except (MemoryError, OSError) as error:
        if isinstance(error, ConnectionError):
            raise
        runtime.fail(Status.OutOfMemory, f"{name}: {explained(error)}")
    except Error as error:
        status = Status.IllegalAddress if isinstance(error, KernelFault) else Status.NotSupported
        report = str(error)
        if isinstance(error, AssertionFault) and _PRINTED_BY_ASSERT in error.assertion:
            status, report = Status.Assert, report.removeprefix(error.assertion)  # which has been printed already
        runtime.fail(status, f"{name}: {report}")
    return observed
