"""Taking dwords apart and putting them together."""

from collections.abc import Sequence

from wavetank.semantics.values import SIGNED, U32, UNSIGNED, Int, IntT, V, Value

# The start and width of the part that each SDWA selector names.
SDWA_PARTS = {0: (0, 8), 1: (8, 8), 2: (16, 8), 3: (24, 8), 4: (0, 16), 5: (16, 16), 6: (0, 32)}


def part(dword: U32, start: int, kind: type[V]) -> V:
    return (dword >> start).to(UNSIGNED[kind.width]).view(kind)


def extended(dword: U32, start: int, width: int, *, signed: bool) -> U32:
    return dword if width == 32 else dword.view((SIGNED if signed else UNSIGNED)[32]).field(start, width).view(U32)


def fields(dword: U32, width: int, *, signed: bool = False) -> list[U32]:
    return [extended(dword, start, width, signed=signed) for start in range(0, 32, width)]


def as_dword(value: Value) -> U32:
    return value.view(UNSIGNED[value.width]).to(U32)


def replace_part(dword: U32, start: int, value: Value) -> U32:
    return (dword & ~(((1 << value.width) - 1) << start)) | (as_dword(value) << start)


def pack_fields(values: Sequence[U32], width: int) -> list[U32]:
    """Lay values that fit in `width` bits end to end. One may straddle two dwords."""
    dwords = [U32(0)] * -(-len(values) * width // 32)
    for position, value in enumerate(values):
        index, start = divmod(position * width, 32)
        dwords[index] |= value << start
        if start + width > 32:
            dwords[index + 1] |= value >> (32 - start)
    return dwords


def unpack_fields(dwords: Sequence[U32], width: int) -> list[U32]:
    """The reverse of pack_fields, except that the bits above each field are left as they fall."""
    values = []
    for position in range(0, 32 * len(dwords), width):
        index, start = divmod(position, 32)
        value = dwords[index] >> start
        values.append(value | (dwords[index + 1] << (32 - start)) if start + width > 32 else value)
    return values


def saturate(value: Int, kind: type[IntT]) -> IntT:
    """The nearest value of a narrower type."""
    capped = value.min(kind.largest())
    return (capped.max(kind.smallest()) if value.signed else capped).to(kind)
