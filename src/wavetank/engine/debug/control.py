"""The structures through which Python steers the debugger's handlers. Fields that hold host addresses are c_uint64.

A time is a count of the instructions that all waves have executed. A wave's serial numbers it within the launch.
Addresses are flat: LDS and scratch lie in their apertures.
"""

from ctypes import Structure, c_uint32, c_uint64
from enum import IntEnum

PAGE = 4096
SAVED_PAGES = 256  # that native code holds before Python takes them
MOST_FOCUSES = 8
ANY_WAVE = 1 << 32


class Request(IntEnum):
    """What a handler calls Python for. An answer other than 0 stops the launch."""

    INSTRUCTION = 0  # one that is listened for is about to run
    WRITE = 1  # and it is about to write to a watched range
    LINK = 2  # a segment has no probed form yet
    TAKE_PAGES = 3


class Focus(Structure):
    """Waves that are listened to."""

    _fields_ = (("first", c_uint64), ("end", c_uint64), ("number", c_uint64))  # serials, and which of each workgroup


class Range(Structure):
    _fields_ = (("start", c_uint64), ("end", c_uint64))


class SavedPage(Structure):
    """The part of a page that lies in one region, as it was before a write. Python says where to put its copy."""

    _fields_ = (("address", c_uint64), ("host", c_uint64), ("size", c_uint64), ("copy", c_uint64))


class Segment(Structure):
    """The instructions of a block that no checkpoint separates, so that no other wave runs among them."""

    _fields_ = (
        ("control", c_uint64),
        ("length", c_uint64),
        ("fast", c_uint64),  # the first HandlerRecord of each form
        ("probed", c_uint64),
        ("stores", c_uint32),  # to global memory, so it always runs probed
        ("is_marked", c_uint32),
    )


class Probe(Structure):
    """One instruction of a probed segment."""

    _fields_ = (
        ("control", c_uint64),
        ("number", c_uint32),
        ("is_marked", c_uint32),
        ("inputs", c_uint64),  # Ranges of a WaveState, up to an empty one
        ("outputs", c_uint64),
    )


class TraceEntry(Structure):
    _fields_ = (
        ("site", c_uint64),
        ("serial", c_uint64),
        ("exec", c_uint64),
        ("inputs", c_uint64),  # where the registers' contents are, among the trace's values
        ("outputs", c_uint64),  # 0 if it faulted
        ("next_landing", c_uint64),  # copies to LDS that land this late or later are still in flight
    )


class TraceAccess(Structure):
    _fields_ = (
        ("time", c_uint64),
        ("is_write", c_uint32),
        ("part", c_uint32),  # the first of the dwords that the instruction loads, or stores, that it moves
        ("size", c_uint64),
        ("lanes", c_uint64),
        ("addresses", c_uint64),  # where each lane's is, among the trace's values; a tile's row has none
        ("start", c_uint64),  # of all the lanes' bytes
        ("end", c_uint64),
        ("landing", c_uint64),  # of a copy to LDS
    )


class Control(Structure):
    _fields_ = (
        ("time", c_uint64),
        ("entered", c_uint64),  # the time at which the latest segment began
        ("since", c_uint64),  # nothing earlier is listened for or traced
        ("stop_at", c_uint64),
        ("hears_marks", c_uint32),
        ("hears_all", c_uint32),  # every instruction of the waves in focus
        ("probes_all", c_uint32),
        ("has_stopped", c_uint32),
        ("callback", c_uint64),  # (Request, detail) -> whether to stop
        ("site", c_uint64),  # the latest Probe's number
        ("focus_count", c_uint64),
        ("focuses", Focus * MOST_FOCUSES),
        ("watches", c_uint64),  # Ranges, up to an empty one
        # Pages are saved before their first write in each epoch.
        ("epoch", c_uint64),
        ("seen", c_uint64),  # a cache of those that have been, by their addresses and the epoch
        ("seen_mask", c_uint64),
        ("saved", c_uint64),
        ("pages", SavedPage * SAVED_PAGES),
        # Only while tracing.
        ("entries", c_uint64),
        ("values", c_uint64),
        ("last_wave", c_uint64),  # that of the latest entry, and the ranges that its instruction writes
        ("last_outputs", c_uint64),
        ("values_used", c_uint64),
        ("accesses", c_uint64),
        ("access_count", c_uint64),
        ("access_limit", c_uint64),
    )
