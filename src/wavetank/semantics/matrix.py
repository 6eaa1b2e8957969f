"""Dense MFMA and WMMA. Products are summed with the host's fused multiply-add, in order of k."""

from collections.abc import Callable
from functools import partial

from wavetank.errors import UnsupportedError
from wavetank.isa import File, Instruction, Operand
from wavetank.isa.matrix import MatrixShape, matrix_shape, type_width
from wavetank.semantics.minifloats import fp8_formats
from wavetank.semantics.operands import read
from wavetank.semantics.registry import procedure
from wavetank.semantics.values import BF16, F16, F32, F64, I32, U32, Float, Int, join, select
from wavetank.semantics.vector.parts import extended, part
from wavetank.semantics.wave import Factor, MatrixProduct, Places, Wave
from wavetank.target import Feature

_FLOATS: dict[str, type[Float]] = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64}
_FP8_PAIRS = "{fp8,bf8}_{fp8,bf8}"
_B_LANE_PATTERNS: tuple[Callable[[int], int], ...] = (
    lambda lane: lane,
    lambda lane: lane % 32,
    lambda lane: lane % 32 + 32,
    lambda lane: (lane + 16) % 64,
    *(partial(lambda group, lane: lane % 16 + 16 * group, group) for group in range(4)),
)


def _dwords(wave: Wave, operand: Operand) -> list[U32]:
    if operand.file not in (File.VECTOR, File.ACCUMULATOR):
        raise UnsupportedError("a matrix factor must be in vector registers")
    return [wave.register(operand, dword, inactive_too=True) for dword in range(operand.dwords)]


def _slots(wave: Wave, dwords: list[U32], name: str, *, signed: bool = True) -> list[Float]:
    """The numbers that each lane holds. Small integers are exact as F32, and so are their sums."""
    if name == "f64":
        return [join(*dwords).view(F64)]
    if name in ("f32", "xf32"):
        return [(dword & 0xFFFFE000 if name == "xf32" else dword).view(F32) for dword in dwords]
    if name == "bf16":
        return [half.view(F32) for dword in dwords for half in (dword << 16, dword & 0xFFFF0000)]
    if name == "f16":
        return [part(dword, start, F16) for dword in dwords for start in (0, 16)]
    width = type_width(name)
    if name in ("fp8", "bf8"):
        small = fp8_formats(wave.target)[name == "bf8"]
        return [small.decode(dword >> start) for dword in dwords for start in range(0, 32, width)]
    fields = (extended(dword, start, width, signed=signed) for dword in dwords for start in range(0, 32, width))
    return [field.view(I32).to(F32) for field in fields]


def _flush_halves(dword: U32, name: str) -> U32:
    exponent = 0x7C00 if name == "f16" else 0x7F80
    for start in (0, 16):
        dword = select(dword & exponent << start == 0, dword & ~(0x7FFF << start), dword)
    return dword


def _moved(places: Places, move: Callable[[int], int]) -> Places:
    def moved(block: int, line: int, k: int) -> tuple[int, int]:
        lane, slot = places(block, line, k)
        return move(lane), slot

    return moved


def _multiply(
    wave: Wave, instruction: Instruction, shape: MatrixShape, a: Factor, b: Factor, adjust: Callable[[Float], Float]
) -> None:
    """`adjust` applies the addend's modifiers."""
    kind = _FLOATS.get(shape.result_type)
    width, places = shape.result_slot_width, shape.result_place
    if kind and kind.width < width:
        half = instruction.modifier("op_sel") >> 2 & 1
        width, places = (
            16,
            lambda *element: (shape.result_place(*element)[0], 2 * shape.result_place(*element)[1] + half),
        )

    def start(bits: Int) -> Float:
        return F32(0.0) if kind is None else adjust(bits.view(kind)).to(F64 if kind is F64 else F32)

    def finish(total: Float, bits: Int) -> Int:
        if kind:
            return total.to(kind).bits
        exact, addend = I32.node("fptosi", total), bits.view(I32)
        return (addend.saturating_add(exact) if instruction.modifier("clamp") else addend + exact).view(U32)

    source = instruction.sources[2]
    in_registers = source.file in (File.VECTOR, File.ACCUMULATOR)
    addend = source if in_registers else read(wave, source, kind).bits if kind else read(wave, source, U32)
    sizes = (shape.blocks, shape.rows, shape.columns, shape.depth)
    wave.multiply(MatrixProduct(*sizes, a, b, addend, instruction.destinations[0], width, places, start, finish))


