"""Host-side tensor descriptors, as the tensor-load instructions of gfx1250 read them."""

from collections.abc import Mapping, Sequence
from typing import Any

from wavetank.errors import InputError

# Where the four groups of registers start, in bits. Up to two dimensions need only the first two groups.
_GROUP_1, _GROUP_2, _GROUP_3, _END = 128, 384, 512, 640
# Where each field starts, innermost dimension first. That one has no stride.
_EXTENTS = (_GROUP_1 + 48, _GROUP_1 + 80, _GROUP_2, _GROUP_2 + 32, _GROUP_3 + 48)
_TILE_EXTENTS = (_GROUP_1 + 112, _GROUP_1 + 128, _GROUP_1 + 144, _GROUP_2 + 112, _GROUP_3 + 80)
_STRIDES = (_GROUP_1 + 160, _GROUP_1 + 208, _GROUP_2 + 64, _GROUP_3)


def encode_descriptor(
    name: str, address: int, shape: Sequence[int], strides: Sequence[int], layout: Mapping[str, Any], waves: int
) -> bytes:
    """`layout` is the compiler's note about the argument. The kernel fills in the LDS address and the offsets."""
    element_bytes = layout["elem_bits"] // 8
    fields = [
        ("count", 0, 2, 1),
        ("address", 64, 57, address),
        ("type", 126, 2, 2),
        ("element size", _GROUP_1 + 16, 2, element_bytes.bit_length() - 1),
    ]
    for interval, amount in layout.get("interval_padding_pairs", ()):
        interval_dwords, amount_dwords = interval * element_bytes // 4, amount * element_bytes // 4
        if interval_dwords and amount_dwords:
            fields += [
                ("padding", _GROUP_1 + 20, 1, 1),
                ("padding interval", _GROUP_1 + 22, 3, interval_dwords.bit_length() - 2),
                ("padding amount", _GROUP_1 + 25, 7, amount_dwords - 1),
            ]
    tile = _share_of_one_wave(layout["block_size"], waves)
    fields += [("shape", start, 32, size) for start, size in zip(_EXTENTS, reversed(shape), strict=False)]
    fields += [("block shape", start, 16, size) for start, size in zip(_TILE_EXTENTS, reversed(tile), strict=False)]
    fields += [("stride", start, 48, step) for start, step in zip(_STRIDES, reversed(strides[:-1]), strict=False)]
    bits = 0
    for field, start, width, value in fields:
        if not 0 <= value < 1 << width:
            raise InputError(f"{name} is a tensor descriptor whose {field}, {value}, does not fit in {width} bits")
        bits |= int(value) << start
    return bits.to_bytes((_GROUP_2 if len(shape) <= 2 else _END) // 8, "little")


def _share_of_one_wave(block: Sequence[int], waves: int) -> list[int]:
    """Triton's code splits a block among the waves, outermost dimension first. All sizes are powers of two."""
    share = []
    for size in block:
        ways = min(size, waves)
        share.append(size // ways)
        waves //= ways
    return share
