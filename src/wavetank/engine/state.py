"""The structures that a launch runs on. Fields that hold host addresses are c_uint64."""

from ctypes import Structure, c_int32, c_uint32, c_uint64, sizeof
from enum import IntEnum
from typing import TypeVar

from wavetank.isa.properties import ExecutionUnit
from wavetank.semantics.values import U32, U64

SCALAR_REGISTERS = 128
ACCUMULATOR_ROW = 256
REGISTER_BYTES = 128 * 1024  # 256 VGPRs and 256 AGPRs of 64 lanes, or 1,024 VGPRs of 32
SPARE_ROWS = 64  # past the file: what an index out of range writes, and slack for wide operands

REGION_BUCKETS = 256
BLOCK_BUCKETS = 4096
RECORD_FIELDS = 12
ACCESS_HISTORY, GATHER_HISTORY = 64, 32
WANTED_LINES, LONGEST_BURST = 1024, 16
BARRIERS_PER_WORKGROUP = 18
LARGEST_CLUSTER = 16
COPY_COUNTERS = 2
COUNTER_DEPTH = 64
PACE_SLACK = 16  # waves that are this close in time go in any order
# Clearing only the registers that its last wave wrote keeps a short wave's slot small in the host's cache.
DIRTY_ROWS, ALL_DIRTY = 63, 1 << 63
UNTRACKED_SGPRS = range(48, 96)  # they start as zeros, and writing one makes all dirty
FOREVER = 1 << 62  # as a time
TILE_ROWS_PER_HEARTBEAT = 1 << 20  # one tensor instruction can take as long as a million others


class Status(IntEnum):
    """Why native code returned."""

    # From a handler to the scheduler.
    OUT_OF_BUDGET = 0
    ENDED = 1
    PAUSED = 2
    # From either, to Python.
    UNKNOWN_BLOCK = 3
    STOPPED = 4
    BAD_ACCESS = 5
    # From the scheduler to Python.
    UNTRANSLATED = 6
    HOT = 7
    DEADLOCK = 8
    HEARTBEAT = 9
    DONE = 10
    # From a handler to Python, which lets the wave go on.
    INTERRUPT = 11
    # From an observed launch's scheduler.
    BATCH_DUE = 12
    # From the scheduler, which has taken its clusters as far as its Stage lets them go.
    STAGE_OVER = 13
    # From a brief handler, when the complete one could not be built.
    UNBUILT = 20


class Stage(IntEnum):
    """Workgroups that a GPU would hold together go through these together."""

    OPENING = 0  # what they do before their first loads return
    WORKING = 1  # up to the atomics of a workgroup that stored long before
    FREE = 2


class AccessFault(IntEnum):
    READ = 1
    WRITE = 2
    MISALIGNED = 3
    PRIVATE = 4
    NO_LDS = 5


class HandlerRecord(Structure):
    """One step of translated code. A block's records are consecutive, and each handler calls the next one's."""

    _fields_ = (
        ("handler", c_uint64),
        ("address", c_uint32),  # of the instruction, within the code object
        ("count", c_int32),  # in a block's first record: the instructions in the block
        ("fields", c_uint32 * RECORD_FIELDS),  # register offsets and constants
    )


# A block's last record has few operands, so its fields also hold the addresses of the LinkedBlocks that may follow.
TAKEN_OFFSET = sizeof(HandlerRecord) - 16
FOLLOWING_OFFSET = sizeof(HandlerRecord) - 8


class LinkedBlock(Structure):
    """Straight-line code from one address, for one mode."""

    _fields_ = (
        ("first", c_uint64),  # a HandlerRecord
        ("address", c_uint64),
        ("mode", c_uint64),
        ("chain", c_uint64),  # the next LinkedBlock in its bucket
        ("tracks_writes", c_uint64),  # 1 if its code keeps a wave's `dirty` up to date
        ("padding", c_uint64 * 3),  # keeps the counter off the line that every thread reads
        ("samples_until_hot", c_int32),
    )


