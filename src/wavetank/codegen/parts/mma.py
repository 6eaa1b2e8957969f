"""What multiplies: a matrix instruction that waves repeat, or one FMA in each thread."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

from wavetank.codegen.elements import I8, SCALE_BLOCK, Element, summed_in
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.thread_index import Index
from wavetank.isa.matrix import MIXED_FORMATS, MatrixShape
from wavetank.isa.table import operand_spec, rows
from wavetank.target import Feature, Target

Pair = tuple[int, int]  # along M, and along N
CLUSTER_SIDE = 4  # threads
_NOT_ON_FIRST_STEPPING = re.compile(r"16x16x128_(fp|bf)8")


class Feed(NamedTuple):
    """How lanes share one instruction's values of k: `groups` of lanes take turns to hold a `run`."""

    group: Index
    groups: int
    run: int


class Product(NamedTuple):
    sums: Registers
    factors: Sequence[Registers]  # A, B, and then their scales


class Multiplier(Protocol):
    """It covers `span` rows and columns with all of a workgroup's threads, `depth` deep."""

    @property
    def depth(self) -> int: ...
    @property
    def span(self) -> Pair: ...
    @property
    def threads(self) -> int: ...
    @property
    def widened(self) -> Element | None:
        """The inputs' type, if each must first be converted to that of the sums."""

    def line(self, side: int) -> Index:
        """The row of A, or column of B, that a thread supplies."""

    def feed(self, side: int, *, scales: bool) -> Feed: ...
    def results(self) -> tuple[tuple[Index, Index], list[Pair]]:
        """The row and column of a thread's first sum, and how far each of its sums is from that."""

    def instructions(self, code: Code, products: Sequence[Product]) -> list[str]: ...


class MatrixInstruction(NamedTuple):
    mnemonic: str
    shape: MatrixShape

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.shape.rows, self.shape.columns, self.shape.depth


@cache
def matrix_instructions(
    target: Target, wave_size: int, a: Element, b: Element, *, scaled: bool
) -> tuple[MatrixInstruction, ...]:
    """Those of one block that take these types. The small ones come first, and of those the deepest."""
    family, result = "mfma" if target.has(Feature.ACCUMULATORS) else "wmma", summed_in(a).name
    names = a.in_mnemonics, b.in_mnemonics
    types = {"i8": "iu?8", "bf16": "bf16(_1k)?"}.get(names[0], names[0])
    if names[0] in MIXED_FORMATS:
        types = "f8f6f4|{}_{}".format(*names)
    pattern = re.compile(rf"v_{family}{'_scale' * scaled}_{result}_(16x16|32x32)x(\d+)_?({types})")
    found: dict[tuple[int, int], MatrixInstruction] = {}
    for row in (*rows(family + "_scale" * scaled, target), *rows("vop3p", target)):
        if target.has(Feature.FIRST_STEPPING) and _NOT_ON_FIRST_STEPPING.search(row.mnemonic):
            continue
        if name := pattern.fullmatch(row.mnemonic):
            size, depth = int(name[1][:2]), int(name[2])
            if operand_spec(row.operands[0], wave_size).dwords * wave_size * 4 == size * size * summed_in(a).size:
                shape = MatrixShape(size, size, depth, 1, *names, result, False, target, wave_size, result, SCALE_BLOCK)
                found[size, -depth] = MatrixInstruction(row.mnemonic, shape)
    return tuple(found[key] for key in sorted(found))


