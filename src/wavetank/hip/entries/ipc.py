"""Sharing memory and events between the processes under one command.

A handle names a file that the exporter's runtime holds open. For memory, that file has the unwritten bits, if they are
followed; importers hold a lock on it, which keeps the exporter from using the pages again after a free.
"""

import fcntl
import os
import secrets
import struct
from hashlib import sha256
from typing import NamedTuple

from wavetank.hip import shared_events
from wavetank.hip.entries.pools import AS_DESCRIPTOR, add_pool, close_import
from wavetank.hip.entries.virtual_memory import give_descriptor, take_descriptor
from wavetank.hip.entry_point import Int, IpcHandle, UInt, Word, entry
from wavetank.hip.heap import HeapBlock, MemoryType
from wavetank.hip.pools import Pool
from wavetank.hip.reservations import READ_WRITE, Physical, Reservation
from wavetank.hip.runtime import Runtime
from wavetank.hip.shared_files import File, Place
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import Event, are_reached
from wavetank.runtime.memory import PAGE, whole_pages

_LAYOUT = struct.Struct("8Q")
_LAZY_PEER_ACCESS = 1
_POOL_FILE = "wavetank-pool"


class _Ticket(NamedTuple):
    """What a handle holds."""

    command: int
    token: int  # in the file's name, since its descriptor may have been closed and used again
    process: int  # the runtime's
    descriptor: int
    heap: int = 0  # the descriptor of device memory
    offset: int = 0
    size: int = 0
    spare: int = 0


def _command(runtime: Runtime) -> int:
    return int.from_bytes(sha256(os.fsencode(runtime.settings.mailbox.folder)).digest()[:8], "little")


def _new_file(runtime: Runtime, kind: str, size: int) -> tuple[File, _Ticket]:
    token = secrets.randbits(64)
    file = File.new(f"wavetank-{kind}-{token:x}", size)
    return file, _Ticket(_command(runtime), token, os.getpid(), file.descriptor)


def _open(runtime: Runtime, kind: str, ticket: _Ticket, if_gone: Status) -> File:
    require(ticket.token)
    if ticket.command != _command(runtime):
        raise HipError(Status.InvalidValue, "an IPC handle serves only the processes under the command that made it")
    if ticket.process == os.getpid():
        raise HipError(Status.InvalidContext, "a process cannot open its own IPC handle")
    found = File.held_by(ticket.process, ticket.descriptor, f"wavetank-{kind}-{ticket.token:x}")
    if found is None:
        raise HipError(if_gone, f"the {kind} that an IPC handle names has been released, or its process has ended")
    return found[0]


@entry("hipIpcGetMemHandle", "hipMemPoolExportPointer")
def export_memory(runtime: Runtime, out: Word, address: Word) -> None:
    """The handle is of the whole allocation."""
    heap = runtime.heap
    block = heap.block_at(address)
    if block is None or block.is_internal or block.kind is not MemoryType.DEVICE or block not in heap.blocks():
        raise HipError(Status.InvalidValue, "only memory from hipMalloc or from a pool has an IPC handle")
    if block not in heap.exports:
        _export(runtime, block)
    runtime.program.write(out, heap.exports[block][1])


def _export(runtime: Runtime, block: HeapBlock) -> None:
    heap, span = runtime.heap, block.pages.size
    if runtime.checks:
        runtime.checks.note_exporting(block)
    shadow = heap.shadow(block.address)
    file, ticket = _new_file(runtime, "memory", 0 if shadow is None else span)
    if shadow is not None:
        shared = file.bytes_at(0, span)[: block.size]
        # A kernel that is running would go on marking the old bits, so then all of it counts as written.
        if are_reached(runtime.streams.everything()):
            shared[:] = shadow
        heap.peers.set_shadow(block, shared)
    place = heap.file.descriptor, heap.offset_of(block.address), block.size
    heap.exports[block] = file, _LAYOUT.pack(*_Ticket(*ticket[:4], *place))