class Region(Structure):
    """Device addresses that map onto host memory."""

    _fields_ = (
        ("start", c_uint64),
        ("end", c_uint64),
        ("writable_end", c_uint64),  # equal to start if it is read-only
        ("to_host", c_uint64),  # what to add to a device address
        ("chain", c_uint64),  # the next Region in its bucket
    )


class WaveState(Structure):
    """Followed, at VECTOR_OFFSET, by the vector registers: one row of lanes each."""

    _fields_ = (
        ("scalars", c_uint32 * (SCALAR_REGISTERS + 16)),  # the spare ones take writes that go nowhere
        # From here to `waves`, all start as zeros. What each turn touches comes first, to share lines of the cache.
        ("scc", c_uint32),
        ("budget", c_int32),  # instructions left before it yields
        ("set_aside", c_int32),  # budget that it gave up, so as to yield sooner
        ("polls", c_uint32),
        ("ended", c_uint32),
        ("waiting_since", c_uint32),  # how often the barrier that it waits at had been passed
        ("waiting_at", c_uint64),  # a Barrier, or 0
        ("block", c_uint64),  # where it resumes, unless it is at a checkpoint
        ("checkpoint", c_uint64),  # the HandlerRecord at which it has paused
        ("dirty", c_uint64),  # a bit for each VGPR that it may have written, or ALL_DIRTY
        ("ticks", c_uint64),  # its count for `clock`, up to the start of its turn
        # Its pace, in the time of `checkpoints`.
        ("due", c_uint64),  # how far the other waves must get before it makes the access that follows its checkpoint
        ("time", c_uint64),  # of that access
        ("clock", c_uint64),  # its time, and its budget while it runs
        ("since", c_uint64),  # when it last passed a barrier
        ("ready", c_uint64),  # when its accesses to global memory will be done
        ("awaited", c_uint64),  # the latest landing that it has waited for
        ("issued", c_uint32 * COPY_COUNTERS),  # operations on each counter, since its first copy to LDS
        ("is_accumulating", c_uint32),  # the access is an atomic which waits for Stage.FREE
        ("joined", c_uint32),
        ("signalled", c_uint32),  # the pass of the workgroup's barrier that it last arrived for, counted from 1
        ("barriers_seen", c_uint32 * 3),  # how often it has passed the workgroup's, the cluster's and the joined one
        ("undeclared_ends", c_uint32 * 2),  # in bytes: how far its VGPRs and its AGPRs have been reset since it started
        ("instruction", c_uint32),  # the one that a return or an access is about
        ("padding", c_uint32),
        ("waves", c_uint32),  # in its workgroup
        ("lds_size", c_uint32),
        ("lds", c_uint64),
        ("regions", c_uint64),
        ("launch_data", c_uint64),  # the host address of the packet and the arguments
        ("launch_data_limit", c_uint64),  # any scalar load that starts at a lower offset lies within those
        ("cluster", c_uint64),
        ("barriers", c_uint64),  # its workgroup's
        ("worker", c_uint64),
        ("number", c_uint32),
        ("in_cluster", c_uint32),
        ("workgroup_in_cluster", c_uint32),
        ("index_in_cluster", c_uint32),  # among all its waves
        ("named_barriers", c_uint32),
        ("grid_goal", c_uint64),  # while it waits at the grid's barrier: the count of arrivals that ends the wait
        ("scratch_size", c_uint32),  # per lane
        ("scratch_cleared", c_uint32),  # of that. The rest is cleared as accesses reach it.
        ("scratch", c_uint64),  # laid out like registers: a row of lanes for each dword
        ("blocks", c_uint64),
        ("image", c_uint64),  # the device address of the code object
        ("last_addresses", c_uint32 * ACCESS_HISTORY),  # by instruction, for prefetching
        ("last_gathers", c_uint32 * GATHER_HISTORY),  # likewise, for narrow loads whose lanes are not adjacent
        ("tolerant", c_uint32),  # out-of-bounds accesses are dropped
        # Only in an observed launch.
        ("lds_asked", c_uint32),  # the size before rounding
        ("site", c_uint32),
        ("workgroup", c_uint32),
        ("slot", c_uint32),
        ("global_shadows", c_uint32),  # whether any global memory may be undefined
        ("conflict_spaces", c_uint32),  # a bit for each Space in which lanes of one store must agree
        ("is_terse", c_uint32),  # one event may announce several instructions
        ("is_screened", c_uint32),
        ("has_summary", c_uint32),  # 0 if it says nothing: every register is unsure, and none is stale
        ("has_stale", c_uint32),
        ("join", c_uint32),  # the instruction at which the sides of an undefined branch meet
        ("join_origin", c_uint32),
        ("join_registers", c_uint64),  # the list of those that are undefined from then on
        ("log", c_uint64),
        ("to_shadow", c_uint64),  # from anything in its Cluster's slot to its shadow, and from there to its origin
        # What Python needs to know about a return.
        ("reason", c_uint32),
        ("lane", c_uint32),
        ("size", c_uint32),
        ("address", c_uint64),
        ("mode", c_uint64),
        ("landings", c_uint64 * (COPY_COUNTERS * COUNTER_DEPTH)),  # of the last copy up to each recent operation
    )


