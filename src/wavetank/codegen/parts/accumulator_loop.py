"""A loop over a thread's accumulators, a few at a time. Whatever is done to them is then written only once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.parts.lds import WIDEST
from wavetank.codegen.parts.macro_tile import Tiling
from wavetank.codegen.parts.mma import Pair

_BATCH_REGISTERS = 16
_MOST_BATCHES = 32  # beyond that, batches grow


@dataclass(frozen=True)
class AccumulatorBatches:
    """Every batch has the same `offsets` from its own corner, in the order of memory if `fast` is contiguous there."""

    tiling: Tiling
    accumulators: Registers
    fast: int  # the axis: 0 for M, and 1 for N

    @cached_property
    def _registers(self) -> dict[Pair, Registers]:
        offsets = self.tiling.results[1]
        each = self.accumulators.count // len(offsets)
        return {offset: self.accumulators.part(number * each, each) for number, offset in enumerate(offsets)}

    @cached_property
    def _members(self) -> list[list[Pair]]:
        order = sorted(self._registers, key=lambda offset: (offset[1 - self.fast], offset[self.fast]))
        most = max(_BATCH_REGISTERS, self.accumulators.count // _MOST_BATCHES) * len(order) // self.accumulators.count
        choices = ([order[first : first + size] for first in range(0, len(order), size)] for size in range(most, 0, -1))
        return next(batches for batches in choices if len({_relative(each) for each in batches}) == 1)

    @property
    def count(self) -> int:
        return len(self._members)

    @property
    def offsets(self) -> Sequence[Pair]:
        return _relative(self._members[0])

    def run(self, size: int) -> int:
        """The most adjacent results, of `size` bytes each, that every one of a thread's accesses can cover."""
        fast, width, offsets = self.fast, WIDEST // size, self.offsets
        lanes = self.tiling.results[0][fast].values(self.tiling.mma.threads)

        def are_runs() -> bool:
            step = (0, 1) if fast else (1, 0)
            run = tuple((step[0] * n, step[1] * n) for n in range(width))
            return all(_relative(offsets[first : first + width]) == run for first in range(0, len(offsets), width))

        while len(offsets) % width or (lanes % width).any() or not are_runs():
            width //= 2
        return width

    @contextmanager
    def loop(self, code: Code, span: Registers) -> Iterator[tuple[Registers, Registers]]:
        """Over the batches from `span[0]`, which counts, to `span[1]`. It gives each one's values and corner."""
        code.comment(f"Copy out the sums, {len(self.offsets)} at a time")
        values = code.vectors("Values", self.accumulators.count // self.count, alignment=4)
        corner = code.scalars("Corner", 2)
        again, copied = code.define(code.label("next_batch")), code.label("batch_copied")
        labels = [code.label(f"batch_{number}") for number in range(self.count)]
        for number in range(1, self.count):
            code.branch_if(span[0], "eq", number, labels[number])
        for label, members in zip(labels, self._members, strict=True):
            code.define(label)
            each = values.count // len(members)
            for number, member in enumerate(members):
                code.copy(values.part(number * each, each), self._registers[member])
            for axis in (0, 1):
                code.op("s_mov_b32", corner[axis], members[0][axis])
            if label != labels[-1]:
                code.op("s_branch", copied)
        code.define(copied)
        yield values, corner
        code.op("s_add_u32", span[0], span[0], 1)
        code.branch_if(span[0], "lt", span[1], again)


def _relative(offsets: Sequence[Pair]) -> tuple[Pair, ...]:
    return tuple((row - offsets[0][0], column - offsets[0][1]) for row, column in offsets)
