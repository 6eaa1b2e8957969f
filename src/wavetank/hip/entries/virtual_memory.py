"""Virtual memory management: reserving addresses, creating physical memory, and mapping the one to the other."""

import mmap
import os
import struct

from wavetank.checks.streams.accesses import Mode
from wavetank.hip.entries.pools import AS_DESCRIPTOR, ON_DEVICE, PINNED, device_at
from wavetank.hip.entry_point import Int, UInt, Word, entry
from wavetank.hip.graphs import NodeType, Region, Work
from wavetank.hip.heap import MemoryType
from wavetank.hip.protocol import Action
from wavetank.hip.reservations import NO_ACCESS, READ_ONLY, READ_WRITE, Physical, Reservation, discard_if_unused
from wavetank.hip.runtime import Runtime
from wavetank.hip.shared_files import File, Place
from wavetank.hip.status import HipError, Status, require

_PROPERTIES = struct.Struct("4i16x")  # of a hipMemAllocationProp: its type, how it may be shared, and its location
_UNCACHED, _ON_HOST = 0x4000_0000, 2
_GRANULE, _HUGE_PAGE = mmap.PAGESIZE, 2 << 20
_FILE_NAME = "wavetank-physical-"  # and the size
_HIGHEST_DESCRIPTOR = 1 << 21


def _read_properties(runtime: Runtime, address: int, if_no_device: Status) -> tuple[bytes, MemoryType, int, int]:
    """With the kind of memory, its device, and how it may be shared."""
    data = runtime.program.read(address, _PROPERTIES.size)
    kind, shared_as, location, number = _PROPERTIES.unpack(data)
    require(kind in (PINNED, _UNCACHED))
    if location == _ON_HOST:
        return data, MemoryType.HOST, runtime.thread.device, shared_as
    return data, MemoryType.DEVICE, device_at(runtime, location, number, if_no_device), shared_as


@entry("hipMemGetAllocationGranularity")
def get_granularity(runtime: Runtime, out: Word, properties: Word, option: UInt) -> None:
    _read_properties(runtime, properties, Status.InvalidValue)
    require(option <= 1)
    runtime.program.put(out, "Q", _GRANULE)


@entry("hipMemAddressReserve")
def reserve(runtime: Runtime, out: Word, size: Word, alignment: Word, hint: Word, flags: Word) -> None:
    runtime.program.put(out, "Q", 0)
    require(size and not (flags or size % _GRANULE or alignment & alignment - 1))
    alignment = max(alignment, _HUGE_PAGE if size >= _HUGE_PAGE else _GRANULE)
    name = f"the {size:,} bytes of addresses in reservation {{}}"
    reservation = Reservation(runtime.heap, runtime.pager, size, alignment, name, runtime.thread.device)
    runtime.program.put(out, "Q", reservation.block.address)


@entry("hipMemAddressFree")
def free_addresses(runtime: Runtime, address: Word, size: Word) -> None:
    reservation = _reservation_at(runtime, address)
    require(size and address == reservation.block.address)
    if reservation.mappings:
        raise HipError(Status.Unknown, "hipMemAddressFree needs the whole range to have been unmapped")
    reservation.close()


def _reservation_at(runtime: Runtime, address: int) -> Reservation:
    reservation = runtime.heap.reservation_at(address)
    if not isinstance(reservation, Reservation) or reservation in runtime.imports:
        raise HipError(Status.InvalidValue)
    return reservation


@entry("hipMemCreate")
def create(runtime: Runtime, out: Word, size: Word, properties: Word, flags: Word) -> None:
    data, kind, device, shared_as = _read_properties(runtime, properties, Status.InvalidDevice)
    require(out and size and not flags)
    require(shared_as in (0, AS_DESCRIPTOR), Status.NotSupported)
    require(size <= runtime.heap.total, Status.OutOfMemory)
    require(size % _GRANULE == 0)
    has_shadow = runtime.heap.is_checked and kind is MemoryType.DEVICE
    file = File.new(f"{_FILE_NAME}{size}", size * (1 + has_shadow))
    account = runtime.heap.charge(size, kind, device)
    if has_shadow:
        file.bytes_at(size, size)[:] = 0xFF
    physical = Physical(device, size, kind, Place(file, 0), Place(file, size) if has_shadow else None, data, account)
    runtime.program.put(out, "Q", runtime.handles.add(physical))


@entry("hipMemRelease")
def release(runtime: Runtime, physical: Physical) -> None:
    """The memory stays for as long as it is mapped."""
    require(physical.references)
    physical.references -= 1
    _forget_if_unused(runtime, physical)


def _forget_if_unused(runtime: Runtime, physical: Physical) -> None:
    discard_if_unused(runtime.heap, physical)
    if not (physical.references or physical.mappings):
        runtime.handles.remove(physical)


