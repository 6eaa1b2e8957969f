"""Copies to LDS read their data at once, and wait here until it is time for them to land.

The queue is a ring that belongs to the host thread. It is emptied before the thread turns to another cluster.
"""

from ctypes import Structure, c_uint64, sizeof
from functools import cache

from wavetank.engine.state import FOREVER, Cluster, Worker
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.semantics.values import U64, select

_RING_BYTES = 256 << 10
LARGEST_COPY = 16 << 10
QUEUE_BYTES = _RING_BYTES + 2 * LARGEST_COPY  # the last entry may overhang the ring


class Copy(Structure):
    """Its data follow: a run of bytes, or else a row of offsets and then the rows of registers."""

    _fields_ = (
        ("landing", c_uint64),
        ("end", c_uint64),  # the position of the next entry
        ("target", c_uint64),  # the host address for a run of bytes, or the base of the offsets
        ("length", c_uint64),
        ("transfer", c_uint64),  # for rows: the routine that stores them
        ("wave", c_uint64),
        ("mask", c_uint64),
        ("rows", c_uint64),
    )


def data_of(copy: StructView) -> U64:
    return copy.at + sizeof(Copy)


def _entry(code: FunctionBuilder, cluster: StructView, position: U64) -> StructView:
    return StructView(code, Copy, StructView(code, Worker, cluster.worker).copies + (position & _RING_BYTES - 1))


def queue_copy(code: FunctionBuilder, wave: StructView, length: U64) -> StructView:
    """A new entry with room for so much data. It lands with the copy that was last issued."""
    cluster = StructView(code, Cluster, wave.cluster)
    size = sizeof(Copy) + (length + 63 & -64)
    with code.forever() as has_room:
        code.go_if(cluster.queue_end + size - cluster.queue_start <= _RING_BYTES, has_room, likely=True)
        code.call(land_copies(), cluster.at, cluster.next_landing)
    copy, landing = _entry(code, cluster, cluster.queue_end), cluster.last_landing
    cluster.queue_end = copy.end = cluster.queue_end + size
    copy.landing, copy.length, copy.transfer = landing, length, 0
    cluster.next_landing, cluster.stop_at = cluster.next_landing.min(landing), cluster.stop_at.min(landing)
    return copy


def land_all(code: FunctionBuilder, cluster: StructView) -> None:
    with code.when(cluster.next_landing != FOREVER, likely=False):
        code.call(land_copies(), cluster.at, U64(FOREVER))


@cache
def land_copies() -> Routine:
    """(cluster, time): write to LDS the copies that land by then."""
    code = FunctionBuilder(2)
    cluster, until = StructView(code, Cluster, code.parameters[0]), code.parameters[1]
    with code.forever() as done:
        copy = _entry(code, cluster, cluster.queue_start)
        with code.when(cluster.queue_start == cluster.queue_end):
            cluster.queue_start = cluster.queue_end = 0  # the start of the ring is likeliest to be in the host's cache
            code.go_to(done)
        code.go_if(copy.landing > until, done)
        cluster.queue_start = copy.end
        with code.when(copy.transfer != 0):
            code.call(copy.transfer, copy.wave, copy.target, data_of(copy), U64(0), copy.mask, copy.rows)
        with code.when(copy.transfer == 0):
            code.copy(copy.target, data_of(copy), copy.length)
    first = _entry(code, cluster, cluster.queue_start)
    cluster.next_landing = select(cluster.queue_end == 0, U64(FOREVER), first.landing)
    cluster.stop_at = cluster.next_landing.min(cluster.hold_at)
    code.leave()
    return code.finish()
