"""Devices, and their contexts."""

from wavetank.hip import properties
from wavetank.hip.entry_point import Int, UInt, Word, entry
from wavetank.hip.handles import Handles
from wavetank.hip.modules import Module
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import Stream
from wavetank.runtime.memory import DYNAMIC_STACK

_VERSIONS = {6: 60443484, 7: 70100000}
_BUS_ID = "0000:00:00.0"
_CONTEXT = 0x7A6A << 32
_FLAGS, _CACHE_CONFIG, _BANK_SIZE = range(3)
_STACK_SIZE, _PRINTF_BUFFER, _HEAP_SIZE = range(3)


@entry("hipSetDevice", "hipDevicePrimaryCtxRelease")
def check_device(runtime: Runtime, device: Int) -> None:
    require(0 <= device < len(runtime.devices), Status.InvalidDevice)


@entry("hipInit")
def initialize(runtime: Runtime, flags: UInt) -> None:
    require(flags == 0)


@entry("hipRuntimeGetVersion", "hipDriverGetVersion")
def get_version(runtime: Runtime, out: Word) -> None:
    runtime.program.put(out, "i", _VERSIONS[runtime.major_version])


@entry("hipGetDeviceCount")
def count_devices(runtime: Runtime, out: Word) -> None:
    runtime.program.put(out, "i", len(runtime.devices))


@entry("hipDeviceGet")
@entry("hipGetDevice", "hipCtxGetDevice", "hipChooseDevice", "hipChooseDeviceR0000", "hipChooseDeviceR0600", device=0)
def get_device(runtime: Runtime, out: Word, device: Int) -> None:
    check_device(runtime, device)
    runtime.program.put(out, "i", 0)


@entry("hipGetDevicePropertiesR0600", revision=0)
@entry("hipGetDeviceProperties", "hipGetDevicePropertiesR0000", revision=1)
def get_properties(runtime: Runtime, out: Word, device: Int, revision: Int) -> None:
    check_device(runtime, device)
    runtime.program.write(out, properties.packed(runtime.device.properties, revision))


@entry("hipDeviceGetAttribute")
def get_attribute(runtime: Runtime, out: Word, attribute: Int, device: Int) -> None:
    check_device(runtime, device)
    runtime.program.put(out, "i", properties.attribute(runtime.device.properties, attribute))


@entry("hipDeviceGetName")
def get_name(runtime: Runtime, out: Word, capacity: Int, device: Int) -> None:
    _put_text(runtime, out, capacity, device, runtime.device.properties["name"])


@entry("hipDeviceGetPCIBusId")
def get_bus_id(runtime: Runtime, out: Word, capacity: Int, device: Int) -> None:
    _put_text(runtime, out, capacity, device, _BUS_ID.encode())


def _put_text(runtime: Runtime, out: int, capacity: int, device: int, text: object) -> None:
    check_device(runtime, device)
    assert isinstance(text, bytes)
    require(capacity > 0)
    runtime.program.write(out, text[: capacity - 1] + b"\0")


@entry("hipDeviceGetByPCIBusId")
def find_by_bus_id(runtime: Runtime, out: Word, text: Word) -> None:
    require(runtime.program.text(text) == _BUS_ID)
    runtime.program.put(out, "i", 0)


@entry("hipDeviceGetUuid")
def get_uuid(runtime: Runtime, out: Word, device: Int) -> None:
    check_device(runtime, device)
    runtime.program.put(out, "16s", runtime.device.properties["uuid"])


@entry("hipDeviceComputeCapability")
def get_capability(runtime: Runtime, major: Word, minor: Word, device: Int) -> None:
    check_device(runtime, device)
    runtime.program.put(major, "i", runtime.device.properties["major"])
    runtime.program.put(minor, "i", runtime.device.properties["minor"])


@entry("hipDeviceTotalMem")
def get_total_memory(runtime: Runtime, out: Word, device: Int) -> None:
    check_device(runtime, device)
    runtime.program.put(out, "Q", runtime.device.heap.total)


