"""Allocating memory, and asking about pointers."""

import weakref

from wavetank.checks.streams.accesses import Mode
from wavetank.hip.entries.devices import check_device
from wavetank.hip.entry_point import Extent, Int, UInt, Word, entry
from wavetank.hip.graphs import NodeType, Region, Work
from wavetank.hip.handles import Handle
from wavetank.hip.heap import HeapBlock, MemoryType
from wavetank.hip.host_register import Range
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import NON_BLOCKING, Stream
from wavetank.support.ulimits import explained

_PITCH_ALIGNMENT = 256
_NO_DEVICE = -2
_CPU = -1
_SET_COARSE_GRAIN, _UNSET_COARSE_GRAIN = 100, 101
_DEFAULT_POOL = 0x7A69 << 32
_POOL_ATTRIBUTES = {1: "i", 2: "i", 3: "i", 4: "Q"}  # three rules for reuse, and the release threshold


class _Lease:
    """Memory is freed when this is."""


class Pool(Handle):
    """Every pool draws on the one heap."""

    IF_INVALID = Status.InvalidValue


@entry("hipMalloc", flags=0, kind=MemoryType.DEVICE)
@entry("hipExtMallocWithFlags", kind=MemoryType.DEVICE)
@entry("hipHostMalloc", "hipHostAlloc", kind=MemoryType.HOST)
@entry("hipMallocHost", "hipMemAllocHost", flags=0, kind=MemoryType.HOST)
@entry("hipMallocManaged", kind=MemoryType.MANAGED)
def allocate(runtime: Runtime, out: Word, size: Word, flags: UInt, kind: Int) -> None:
    runtime.refuse_during_capture()
    _allocate(runtime, out, size, MemoryType(kind), runtime.thread.device, flags)


def _allocate(runtime: Runtime, out: int, size: int, kind: MemoryType, device: int, flags: int = 0) -> HeapBlock | None:
    runtime.program.put(out, "Q", 0)
    if not size:
        return None
    block = runtime.heap.allocate(size, kind, flags, device=device)
    runtime.program.put(out, "Q", block.address)
    return block


@entry("hipMallocPitch", "hipMemAllocPitch")
def allocate_rows(runtime: Runtime, out: Word, pitch_out: Word, width: Word, height: Word) -> None:
    runtime.program.put(pitch_out, "Q", _pitch(width))
    allocate(runtime, out, _pitch(width) * height, 0, MemoryType.DEVICE)


@entry("hipMalloc3D")
def allocate_box(runtime: Runtime, out: Word, extent: Extent) -> None:
    runtime.program.put(out, "4Q", 0, _pitch(extent.width), extent.width, extent.height)
    allocate(runtime, out, _pitch(extent.width) * extent.height * extent.depth, 0, MemoryType.DEVICE)


