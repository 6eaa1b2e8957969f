"""Vector registers that code names and its kernel's descriptor does not declare, by mistake or as VGPRs past AGPR 0.

A wave starts with only the declared ones reset. So a block that names others begins with a handler which resets those,
once for each wave. Otherwise they would hold what earlier launches left in the arena.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from wavetank.binary.descriptor import Descriptor
from wavetank.engine.lowering import control
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.lowering.handlers import Handlers
from wavetank.isa import File, Instruction
from wavetank.isa.effects import is_indexed
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.linker import Routine
from wavetank.jit.request_cache import routine_name
from wavetank.jit.structs import StructView
from wavetank.semantics.values import U32, U64, select
from wavetank.target import Feature, Target


class Declared(NamedTuple):
    vgprs: int
    agprs: int
    allocated: int  # the VGPRs that an index can reach

    @classmethod
    def by(cls, descriptor: Descriptor, target: Target) -> "Declared":
        vgprs, allocated = descriptor.accum_offset or descriptor.vgprs, descriptor.vgprs
        return cls(min(vgprs, target.vgprs_per_wave), min(descriptor.agprs, 256), min(allocated, target.vgprs_per_wave))


def bytes_named(block: Iterable[tuple[Instruction, Handlers]], declared: Declared) -> list[int] | None:
    """Of VGPRs and of AGPRs, as the fields of `reset_handler`. None if all are declared."""
    vgprs, agprs, vector, accumulator = declared.vgprs, declared.agprs, File.VECTOR, File.ACCUMULATOR
    for instruction, handlers in block:
        for part in (instruction, instruction.dual) if instruction.dual else (instruction,):
            for operand in part.destinations + part.sources:
                if operand.file is vector and operand.index + operand.dwords > vgprs:
                    vgprs = operand.index + operand.dwords
                elif operand.file is accumulator and operand.index + operand.dwords > agprs:
                    agprs = operand.index + operand.dwords
        if vgprs < declared.allocated and (handlers.setting.mode.indexed_slots or is_indexed(instruction)):
            vgprs = declared.allocated
    if (vgprs, agprs) == declared[:2]:
        return None
    target, row = handlers.setting.target, 4 * handlers.setting.wave_size
    if target.has(Feature.ACCUMULATORS):  # whose rows come next
        vgprs = min(vgprs, target.vgprs_per_wave)
    return [vgprs * row, agprs * row]


@cache
def reset_handler(wave_size: int) -> str:
    return routine_name(f"reset undeclared registers {wave_size}", lambda: _reset_handler(wave_size))


def _reset_handler(wave_size: int) -> Routine:
    code, wave, record = control.new_handler()
    for number, file in enumerate((File.VECTOR, File.ACCUMULATOR)):
        start, end = control.bytes_in_use(code, wave, file), code.load(U32, record.fields + 4 * number).to(U64)
        with code.when(end > start, likely=False):
            code.store(wave.undeclared_ends + 4 * number, end.to(U32))
            _reset(code, control.launch_of(code, wave), wave.at + register_offset(file, 0, wave_size), start, end)
    control.run_next_record(code, wave, record)
    return code.finish()


def _reset(code: FunctionBuilder, launch: StructView, rows: U64, start: U64, end: U64) -> None:
    """To zeros in every plane, except that the shadows say that nothing wrote them, unless this is a replay."""
    with code.repeat(launch.slot_stride, select(launch.to_shadow != 0, launch.to_shadow, launch.slot_stride)) as plane:
        code.clear(rows + start + plane, end - start)
    with code.when((launch.to_shadow != 0) & (launch.marks == 0)):
        code.fill(rows + start + launch.to_shadow, end - start, 0xFF)
