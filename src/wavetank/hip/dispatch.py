"""Runs a kernel that has reached the head of its stream, and reports on it."""

from dataclasses import replace

from wavetank.binary import plain_name
from wavetank.checks.streams.accesses import Access
from wavetank.errors import AssertionFault, Error, KernelFault
from wavetank.hip.device import HipDevice
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import Status
from wavetank.runtime.launch import KernelCall
from wavetank.support.ulimits import explained

_PRINTED_BY_ASSERT = "Device-side assertion"  # by HIP's own macro; a kernel may trap after any other message too


def run_kernel(runtime: Runtime, device: HipDevice, call: KernelCall) -> list[Access]:
    """On a stream's thread, without the lock. Returns what it touched, if the checks want that."""
    if runtime.sticky_error:
        return []
    settings, name = runtime.settings, plain_name(call.kernel.name) + runtime.heap.peers.suffix("on", device.number)
    options, checks = settings.options, runtime.checks
    recorder, accesses = checks.recorder() if checks else None, None
    call = replace(call, observers=[recorder]) if recorder else call
    try:
        with runtime.lock:
            registered = runtime.registered.allocations()
            runtime.recorder.before(call, device.emulator.memory, registered)
        if registered:
            buffers = [each.exact_buffer() if options.check else each.buffer for each in registered]
            call = replace(call, buffers=buffers, gate=runtime.registered.gate)
        if settings.throughput is not None:
            call = replace(call, unit_counts={})
        run = device.emulator.launch(call, options)
        if run.profile:
            with runtime.lock:
                device.modelled_seconds += run.profile.seconds
                runtime.reporter.profile(run.profile, call.image.code_object, call.kernel)
        if checks:
            with runtime.lock:
                accesses = checks.after_launch(recorder, run.findings)
            settings.mailbox.add_to("checked")
        runtime.recorder.after(call, run)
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
    if checks and accesses is None:
        with runtime.lock:
            return checks.accesses_in(recorder)
    return accesses or []