VECTOR_OFFSET = 2048 + 384
assert sizeof(WaveState) <= VECTOR_OFFSET


class Barrier(Structure):
    _fields_ = (
        ("members", c_uint32),
        ("arrived", c_uint32),
        ("passed", c_uint32),
        ("last_arrival", c_uint64),
        ("opened_at", c_uint64),
    )


class Cluster(Structure):
    """What is scheduled as one: a cluster, which is mostly of one workgroup. Its waves, LDS and scratch follow."""

    _fields_ = (
        ("x", c_uint32),
        ("y", c_uint32),
        ("z", c_uint32),
        ("next_wave", c_uint32),  # the round-robin index
        ("skipped_waves", c_uint32),  # since one could run
        ("time_slice", c_int32),  # instructions left before it yields to other clusters
        ("horizon", c_uint64),  # waves that are due later than this wait
        ("stop_at", c_uint64),  # the earlier of the next two: from then on, checkpoints return to the scheduler
        ("hold_at", c_uint64),  # the end of Stage.OPENING; 0 in a shuffled launch
        ("next_landing", c_uint64),
        ("last_landing", c_uint64),
        ("queue_start", c_uint64),  # positions in the queue of copies
        ("queue_end", c_uint64),
        ("first_store", c_uint64),  # when a wave first stored to global memory
        ("may_hold", c_uint32),
        ("has_had_turn", c_uint32),  # one of its waves has, and the next is yet to be chosen
        ("rarities", c_uint32),  # in a shuffled launch: how seldom waves change, copies land and it gives way
        ("has_undefined_lds", c_uint32),  # in a screened launch: 0 while its shadows are all zeros
        ("worker", c_uint64),
        ("barrier", Barrier),  # its members are the workgroups that have not ended
        ("workgroup_barriers", Barrier * (BARRIERS_PER_WORKGROUP * LARGEST_CLUSTER)),
    )