def _pitch(width: int) -> int:
    require(width < 1 << 63, Status.OutOfMemory)
    return -(-width // _PITCH_ALIGNMENT) * _PITCH_ALIGNMENT


@entry("hipFree", "hipHostFree", "hipFreeHost")
def free(runtime: Runtime, address: Word) -> None:
    """It waits for the allocation's device alone, so it can race with work on the others."""
    if not address:
        return
    device = (runtime.heap.block_at(address) or runtime.thread).device
    runtime.synchronize(device)
    if runtime.checks and runtime.heap.peers.are_several:
        stream = Stream(f"device {device}", device, NON_BLOCKING)
        regions = [Region(Mode.FREE, address, _freeable(runtime, address).size)]
        runtime.streams.submit(stream, Work(NodeType.FREE, regions=regions))
        runtime.streams.wait([stream.mark])
    runtime.heap.free(_freeable(runtime, address))


def _freeable(runtime: Runtime, address: int) -> HeapBlock:
    block = runtime.heap.block_at(address)
    if block is None or block.address != address or block.is_internal or block in runtime.heap.doomed:
        raise HipError(Status.InvalidValue)
    return block


@entry("hipMallocFromPoolAsync")
@entry("hipMallocAsync", pool=_DEFAULT_POOL)
def allocate_on_stream(runtime: Runtime, out: Word, size: Word, pool: Word, stream: Stream) -> None:
    _check_pool(runtime, pool)
    block = _allocate(runtime, out, size, MemoryType.DEVICE, stream.device)
    if stream.capture or runtime.checks:
        regions = [Region(Mode.ALLOCATE, block.address, size)] if block else []
        runtime.streams.submit(stream, Work(NodeType.ALLOCATE, keeps=block, regions=regions))


@entry("hipFreeAsync")
def free_on_stream(runtime: Runtime, address: Word, stream: Stream) -> None:
    if not address:
        return
    block = _freeable(runtime, address)
    regions = [Region(Mode.FREE, address, block.size)]

    def release() -> None:
        with runtime.lock:
            runtime.heap.free(block)

    if stream.capture:
        # Every launch of the graph uses the same memory, so it stays until the last copy of the graph goes.
        require(any(node.work.keeps is block for node in stream.capture.graph.nodes))
        lease = _Lease()
        weakref.finalize(lease, runtime.heap.abandoned.append, block)
        runtime.streams.submit(stream, Work(NodeType.FREE, keeps=lease, regions=regions))
        runtime.heap.doomed.add(block)
    else:
        runtime.heap.doomed.add(block)
        runtime.streams.submit(stream, Work(NodeType.FREE, release, regions=regions))


@entry("hipDeviceGetDefaultMemPool", "hipDeviceGetMemPool")
def get_default_pool(runtime: Runtime, out: Word, device: Int) -> None:
    check_device(runtime, device)
    runtime.program.put(out, "Q", _DEFAULT_POOL)


@entry("hipMemPoolCreate")
def create_pool(runtime: Runtime, out: Word, properties: Word) -> None:
    _, shared_as, _, device = runtime.program.unpack(properties, "4i")
    require(device == 0)
    require(not shared_as, Status.NotSupported)
    runtime.program.put(out, "Q", runtime.handles.add(Pool()))


@entry("hipMemPoolDestroy")
def destroy_pool(runtime: Runtime, pool: Pool) -> None:
    runtime.handles.remove(pool)


@entry("hipMemPoolTrimTo")
def _check_pool(runtime: Runtime, pool: Word) -> None:
    if pool != _DEFAULT_POOL:
        runtime.find(Pool, pool)


@entry("hipMemPoolSetAttribute", setting=True)
@entry("hipMemPoolGetAttribute", setting=False)
def access_pool_attribute(runtime: Runtime, pool: Word, attribute: Int, value: Word, setting: Int) -> None:
    _check_pool(runtime, pool)
    if attribute not in _POOL_ATTRIBUTES:
        raise HipError(Status.NotSupported, "the statistics of memory pools are not supported")
    layout = _POOL_ATTRIBUTES[attribute]
    if setting:
        (runtime.device.preferences[pool, attribute],) = runtime.program.unpack(value, layout)
    else:
        runtime.program.put(value, layout, runtime.device.preferences.get((pool, attribute), layout == "i"))


@entry("hipMemGetInfo")
def get_usage(runtime: Runtime, free_out: Word, total_out: Word) -> None:
    runtime.heap.collect()
    runtime.program.put_if_wanted(free_out, "Q", runtime.heap.total - runtime.heap.used[runtime.thread.device])
    runtime.program.put_if_wanted(total_out, "Q", runtime.heap.total)


@entry("hipMemAdvise")
@entry("hipMemPrefetchAsync", advice=1)
def advise(runtime: Runtime, address: Word, size: Word, advice: Int, device: Int) -> None:
    """All memory is equally near, so there is nothing to move."""
    require(size and runtime.heap.view(address, size) is not None)
    require(advice in (*range(1, 7), _SET_COARSE_GRAIN, _UNSET_COARSE_GRAIN))
    require(_CPU <= device < len(runtime.devices) or advice in (2, 4), Status.InvalidDevice)
    block, checks = runtime.heap.block_at(address), runtime.checks
    if checks and block and block.kind is MemoryType.MANAGED and advice >= _SET_COARSE_GRAIN:
        checks.granularity.advise(block, address, size, is_coarse=advice == _SET_COARSE_GRAIN)


@entry("hipStreamAttachMemAsync")
def attach(runtime: Runtime, stream: Stream, address: Word, size: Word) -> None:
    require(runtime.heap.view(address, size) is not None)


@entry("hipHostRegister")
def register(runtime: Runtime, address: Word, size: Word, flags: UInt) -> None:
    runtime.refuse_during_capture()
    require(runtime.heap.view(address, size) is None, Status.HostMemoryAlreadyRegistered)
    runtime.registered.add(Range(address, size, flags, runtime.thread.device))


@entry("hipHostUnregister")
def unregister(runtime: Runtime, address: Word) -> None:
    require(address)
    runtime.synchronize((runtime.registered.range_at(address) or runtime.thread).device)
    runtime.registered.remove(address)


@entry("before_fork")
def before_fork(runtime: Runtime) -> None:
    runtime.forking.enter_context(runtime.lock)  # so that no other thread's call finds the pages private
    if runtime.checks:
        runtime.checks.host.forget_registered()
    try:
        runtime.forking.enter_context(runtime.registered.private_for_fork())
    except OSError as error:
        runtime.fail(Status.NotSupported, f"a forked child cannot be given registered memory: {explained(error)}")


@entry("after_fork")
def after_fork(runtime: Runtime) -> None:
    try:
        runtime.forking.close()
    except OSError as error:
        runtime.fail(Status.NotSupported, f"kernels have lost registered memory in a fork: {explained(error)}")


def _holder(runtime: Runtime, address: int) -> HeapBlock | Range:
    holder = runtime.heap.block_at(address) or runtime.registered.range_at(address)
    if holder is None:
        raise HipError(Status.InvalidValue)
    return holder


def _kind(holder: HeapBlock | Range) -> MemoryType:
    return holder.kind if isinstance(holder, HeapBlock) else MemoryType.HOST


@entry("hipHostGetDevicePointer")
def get_device_pointer(runtime: Runtime, out: Word, address: Word, flags: UInt) -> None:
    holder = _holder(runtime, address)
    require(flags == 0)
    if isinstance(holder, Range):
        holder.require_mapped()
    runtime.program.put(out, "Q", address)


@entry("hipHostGetFlags")
def get_host_flags(runtime: Runtime, out: Word, address: Word) -> None:
    holder = _holder(runtime, address)
    require(_kind(holder) is MemoryType.HOST)
    runtime.program.put(out, "I", holder.flags)


@entry("hipMemGetAddressRange")
def get_range(runtime: Runtime, start_out: Word, size_out: Word, address: Word) -> None:
    require(runtime.heap.block_at(address), Status.NotFound)
    holder = _holder(runtime, address)
    runtime.program.put_if_wanted(start_out, "Q", holder.address)
    runtime.program.put_if_wanted(size_out, "Q", holder.size)


@entry("hipMemPtrGetInfo")
def get_size(runtime: Runtime, address: Word, out: Word) -> None:
    runtime.program.put(out, "Q", _holder(runtime, address).size)


@entry("hipPointerGetAttributes")
def get_attributes(runtime: Runtime, out: Word, address: Word) -> None:
    if holder := runtime.heap.block_at(address) or runtime.registered.range_at(address):
        kind = _kind(holder)
        on_host = 0 if kind is MemoryType.DEVICE else address
        runtime.program.put(
            out, "iiQQiI", kind, holder.device, address, on_host, kind is MemoryType.MANAGED, holder.flags
        )
    else:
        runtime.program.put(out, "iiQQiI", MemoryType.UNREGISTERED, _NO_DEVICE, 0, 0, 0, 0)


@entry("hipPointerGetAttribute")
def get_attribute(runtime: Runtime, out: Word, attribute: Int, address: Word) -> None:
    holder = _holder(runtime, address)
    kind = _kind(holder)
    answers = {
        2: ("I", kind),
        3: ("Q", address),
        4: ("Q", 0 if kind is MemoryType.DEVICE else address),
        7: ("I", holder.number if isinstance(holder, HeapBlock) else 0),
        8: ("?", kind is MemoryType.MANAGED),
        9: ("i", holder.device),
        11: ("Q", holder.address),
        12: ("I", holder.size % (1 << 32)),
        13: ("?", True),
    }
    if attribute not in answers:
        raise HipError(Status.NotSupported, f"pointer attribute {attribute} is not supported")
    runtime.program.put(out, *answers[attribute])
