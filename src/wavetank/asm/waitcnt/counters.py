"""Wait counters: what an instruction leaves in flight, and what a wait proves complete.

One rule covers every generation. An operation joins a queue on each counter that it increments. Its *age* there is
the number of operations that have since joined the same queue, or always 0 if the queue is unordered. Those younger
operations cannot finish first, so a wait for the value n proves complete every operation whose age is at least n.
Hardware stalls rather than let a counter overflow, so an age of `Counter.largest` proves it with no wait at all.
"""

from collections.abc import Mapping
from enum import IntEnum, IntFlag
from functools import cache
from typing import NamedTuple

from wavetank.isa import NULL, Encoding, Instruction
from wavetank.isa.effects import effects
from wavetank.isa.immediate_text import waitcnt_fields
from wavetank.isa.memo import by_encoding
from wavetank.isa.properties import Unit
from wavetank.isa.register_sets import whole
from wavetank.target import Feature, Target


class Counter(NamedTuple):
    name: str
    largest: int


class Traffic(IntEnum):
    """The kinds of operation that counters tell apart, on one target or another."""

    LOAD = 0  # atomics that return a value too
    STORE = 1  # and atomics that do not
    LDS = 2
    SCALAR = 3  # scalar memory, messages and barrier replies
    FLAT_GLOBAL = 4  # the two parts of a flat access
    FLAT_LDS = 5
    CACHE = 6  # invalidation and write-back
    ASYNC_LOAD = 7
    ASYNC_STORE = 8
    TENSOR = 9


class Queue(NamedTuple):
    number: int  # its place in `queues(target)`
    counter: Counter
    ordered: bool  # the counter falls in issue order
    writes_in_order: bool  # so do registers change, and one load may overwrite another's destination with no wait


class Access(IntFlag):
    NONE = 0
    READS_LDS = 1
    WRITES_LDS = 2
    READS_GLOBAL = 4  # scratch too
    WRITES_GLOBAL = 8


class Operation(NamedTuple):
    """What stays in flight after an instruction issues. It is complete once it is so in each of its queues."""

    queues: tuple[Queue, ...]
    registers: int  # the mask of those that it has yet to write; its sources are free at once
    access: Access


Waits = Mapping[Counter, int]  # the value that each counter must fall to

_TRANSLATIONS = Counter("xcnt", 63)  # it guards an access's sources against replay, where page faults are retried
_CACHE_CONTROLS = ("buffer_inv", "buffer_wb", "buffer_gl", "global_inv", "global_wb")
_SCALAR_REPLIES = ("s_sendmsg", "s_get_barrier_state", "s_barrier_signal_isfirst", "s_barrier_leave")
_LANE_EXCHANGES = ("ds_swizzle", "ds_permute", "ds_bpermute", "ds_nop", "ds_gws")
_BOTH_LDS = Access.READS_LDS | Access.WRITES_LDS


@cache
def _queue_by_traffic(target: Target) -> dict[Traffic, Queue]:
    """Traffic that has no entry shares the queue of the nearest ordinary kind."""
    found: dict[Traffic, Queue] = {}

    def add(traffic: Traffic, counter: Counter, *, ordered: bool = True, writes_in_order: bool = True) -> None:
        found[traffic] = Queue(len(found), counter, ordered, ordered and writes_in_order)

    if target.generation >= 12:
        add(Traffic.LOAD, Counter("loadcnt", 63), writes_in_order=False)
        add(Traffic.STORE, Counter("storecnt", 63))
        add(Traffic.LDS, Counter("dscnt", 63))
        add(Traffic.SCALAR, Counter("kmcnt", 31), ordered=False)
        if target.has(Feature.ASYNC_COPIES):
            add(Traffic.ASYNC_LOAD, Counter("asynccnt", 63))
            add(Traffic.ASYNC_STORE, Counter("asynccnt", 63))
            add(Traffic.TENSOR, Counter("tensorcnt", 63))
        return found
    vector, shared = (Counter(name, (1 << waitcnt_fields(target)[name].width) - 1) for name in ("vmcnt", "lgkmcnt"))
    add(Traffic.LOAD, vector)
    add(Traffic.LDS, shared)
    add(Traffic.SCALAR, shared, ordered=False)
    add(Traffic.CACHE, vector, ordered=False)
    if target.generation == 11:
        add(Traffic.STORE, Counter("vscnt", 63))
    else:
        add(Traffic.FLAT_GLOBAL, vector, ordered=False)
        add(Traffic.FLAT_LDS, shared, ordered=False)
    return found


@cache
def queues(target: Target) -> tuple[Queue, ...]:
    return tuple(_queue_by_traffic(target).values())


@cache
def counters(target: Target) -> Mapping[str, Counter]:
    """By name. Those that only graphics uses are left out."""
    found = {queue.counter.name: queue.counter for queue in queues(target)}
    return found | {_TRANSLATIONS.name: _TRANSLATIONS} if target.has(Feature.TRANSLATION_COUNTER) else found


def queue_for(traffic: Traffic, target: Target) -> Queue:
    """For LOAD, STORE, LDS or SCALAR on any target, and for the other kinds where they have a queue of their own."""
    by_traffic = _queue_by_traffic(target)
    return by_traffic[Traffic.LOAD if traffic is Traffic.STORE and traffic not in by_traffic else traffic]


