"""Arithmetic on finished accumulators: scaling, adding other types, activations, and rounding to the output type."""

import math
import struct
from collections.abc import Sequence

from wavetank.codegen.elements import BF16, F16, F64, I8, I32, Element
from wavetank.codegen.emit.builder import Code, Registers, Source
from wavetank.codegen.emit.packing import Held, dwords, gathered, held_in

# GELU's tanh form is x / (1 + 2 ** (x * (_LINEAR + _CUBIC * x * x))).
_LINEAR = -2 * math.sqrt(2 / math.pi) / math.log(2)
_CUBIC = _LINEAR * 0.044715
_POWER_SERIES = [math.log(2) ** n / math.factorial(n) for n in range(14)]  # of 2 ** x, enough for f64 if |x| <= 1/2
_LARGEST_EXPONENT = 1000.0
_UPPER_HALVES = 0x07060302


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<f", number), "little")


def magnitude_bits(code: Code, acc_type: Element, scalar: Registers, name: str) -> Registers:
    """A new scalar that is 0 only if this one is 0 or -0."""
    bits = code.scalars(name)
    code.op("s_lshl_b32", bits, scalar[scalar.count - 1], int(acc_type is not I32), note="less its sign")
    if scalar.count > 1:
        code.op("s_or_b32", bits, bits, scalar[0])
    return bits


def widen(code: Code, result: Registers, narrow: Held, element: Element) -> None:
    """Convert an element to the type of its accumulators."""
    register, byte = narrow
    if element is I8:
        code.op("v_bfe_i32", result, register, 8 * byte, 8)
    elif element is F16:
        code.op("v_fma_mix_f32", result, register, "1.0", "neg(0)", flags=f"op_sel:[{byte // 2},0,0] op_sel_hi:[1,0,0]")
    elif element is BF16:
        code.op(*(("v_and_b32", result, 0xFFFF0000) if byte else ("v_lshlrev_b32", result, 16)), register)
    else:
        code.op(f"v_cvt_f32_{element.in_mnemonics}", result, gathered(code, [narrow], 1))


def add(
    code: Code, acc_type: Element, value: Registers, term: Held, element: Element, factor: Registers | None
) -> None:
    """value += factor * term"""
    register, byte = term
    times: Source = factor or "1.0"
    with code.scope():
        spare = code.vectors("Term")
        if acc_type is I32:
            if factor:
                code.op("v_mul_lo_u32", spare, factor, register)
            code.op("v_add_u32", value, spare if factor else register, value)
        elif element is F16:
            code.op("v_fma_mix_f32", value, register, times, value, flags=f"op_sel:[{byte // 2},0,0] op_sel_hi:[1,0,0]")
        elif element is acc_type:
            code.op(f"v_fma_{acc_type}", value, register.part(0, value.count), times, value)
        else:
            widen(code, spare, term, element)
            code.op("v_fma_f32", value, spare, times, value)


def activate(code: Code, acc_type: Element, values: Sequence[Registers], activation: str) -> None:
    code.comment(activation.upper())
    if activation == "relu":
        for value in values:
            if acc_type is I32:
                code.op("v_max_i32", value, 0, value)
            else:
                code.op(f"v_cmp_nge_{acc_type}", code.vcc, 0, value, note="v_max would turn a NaN into 0")
                _zero_unless_vcc(code, value)
        return
    with code.scope():
        if acc_type is F64:
            for value in values:
                _gelu_f64(code, value)
            return
        # Each stage goes over all values, so that none waits for the one before.
        pairs = list(zip(values, code.vectors("Gelu", len(values)), strict=True))
        for value, power in pairs:
            code.op("v_mul_f32", power, value, value)
            code.op("v_mul_f32", power, _bits(_CUBIC), power)
            code.op("v_add_f32", power, _bits(_LINEAR), power)
            code.op("v_mul_f32", power, value, power)
        for mnemonic, *more in (("v_exp_f32",), ("v_add_f32", "1.0"), ("v_rcp_f32",)):
            for _, power in pairs:
                code.op(mnemonic, power, *more, power)
        for value, power in pairs:
            code.op("v_mul_f32", value, power, value)


