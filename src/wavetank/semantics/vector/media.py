"""Sums of absolute differences, byte averages and cube-map coordinates."""

from wavetank.semantics.values import F32, U16, U32, U64, Int, select, split
from wavetank.semantics.vector.bits import align_bytes
from wavetank.semantics.vector.frame import instruction
from wavetank.semantics.vector.integer import add
from wavetank.semantics.vector.parts import fields
from wavetank.semantics.vector.site import Denormals


def _distance(values: U32, references: U32, width: int, *, masked: bool = False) -> U32:
    total = U32(0)
    for value, reference in zip(fields(values, width), fields(references, width), strict=True):
        difference = value.max(reference) - value.min(reference)
        total += select(reference == 0, U32(0), difference) if masked else difference
    return total


@instruction("v_sad_u{8,16,32}", "v_msad_u8")
def add_distance(values: U32, references: U32, addend: U32, *, to: type[Int], mnemonic: str, clamp: int) -> U32:
    """The masked form skips the bytes where the reference is zero."""
    return add(_distance(values, references, to.width, masked="msad" in mnemonic), addend, clamp=clamp)


@instruction("v_sad_hi_u8")
def add_distance_high(values: U32, references: U32, addend: U32, *, clamp: int) -> U32:
    return add(_distance(values, references, 8) << 16, addend, clamp=clamp)


def _sliding_distances(values: U64, references: U32, *, masked: bool) -> list[U32]:
    low, high = split(values)
    return [_distance(align_bytes(high, low, U16(start)), references, 8, masked=masked) for start in range(4)]


@instruction("v_{,m}qsad_pk_u16_u8")
def add_four_distances(values: U64, references: U32, addends: list[U16], *, mnemonic: str, clamp: int) -> list[U16]:
    distances = _sliding_distances(values, references, masked="mqsad" in mnemonic)
    return [add(distance.to(U16), addend, clamp=clamp) for distance, addend in zip(distances, addends, strict=True)]


@instruction("v_mqsad_u32_u8")
def add_four_wide_distances(values: U64, references: U32, addends: list[U32], *, clamp: int) -> list[U32]:
    distances = _sliding_distances(values, references, masked=True)
    return [add(distance, addend, clamp=clamp) for distance, addend in zip(distances, addends, strict=True)]


@instruction("v_lerp_u8")
def average_bytes(left: U32, right: U32, round_up: U32) -> U32:
    differing = left ^ right
    return (left & right) + ((differing >> 1) & 0x7F7F7F7F) + (differing & round_up & 0x01010101)


def _by_major_axis(x: F32, y: F32, z: F32, choices: tuple[F32, F32, F32]) -> F32:
    """Pick by the longest axis. In a tie, z beats y and y beats x."""
    z_is_major = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
    return select(z_is_major, choices[2], select(abs(y) >= abs(x), choices[1], choices[0]))


def _times_sign(value: F32, axis: F32) -> F32:
    return select(axis < 0.0, -value, value)


@instruction("v_cubeid_f32", denormals=Denormals.FLUSHED)
def cube_face(x: F32, y: F32, z: F32) -> F32:
    first_face = _by_major_axis(x, y, z, (F32(0.0), F32(2.0), F32(4.0)))
    return select(_by_major_axis(x, y, z, (x, y, z)) < 0.0, first_face + 1.0, first_face)


@instruction("v_cubesc_f32", denormals=Denormals.FLUSHED)
def cube_s(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, (_times_sign(-z, x), x, _times_sign(x, z)))


@instruction("v_cubetc_f32", denormals=Denormals.FLUSHED)
def cube_t(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, (-y, _times_sign(z, y), -y))


@instruction("v_cubema_f32", rounds=True, denormals=Denormals.FLUSHED)
def cube_width(x: F32, y: F32, z: F32) -> F32:
    return _by_major_axis(x, y, z, (x, y, z)) * 2.0
