"""Vector ALU instructions. Importing a family's module enters it in the table."""

from wavetank.semantics.vector import (
    arithmetic,
    bits,
    block_conversion,
    compare,
    conversion,
    division,
    dot,
    exponents,
    extremes,
    integer,
    media,
    narrow_conversion,
    transcendental,
)

__all__ = [
    "arithmetic",
    "bits",
    "block_conversion",
    "compare",
    "conversion",
    "division",
    "dot",
    "exponents",
    "extremes",
    "integer",
    "media",
    "narrow_conversion",
    "transcendental",
]
