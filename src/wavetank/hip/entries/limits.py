"""The sizes of a kernel's stack, of the heap behind its malloc, and of its printf buffer."""

from wavetank.hip.entry_point import Int, Word, entry
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require

_STACK_SIZE, _PRINTF_BUFFER, _HEAP_SIZE = range(3)
_LARGEST_STACKS = {9: 131_004, 10: 262_072, 11: 262_072, 12: 2_097_080}  # in AMD's runtime, by generation
_STACK_ALIGNMENT = 16


@entry("hipDeviceGetLimit")
def get_limit(runtime: Runtime, out: Word, limit: Int) -> None:
    limits = {
        _STACK_SIZE: runtime.device.stack_limit,
        _PRINTF_BUFFER: runtime.device.preferences.get("printf", 1 << 20),
        _HEAP_SIZE: runtime.device.device_heap.limit,
    }
    require(limit in limits, Status.UnsupportedLimit)
    runtime.program.put(out, "Q", limits[limit])


@entry("hipDeviceSetLimit")
def set_limit(runtime: Runtime, limit: Int, value: Word) -> None:
    device = runtime.device
    if limit == _STACK_SIZE:
        if value > (largest := _LARGEST_STACKS[runtime.target.version[0]]):
            raise HipError(Status.InvalidValue, f"a stack on {runtime.target.name} can have {largest:,} bytes a lane")
        # Kernels that are queued keep the old limit.
        runtime.streams.wait(runtime.streams.everything(device.number), is_promised=False)
        device.stack_limit = -(-value // _STACK_ALIGNMENT) * _STACK_ALIGNMENT
    elif limit == _PRINTF_BUFFER:
        device.preferences["printf"] = value  # text is printed at once, so no buffer can fill
    else:
        require(limit == _HEAP_SIZE, Status.UnsupportedLimit)
        pool = device.device_heap
        require(value <= pool.limit if pool.is_started else value < runtime.heap.total)
        pool.limit = value