@entry("hipMemRetainAllocationHandle")
def retain(runtime: Runtime, out: Word, address: Word) -> None:
    mapping = _reservation_at(runtime, address).mapping_at(address)
    if mapping is None:
        raise HipError(Status.InvalidValue)
    runtime.program.put(out, "Q", runtime.handles.add(mapping.physical))
    mapping.physical.references += 1


@entry("hipMemGetAllocationPropertiesFromHandle")
def get_properties(runtime: Runtime, out: Word, physical: Physical) -> None:
    runtime.program.write(out, physical.properties)


@entry("hipMemMap")
def map_memory(runtime: Runtime, address: Word, size: Word, offset: Word, physical: Physical, flags: Word) -> None:
    require(0 < size <= physical.size and not (offset or flags or address % _GRANULE or size % _GRANULE))
    _reservation_at(runtime, address).map(address, size, physical)


@entry("hipMemUnmap")
def unmap(runtime: Runtime, address: Word, size: Word) -> None:
    """HIP waits only for the null stream, so for the checks this races with a non-blocking stream's use."""
    reservation, null = _reservation_at(runtime, address), runtime.streams.nulls[runtime.thread.device]
    reservation.tiling(address, size)
    runtime.streams.submit(null, Work(NodeType.FREE, regions=[Region(Mode.FREE, address, size)]))
    runtime.streams.wait([null.mark])
    runtime.streams.await_idle()
    mappings = reservation.tiling(address, size)
    reservation.unmap(mappings)
    for mapping in mappings:
        _forget_if_unused(runtime, mapping.physical)


@entry("hipMemSetAccess")
def set_access(runtime: Runtime, address: Word, size: Word, descriptions: Word, count: Word) -> None:
    reservation, access = _reservation_at(runtime, address), {}
    require(count)
    for at in range(descriptions, descriptions + 12 * count, 12):
        location, number, flags = runtime.program.unpack(at, "3i")
        require(flags in (NO_ACCESS, READ_ONLY, READ_WRITE))
        access[-1 if location == _ON_HOST else device_at(runtime, location, number)] = flags
    for mapping in reservation.tiling(address, size):
        mapping.access |= access
    if not reservation.only_grows():
        runtime.streams.await_idle()
    reservation.publish()


@entry("hipMemGetAccess")
def get_access(runtime: Runtime, out: Word, location: Word, address: Word) -> None:
    kind, number = runtime.program.unpack(location, "2i")
    device = -1 if kind == _ON_HOST else device_at(runtime, kind, number)
    mapping = _reservation_at(runtime, address).mapping_at(address)
    if mapping is None:
        raise HipError(Status.InvalidValue)
    runtime.program.put(out, "Q", mapping.access.get(device, NO_ACCESS))


@entry("hipMemExportToShareableHandle")
def export(runtime: Runtime, out: Word, physical: Physical, shared_as: Int, flags: Word) -> None:
    require(not flags and shared_as == AS_DESCRIPTOR == _PROPERTIES.unpack(physical.properties)[1])
    give_descriptor(runtime, out, physical.place.file)


def give_descriptor(runtime: Runtime, out: int, file: File) -> None:
    runtime.program.put(out, "i", -1)
    if error := runtime.pager.order(Action.KEEP, out, descriptor=file.descriptor):
        raise OSError(error, os.strerror(error))


def take_descriptor(runtime: Runtime, handle: int, shared_as: int, prefix: str) -> tuple[File, str]:
    """HIP takes the descriptor itself since 7.1, and took a pointer to it before."""
    require(handle and shared_as == AS_DESCRIPTOR)
    (descriptor,) = (handle,) if handle < _HIGHEST_DESCRIPTOR else runtime.program.unpack(handle, "i")
    found = File.held_by(runtime.process, descriptor, prefix)
    if found is None:
        raise HipError(Status.InvalidValue, f"descriptor {descriptor} is not one that HIP exported for this call")
    return found


@entry("hipMemImportFromShareableHandle")
def import_memory(runtime: Runtime, out: Word, handle: Word, shared_as: Int) -> None:
    file, digits = take_descriptor(runtime, handle, shared_as, _FILE_NAME)
    length, device = os.fstat(file.descriptor).st_size, runtime.thread.device
    require(digits.isdecimal() and (size := int(digits)) > 0 and length in (size, 2 * size))
    shadow, properties = (
        Place(file, size) if length > size else None,
        _PROPERTIES.pack(PINNED, shared_as, ON_DEVICE, device),
    )
    physical = Physical(device, size, MemoryType.DEVICE, Place(file, 0), shadow, properties)
    runtime.program.put(out, "Q", runtime.handles.add(physical))