def _zero_unless_vcc(code: Code, value: Registers) -> None:
    for register in value:
        code.op("v_cndmask_b32", register, 0, register, code.vcc)


def _gelu_f64(code: Code, value: Registers) -> None:
    with code.scope():
        power, whole, series = (code.vectors(name, 2) for name in ("Power", "Whole", "Series"))
        pair = code.scalars("Coefficient", 2)

        def constant(number: float) -> Registers:
            for register, word in zip(pair, struct.unpack("<2I", struct.pack("<d", number)), strict=True):
                code.op("s_mov_b32", register, word)
            return pair

        code.op("v_mul_f64", power, value, value)
        code.op("v_mul_f64", power, constant(_CUBIC), power)
        code.op("v_add_f64", power, constant(_LINEAR), power)
        code.op("v_mul_f64", power, power, value)
        code.op("v_min_f64", power, constant(_LARGEST_EXPONENT), power)
        code.op("v_cmp_gt_f64", code.vcc, pair, power, note="past the clamp, the factor is 0")
        code.op("v_max_f64", power, f"-{pair}", power)
        code.op("v_rndne_f64", whole, power)
        code.op("v_add_f64", power, power, f"-{whole}")
        code.op("v_mul_f64", series, constant(_POWER_SERIES[-1]), "1.0")
        for coefficient in _POWER_SERIES[-2::-1]:
            code.op("v_fma_f64", series, series, power, constant(coefficient))
        code.op("v_cvt_i32_f64", power[0], whole)
        code.op("v_ldexp_f64", series, series, power[0])
        code.op("v_add_f64", series, "1.0", series)
        code.op("v_rcp_f64", whole, series)
        for _ in range(2):
            code.op("v_fma_f64", power, f"-{series}", whole, "1.0", note="a Newton step")
            code.op("v_fma_f64", whole, power, whole, whole)
        _zero_unless_vcc(code, whole)
        code.op("v_mul_f64", value, whole, value)


def rounded(code: Code, values: Sequence[Registers], element: Element) -> list[Held]:
    """To nearest even, in new registers of the current scope if the type is a narrow one."""
    if element.size >= 4:
        return [Held(value[0], 0) for value in values]
    code.comment(f"Round to {element}")
    pairs = code.vectors("Rounded", dwords(2 * len(values)))
    with code.scope():
        spare = code.vectors("Spare", 2)
        if element.largest:
            code.op("v_mov_b32", spare[0], _bits(element.largest))
            for value in values:
                code.op("v_med3_f32", spare[1], value, spare[0], f"-{spare[0]}", note="saturate, but keep a NaN")
                code.op("v_cmp_u_f32", code.vcc, value, value)
                code.op("v_cndmask_b32", value, spare[1], value, code.vcc)
        for number, result in enumerate(pairs):
            low, high = values[2 * number], values[min(2 * number + 1, len(values) - 1)]
            if code.has(paired := f"v_cvt_pk_{element.in_mnemonics}_f32"):
                code.op(paired, result, low, high)
            elif element is F16:
                code.op("v_fma_mixlo_f16", result, low, "1.0", "neg(0)")
                code.op("v_fma_mixhi_f16", result, high, "1.0", "neg(0)")
            else:
                # Round into each upper half. Arithmetic has made any NaN quiet, so cutting it short leaves a NaN.
                for value, bits in zip((low, high), spare, strict=True):
                    code.op("v_bfe_u32", bits, value, 16, 1)
                    code.op("v_add3_u32", bits, bits, value, code.constant(0x7FFF))
                    code.op("v_cmp_u_f32", code.vcc, value, value)
                    code.op("v_cndmask_b32", bits, bits, value, code.vcc)
                code.op("v_perm_b32", result, spare[1], spare[0], code.constant(_UPPER_HALVES))
    return [each for pair in pairs for each in held_in(pair, element.size, 2)][: len(values)]
