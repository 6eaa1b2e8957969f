"""Block scales: a byte for every 16 or 32 values of k. Scaled operands are F64, since they can leave F32's range."""

from collections.abc import Sequence

from wavetank.errors import UnsupportedError
from wavetank.isa import File, Instruction
from wavetank.isa.matrix import MatrixShape
from wavetank.semantics.lanes import lane_index, rearrange
from wavetank.semantics.matrix.operands import every_lane, in_vector_registers
from wavetank.semantics.minifloats import E4M3, E5M3
from wavetank.semantics.operands import read
from wavetank.semantics.values import F32, F64, I32, U32, Float, select
from wavetank.semantics.vector.float_rules import exponent_field, power_of_two
from wavetank.semantics.wave import MmaOperand, Wave

_E8M0, _E5M3, _E4M3 = range(3)
_NAN_E8M0 = 0xFF


def _scale(byte: U32, code: int = _E8M0) -> F64:
    if code == _E8M0:
        return select(byte == _NAN_E8M0, F64(float("nan")), power_of_two(F64, byte.view(I32) - F32.bias()))
    if code == _E5M3:
        return E5M3.decode(byte).to(F64)
    if code == _E4M3:
        return E4M3.decode(byte & 0x7F).to(F64)
    raise UnsupportedError(f"scale format {code} does not exist")


def _times(matrix: MmaOperand, scales: Sequence[F64]) -> MmaOperand:
    slots: list[Float] = [slot.to(F64) * scale for slot, scale in zip(matrix.slots, scales, strict=True)]
    return MmaOperand(slots, matrix.layout)


def _blocks(matrix: MmaOperand, shape: MatrixShape, extent: int) -> list[tuple[tuple[int, int], ...]]:
    """For each slot and lane, the row or column and the block of k."""
    found = {
        matrix.layout(0, index, k): (index, k // shape.scale_block) for index in range(extent) for k in range(shape.k)
    }
    return [tuple(found[lane, slot] for lane in range(shape.wave_size)) for slot in range(len(matrix.slots))]


def scaled_for_mfma(
    wave: Wave, instruction: Instruction, shape: MatrixShape, which: int, matrix: MmaOperand
) -> MmaOperand:
    """Each block has its own lanes, and the op_sel bits pick a byte of the register. A constant gives its exponent."""
    operand = instruction.sources[3 + which]
    if operand.file is File.INLINE:
        return _times(matrix, [_scale(exponent_field(read(wave, operand, F32)).view(U32))] * len(matrix.slots))
    low, high = (instruction.modifier(name) >> which & 1 for name in ("op_sel", "op_sel_hi"))
    own = every_lane(wave, operand)[0].field(8 * (2 * high + low), 8)
    blocks, scales = _blocks(matrix, shape, shape.rows), {}
    for pattern in dict.fromkeys(blocks):
        lanes = [index + shape.rows * block for index, block in pattern]
        scales[pattern] = _scale(own if lanes == sorted(set(lanes)) else rearrange(own, lanes))
    return _times(matrix, [scales[pattern] for pattern in blocks])


def scaled_for_wmma(
    wave: Wave, instruction: Instruction, shape: MatrixShape, which: int, matrix: MmaOperand
) -> MmaOperand:
    """Each row or column has its own lane, with a byte for each block. A scalar gives one byte to them all."""
    operand, extent = instruction.sources[3 + which], (shape.rows, shape.columns)[which]
    upper, code = (instruction.modifier(f"matrix_{'ab'[which]}_{name}") for name in ("scale", "scale_fmt"))
    if not in_vector_registers(operand):
        bits = read(wave, operand, U32)
        scale = _scale(bits & 0xFF, code)
        if operand.file is File.INLINE:
            scale = select(bits == 0, F64(1.0), scale)
        return _times(matrix, [scale] * len(matrix.slots))
    dwords, blocks, scales = every_lane(wave, operand), _blocks(matrix, shape, extent), {}
    first_lane = 16 * upper if extent == 16 else 0
    for pattern in dict.fromkeys(blocks):
        lanes = [first_lane + index for index, _ in pattern]
        low, high = (rearrange(dwords[block // 4], lanes).field(block % 4 * 8, 8) for _, block in pattern[::16])
        scales[pattern] = _scale(select(lane_index() < 16, low, high), code)
    return _times(matrix, [scales[pattern] for pattern in blocks])
