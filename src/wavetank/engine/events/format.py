"""The event stream: what is in it, and what reads it."""

from collections.abc import Callable
from ctypes import Structure, c_uint64
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from wavetank.binary import CodeObject, KernelInfo
from wavetank.engine.abi import Shape
from wavetank.engine.memory.buffer_table import BufferTable
from wavetank.isa import Instruction
from wavetank.support.records import I32, I64, U8, U16, U32, Overlay, Record


class EventKind(IntEnum):
    """An instruction's own event comes first, and those of what it does follow."""

    INSTRUCTION = 0
    READ = 1
    WRITE = 2
    ATOMIC = 3
    BARRIER_SIGNAL = 4
    BARRIER_WAIT = 5  # the wave's next event comes after that phase is complete
    WAVE_START = 6
    WAVE_END = 7  # with the phase of the workgroup's barrier that is under way
    WORKGROUP_START = 8
    WORKGROUP_END = 9
    UNDEFINED_USE = 10
    CLIPPED = 11  # lanes that a buffer descriptor leaves out of the access that follows; only if bounds are checked
    UNDEFINED_BYTES = 12  # those of a store, laid out as an access; its UNDEFINED_USE follows
    SLIGHT_CONFLICT = 13  # lanes of a store that write nearly equal floats to one address, laid out as an access


class Use(IntEnum):
    STORE = 0
    ADDRESS = 1
    BRANCH = 2
    EXEC = 3


class Event(Record):
    kind: U8
    space: U8  # never FLAT: a flat access gives one event for each space that it touches
    wave: U16  # within its workgroup
    workgroup: U32  # x runs fastest
    slot: U32  # no two waves that are resident at once share one
    site: U32  # the instruction's index in ObservedLaunch.sites
    lanes: I64
    changed: I64  # the lanes of a write whose bytes differ from those that were there
    address: I64  # lane n is at address + n * stride, or else SCATTERED
    size: U32  # bytes a lane
    stride: I32
    held: I64  # up to a dword of what the first lane found there, for a write, an atomic or a coherent load
    # Of INSTRUCTION, in a terse stream: it also stands for so many sites before its own, which ran first.
    earlier: Annotated[U32, Overlay("size")]
    # Of BARRIER_SIGNAL, BARRIER_WAIT and WAVE_END.
    phase: Annotated[U32, Overlay("size")]
    barrier: Annotated[I32, Overlay("stride")]
    # Of WORKGROUP_START: fewer than usual where the edge of the grid cuts it short.
    waves: Annotated[U32, Overlay("size")]
    # Of UNDEFINED_USE.
    origin: Annotated[I64, Overlay("address")]
    use: Annotated[U32, Overlay("size")]  # a Use
    lists_bytes: Annotated[I32, Overlay("stride")]  # whether UNDEFINED_BYTES events say where it went
    # Of CLIPPED, whose address is the descriptor's base. Lane n's offset is addresses[first_offset + n].
    access_kind: Annotated[U8, Overlay("space")]
    descriptor_size: Annotated[I64, Overlay("changed")]
    first_offset: Annotated[I32, Overlay("stride")]


MASKED_OFFSET = 1 << 31  # nearly every compiler's way to have a lane clipped, which is not worth an event
NOT_HELD = -1  # for any other access
SCATTERED = -(1 << 31)  # lane n is at addresses[address + n]
Events = NDArray[Any]
Addresses = NDArray[np.int64]
EventBatch = tuple[Events, Addresses]  # both are reused once the observers have seen them
_Launch = TypeVar("_Launch", contravariant=True)
_Batch = TypeVar("_Batch", contravariant=True)


class Log(Structure):
    """Where native code appends. Each pair is the next free position, and the one beyond which a batch is due."""

    _fields_ = (
        ("padding", c_uint64 * 16),  # from other threads' logs
        ("event", c_uint64),
        ("events_due", c_uint64),
        ("events_end", c_uint64),
        ("addresses", c_uint64),
        ("listed", c_uint64),
        ("listed_due", c_uint64),
        ("listed_end", c_uint64),
        ("overflowed", c_uint64),
        ("time", c_uint64),  # the instructions announced so far
        # If not 0, a C function for the scheduler to call when a batch is due. It returns 0 if it has emptied the log.
        ("reader", c_uint64),
        ("reader_arguments", c_uint64),
    )


# An origin says where an undefined value was first read: (site + 1) << ORIGIN_SHIFT | source.
ORIGIN_SHIFT = 12
FIRST_ROW_SOURCE = 256  # below it are scalar registers, by their dword in a WaveState; from it on, vector rows
MEMORY_SOURCE = 4080  # plus a Space's value
MARKED_SOURCE = 4087  # in a replay; a mark's cause then stands in for the site
INACTIVE_LANE_SOURCE = 4088  # a shuffle
LANE_CONFLICT_SOURCE = 4089  # a store whose lanes disagree
PAST_THE_END_SOURCE = 4095  # a scalar load that sticks out of its buffer


@dataclass(frozen=True)
class ObservedLaunch:
    code_object: CodeObject
    kernel: KernelInfo
    shape: Shape
    buffers: BufferTable
    sites: list[Instruction]  # with the registers that they really name; it grows as waves reach new code
    site_tables: dict[object, Any]  # for what observers work out about sites, which outlives the launch as they do
    instruction_at: Callable[[int], Instruction | None]
    lds_size: int  # as asked for, before rounding
    scratch_size: int  # per lane
    waves_per_workgroup: int
    waves_per_group: int  # a group is a workgroup or a cluster; its waves have consecutive slots
    resident_groups: int  # at most
    groups_on_gpu: int  # how many a real one would hold, at most

    @property
    def wave_size(self) -> int:
        return self.kernel.descriptor.wave_size


class Observer(Protocol[_Launch, _Batch]):
    """A reader of a launch's events. A plugin is one, whose launch and batches are the public kinds."""

    def begin(self, launch: _Launch, /) -> None: ...

    def observe(self, batch: _Batch, /) -> None: ...

    def end(self) -> None:
        """Not called if the launch fails."""


class EventObserver(Observer[ObservedLaunch, EventBatch], Protocol):
    # Whether several threads may call `observe` at once, each with its own workgroups' events. If any observer is
    # not, one thread runs the launch.
    is_thread_safe: bool
    # One that understands `Event.earlier` may also set `reads_terse_events`.


class Screen(Protocol):
    """The one observer of a launch that may yet be undone. Each thread's queue reads its own events.

    Such a launch has no stages, stops before any instruction that could signal to another, and takes LDS that was
    never written for defined. Its writes do not say what they have `changed` or what memory `held`.
    """

    def new_queue(self) -> Any: ...
