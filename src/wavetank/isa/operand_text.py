"""How assembly writes registers and constants."""

import struct
from collections.abc import Callable

from wavetank.isa.instruction import (
    EXEC,
    EXECZ,
    FIRST_INLINE_FLOAT,
    FLAT_SCRATCH,
    FLAT_SCRATCH_BASE,
    FLAT_SCRATCH_BASE_HIGH,
    INLINE_CONSTANTS,
    M0,
    NULL,
    PRIVATE_BASE,
    PRIVATE_LIMIT,
    SCC,
    SHARED_BASE,
    SHARED_LIMIT,
    TTMP,
    VCC,
    VCCZ,
    XNACK_MASK,
    File,
    Operand,
)
from wavetank.target import Feature, Target

_SPECIAL_NAMES = {
    FLAT_SCRATCH_BASE: "src_flat_scratch_base_lo",
    FLAT_SCRATCH_BASE_HIGH: "src_flat_scratch_base_hi",
    SHARED_BASE: "src_shared_base",
    SHARED_LIMIT: "src_shared_limit",
    PRIVATE_BASE: "src_private_base",
    PRIVATE_LIMIT: "src_private_limit",
    VCCZ: "src_vccz",
    EXECZ: "src_execz",
    SCC: "src_scc",
}
_PAIRS = {VCC: "vcc", EXEC: "exec"}
_GENERATION_9_PAIRS = {**_PAIRS, FLAT_SCRATCH: "flat_scratch", XNACK_MASK: "xnack_mask"}

_FLOATS = [value for code, value in INLINE_CONSTANTS.items() if code >= FIRST_INLINE_FLOAT]
_F16_BITS = [int.from_bytes(struct.pack("<e", value), "little") for value in _FLOATS]
_F32_BITS = [int.from_bytes(struct.pack("<f", value), "little") for value in _FLOATS]
_BF16_BITS = [bits >> 16 for bits in _F32_BITS]
_F64_BY_HIGH_BITS = {int.from_bytes(struct.pack("<d", value)[4:], "little"): value for value in (0, *_FLOATS[:-1])}


def _is_small(value: int, bits: int) -> bool:
    return value <= 64 or value >= (1 << bits) - 16


# For each type of operand, whether an inline constant could have stood for a literal.
_COULD_BE_INLINE: dict[str, Callable[[int], bool]] = {
    "f16": lambda value: _is_small(value & 0xFFFF, 16) or value & 0xFFFF in _F16_BITS,
    "bf16": lambda value: _is_small(value & 0xFFFF, 16) or value & 0xFFFF in _BF16_BITS,
    "f16x2": lambda value: _is_small(value, 32) or value in _F16_BITS,
    "bf16x2": lambda value: _is_small(value, 32) or value in _BF16_BITS,
    "f16_twice": lambda value: _is_small(value, 32) or any(value == bits * 0x10001 for bits in _F16_BITS),
    "b64": lambda value: value <= 64,
    "f64": lambda _: False,
}


def _literal(value: int, traits: frozenset[str]) -> str:
    if "hex" in traits:
        return hex(value)
    if "imm" in traits and _is_small(value, 32):
        return str((value ^ 1 << 31) - (1 << 31))
    if "imm" in traits:
        return _inline(FIRST_INLINE_FLOAT + _F32_BITS.index(value), traits) if value in _F32_BITS else hex(value)
    kind = next((trait for trait in traits if trait in _COULD_BE_INLINE), None)
    if _COULD_BE_INLINE[kind](value) if kind else _is_small(value, 32) or value in _F32_BITS:
        return f"lit({value:#x})"
    if "f64" in traits and value in _F64_BY_HIGH_BITS:
        return str(_F64_BY_HIGH_BITS[value])
    return hex(value & 0xFFFF if traits & {"f16", "i16"} else value)


def _wide_literal(value: int, traits: frozenset[str]) -> str:
    high, low = divmod(value, 1 << 32)
    if high == 0:
        return f"lit64({value:#x})"
    if "hex" not in traits and _is_small(value, 64):
        return str(value - (1 << 64))
    if "hex" not in traits and low == 0 and high in _F64_BY_HIGH_BITS:
        return str(_F64_BY_HIGH_BITS[high])
    return hex(high if "f64" in traits and low == 0 else value)


def _inline(code: int, traits: frozenset[str]) -> str:
    value = INLINE_CONSTANTS[code]
    if "i16" in traits and code >= FIRST_INLINE_FLOAT:
        return hex(_F16_BITS[code - FIRST_INLINE_FLOAT])
    return str(value if traits & {"b64", "f64"} else round(value, 8))


def _range(prefix: str, first: int, dwords: int) -> str:
    return f"{prefix}{first}" if dwords == 1 else f"{prefix}[{first}:{first + dwords - 1}]"


def _scalar(index: int, dwords: int, target: Target) -> str:
    if index in (NULL, M0):
        return "null" if index == NULL else "m0"
    pair = (_GENERATION_9_PAIRS if target.has(Feature.FLAT_SCRATCH_SGPRS) else _PAIRS).get(index & ~1)
    if pair and dwords <= 2:
        return pair if dwords == 2 else pair + ("_hi" if index & 1 else "_lo")
    return _range("ttmp", index - TTMP, dwords) if index >= TTMP else _range("s", index, dwords)


def _unsigned_text(operand: Operand, traits: frozenset[str], target: Target) -> str:
    match operand.file:
        case File.SCALAR:
            return _scalar(operand.index, operand.dwords, target)
        case File.VECTOR if "half" in traits and target.has(Feature.TRUE16):
            return f"v{operand.index}.{'h' if operand.high else 'l'}"
        case File.VECTOR:
            return _range("v", operand.index, operand.dwords)
        case File.ACCUMULATOR:
            return _range("a", operand.index, operand.dwords)
        case File.INLINE:
            return _inline(operand.index, traits)
        case File.LITERAL:
            return (_wide_literal if operand.wide else _literal)(operand.index, traits)
        case _:
            return _SPECIAL_NAMES[operand.index]


def operand_text(operand: Operand, traits: frozenset[str], target: Target) -> str:
    """The text of any operand but an immediate."""
    text = _unsigned_text(operand, traits, target)
    if operand.sext:
        return f"sext({text})"
    if operand.abs:
        text = f"|{text}|"
    if operand.neg:
        # A minus sign before a number would read as a different number.
        return f"neg({text})" if text[0].isdigit() or text[0] == "-" else f"-{text}"
    return text
