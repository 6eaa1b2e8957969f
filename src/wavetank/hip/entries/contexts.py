"""Contexts. In HIP a context is only another name for a device, and each thread has a stack of them."""

from wavetank.hip.device import HipDevice
from wavetank.hip.entry_point import Int, UInt, Word, entry
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require

_FOUR_BYTE_BANKS = 1


def _owner(runtime: Runtime, context: int) -> HipDevice:
    for device in runtime.devices:
        if device.context == context:
            return device
    raise HipError(Status.InvalidContext)


@entry("hipCtxCreate")
def create(runtime: Runtime, out: Word, flags: UInt, device: Int) -> None:
    """HIP pushes it without making its device the current one."""
    require(0 <= device < len(runtime.devices))
    runtime.program.put(out, "Q", runtime.devices[device].context)
    runtime.thread.contexts.append(runtime.devices[device].context)


@entry("hipCtxDestroy")
def destroy(runtime: Runtime, context: Word) -> None:
    require(context)
    if runtime.thread.contexts[-1:] == [_owner(runtime, context).context]:
        runtime.thread.contexts.pop()


@entry("hipCtxPushCurrent")
def push(runtime: Runtime, context: Word) -> None:
    runtime.thread.device = _owner(runtime, context).number
    runtime.thread.contexts.append(context)


@entry("hipCtxPopCurrent")
def pop(runtime: Runtime, out: Word) -> None:
    """HIP leaves the current device as it is."""
    require(runtime.thread.contexts, Status.InvalidContext)
    runtime.program.put_if_wanted(out, "Q", runtime.thread.contexts.pop())


@entry("hipCtxSetCurrent")
def replace_current(runtime: Runtime, context: Word) -> None:
    if context:
        runtime.thread.device = _owner(runtime, context).number
    runtime.thread.contexts[-1:] = [context] if context else []


@entry("hipCtxGetCurrent")
def get_current(runtime: Runtime, out: Word) -> None:
    runtime.program.put(out, "Q", runtime.device.context)


@entry("hipCtxGetSharedMemConfig")
def get_bank_size(runtime: Runtime, out: Word) -> None:
    runtime.program.put(out, "i", _FOUR_BYTE_BANKS)


@entry("hipCtxSynchronize")
def synchronize(runtime: Runtime) -> None:
    raise HipError(Status.NotSupported, "AMD's runtime refuses hipCtxSynchronize; call hipDeviceSynchronize")


@entry("hipCtxEnablePeerAccess", "hipCtxDisablePeerAccess")
def change_peer_access(runtime: Runtime) -> None:
    """HIP accepts these, and does nothing."""


@entry("hipDevicePrimaryCtxRetain")
def retain_primary(runtime: Runtime, out: Word, device: Int) -> None:
    runtime.program.put(out, "Q", runtime.device_numbered(device).context)


@entry("hipDevicePrimaryCtxRelease", "hipDevicePrimaryCtxReset")
def release_primary(runtime: Runtime, device: Int) -> None:
    """In HIP neither frees anything."""
    runtime.device_numbered(device)


@entry("hipDevicePrimaryCtxGetState")
def get_primary_state(runtime: Runtime, device: Int, flags_out: Word, active_out: Word) -> None:
    """It is active once the device has had a stream, any work or any memory."""
    number = runtime.device_numbered(device).number
    runtime.program.put_if_wanted(flags_out, "I", 0)
    runtime.program.put_if_wanted(
        active_out, "i", bool(number in runtime.streams.used_devices or runtime.heap.used[number])
    )


@entry("hipDevicePrimaryCtxSetFlags")
def set_primary_flags(runtime: Runtime, device: Int) -> Status:
    """HIP's answer, whatever the state."""
    runtime.device_numbered(device)
    return Status.ContextAlreadyInUse
