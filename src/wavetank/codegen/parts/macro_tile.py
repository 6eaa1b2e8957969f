"""The macro tile: which rows and columns each thread multiplies, and what is staged for them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TypeVar

from wavetank.codegen.emit.thread_index import Index
from wavetank.codegen.parts.mma import Multiplier, Pair

Coordinate = TypeVar("Coordinate")


@dataclass(frozen=True)
class Operand:
    """One iteration's tile of A, of B, or of their scales: `lines` rows or columns, `depth` elements deep."""

    name: str
    side: int  # 0 if its lines lie along M, and 1 along N
    lines: int
    depth: int
    size: int  # of an element, in bytes
    k_contiguous: bool  # in global memory
    ratio: int = 1  # values of k that one element stands for
    is_scale: bool = False
    load_width: int | None = None  # the most elements that a load can be proved to cover, for a window

    def extents(self, k_contiguous: bool) -> Pair:
        """The contiguous one first."""
        return oriented(self.lines, self.depth, k_contiguous)


def oriented(line: Coordinate, k: Coordinate, k_contiguous: bool) -> tuple[Coordinate, Coordinate]:
    """From (line, k) to (contiguous, strided), or back."""
    return (k, line) if k_contiguous else (line, k)


@dataclass(frozen=True)
class Tiling:
    """The multiplier is repeated over the tile. Each `vector_widths` repeats take turns at adjacent lines."""

    multiplier: Multiplier
    repeats: Pair
    vector_widths: Pair
    depth: int
    is_m_major: bool = False  # the order of the repeats' registers

    @property
    def size(self) -> Pair:
        return self.multiplier.span[0] * self.repeats[0], self.multiplier.span[1] * self.repeats[1]

    def line(self, side: int) -> Index:
        return self.multiplier.line(side) * self.vector_widths[side]

    def line_offset(self, side: int, repeat: int) -> int:
        width = self.vector_widths[side]
        return repeat // width * width * self.multiplier.span[side] + repeat % width

    @cached_property
    def blocks(self) -> list[Pair]:
        """The repeats, in the order of their registers."""
        return sorted(
            product(range(self.repeats[0]), range(self.repeats[1])),
            key=lambda each: each if self.is_m_major else each[::-1],
        )

    @cached_property
    def results(self) -> tuple[tuple[Index, Index], list[Pair]]:
        """As `Multiplier.results`, for all of a thread's sums in the order of their registers."""
        (row, column), offsets = self.multiplier.results()
        down, across = self.vector_widths
        return (row * down, column * across), [
            (self.line_offset(0, i) + rows * down, self.line_offset(1, j) + columns * across)
            for i, j in self.blocks
            for rows, columns in offsets
        ]