@by_encoding
def operation(instruction: Instruction, target: Target, wave_size: int) -> Operation | None:
    """None for an instruction that no counter follows."""
    found, mnemonic = effects(instruction, target, wave_size), instruction.mnemonic
    if "prefetch" in mnemonic or mnemonic.startswith(("s_atc_probe", "tensor_save", "tensor_stop")):
        return None
    if found.unit is Unit.GLOBAL:
        traffic, access = _vector_traffic(instruction, target)
    elif mnemonic.startswith("ds_atomic_async"):
        traffic, access = [Traffic.ASYNC_LOAD], Access.NONE
    elif found.unit is Unit.LDS:
        traffic = [Traffic.SCALAR if instruction.modifier("gds") else Traffic.LDS]
        access = Access.NONE if mnemonic.startswith(_LANE_EXCHANGES) else _direction(mnemonic) & _BOTH_LDS
    elif found.unit is Unit.SCALAR_MEMORY:
        traffic = [Traffic.SCALAR]
        access = _direction(mnemonic) & ~_BOTH_LDS if instruction.operand("sbase") else Access.NONE
    elif mnemonic.startswith(_SCALAR_REPLIES):
        traffic, access = [Traffic.SCALAR], Access.NONE
    else:
        return None
    return Operation(tuple(queue_for(each, target) for each in traffic), found.writes, access)


def awaited_registers(instruction: Instruction, target: Target, wave_size: int) -> tuple[int, int]:
    """Those that it reads and those that it writes, as far as loads in flight are concerned.

    A load into half a register can disturb the other half for a vector instruction. No manual says so, but LLVM
    works around it as a fault of the hardware.
    """
    found = effects(instruction, target, wave_size)
    if found.unit in (Unit.VECTOR, Unit.TRANSCENDENTAL):
        return whole(found.reads), whole(found.writes)
    return found.reads, found.writes


def _direction(mnemonic: str) -> Access:
    """Whether it reads, writes or updates, said of both kinds of memory."""
    words = mnemonic.split("_")
    if {"load", "read", "read2", "read2st64"}.intersection(words):
        return Access.READS_LDS | Access.READS_GLOBAL
    if {"store", "write", "write2", "write2st64"}.intersection(words):
        return Access.WRITES_LDS | Access.WRITES_GLOBAL
    return ~Access.NONE


def _vector_traffic(instruction: Instruction, target: Target) -> tuple[list[Traffic], Access]:
    mnemonic, available = instruction.mnemonic, _queue_by_traffic(target)
    if mnemonic.startswith(_CACHE_CONTROLS):
        ordinary = Traffic.STORE if "_wb" in mnemonic else Traffic.LOAD
        return [Traffic.CACHE if Traffic.CACHE in available else ordinary], Access.NONE
    access = _direction(mnemonic)
    loads = not access & Access.WRITES_GLOBAL
    ordinary = Traffic.LOAD if loads or instruction.destinations else Traffic.STORE
    if "_lds" in mnemonic or instruction.modifier("lds"):
        if "_async_" in mnemonic:
            ordinary = Traffic.ASYNC_LOAD if loads else Traffic.ASYNC_STORE
        copy = Access.READS_GLOBAL | Access.WRITES_LDS if loads else Access.READS_LDS | Access.WRITES_GLOBAL
        return [Traffic.TENSOR if instruction.encoding is Encoding.TENSOR else ordinary], copy
    if instruction.encoding is not Encoding.FLAT:
        return [ordinary], access & ~_BOTH_LDS
    return [Traffic.FLAT_GLOBAL, Traffic.FLAT_LDS] if Traffic.FLAT_LDS in available else [ordinary, Traffic.LDS], access


def is_wait(instruction: Instruction) -> bool:
    """Whether waiting on memory counters is all that it does."""
    mnemonic = instruction.mnemonic
    return mnemonic.startswith("s_wait") and mnemonic.endswith("cnt")


def waits_until_idle(instruction: Instruction, target: Target) -> bool:
    """For memory and the ALUs alike. Where s_waitcnt has outlived its counters, it does so whatever its operand."""
    mnemonic = instruction.mnemonic
    return mnemonic == "s_wait_idle" or (mnemonic == "s_waitcnt" and "vmcnt" not in counters(target))


def waits_of(instruction: Instruction, target: Target) -> Waits:
    """What an instruction waits for before the next one issues. Barriers wait for nothing."""
    mnemonic = instruction.mnemonic
    if not mnemonic.startswith(("s_wait", "s_endpgm")):
        return {}
    known = counters(target)
    if mnemonic.startswith("s_endpgm") or waits_until_idle(instruction, target):
        return dict.fromkeys(known.values(), 0)
    if not is_wait(instruction):
        return {}
    *registers, value = (operand.index for operand in instruction.sources)
    names = mnemonic.split("_")[2:]
    if registers not in ([], [NULL]):
        return {}  # the register is added to the count
    if not names:
        values = {name: field.read(value) for name, field in waitcnt_fields(target).items()}
    else:
        values = {name: value >> 8 * place for place, name in enumerate(reversed(names))}
    limited = {known[name]: count & known[name].largest for name, count in values.items() if name in known}
    return {counter: count for counter, count in limited.items() if count < counter.largest}


def wait_text(waits: Waits, target: Target) -> list[str]:
    """The fewest instructions that wait for these values."""
    values = {name: waits[counter] for name, counter in counters(target).items() if counter in waits}
    if target.generation < 12:
        stores = [f"s_waitcnt_vscnt null, {values.pop('vscnt'):#x}"] if "vscnt" in values else []
        parts = " ".join(f"{name}({count})" for name, count in values.items())
        return [f"s_waitcnt {parts}", *stores] if parts else stores
    lines = []
    for name in ("loadcnt", "storecnt"):
        if name in values and "dscnt" in values:
            lines.append(f"s_wait_{name}_dscnt {values.pop(name) << 8 | values.pop('dscnt'):#x}")
    return lines + [f"s_wait_{name} {count:#x}" for name, count in values.items()]
