"""What each instruction counts as: under rocprof's names, and as arithmetic."""

import re
from typing import NamedTuple

from wavetank.asm.waitcnt.counters import Access, operation
from wavetank.isa import Encoding, Instruction
from wavetank.isa.matrix import matrix_shape, type_width
from wavetank.isa.memo import by_encoding
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.target import Target

UNIT_NAMES = ("scalar", "scalar memory", "vector", "transcendental", "matrix", "LDS", "vector memory", "control")
VECTOR_UNITS = (ExecutionUnit.VECTOR, ExecutionUnit.TRANSCENDENTAL, ExecutionUnit.MATRIX)
ALWAYS_REPORTED = tuple(
    f"SQ_INSTS{suffix}"
    for suffix in ("", "_VALU", "_MFMA", "_SALU", "_SMEM", "_VMEM", "_VMEM_RD", "_VMEM_WR", "_FLAT", "_LDS", "_BRANCH")
)
_OPERATIONS_PER_MOP = 512
_BY_UNIT = {
    ExecutionUnit.SCALAR: "SQ_INSTS_SALU",
    ExecutionUnit.SCALAR_MEMORY: "SQ_INSTS_SMEM",
    ExecutionUnit.LDS: "SQ_INSTS_LDS",
    ExecutionUnit.GLOBAL: "SQ_INSTS_VMEM",
    **dict.fromkeys(VECTOR_UNITS, "SQ_INSTS_VALU"),
}
_FLOAT = re.compile(r"v_(?:dual_)?(pk_)?(add|sub|mul|fma|mad|mac)[a-z]*(?:_legacy|_dx9_zero|_mix[a-z]*)?_b?(f\d\d).*")
_DOT = re.compile(r"v_(?:dual_)?dot(\d)[a-z]*_.*")
_BRANCHES = ("s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_set_pc", "s_swap_pc", "s_call")
_MATRIX_TYPES = {"iu8": "i8", "iu4": "i4", "fp8": "f8", "bf8": "f8", "fp6": "f6f4", "bf6": "f6f4", "fp4": "f6f4"}


class Kind(NamedTuple):
    unit: ExecutionUnit
    direction: str
    counters: dict[str, int]  # what each hit adds
    arithmetic: str
    operations: int  # for each active lane; for a matrix instruction, for each hit


@by_encoding
def kind_of(instruction: Instruction, target: Target, wave_size: int) -> Kind:
    unit, mnemonic = properties_of(instruction).unit, instruction.mnemonic
    names, direction = ["SQ_INSTS"], _direction(instruction, unit, target, wave_size)
    names += [_BY_UNIT[unit]] if unit in _BY_UNIT else []
    names += ["SQ_INSTS_BRANCH"] * mnemonic.startswith(_BRANCHES) + ["SQ_INSTS_SENDMSG"] * ("sendmsg" in mnemonic)
    if unit is ExecutionUnit.GLOBAL:
        names += ["SQ_INSTS_FLAT"] * (instruction.encoding in (Encoding.FLAT, Encoding.GLOBAL, Encoding.SCRATCH))
        names += ["SQ_INSTS_VMEM_RD" if direction == "load" else "SQ_INSTS_VMEM_WR"] * bool(direction)
    if unit is ExecutionUnit.MATRIX:
        shape = matrix_shape(instruction, target, wave_size)
        widest = max(shape.a_type, shape.b_type, key=type_width)
        name, operations = (
            _MATRIX_TYPES.get(widest, widest),
            2 * shape.rows * shape.columns * shape.k * shape.blocks,
        )
        counters = dict.fromkeys([*names, "SQ_INSTS_MFMA", f"SQ_INSTS_VALU_MFMA_{name.upper()}"], 1)
        counters[f"SQ_INSTS_VALU_MFMA_MOPS_{name.upper()}"] = operations // _OPERATIONS_PER_MOP
        return Kind(unit, "", counters, f"matrix {name}", operations)
    if unit not in VECTOR_UNITS:
        return Kind(unit, direction, dict.fromkeys(names, 1), "", 0)
    suffix, arithmetic, operations = _vector_kind(mnemonic, unit)
    if instruction.dual:
        _, other, more = _vector_kind(instruction.dual.mnemonic, unit)
        arithmetic, operations = arithmetic or other, operations + more
    return Kind(unit, "", dict.fromkeys(names + [f"SQ_INSTS_VALU_{suffix}"] * bool(suffix), 1), arithmetic, operations)


def _vector_kind(mnemonic: str, unit: ExecutionUnit) -> tuple[str, str, int]:
    if unit is ExecutionUnit.TRANSCENDENTAL:
        return f"TRANS_F{mnemonic[-2:]}", f"vector f{mnemonic[-2:]}", 1
    if match := _FLOAT.fullmatch(mnemonic):
        packed, verb, kind = match.groups()
        name = {"add": "ADD", "sub": "ADD", "mul": "MUL"}.get(verb, "FMA")
        return f"{name}_{kind.upper()}", f"vector {kind}", (1 + (name == "FMA")) * (1 + bool(packed))
    if match := _DOT.fullmatch(mnemonic):
        return "", "vector dot", 2 * int(match[1])
    if mnemonic.startswith("v_cvt"):
        return "CVT", "", 0
    integer = re.search("_[iu](32|64)", mnemonic)
    return f"INT{integer[1]}" if integer else "", "", 0


def _direction(instruction: Instruction, unit: ExecutionUnit, target: Target, wave_size: int) -> str:
    flight = operation(instruction, target, wave_size)
    pair = (
        (Access.READS_LDS, Access.WRITES_LDS)
        if unit is ExecutionUnit.LDS
        else (Access.READS_GLOBAL, Access.WRITES_GLOBAL)
    )
    reads, writes = (bool(flight and flight.access & each) for each in pair)
    return ("", "load", "store", "atomic")[reads + 2 * writes]