@dataclass(frozen=True)
class MatrixMultiplier:
    """With `swapped`, the instruction's first factor is B, so that its rows are the product's columns."""

    instruction: MatrixInstruction
    waves: Pair
    swapped: bool
    widened: None = None

    @property
    def depth(self) -> int:
        return self.instruction.shape.depth

    @property
    def span(self) -> Pair:
        return self.instruction.shape.rows * self.waves[0], self.instruction.shape.rows * self.waves[1]

    @property
    def threads(self) -> int:
        return self.waves[0] * self.waves[1] * self.instruction.shape.wave_size

    def _wave_start(self, side: int) -> Index:
        shape = self.instruction.shape
        return Index.digit(shape.wave_size * (self.waves[0] if side else 1), self.waves[side]) * shape.rows

    def line(self, side: int) -> Index:
        shape = self.instruction.shape
        lines = {shape.a_place(0, line, 0)[0]: line for line in range(shape.rows)}
        return Index.fitted(lines, shape.wave_size) + self._wave_start(side)

    def feed(self, side: int, *, scales: bool) -> Feed:
        shape = self.instruction.shape
        if scales:
            blocks = shape.depth // SCALE_BLOCK
            return Feed(Index.digit(shape.rows, blocks), blocks, 1) if shape.is_mfma else Feed(Index(), 1, blocks)
        lanes = [(shape.b_place if side else shape.a_place)(0, 0, k)[0] for k in range(shape.depth)]
        groups = {lane: number for number, lane in enumerate(dict.fromkeys(lanes))}
        run = next((k for k, lane in enumerate(lanes) if lane), shape.depth)
        return Feed(Index.fitted(groups, shape.wave_size), len(groups), run)

    def results(self) -> tuple[tuple[Index, Index], list[Pair]]:
        shape = self.instruction.shape
        cells = [(row, column) for row in range(shape.rows) for column in range(shape.columns)]
        places = {shape.result_place(0, *cell): (cell[::-1] if self.swapped else cell) for cell in cells}
        first, second = (
            Index.fitted({lane: places[lane, 0][side] for lane in range(shape.wave_size)}, shape.wave_size)
            + self._wave_start(side)
            for side in (0, 1)
        )
        return (first, second), [places[0, slot] for slot in range(len(cells) // shape.wave_size)]

    def instructions(self, code: Code, products: Sequence[Product]) -> list[str]:
        mnemonic, shape = self.instruction
        first, second = (shape.b_type, shape.a_type) if self.swapped else (shape.a_type, shape.b_type)
        flags = "neg_lo:[1,1,0]" if mnemonic.endswith("iu8") else ""  # which here means signed
        if mnemonic.endswith("f8f6f4") and shape.is_mfma:
            flags = f"cbsz:{MIXED_FORMATS.index(first)} blgp:{MIXED_FORMATS.index(second)}"
        elif mnemonic.endswith("f8f6f4"):
            flags = f"matrix_a_fmt:MATRIX_FMT_{first.upper()} matrix_b_fmt:MATRIX_FMT_{second.upper()}"
        else:
            mnemonic = mnemonic.replace(f"{shape.a_type}_{shape.b_type}", f"{first}_{second}")
        lines = []
        for sums, factors in products:
            a, b, *scales = (factors[n ^ self.swapped] for n in range(len(factors)))
            lines.append(code.text(mnemonic, sums, a, b, sums, *scales, flags=flags))
        return lines


@dataclass(frozen=True)
class FmaMultiplier:
    """Threads form a grid, and `lines` gives each its place there."""

    span: Pair
    lines: tuple[Index, Index]
    element: Element  # of the inputs
    depth: int = 1

    @staticmethod
    def in_grid(span: Pair, fast: int, element: Element) -> "FmaMultiplier":
        """Neighbouring threads lie along the `fast` side."""
        along, across = Index.digit(1, span[fast]), Index.digit(span[fast], span[1 - fast])
        return FmaMultiplier(span, (across, along) if fast else (along, across), element)

    @staticmethod
    def in_clusters(span: Pair, element: Element) -> "FmaMultiplier":
        """rocMLIR's mapping. Threads fill a square cluster row by row, and clusters fill the grid likewise."""
        side, (down, across) = CLUSTER_SIDE, (each // CLUSTER_SIDE for each in span)
        row = Index.digit(side, side) + Index.digit(side * side * across, down) * side
        return FmaMultiplier(span, (row, Index.digit(1, side) + Index.digit(side * side, across) * side), element)

    @property
    def widened(self) -> Element | None:
        return self.element if self.element.size < 4 else None

    @property
    def threads(self) -> int:
        return self.span[0] * self.span[1]

    def line(self, side: int) -> Index:
        return self.lines[side]

    def feed(self, side: int, *, scales: bool) -> Feed:
        return Feed(Index(), 1, 1)

    def results(self) -> tuple[tuple[Index, Index], list[Pair]]:
        return self.lines, [(0, 0)]

    def instructions(self, code: Code, products: Sequence[Product]) -> list[str]:
        if self.element.size == 8:
            return [code.text("v_fma_f64", sums, *factors, sums) for sums, factors in products]
        if self.element is I8:
            return [code.text("v_mad_i32_i24", sums, *factors, sums) for sums, factors in products]
        # Both halves of a dual instruction must be in the same VGPR banks.
        can_pair = code.has("v_dual_fmac_f32") and code.wave_size == 32 and not code.target.has(Feature.VGPR_BANKS)
        lines, waiting = [], list(products)
        while waiting:
            one = waiting.pop(0)
            other = next((each for each in waiting if _can_issue_together(one, each)), None) if can_pair else None
            if other:
                waiting.remove(other)
                halves = (code.text("v_dual_fmac_f32", sums, *factors).strip() for sums, factors in (one, other))
                lines.append("    " + " :: ".join(halves))
            else:
                lines.append(code.text("v_fmac_f32", one.sums, *one.factors))
        return lines


def _can_issue_together(one: Product, other: Product) -> bool:
    sources = zip(one.factors, other.factors, strict=True)
    return (one.sums.number - other.sums.number) % 2 == 1 and all((a.number - b.number) % 4 for a, b in sources)
