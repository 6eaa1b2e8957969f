"""Faults that are findings only if a replay bears them out: bad reads, and writes that may be replicas of one value.

A check hands each one over as a cause, with marks that name its bytes. `verdicts` judges them once the launch is over.
"""

from typing import NamedTuple

from wavetank.checks.dynamic.state import Fault
from wavetank.engine.events.format import Event
from wavetank.engine.replay.marks import CLIPPED_LANES, LINE_BITS, WIDEST_ACCESS, Mark
from wavetank.observers.compiled import inline_jit, low_bits, noinline_jit
from wavetank.support.records import I32, I64, Array, Record, zeros
from wavetank.support.sparse_array import lazy_zeros

# What is in doubt: whether a read's value is used, or whether two writes with such bits have the same inputs.
USE, SAME_BITS, OTHER_BITS = 0, 1, 2
# Or whether lanes of one store have from the same inputs their data; their one address; or either of them.
SAME_TERMS, SAME_ITEM, SAME_ITEM_OR_TERMS = 3, 4, 5
_MOST_MARKS, _MOST_CAUSES, _BUCKETS = 1 << 21, 1 << 16, 1 << 8
_SAMPLED_EXECUTIONS = 16  # of SAME_BITS, where this launch's result is not at stake
_SAMPLED_STORES = 1024  # of those whose lanes are in doubt
_MOST_PATTERNS = 64


class Cause(Record):
    """A site's faults that have one problem and one other site."""

    number: I32  # from 1
    site: I32
    problem: I32
    doubt: I32
    other_site: I32
    next: I32  # in its bucket
    marks: I64
    shared: I64  # of its fault's count: executions that another cause has counted already
    is_certain: bool  # it cannot be put to a replay, or a replay has borne it out
    is_cleared: bool
    fault: Fault


class Tally(Record):
    causes: I64
    marks: I64
    patterns: I64
    last_time: I64


class Suspects(NamedTuple):
    tally: Array[Tally]  # one record
    buckets: Array[int]
    causes: Array[Cause]
    marks: Array[Mark]  # those of two writes are next to each other
    patterns: Array[Mark]  # the accesses that `mark_bytes` is to name, with no bytes yet


def new_suspects() -> Suspects:
    causes, marks = lazy_zeros(_MOST_CAUSES + 1, Cause.DTYPE), lazy_zeros(_MOST_MARKS, Mark.DTYPE)
    return Suspects(zeros(Tally, 1), zeros(int, _BUCKETS), causes, marks, zeros(Mark, _MOST_PATTERNS))


@noinline_jit
def _find_cause(
    tally: Tally, buckets: Array[int], causes: Array[Cause], site: int, problem: int, other_site: int, doubt: int
) -> int:
    bucket = (site * 31 + other_site) & _BUCKETS - 1
    number = buckets[bucket]
    while number:
        cause = causes[number]
        if cause.site == site and cause.problem == problem and cause.other_site == other_site and cause.doubt == doubt:
            return number
        number = cause.next
    if tally.causes == _MOST_CAUSES:
        causes[_MOST_CAUSES].is_certain = True
        return _MOST_CAUSES
    tally.causes += 1
    cause = causes[tally.causes]
    cause.site, cause.problem, cause.other_site, cause.doubt = site, problem, other_site, doubt
    cause.number, cause.next, buckets[bucket] = tally.causes, buckets[bucket], tally.causes
    return tally.causes


@inline_jit
def cause_of(suspects: Suspects, site: int, problem: int, other_site: int, doubt: int = USE) -> Cause:
    """Its `fault` is to be filled in as one of the context's would be."""
    tally, buckets, causes, _, _ = suspects
    return causes[_find_cause(tally[0], buckets, causes, site, problem, other_site, doubt)]


@inline_jit
def share_count(suspects: Suspects, cause: Cause, time: int) -> None:
    """Before counting a fault, where one execution can have several causes."""
    cause.shared += cause.fault.last_time != time and suspects.tally[0].last_time == time
    suspects.tally[0].last_time = time


@inline_jit
def needs_proof(cause: Cause) -> bool:
    """Whether it is a finding only if a replay convicts it. The others are, unless one clears them."""
    return cause.doubt != USE and cause.doubt != OTHER_BITS


@inline_jit
def wants_marks(cause: Cause) -> bool:
    most = _SAMPLED_EXECUTIONS if cause.doubt == SAME_BITS else _SAMPLED_STORES
    return not cause.is_certain and (not needs_proof(cause) or cause.fault.count <= most)


@inline_jit
def add_pattern(suspects: Suspects, cause: Cause, workgroup: int, wave: int, after: int, until: int) -> None:
    if suspects.tally[0].patterns < _MOST_PATTERNS:
        pattern = suspects.patterns[suspects.tally[0].patterns]
        pattern.cause, pattern.workgroup, pattern.wave = cause.number, workgroup, wave
        pattern.after, pattern.until = after, until
        suspects.tally[0].patterns += 1


@noinline_jit
def _mark_line(
    tally: Tally, causes: Array[Cause], marks: Array[Mark], patterns: Array[Mark], line: int, bits: int
) -> None:
    start = tally.marks - tally.patterns
    for number in range(tally.patterns):
        pattern = patterns[number]
        cause = causes[pattern.cause]
        if cause.doubt == USE and start >= 0:  # most often, the lane before was in the same line
            last = marks[start + number]
            is_alike = last.line == line and last.cause == pattern.cause and last.until == pattern.until
            if is_alike and last.wave == pattern.wave and last.workgroup == pattern.workgroup:
                last.bytes |= bits
                continue
        if tally.marks + tally.patterns - number > _MOST_MARKS:
            for rest in range(number, tally.patterns):
                causes[patterns[rest].cause].is_certain |= not needs_proof(causes[patterns[rest].cause])
            return
        pattern.line, pattern.bytes = line, bits
        marks[tally.marks] = pattern
        tally.marks += 1
        cause.marks += 1


@inline_jit
def mark_bytes(suspects: Suspects, address: int, bits: int) -> None:
    """For each pattern, mark the bytes from an address on that have a bit set."""
    tally, _, causes, marks, patterns = suspects
    line, within = address >> LINE_BITS, address & WIDEST_ACCESS - 1
    for step in range(2 if within else 1):
        part = (bits >> WIDEST_ACCESS - within) & low_bits(within) if step else bits << within
        if part:
            _mark_line(tally[0], causes, marks, patterns, line + step, part)


@inline_jit
def suspect_bytes(suspects: Suspects, cause: Cause, event: Event, time: int, address: int, size: int) -> None:
    """The event's read is a fault if these of its bytes are used."""
    cause.is_certain |= event.size > WIDEST_ACCESS
    if wants_marks(cause):
        add_pattern(suspects, cause, event.workgroup, event.wave, time - 1, time)
        mark_bytes(suspects, address, low_bits(size))
        suspects.tally[0].patterns = 0


@inline_jit
def suspect_clipped(suspects: Suspects, cause: Cause, event: Event, time: int, lanes: int) -> None:
    """The instruction's read is a fault if the zeros that its descriptor gave these lanes are used."""
    if wants_marks(cause):
        add_pattern(suspects, cause, event.workgroup, event.wave, time - 1, time)
        _mark_line(suspects.tally[0], suspects.causes, suspects.marks, suspects.patterns, CLIPPED_LANES, lanes)
        suspects.tally[0].patterns = 0