@entry("hipDeviceCanAccessPeer")
def can_access_peer(runtime: Runtime, out: Word, device: Int, peer: Int) -> None:
    check_device(runtime, device | peer)
    runtime.program.put(out, "i", 0)


@entry("hipDeviceEnablePeerAccess", "hipDeviceDisablePeerAccess")
def change_peer_access(runtime: Runtime) -> Status:
    return Status.InvalidDevice


@entry("hipDeviceGetLimit")
def get_limit(runtime: Runtime, out: Word, limit: Int) -> None:
    limits = {
        _STACK_SIZE: DYNAMIC_STACK,
        _PRINTF_BUFFER: runtime.preferences.get("printf", 1 << 20),
        _HEAP_SIZE: runtime.device.device_heap.limit,
    }
    require(limit in limits, Status.UnsupportedLimit)
    runtime.program.put(out, "Q", limits[limit])


@entry("hipDeviceSetLimit")
def set_limit(runtime: Runtime, limit: Int, value: Word) -> None:
    if limit == _STACK_SIZE:
        if value > DYNAMIC_STACK:
            raise HipError(Status.InvalidValue, f"a kernel's stack can grow by {DYNAMIC_STACK:,} bytes a lane at most")
    elif limit == _PRINTF_BUFFER:
        runtime.preferences["printf"] = value  # text is printed at once, so no buffer can fill
    else:
        require(limit == _HEAP_SIZE, Status.UnsupportedLimit)
        pool = runtime.device.device_heap
        require(value <= pool.limit if pool.is_started else value < runtime.device.heap.total)
        pool.limit = value


@entry("hipSetDeviceFlags", which=_FLAGS, highest=0x1F)
@entry("hipDeviceSetCacheConfig", which=_CACHE_CONFIG, highest=3)
@entry("hipDeviceSetSharedMemConfig", which=_BANK_SIZE, highest=2)
def set_preference(runtime: Runtime, value: UInt, which: Int, highest: Int) -> None:
    require(value <= highest)
    runtime.preferences[which] = value


@entry("hipGetDeviceFlags", which=_FLAGS)
@entry("hipDeviceGetCacheConfig", which=_CACHE_CONFIG)
@entry("hipDeviceGetSharedMemConfig", which=_BANK_SIZE)
def get_preference(runtime: Runtime, out: Word, which: Int) -> None:
    runtime.program.put(out, "I", runtime.preferences.get(which, 0))


@entry("hipDeviceSynchronize", "hipCtxSynchronize")
def synchronize(runtime: Runtime) -> None:
    runtime.synchronize()


@entry("hipDeviceReset")
def reset(runtime: Runtime) -> None:
    device = runtime.device
    device.streams.wait(device.streams.everything())
    for stream in runtime.handles.all_of(Stream):
        device.streams.close(stream)
    for module in runtime.handles.all_of(Module):
        module.unload()
    for block in device.heap.blocks():
        if not block.is_internal:
            device.heap.free(block)
    device.binaries.reset()
    device.device_heap.reset()
    runtime.registered.clear()
    runtime.preferences.clear()
    runtime.handles, device.sticky_error = Handles(), Status.Success


@entry("hipCtxCreate")
@entry("hipDevicePrimaryCtxRetain", flags=0)
@entry("hipCtxGetCurrent", "hipCtxPopCurrent", flags=0, device=0)
def get_context(runtime: Runtime, out: Word, flags: UInt, device: Int) -> None:
    """As in HIP, every context is the device's primary one."""
    check_device(runtime, device)
    runtime.program.put(out, "Q", _CONTEXT)


@entry("hipCtxSetCurrent", "hipCtxPushCurrent", "hipCtxDestroy")
def use_context(runtime: Runtime, context: Word) -> None:
    require(context in (0, _CONTEXT), Status.InvalidContext)
