"""From accumulators to memory: straight there, or by way of LDS, so that adjacent lanes store adjacent results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from wavetank.codegen.elements import Element
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.packing import Held, dwords, gathered, held_in
from wavetank.codegen.emit.thread_index import ThreadIndex, split
from wavetank.codegen.gemm.strided_matrix import TileCoords
from wavetank.codegen.parts import conversions
from wavetank.codegen.parts.accumulator_loop import AccumulatorBatches
from wavetank.codegen.parts.lds import EVERYTHING, LdsLayout, LdsPattern, access
from wavetank.codegen.parts.lds_swizzle import swizzled
from wavetank.codegen.parts.macro_tile import OperandTile, oriented
from wavetank.codegen.parts.mma import Pair

_MOST_STEPS = 4  # that are read back from LDS before any is stored


class Cells(NamedTuple):
    """Some of a thread's results. Each `width` of them in turn are adjacent along the `fast` axis, and aligned."""

    position: Registers  # two vectors: the row and the column that the offsets count from
    offsets: Sequence[Pair]
    fast: int
    width: int


class Destination(Protocol):
    def finish(self, values: Sequence[Registers], cells: Cells, batch: Registers) -> None:
        """Turn a batch of accumulators into results, in place and before they are rounded."""

    def store(self, results: Sequence[Held], cells: Cells) -> None:
        """Those that exist."""


@dataclass(frozen=True)
class WritebackPlan:
    batches: AccumulatorBatches
    acc_type: Element  # of the accumulators
    result: Element
    width: int  # elements in one store
    through_lds: bool

    @cached_property
    def own_width(self) -> int:
        """How many adjacent results a thread holds."""
        return self.batches.run(self.result.size)

    @property
    def tile(self) -> LdsLayout:
        """The results in LDS, with the fast axis standing for K."""
        fast, size = self.batches.fast, self.batches.tiling.size
        return LdsLayout(OperandTile("Out", 1 - fast, size[1 - fast], size[fast], self.result.size, True), True)


class Writeback:
    """Made before the loop over the batches, which calls `write`. Then `drain` ends the tile."""

    def __init__(self, code: Code, plan: WritebackPlan, destination: Destination, coords: TileCoords) -> None:
        self._code, self._plan, self._destination, self._coords = code, plan, destination, coords
        self._batches, self._fast, self._size = plan.batches, plan.batches.fast, plan.result.size
        lanes = zip(self._batches.tiling.results[0], ("Row", "Column"), strict=True)
        self._lane = [index.compute(code, name) for index, name in lanes]

    @cached_property
    def _layout(self) -> LdsLayout:
        code, plan, fast, tile = self._code, self._plan, self._fast, self._plan.tile
        lanes, chunks = self._batches.tiling.results[0], tile.operand.k_size // plan.width
        offsets = [(each[1 - fast], each[fast]) for each in self._batches.offsets[:: plan.own_width]]
        writes = LdsPattern(lanes[1 - fast], lanes[fast], offsets, plan.own_width * self._size, reading=False)
        row, along = ThreadIndex.digit(chunks, code.threads), ThreadIndex.digit(1, chunks) * plan.width
        reads = LdsPattern(row, along, [(0, 0)], plan.width * self._size, reading=True)
        return swizzled(tile, [writes, reads], code.target, code.wave_size)

    def write(self, registers: Registers, corner: Registers, batch: Registers) -> None:
        code, plan, each = self._code, self._plan, self._plan.acc_type.size // 4
        values = [registers.part(first, each) for first in range(0, registers.count, each)]
        with code.scope():
            in_tile = code.vectors("InTile", 2)
            for axis in (0, 1):
                code.op("v_add_u32", in_tile[axis], corner[axis], self._lane[axis])
            width = min(plan.width, plan.own_width)
            cells = Cells(self._position(in_tile), self._batches.offsets, self._fast, width)
            self._destination.finish(values, cells, batch)
            results = conversions.rounded(code, values, plan.result)
            if plan.through_lds:
                self._put_in_lds(results, in_tile)
            else:
                self._destination.store(results, cells)

    def _position(self, in_tile: Registers) -> Registers:
        code, position = self._code, self._code.vectors("Position", 2)
        for axis, source in enumerate(in_tile):
            if step := self._coords.steps[axis]:
                code.op("v_mul_u32_u24", position[axis], step, source)
            code.op("v_add_u32", position[axis], self._coords.first[axis], position[axis] if step else source)
        return position

    def _put_in_lds(self, results: Sequence[Held], in_tile: Registers) -> None:
        code, fast, width = self._code, self._fast, self._plan.own_width
        code.comment("OutputSwizzle: into LDS, which the barrier that ended the sum has freed")
        for first in range(0, len(results), width):
            with code.scope():
                element = code.vectors("Place", 2)
                for axis in (0, 1):
                    code.op("v_add_u32", element[axis], self._batches.offsets[first][axis], in_tile[axis])
                self._layout.compute(code, element[0], element[1 - fast], element[fast])
                data = gathered(code, results[first : first + width], self._size)
                access(code, element[0], data, width * self._size, reading=False)

    def drain(self) -> None:
        """At step t, a thread stores the results at (t * threads + thread) * width of the tile in LDS."""
        code, fast, width, tile = self._code, self._fast, self._plan.width, self._plan.tile.operand
        stride, total, each = code.threads * width, tile.mn_size * tile.k_size, dwords(width * self._size)
        # Steps can be taken together if they are whole rows apart.
        most = 1 if stride % tile.k_size else _MOST_STEPS
        steps = max(count for count in range(1, most + 1) if total // stride % count == 0)
        rows = [step * stride // tile.k_size for step in range(steps)]
        code.comment("OutputSwizzle: out of LDS, in the order of memory")
        code.barrier(EVERYTHING)
        with code.scope():
            done, in_tile = code.scalars("Drained"), code.vectors("InTile", 2)
            data, address = code.vectors("Results", steps * each), code.vectors("LdsAddress")
            code.op("s_mov_b32", done, 0)
            again = code.define(code.label("drain"))
            code.op("v_mad_u32_u24", in_tile[fast], code.thread, width, done)
            split(code, in_tile[1 - fast], in_tile[fast], tile.k_size)
            results = []
            for step, row in enumerate(rows):
                code.op("v_add_u32", address, row, in_tile[1 - fast])
                self._layout.compute(code, address, address, in_tile[fast])
                access(code, address, data.part(step * each, each), width * self._size, reading=True)
                results += held_in(data.part(step * each, each), self._size, width)
            offsets = [oriented(along, row, bool(fast)) for row in rows for along in range(width)]
            self._destination.store(results, Cells(self._position(in_tile), offsets, fast, width))
            code.op("s_add_u32", done, done, steps * stride)
            code.branch_if(done, "lt", total, again)
