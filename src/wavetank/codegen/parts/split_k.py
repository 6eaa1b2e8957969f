"""GlobalSplitU and StreamK: workgroups that share the iterations of a tile.

The iterations of the first `split_tiles` tiles are laid end to end, and each workgroup takes an equal run of them. One
that has only a part of a tile leaves its accumulators in the workspace. A second dispatch of the same kernel adds
those up, in a fixed order, and runs the epilogue. So results repeat exactly, and no workgroup waits for another.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from wavetank.codegen.elements import I32, LARGEST_SIZE, Element
from wavetank.codegen.emit.arithmetic import advance, divide, divide_by, lowest_bit
from wavetank.codegen.emit.builder import Code, Registers, memory_suffix
from wavetank.codegen.emit.kernel_file import Argument, Arguments
from wavetank.codegen.parts.accumulator_loop import AccumulatorBatches
from wavetank.errors import InputError

ARGUMENTS = (
    Argument("workspace", "pointer", "room for partial sums; it need not be cleared"),
    Argument("split_tiles", "u32", "the leading tiles whose iterations are shared out"),
    Argument("tile_iterations", "u32", "what each counts as: at least 1, and at least K / DepthU rounded up"),
    Argument("group_iterations", "u32", "how many of those a workgroup takes; at least 1"),
    Argument("is_reduction", "u32", "0 in the first dispatch, and 1 in the second"),
)


class Shares(NamedTuple):
    workgroups: int
    split_tiles: int
    tile_iterations: int
    group_iterations: int

    @property
    def slots(self) -> int:
        """Tiles of partial sums that the workspace must hold. A slot's number is its workgroup's plus its tile's."""
        return self.workgroups + self.split_tiles if self.group_iterations % self.tile_iterations else 0