@entry("hipIpcOpenMemHandle")
def open_memory(runtime: Runtime, out: Word, handle: IpcHandle, flags: UInt) -> None:
    require(out and flags == _LAZY_PEER_ACCESS)
    _import(runtime, out, _Ticket(*handle))


@entry("hipMemPoolImportPointer")
def open_pool_memory(runtime: Runtime, out: Word, pool: Pool, handle: Word) -> None:
    require(out)
    _import(runtime, out, _Ticket(*runtime.program.words(handle, len(_Ticket._fields))))


def _import(runtime: Runtime, out: int, ticket: _Ticket) -> None:
    """Opening it again gives the same address, and takes another close."""
    reservation = next((each for each, token in runtime.imports.items() if token == ticket.token), None)
    if reservation:
        reservation.mappings[0].physical.references += 1
    else:
        file = _open(runtime, "memory", ticket, Status.InvalidDevicePointer)
        fcntl.flock(file.descriptor, fcntl.LOCK_SH)
        memory, span = File.held_by(ticket.process, ticket.heap, "wavetank"), whole_pages(ticket.size)
        if (
            memory is None
            or ticket.offset % PAGE
            or not 0 < span <= os.fstat(memory[0].descriptor).st_size - ticket.offset
        ):
            raise HipError(Status.InvalidValue)
        shadow = Place(file, 0) if os.fstat(file.descriptor).st_size >= span else None
        device = runtime.thread.device
        physical = Physical(device, ticket.size, MemoryType.DEVICE, Place(memory[0], ticket.offset), shadow, lock=file)
        name = f"allocation {{}}, of {ticket.size:,} bytes of another process's device memory"
        reservation = Reservation(runtime.heap, runtime.pager, ticket.size, PAGE, name, device)
        mapping = reservation.map(reservation.block.address, ticket.size, physical)
        mapping.access = dict.fromkeys(range(len(runtime.devices)), READ_WRITE)
        reservation.publish()
        runtime.imports[reservation] = ticket.token
        if runtime.checks:
            runtime.checks.note_imported()
    runtime.program.put(out, "Q", reservation.block.address)


@entry("hipIpcCloseMemHandle")
def close_memory(runtime: Runtime, address: Word) -> None:
    require(runtime.heap.reservation_at(address) in runtime.imports)
    runtime.synchronize(runtime.thread.device)
    close_import(runtime, address)


@entry("hipMemPoolExportToShareableHandle")
def export_pool(runtime: Runtime, out: Word, pool: Pool, shared_as: Int, flags: UInt) -> None:
    """Each pointer's own handle says all that an importer needs, so this is only a token."""
    require(not flags and shared_as == pool.shared_as == AS_DESCRIPTOR)
    give_descriptor(runtime, out, File.new(_POOL_FILE, 0))


@entry("hipMemPoolImportFromShareableHandle")
def import_pool(runtime: Runtime, out: Word, handle: Word, shared_as: Int, flags: UInt) -> None:
    require(not flags)
    take_descriptor(runtime, handle, shared_as, _POOL_FILE)
    add_pool(runtime, out, Pool(runtime.thread.device, shared_as))


def new_shared_event(runtime: Runtime) -> shared_events.SharedEvent:
    file, ticket = _new_file(runtime, "event", shared_events.SIZE)
    return shared_events.SharedEvent(file, _LAYOUT.pack(*ticket))


@entry("hipIpcGetEventHandle")
def export_event(runtime: Runtime, out: Word, handle: Word) -> None:
    require(handle)
    shared = runtime.find(Event, handle).shared
    if shared is None:
        raise HipError(Status.InvalidConfiguration, "only an event made with hipEventInterprocess has an IPC handle")
    runtime.program.write(out, shared.handle)


@entry("hipIpcOpenEventHandle")
def open_event(runtime: Runtime, out: Word, handle: IpcHandle) -> None:
    file = _open(runtime, "event", _Ticket(*handle), Status.InvalidValue)
    event = Event(is_timed=False, shared=shared_events.SharedEvent(file, _LAYOUT.pack(*handle)))
    runtime.program.put(out, "Q", runtime.handles.add(event))
