"""Scaled conversions of 8 or 16 small floats at a time. On the way up, two lanes share a register of scales."""

from collections.abc import Iterator, Sequence
from itertools import repeat

from wavetank.errors import UnsupportedError
from wavetank.semantics.lanes import lane_index, rearrange
from wavetank.semantics.minifloats import Minifloat
from wavetank.semantics.mode import Mode
from wavetank.semantics.values import F32, U32, Float, FloatT, select
from wavetank.semantics.vector.bits import next_random
from wavetank.semantics.vector.frame import instruction
from wavetank.semantics.vector.narrow_conversion import decoded, scaled_down, scaled_up
from wavetank.semantics.vector.parts import pack_fields

_ROW = 16
# The bytes that scale the first and the second row of lanes, by scale_sel's bits above the lowest.
_BYTES_FOR_EIGHT_BITS = ((0, 0), (2, 2), (1, 1), (3, 3), (0, 1))
_BYTES_FOR_FEWER_BITS = ((0, 1), (2, 3), (0, 2), (1, 3))
_LAST_CERTAIN_SELECTOR = 8  # for eight bits; AMD's manual and its compilers differ on the next three


def _chosen_scale(scales: U32, selector: int, small: Minifloat) -> U32:
    """A scale where an F32 has its exponent. The selector's lowest bit picks the row that holds the scales."""
    if small.width == 8 and selector > _LAST_CERTAIN_SELECTOR:
        raise UnsupportedError(f"scale_sel:{selector} is not supported on 8-bit floats")
    first, second = (
        _BYTES_FOR_EIGHT_BITS[selector >> 1] if small.width == 8 else _BYTES_FOR_FEWER_BITS[selector >> 1 & 3]
    )
    shared = rearrange(scales, [lane % _ROW + _ROW * (selector & 1) for lane in range(2 * _ROW)])
    return select(lane_index() < _ROW, shared.field(8 * first, 8), shared.field(8 * second, 8)) << F32.fraction_bits


@instruction(
    "v_cvt_scale_pk8_{f32,f16,bf16}_{fp8,bf8,fp4}", "v_cvt_scale_pk16_{f32,f16,bf16}_{fp6,bf6}", reads_other_lanes=True
)
def decode_block(
    dwords: list[U32], scales: U32, *, scale_sel: int, to: type[Float], small: Minifloat, mode: Mode
) -> list[Float]:
    values = decoded(dwords, 32 * len(dwords) // small.width, small)
    return scaled_up(values, _chosen_scale(scales, scale_sel, small), to, mode)


def _encoded(
    values: Sequence[Float], scale: U32, randoms: Iterator[U32 | None], small: Minifloat, mode: Mode
) -> list[U32]:
    codes = []
    for source, value in zip(values, scaled_down(values, scale), strict=True):
        if mode.fp16_overflow and small.width == 8:
            value = select(source.is_infinite(), F32(float("nan")), value)
        codes.append(small.encode(value, saturate=mode.fp16_overflow, random=next(randoms)))
    return pack_fields(codes, small.width)


@instruction("v_cvt_scalef32_{pk8_fp8,pk8_bf8,pk8_fp4,pk16_fp6,pk16_bf6}_{f32,f16,bf16}")
def encode_block(values: list[FloatT], scale: U32, *, small: Minifloat, mode: Mode) -> list[U32]:
    return _encoded(values, scale, repeat(None), small, mode)


def _random_halves(random: U32) -> Iterator[U32]:
    while True:
        yield from (random << 16, random & 0xFFFF0000)
        random = next_random(random)


@instruction("v_cvt_scalef32_sr_{pk8_fp8,pk8_bf8,pk8_fp4,pk16_fp6,pk16_bf6}_{f32,f16,bf16}")
def encode_block_stochastic(
    values: list[FloatT], random: U32, scale: U32, *, small: Minifloat, mode: Mode
) -> list[U32]:
    return _encoded(values, scale, _random_halves(random), small, mode)