WAVES_OFFSET = -(-sizeof(Cluster) // 64) * 64


class Launch(Structure):
    _fields_ = (
        ("next_cluster", c_uint64),
        ("grid_arrivals", c_uint64),
        ("padding", c_uint64 * 14),  # threads fight over the line above
        ("clusters", c_uint64),
        ("cluster_step", c_uint64),  # above 1 where only a selection of the grid runs
        ("capacity", c_uint64),  # the most that a Worker's can grow to
        ("patience", c_uint64),  # it does once no Cluster has started for this many instructions
        ("claim", c_uint64),  # how many Clusters a thread takes at once
        ("grid_x", c_uint64),
        ("grid_y", c_uint64),
        ("edge", c_uint64 * 3),  # the x, y and z at which clusters are cut short; past the grid if none is
        ("cluster_shape", c_uint64 * 3),
        ("workgroups", c_uint64),  # in a Cluster
        ("waves_per_workgroup", c_uint64),
        ("waves", c_uint64),  # in a Cluster
        ("named_barriers", c_uint64),
        ("wave_stride", c_uint64),
        ("slot_stride", c_uint64),
        ("lds_offset", c_uint64),
        ("lds_size", c_uint64),
        ("scratch_offset", c_uint64),
        ("scratch_size", c_uint64),  # per lane
        ("register_bytes", c_uint64),  # per wave, of the vector registers that the kernel declares
        ("accumulator_bytes", c_uint64),
        ("templates", c_uint64),  # the rows of abi.WaveTemplates
        ("id_bytes", c_uint64),  # of the rows of work-item ids in each
        ("id_offsets", c_uint64 * 4),  # where in a WaveState to put the workgroup's x, y, z, and z << 16 | y
        ("entry", c_uint64),
        ("regions", c_uint64),
        ("blocks", c_uint64),
        ("image", c_uint64),
        ("horizon", c_uint64),  # a Cluster's, as it starts
        ("hold_at", c_uint64),
        ("clock", c_uint64),  # the address of the counter that waves read as time
        ("own_clock", c_uint64),  # that counter, in a replay and in the debugger
        # Only in a shuffled launch.
        ("order", c_uint64),  # a permutation of each whole window of clusters, and then one of those left over
        ("window", c_uint64),
        # Only in an observed launch.
        ("tolerant", c_uint32),
        ("to_shadow", c_uint64),  # 0 unless definedness is tracked
        ("summary", c_uint64),  # of a wave's registers as it starts
        ("is_terse", c_uint32),
        ("is_screened", c_uint32),
        ("global_shadows", c_uint32),
        ("lds_asked", c_uint32),
        ("conflict_spaces", c_uint32),
        ("ledgers", c_uint64 * 2),  # one for each plane of labels
        ("journal", c_uint64),  # 0 unless the launch may be replayed
        ("marks", c_uint64),  # 0 unless it is a replay
        ("shadow_regions", c_uint64),
        ("origin_regions", c_uint64),  # empty: global memory keeps no origins
    )


class Worker(Structure):
    """One host thread's share of a launch."""

    _fields_ = (
        ("launch", c_uint64),
        ("arena", c_uint64),
        ("slots", c_uint64),  # the addresses of its Clusters, resident ones first
        ("capacity", c_uint64),
        ("prepared", c_uint64),  # how many slots have been used so far
        ("resident", c_uint64),
        ("cursor", c_uint64),
        ("claimed", c_uint64),
        ("claimed_end", c_uint64),
        ("executed", c_uint64),
        ("admitted_at", c_uint64),  # `executed` when it last started a Cluster
        ("log", c_uint64),
        ("first_slot", c_uint64),  # for events: the number of its first wave
        ("wave", c_uint64),  # the one that a return is about
        ("budget", c_int32),  # instructions left in this sample interval
        ("stage", c_uint32),
        ("random", c_uint64),  # the generator's state, in a shuffled launch
        ("turn_started", c_uint64),  # `executed` when it last changed waves, in a timeless launch
        ("copies", c_uint64),  # the queue of copies to LDS
        ("tile_rows", c_uint64),  # moved since its last heartbeat
        ("mma_operands", c_uint64),  # the store of converted A and B operands
        ("wanted", c_uint64),  # how many addresses have been queued to be prefetched
        ("prefetched", c_uint64),
        ("wanted_lines", c_uint64 * (WANTED_LINES + LONGEST_BURST)),  # a ring, which a burst may overrun
        ("executed_by_unit", c_uint64 * len(ExecutionUnit)),  # only when asked for
        ("padding", c_uint64 * 8),
    )


_GOLDEN_RATIO = 0x9E3779B1
_Key = TypeVar("_Key", int, U32, U64)  # Python fills the hash tables, and native code searches them


def region_bucket(upper_dword: _Key) -> _Key:
    return (upper_dword * _GOLDEN_RATIO & 0xFFFFFFFF) >> 24


def block_bucket(address: _Key) -> _Key:
    return (address >> 2) & (BLOCK_BUCKETS - 1)
