"""RDNA's matrix instructions."""

from wavetank.errors import UnsupportedError
from wavetank.isa import Instruction
from wavetank.isa.matrix import MatrixShape, type_width
from wavetank.semantics.matrix.factors import every_lane, numbers, spread_out
from wavetank.semantics.matrix.product import FP8_PAIRS, Summing, multiply, shape_of
from wavetank.semantics.registry import procedure
from wavetank.semantics.values import Float
from wavetank.semantics.wave import Factor, Wave

_FACTOR_BITS, _ADDEND_BIT = 0b011, 0b100
_HALF_TYPES = ("f16", "bf16")


def _refuse_meaningless(instruction: Instruction, shape: MatrixShape) -> None:
    integers = shape.result_type == "i32"
    signs = (_FACTOR_BITS if shape.a_type in _HALF_TYPES else 0) | (0 if integers or shape.sparse else _ADDEND_BIT)
    has_spare_halves = type_width(shape.result_type) < shape.result_slot_width
    allowed = {
        "neg_lo": _FACTOR_BITS if integers else signs,
        "neg_hi": signs,
        "clamp": int(integers),
        "op_sel": 0b11 if shape.sparse else _ADDEND_BIT if has_spare_halves else 0,
    }
    for name, bits in allowed.items():
        if instruction.modifier(name) & ~bits:
            raise UnsupportedError(f"{instruction.mnemonic} with that {name} is not supported")


def _saturates(wave: Wave, instruction: Instruction, shape: MatrixShape) -> bool:
    return bool(instruction.modifier("clamp")) or (shape.result_type == "f16" and wave.mode.fp16_overflow)


def _factor_numbers(wave: Wave, instruction: Instruction, side: int, name: str) -> list[Float]:
    """For integers, neg_lo says that they are signed. For halves, neg_lo and neg_hi negate every second one."""
    low, high = (instruction.modifier(modifier) >> side & 1 for modifier in ("neg_lo", "neg_hi"))
    dwords = every_lane(wave, instruction.sources[side])
    if name in _HALF_TYPES:
        dwords = [dword ^ (low << 15 | high << 31) for dword in dwords]
    return numbers(wave, dwords, name, signed=bool(low))


@procedure(
    "v_wmma_{f32_16x16x16_f16,f32_16x16x16_bf16,f16_16x16x16_f16,bf16_16x16x16_bf16}",
    "v_wmma_i32_16x16x{16_iu8,16_iu4,32_iu4}",
    f"v_wmma_f32_16x16x16_{FP8_PAIRS}",
)
def dense(wave: Wave, instruction: Instruction) -> None:
    shape = shape_of(wave, instruction)
    _refuse_meaningless(instruction, shape)

    def adjust(addend: Float) -> Float:
        magnitude = abs(addend) if instruction.modifier("neg_hi") & _ADDEND_BIT else addend
        return -magnitude if instruction.modifier("neg_lo") & _ADDEND_BIT else magnitude

    a = Factor(_factor_numbers(wave, instruction, 0, shape.a_type), shape.a_place)
    b = Factor(_factor_numbers(wave, instruction, 1, shape.b_type), shape.b_place)
    saturates, upper_halves = _saturates(wave, instruction, shape), bool(instruction.modifier("op_sel"))
    multiply(wave, instruction, shape, a, b, Summing(adjust, saturates=saturates, upper_halves=upper_halves))


@procedure(
    "v_swmmac_{f32_16x16x32_f16,f32_16x16x32_bf16,f16_16x16x32_f16,bf16_16x16x32_bf16}",
    "v_swmmac_i32_16x16x{32_iu8,32_iu4,64_iu4}",
    f"v_swmmac_f32_16x16x32_{FP8_PAIRS}",
)
def sparse(wave: Wave, instruction: Instruction) -> None:
    shape = shape_of(wave, instruction)
    _refuse_meaningless(instruction, shape)
    (positions,) = every_lane(wave, instruction.sources[2])
    kept = _factor_numbers(wave, instruction, 0, shape.a_type)
    a = Factor(spread_out(kept, positions, instruction.modifier("op_sel")), shape.expanded_a_place)
    b = Factor(_factor_numbers(wave, instruction, 1, shape.b_type), shape.b_place)
    multiply(wave, instruction, shape, a, b, Summing(saturates=_saturates(wave, instruction, shape)))