def _shape(wave: Wave, instruction: Instruction) -> MatrixShape:
    return matrix_shape(instruction.mnemonic, instruction.destinations[0].dwords, wave.target, wave.size)


@procedure(
    "v_mfma_f32_{32x32x1,16x16x1,4x4x1,32x32x2,16x16x4}f32",
    "v_mfma_f32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}{f16,bf16_1k}",
    "v_mfma_f32_{32x32x2,16x16x2,4x4x2,32x32x4,16x16x8}bf16",
    "v_mfma_i32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}i8",
    "v_mfma_f64_{16x16x4f64,4x4x4f64,16x16x4_f64,4x4x4_4b_f64}",
    "v_mfma_f32_{32x32x1_2b,16x16x1_4b,4x4x1_16b,32x32x2,16x16x4}_f32",
    "v_mfma_f32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x8,16x16x16,32x32x16,16x16x32}_{f16,bf16}",
    "v_mfma_i32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x16,16x16x32,32x32x32,16x16x64}_i8",
    "v_mfma_f32_{16x16x8,32x32x4}_xf32",
    f"v_mfma_f32_{{16x16x32,32x32x16}}_{_FP8_PAIRS}",
)
def mfma(wave: Wave, instruction: Instruction) -> None:
    """EXEC is ignored."""
    shape = _shape(wave, instruction)
    cbsz, abid, blgp = (instruction.modifier(name) for name in ("cbsz", "abid", "blgp"))
    negate = 0
    if shape.result_type == "f64":
        negate, cbsz, abid, blgp = blgp, 0, 0, 0
    if 1 << cbsz > shape.blocks or abid >= 1 << cbsz:
        raise UnsupportedError("cbsz and abid name a block that the instruction does not have")
    group = 1 << cbsz
    factors = []
    for number, name in enumerate((shape.a_type, shape.b_type)):
        dwords = _dwords(wave, instruction.sources[number])
        if name in ("f16", "bf16") and wave.target.has(Feature.MFMA_FLUSHES_HALVES):
            dwords = [_flush_halves(dword, name) for dword in dwords]
        slots = [-slot if negate >> number & 1 else slot for slot in _slots(wave, dwords, name)]
        factors.append((slots, partial(shape.factor_place, type_width(name))))
    (a_slots, a_places), (b_slots, b_places) = factors
    a = Factor(a_slots, lambda block, row, k: a_places(block // group * group + abid, row, k))
    b = Factor(b_slots, _moved(b_places, _B_LANE_PATTERNS[blgp]))
    _multiply(wave, instruction, shape, a, b, lambda addend: -addend if negate & 4 else addend)


@procedure(
    "v_wmma_{f32_16x16x16_f16,f32_16x16x16_bf16,f16_16x16x16_f16,bf16_16x16x16_bf16}",
    "v_wmma_i32_16x16x{16_iu8,16_iu4,32_iu4}",
    f"v_wmma_f32_16x16x16_{_FP8_PAIRS}",
)
def wmma(wave: Wave, instruction: Instruction) -> None:
    """For integers, neg_lo says which factors are signed. For the addend, it negates, and neg_hi takes the magnitude."""
    shape = _shape(wave, instruction)
    neg_lo, neg_hi = instruction.modifier("neg_lo"), instruction.modifier("neg_hi")
    factors = []
    for number, name in enumerate((shape.a_type, shape.b_type)):
        low, high = neg_lo >> number & 1, neg_hi >> number & 1
        dwords = _dwords(wave, instruction.sources[number])
        if name in ("f16", "bf16"):
            dwords = [dword ^ (low << 15 | high << 31) for dword in dwords]
        factors.append(
            Factor(_slots(wave, dwords, name, signed=bool(low)), partial(shape.factor_place, type_width(name)))
        )

    def adjust(addend: Float) -> Float:
        magnitude = abs(addend) if neg_hi & 4 else addend
        return -magnitude if neg_lo & 4 else magnitude

    _multiply(wave, instruction, shape, factors[0], factors[1], adjust)
