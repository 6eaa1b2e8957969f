"""What each instruction counts as: under rocprof's names, and as arithmetic."""

from typing import NamedTuple

from wavetank.isa import Encoding, Instruction
from wavetank.isa.matrix import matrix_shape, type_width
from wavetank.isa.memo import by_encoding
from wavetank.isa.properties import Direction, ExecutionUnit, Flow, properties_of
from wavetank.target import Target

UNIT_NAMES = ("scalar", "scalar memory", "vector", "transcendental", "matrix", "LDS", "vector memory", "control")
VECTOR_UNITS = (ExecutionUnit.VECTOR, ExecutionUnit.TRANSCENDENTAL, ExecutionUnit.MATRIX)
ALWAYS_REPORTED = tuple(
    f"SQ_INSTS{suffix}"
    for suffix in ("", "_VALU", "_MFMA", "_SALU", "_SMEM", "_VMEM", "_VMEM_RD", "_VMEM_WR", "_FLAT", "_LDS", "_BRANCH")
)
_OPERATIONS_PER_MOP = 512
_BY_UNIT = {
    ExecutionUnit.SCALAR: "_SALU",
    ExecutionUnit.SCALAR_MEMORY: "_SMEM",
    ExecutionUnit.LDS: "_LDS",
    ExecutionUnit.GLOBAL: "_VMEM",
    **dict.fromkeys(VECTOR_UNITS, "_VALU"),
}
_MATRIX_TYPES = {"iu8": "i8", "iu4": "i4", "fp8": "f8", "bf8": "f8", "fp6": "f6f4", "bf6": "f6f4", "fp4": "f6f4"}


class CountedAs(NamedTuple):
    unit: ExecutionUnit
    direction: str
    counters: dict[str, int]  # what each hit adds
    arithmetic: str
    operations: int  # for each active lane; for a matrix instruction, for each hit


@by_encoding
def counted_as(instruction: Instruction, target: Target, wave_size: int) -> CountedAs:
    found = properties_of(instruction)
    unit, direction, counters = found.unit, found.memory.direction.value if found.memory else "", _counters(instruction)
    if unit is ExecutionUnit.MATRIX:
        shape = matrix_shape(instruction, target, wave_size)
        widest = max(shape.a_type, shape.b_type, key=type_width)
        name = _MATRIX_TYPES.get(widest, widest)
        operations = 2 * shape.rows * shape.columns * shape.k * shape.blocks
        counters[f"SQ_INSTS_VALU_MFMA_{name.upper()}"] = 1
        counters[f"SQ_INSTS_VALU_MFMA_MOPS_{name.upper()}"] = operations // _OPERATIONS_PER_MOP
        return CountedAs(unit, "", counters, f"matrix {name}", operations)
    halves = [properties_of(each).arithmetic for each in (instruction, instruction.dual) if each]
    arithmetic = next((f"vector {each.type or each.operation}" for each in halves if each.per_lane), "")
    return CountedAs(unit, direction, counters, arithmetic, sum(each.per_lane for each in halves))


def _counters(instruction: Instruction) -> dict[str, int]:
    found = properties_of(instruction)
    operation, width = found.arithmetic.operation.upper(), found.arithmetic.type.upper()
    direction = found.memory.direction if found.memory and found.unit is ExecutionUnit.GLOBAL else None
    counts_as = {
        "": True,
        _BY_UNIT.get(found.unit, ""): True,
        "_BRANCH": found.flow in (Flow.BRANCH, Flow.JUMP, Flow.CALL),
        "_SENDMSG": found.is_message,
        "_FLAT": instruction.encoding in (Encoding.FLAT, Encoding.GLOBAL, Encoding.SCRATCH),
        "_VMEM_RD": direction is Direction.LOAD,
        "_VMEM_WR": direction in (Direction.STORE, Direction.ATOMIC),
        "_MFMA": found.unit is ExecutionUnit.MATRIX,
        f"_VALU_{operation}{'_' if width.startswith('F') else ''}{width}": operation not in ("", "DOT"),
    }
    return {f"SQ_INSTS{suffix}": 1 for suffix, applies in counts_as.items() if applies}
