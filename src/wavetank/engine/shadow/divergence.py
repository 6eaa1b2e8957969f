"""Branches that only skip arithmetic while no lane is on.

Compilers put one round each side of an `if`, and math libraries are full of those. An undefined EXEC is no fault there:
it makes what the skipped code would write undefined, just as it does when the code runs.
"""

from collections.abc import Callable
from functools import cache

from wavetank import isa
from wavetank.engine.lowering.control import run_next_record
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.state import HandlerRecord, WaveState
from wavetank.isa import File, Instruction, branch_target
from wavetank.isa.effects import effects
from wavetank.isa.properties import Flow, properties_of
from wavetank.isa.register_sets import EXEC_MASK, FIRST_VECTOR_ID, SCALARS
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.structs import StructView
from wavetank.semantics.lanes import lanes_of
from wavetank.semantics.values import EACH_LANE, U32, U64, UNSIGNED, select
from wavetank.target import Target

Fetch = Callable[[int], Instruction | None]
_LONGEST_REGION = 1024
_VECTORS, _SCALARS = 256, 128  # a bit for each fills a record's fields


def skipped_registers(branch: Instruction, at: Fetch, target: Target, wave_size: int) -> list[int] | None:
    """If the instruction is such a branch, the fields of a record for `undefine_skipped`."""
    label = branch_target(branch)
    if label is None or not effects(branch, target, wave_size).reads & EXEC_MASK:
        return None
    for start, join in ((branch.end, label), (label, branch.end)):
        writes = _written_between(start, join, at, target, wave_size)
        if writes is not None and not writes >> FIRST_VECTOR_ID + 2 * _VECTORS:
            vectors = sum(1 << number for number in range(_VECTORS) if writes >> FIRST_VECTOR_ID + 2 * number & 3)
            bits = vectors | (writes & SCALARS & ~EXEC_MASK) << _VECTORS
            return [bits >> first & 0xFFFFFFFF for first in range(0, _VECTORS + _SCALARS, 32)]
    return None


def _written_between(start: int, join: int, at: Fetch, target: Target, wave_size: int) -> int | None:
    """None unless only arithmetic lies on the way to the join, or to a copy of its write to EXEC."""
    restoring = at(join)
    while restoring and not effects(restoring, target, wave_size).writes & EXEC_MASK:
        restoring = at(restoring.end) if properties_of(restoring).flow is Flow.NEXT else None
    writes, seen, pending = 0, {join}, [start]
    while pending:
        if (address := pending.pop()) in seen:
            continue
        seen.add(address)
        instruction = at(address)
        if instruction is None or len(seen) > _LONGEST_REGION:
            return None
        if restoring and instruction.code == restoring.code:
            continue
        kind, found, label = (
            properties_of(instruction),
            effects(instruction, target, wave_size),
            branch_target(instruction),
        )
        leaves = kind.flow in (Flow.CALL, Flow.END) or (kind.flow is not Flow.NEXT and label is None)
        if leaves or kind.memory or kind.is_barrier or kind.is_message or found.indexed:
            return None
        writes |= found.writes
        pending += [] if label is None else [label]
        pending += [] if kind.flow is Flow.JUMP else [instruction.end]
    return writes


@cache
def undefine_skipped(wave_size: int) -> str:
    """The handler that takes the place of such a branch's ShadowTracker. A scalar register may hold a mask of lanes."""
    code = FunctionBuilder(2, wave_size)
    wave, record = StructView(code, WaveState, code.parameters[0]), StructView(code, HandlerRecord, code.parameters[1])
    to_shadow = wave.to_shadow
    exec_shadow = wave.scalars + 4 * isa.EXEC + to_shadow
    unsure = code.load(UNSIGNED[wave_size], exec_shadow)
    with code.when(unsure != 0, likely=False), code.repeat(_VECTORS + _SCALARS, 64) as first:
        origin = code.load(U32, exec_shadow + to_shadow + select(unsure.to(U32) != 0, U64(0), 4))
        with code.each_set_bit(code.load(U64, record.fields + (first >> 3))) as bit:
            number = first + bit
            with code.when(number < _VECTORS):
                row = wave.at + register_offset(File.VECTOR, 0, wave_size) + number * (4 * wave_size) + to_shadow
                code.store_row(row, select(lanes_of(unsure), U32(-1), fetch(U32, row, EACH_LANE)))
                code.store(row + to_shadow, origin)
            with code.when(number >= _VECTORS):
                shadow = wave.scalars + (number - _VECTORS) * 4 + to_shadow
                lanes = code.load(U32, exec_shadow + (number & wave_size // 32 - 1) * 4)
                with code.when(lanes != 0):
                    code.store(shadow, code.load(U32, shadow) | lanes)
                    code.store(shadow + to_shadow, origin)
    run_next_record(code, wave, record)
    return code.finish().load()