@dataclass(frozen=True)
class SplitK:
    reducers: int  # workgroups of the second dispatch for each tile, which share its batches of accumulators
    ways: int  # GlobalSplitU
    stream: int  # StreamK

    def shares(self, tiles: int, iterations: int, resident: int) -> Shares:
        """`resident` workgroups fill the GPU."""
        iterations = max(iterations, 1)
        if self.stream:
            workgroups = max(min(resident, tiles * iterations), 1)
            split = tiles if self.stream == 1 else min(tiles, tiles % workgroups and tiles % workgroups + workgroups)
            shares = Shares(workgroups, split, iterations, max(-(-split * iterations // workgroups), 1))
        else:
            each = -(-iterations // self.ways)
            ways = -(-iterations // each)
            shares = Shares(max(tiles * ways, 1), tiles, each * ways, each)
        if shares.workgroups * shares.group_iterations > LARGEST_SIZE:
            raise InputError(
                f"{tiles:,} tiles of {iterations:,} iterations are more than the {LARGEST_SIZE:,} that can be split"
            )
        return shares

    def explanation(self) -> str:
        """The same rule, for whoever launches the kernel from another program."""
        start = "With tiles = ceil(m / tile[0]) * ceil(n / tile[1]) * batches and I = max(ceil(k / tile[2]), 1): "
        if self.stream:
            split = "tiles" if self.stream == 1 else "at most tiles, and is best tiles % workgroups + workgroups"
            first = (
                f"any number of workgroups along x, best as many as fill the GPU; split_tiles is {split}; "
                "tile_iterations = I; group_iterations = max(ceil(split_tiles * I / workgroups), 1). "
            )
        else:
            first = (
                f"group_iterations = ceil(I / {self.ways}); ways = ceil(I / group_iterations); tiles * ways workgroups "
                "along x; split_tiles = tiles; tile_iterations = ways * group_iterations. "
            )
        return (
            f"{start}{first}The workspace holds (workgroups + split_tiles) * tile[0] * tile[1] values of alpha's type. "
            f"Then dispatch split_tiles * {self.reducers} workgroups with is_reduction = 1."
        )


class SplitKLoop:
    def __init__(
        self, code: Code, arguments: Arguments, split: SplitK, batches: AccumulatorBatches, acc_type: Element
    ) -> None:
        self._code, self._arguments, self._split = code, arguments, split
        self._batches, self._acc_type = batches, acc_type
        self.is_reduction = arguments.load(code, "is_reduction")
        self._slot, self._slots = code.scalars("Slot"), code.scalars("Slots")  # none for a whole tile

    @contextmanager
    def each_piece(
        self, workgroups: Registers, tiles: Registers, end: str
    ) -> Iterator[tuple[Registers, Registers, Registers]]:
        """Loop over the workgroup's work: a tile, a span of its iterations, and a span of its accumulator batches."""
        code, stream = self._code, self._split.stream
        tile, span, batches = code.scalars("TileNumber"), code.scalars("Iterations", 2), code.scalars("Batches", 2)
        position, stop, whole = code.scalars("Position"), code.scalars("Stop"), code.scalars("NextWholeTile")
        length = self._arguments.load(code, "tile_iterations")
        again, chosen = code.label("next_piece"), code.label("piece_chosen")
        with code.scope():
            each, split = (self._arguments.load(code, name) for name in ("group_iterations", "split_tiles"))
            with code.unless(self.is_reduction, "eq", 0, "first_dispatch"):
                self._choose_reduction(tile, batches, length, each, end)
                code.op("s_branch", chosen)
            code.comment("This workgroup's run of the shared iterations")
            code.op("s_mul_i32", position, code.workgroup, each)
            code.op("s_add_u32", stop, position, each)
            code.op("s_add_u32", whole, split, code.workgroup)
            code.op("s_mul_i32", split, split, length)
            code.op("s_min_u32", stop, stop, split)
        code.define(again)
        code.op("s_mov_b32", batches[0], 0)
        code.op("s_mov_b32", batches[1], self._batches.count)
        for is_whole in {0: (False,), 1: (False,), 2: (False, True), 3: (True, False)}[stream]:
            with code.unless(*((whole, "ge", tiles) if is_whole else (position, "ge", stop)), "no_such_piece"):
                if is_whole:
                    code.comment("A whole tile")
                    for register, value in ((tile, whole), (span[0], 0), (span[1], length), (self._slots, 0)):
                        code.op("s_mov_b32", register, value)
                    code.op("s_add_u32", whole, whole, workgroups)
                else:
                    self._choose_piece(tile, span, length, position, stop)
                code.op("s_branch", chosen)
        code.op("s_branch", end)
        code.define(chosen)
        yield tile, span, batches
        if stream:
            code.branch_if(self.is_reduction, "eq", 0, again)

    def _choose_piece(
        self, tile: Registers, span: Registers, length: Registers, position: Registers, stop: Registers
    ) -> None:
        code, count = self._code, self._slots
        code.comment("The next piece of the run, which ends with its tile")
        divide(code, tile, span[0], position, length)
        code.op("s_sub_u32", count, length, span[0])
        code.op("s_sub_u32", span[1], stop, position)
        code.op("s_min_u32", count, count, span[1])
        code.op("s_add_u32", span[1], span[0], count)
        code.op("s_add_u32", position, position, count)
        code.op("s_add_u32", self._slot, code.workgroup, tile)
        code.op("s_cmp_eq_u32", count, length)
        code.op("s_cselect_b32", self._slots, 0, 1)

    def _choose_reduction(
        self, tile: Registers, batches: Registers, length: Registers, each: Registers, end: str
    ) -> None:
        code, reducers = self._code, self._split.reducers
        code.comment(f"The second dispatch has {reducers} workgroup{'s' if reducers > 1 else ''} for each shared tile")
        with code.scope():
            iteration, spare = code.scalars("Iteration"), code.scalars("Spare")
            divide_by(code, tile, code.workgroup, reducers)
            code.op("s_mul_i32", spare, tile, reducers)
            code.op("s_sub_u32", batches[0], code.workgroup, spare)
            code.op("s_add_u32", batches[1], batches[0], self._batches.count // reducers)
            code.op("s_mul_i32", iteration, tile, length)
            divide(code, self._slot, spare, iteration, each)
            code.op("s_add_u32", iteration, iteration, length)
            code.op("s_sub_u32", iteration, iteration, 1)
            divide(code, self._slots, spare, iteration, each)
            code.op("s_sub_u32", self._slots, self._slots, self._slot)
            code.branch_if(self._slots, "eq", 0, end)
            code.op("s_add_u32", self._slots, self._slots, 1)
            code.op("s_add_u32", self._slot, self._slot, tile)

    @contextmanager
    def unless_partial(self, values: Registers, batch: Registers) -> Iterator[None]:
        """Partial sums go to the workspace instead. In the second dispatch, their total replaces `values`."""
        code, acc_type = self._code, self._acc_type
        saved, width = code.label("batch_done"), min(lowest_bit(values.count), 4)
        with code.unless(self._slots, "eq", 0, "sums_complete"), code.scope():
            code.comment("Partial sums lie in the workspace by slot, batch, register and thread")
            pointer, offset = self._arguments.load(code, "workspace"), code.vectors("Offset")
            batch_bytes = 4 * values.count * code.threads
            advance(code, pointer, pointer, self._slot, batch_bytes * self._batches.count)
            advance(code, pointer, pointer, batch, batch_bytes)

            def move(registers: Registers, *, loading: bool) -> None:
                code.op("v_mul_u32_u24", offset, 4 * width, code.thread)
                for first in range(0, registers.count, width):
                    if first:
                        code.op("v_add_u32", offset, 4 * width * code.threads, offset)
                    data, suffix = registers.part(first, width), memory_suffix(4 * width, loading=loading)
                    if loading:
                        code.op(f"global_load_{suffix}", data, offset, pointer)
                    else:
                        code.op(f"global_store_{suffix}", offset, data, pointer)

            with code.unless(self.is_reduction, "lg", 0, "reduce"):
                move(values, loading=False)
                code.op("s_branch", saved)
            move(values, loading=True)
            code.op("s_mov_b32", left := code.scalars("SlotsLeft"), self._slots)
            terms, again = code.vectors("Partial", values.count), code.define(code.label("next_slot"))
            advance(code, pointer, pointer, 1, batch_bytes * self._batches.count)
            move(terms, loading=True)
            for first in range(0, values.count, acc_type.size // 4):
                value, term = (each.part(first, acc_type.size // 4) for each in (values, terms))
                code.op("v_add_u32" if acc_type is I32 else f"v_add_{acc_type}", value, value, term)
            code.op("s_sub_u32", left, left, 1)
            code.branch_if(left, "gt", 1, again)
        yield
        code.define(saved)

    def if_complete(self) -> AbstractContextManager[None]:
        """Skip the body if this piece's accumulators went to the workspace. The first dispatch then has one slot."""
        return self._code.unless(self._slots, "eq", 1, "left_partial")
