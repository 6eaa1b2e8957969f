"""Conversions to and from floats of eight bits or fewer.

A scaled conversion multiplies on the way up and divides on the way down, by the power of two in an F32's exponent.
"""

from collections.abc import Sequence

from wavetank.semantics.minifloats import Minifloat
from wavetank.semantics.mode import Mode
from wavetank.semantics.values import F32, U8, U16, U32, UNSIGNED, Float, FloatT, Int, select
from wavetank.semantics.vector.bits import next_random
from wavetank.semantics.vector.conversion import narrowed
from wavetank.semantics.vector.frame import instruction
from wavetank.semantics.vector.parts import pack_fields, unpack_fields
from wavetank.semantics.vector.site import Denormals

_OUTPUT_MODIFIERS = ("clamp", "omod")
_UNUSED_BY_DECODING = (*_OUTPUT_MODIFIERS, "dst_sel", "dst_unused")
_EXPONENT_MASK = 0x7F800000


def _factor(scale: U32) -> F32:
    """The exponent is an E8M0 number, which has no zero and no infinity."""
    exponent = scale & _EXPONENT_MASK
    finite = select(exponent == 0, F32(2.0**-127), exponent.view(F32))
    return select(exponent == _EXPONENT_MASK, F32(float("nan")), finite)


def _decoded(dwords: Sequence[U32], count: int, small: Minifloat) -> list[F32]:
    return [small.decode(bits) for bits in unpack_fields(dwords, small.width)[:count]]


def _encoded(values: Sequence[F32], small: Minifloat, mode: Mode, random: U32 | None = None) -> list[U32]:
    codes = []
    for value in values:
        codes.append(small.encode(value, saturate=mode.fp16_overflow, random=random))
        random = None if random is None else next_random(random)
    return pack_fields(codes, small.width)


def _scaled_down(values: Sequence[Float], scale: U32) -> list[F32]:
    factor = _factor(scale)
    return [value.to(F32) / factor for value in values]


def _scaled_up(values: Sequence[F32], scale: U32, kind: type[FloatT], mode: Mode) -> list[FloatT]:
    factor = _factor(scale)
    return [narrowed(value * factor, kind, mode) for value in values]


@instruction("v_cvt_f32_{fp8,bf8}", denormals=Denormals.KEPT, ignores=_UNUSED_BY_DECODING)
def decode_one(bits: U8, *, small: Minifloat) -> F32:
    return _decoded([bits.to(U32)], 1, small)[0]


@instruction("v_cvt_pk_f32_{fp8,bf8}", denormals=Denormals.KEPT, ignores=_UNUSED_BY_DECODING)
def decode_pair(bits: U16, *, small: Minifloat) -> list[F32]:
    return _decoded([bits.to(U32)], 2, small)


@instruction("v_cvt_pk_{fp8,bf8}_f32", denormals=Denormals.KEPT, ignores=_OUTPUT_MODIFIERS)
def encode_pair(low: F32, high: F32, *, small: Minifloat, mode: Mode) -> U16:
    return _encoded([low, high], small, mode)[0].to(U16)


@instruction("v_cvt_sr_{fp8,bf8}_f32", denormals=Denormals.KEPT, ignores=_OUTPUT_MODIFIERS)
def encode_stochastic(value: F32, random: U32, *, small: Minifloat, mode: Mode) -> U8:
    return _encoded([value], small, mode, random)[0].to(U8)


@instruction("v_cvt_scalef32_{f32,f16}_{fp8,bf8}", limits_overflow=True)
def decode_scaled(bits: U8, scale: U32, *, to: type[Float], small: Minifloat, mode: Mode) -> Float:
    return _scaled_up(_decoded([bits.to(U32)], 1, small), scale, to, mode)[0]


@instruction("v_cvt_scalef32_pk_{f32,f16,bf16}_{fp8,bf8}")
def decode_scaled_pair(bits: U16, scale: U32, *, to: type[Float], small: Minifloat, mode: Mode) -> list[Float]:
    return _scaled_up(_decoded([bits.to(U32)], 2, small), scale, to, mode)


@instruction("v_cvt_scalef32_pk_{f32,f16,bf16}_fp4")
def decode_scaled_nibbles(bits: U8, scale: U32, *, to: type[Float], small: Minifloat, mode: Mode) -> list[Float]:
    return decode_scaled_pair(bits.to(U16), scale, to=to, small=small, mode=mode)


@instruction("v_cvt_scalef32_pk32_{f32,f16,bf16}_{fp6,bf6}")
def decode_scaled_block(dwords: list[U32], scale: U32, *, to: type[Float], small: Minifloat, mode: Mode) -> list[Float]:
    return _scaled_up(_decoded(dwords, 32, small), scale, to, mode)


@instruction("v_cvt_scalef32_pk_{fp8,bf8,fp4}_{f16,bf16}")
def encode_scaled_halves(values: list[FloatT], scale: U32, *, small: Minifloat, mode: Mode) -> Int:
    return _encoded(_scaled_down(values, scale), small, mode)[0].to(UNSIGNED[2 * small.width])


@instruction("v_cvt_scalef32_pk_{fp8,bf8,fp4}_f32")
def encode_scaled_pair(low: F32, high: F32, scale: U32, *, small: Minifloat, mode: Mode) -> Int:
    return encode_scaled_halves([low, high], scale, small=small, mode=mode)


@instruction("v_cvt_scalef32_pk32_{fp6,bf6}_{f16,bf16}")
def encode_scaled_block(values: list[FloatT], scale: U32, *, small: Minifloat, mode: Mode) -> list[U32]:
    return _encoded(_scaled_down(values, scale), small, mode)


@instruction("v_cvt_scalef32_2xpk16_{fp6,bf6}_f32")
def encode_scaled_interleaved(
    even: list[F32], odd: list[F32], scale: U32, *, small: Minifloat, mode: Mode
) -> list[U32]:
    values = [value for pair in zip(even, odd, strict=True) for value in pair]
    return encode_scaled_block(values, scale, small=small, mode=mode)


@instruction("v_cvt_scalef32_sr_pk32_{fp6,bf6}_{f32,f16,bf16}")
def encode_scaled_stochastic_block(
    values: list[FloatT], random: U32, scale: U32, *, small: Minifloat, mode: Mode
) -> list[U32]:
    return _encoded(_scaled_down(values, scale), small, mode, random)


@instruction("v_cvt_scalef32_sr_pk_fp4_{f32,f16,bf16}")
def encode_scaled_stochastic_nibbles(
    values: list[FloatT], random: U32, scale: U32, *, small: Minifloat, mode: Mode
) -> U8:
    return _encoded(_scaled_down(values, scale), small, mode, random)[0].to(U8)


@instruction("v_cvt_scalef32_sr_{fp8,bf8}_{f32,f16,bf16}")
def encode_scaled_stochastic(value: FloatT, random: U32, scale: U32, *, small: Minifloat, mode: Mode) -> U8:
    return _encoded(_scaled_down([value], scale), small, mode, random)[0].to(U8)
