"""A loop over a thread's accumulators, a few at a time. Whatever is done to them is then written only once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from wavetank.codegen.elements import I32, Element
from wavetank.codegen.emit.arithmetic import lowest_bit
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.thread_index import ThreadIndex
from wavetank.codegen.parts.lds import EVERYTHING, WIDEST, access
from wavetank.codegen.parts.macro_tile import Tiling
from wavetank.codegen.parts.mma import Pair

_BATCH_REGISTERS = 16
_MOST_BATCHES = {"v": 32, "a": 8}  # beyond that, batches grow. Accumulators in AGPRs leave more VGPRs for them.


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
        total = self.accumulators.count
        most = max(_BATCH_REGISTERS, total // _MOST_BATCHES[self.accumulators.file]) * len(order) // total
        if total < 2 * _BATCH_REGISTERS and self.tiling.local_split == 1:
            most = len(order)  # each batch waits for memory afresh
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

    @property
    def lds_size(self) -> int:
        """What `exchange` needs."""
        return 4 * self.accumulators.count * self.tiling.threads if self.tiling.local_split > 1 else 0

    def _copy(self, code: Code, values: Registers, members: Sequence[Pair]) -> None:
        each = values.count // len(members)
        for number, member in enumerate(members):
            code.copy(values.part(number * each, each), self._registers[member])

    def _in_lds(self, code: Code, values: Registers, address: Registers, *, reading: bool) -> None:
        width, threads = min(lowest_bit(values.count), 4), self.tiling.mma.threads
        for first in range(0, values.count, width):
            access(code, address, values.part(first, width), 4 * width, reading=reading, offset=4 * first * threads)

    def _lds_index(self, count: int) -> ThreadIndex:
        return ThreadIndex.digit(1, self.tiling.mma.threads) * (4 * min(lowest_bit(count), 4))

    def exchange(self, code: Code) -> None:
        """With LocalSplitU, each set of waves leaves its sums in LDS, by set, batch, register and thread."""
        if not self.lds_size:
            return
        code.comment("LocalSplitU: partial sums go to LDS")
        count, set_bytes = self.accumulators.count // self.count, self.lds_size // self.tiling.local_split
        with code.scope():
            address = (self._lds_index(count) + self.tiling.wave_set * set_bytes).compute(code, "PartialAddress")
            values = code.vectors("Values", count, alignment=4)
            for number, members in enumerate(self._members):
                if number:
                    code.op("v_add_u32", address, set_bytes // self.count, address)
                self._copy(code, values, members)
                self._in_lds(code, values, address, reading=False)
        code.barrier(EVERYTHING)

    def _add_sets(self, code: Code, acc_type: Element, values: Registers, batch: Registers) -> None:
        sets, set_bytes = self.tiling.local_split, self.lds_size // self.tiling.local_split
        with code.scope():
            address, start = self._lds_index(values.count).compute(code, "PartialAddress"), code.scalars("BatchStart")
            code.op("s_mul_i32", start, batch, set_bytes // self.count)
            code.op("v_add_u32", address, start, address)
            self._in_lds(code, values, address, reading=True)
            terms = code.vectors("Partial", values.count, alignment=4)
            for _ in range(1, sets):
                code.op("v_add_u32", address, set_bytes, address)
                self._in_lds(code, terms, address, reading=True)
                add_sums(code, acc_type, values, terms)

    def cases(self, code: Code, batch: Registers) -> Iterator[Sequence[Pair]]:
        """Each batch's offsets in the tile. The code that is written for one runs only if `batch` is its number."""
        done = code.label("batch_chosen")
        for number in _cases(code, batch, range(self.count)):
            yield self._members[number]
            if number < self.count - 1:
                code.op("s_branch", done)
        code.define(done)

    @contextmanager
    def loop(self, code: Code, span: Registers, acc_type: Element) -> Iterator[tuple[Registers, Registers]]:
        """Over the batches from `span[0]`, which counts, to `span[1]`. It gives each one's values and corner.

        LocalSplitU's sets of waves take the batches in turn, and add up what `exchange` left.
        """
        code.comment(f"Copy out the sums, {len(self.offsets)} at a time")
        values = code.vectors("Values", self.accumulators.count // self.count, alignment=4)
        corner, sets, done = code.scalars("Corner", 2), self.tiling.local_split, code.label("batches_done")
        if sets > 1:
            with code.scope():
                code.op("v_readfirstlane_b32", corner[0], self.tiling.wave_set.compute(code, "WaveSet"))
            code.op("s_add_u32", span[0], span[0], corner[0])
            code.branch_if(span[0], "ge", span[1], done)
        again = code.define(code.label("next_batch"))
        for members in self.cases(code, span[0]):
            if sets == 1:
                self._copy(code, values, members)
            for axis in (0, 1):
                code.op("s_mov_b32", corner[axis], members[0][axis])
        if sets > 1:
            self._add_sets(code, acc_type, values, span[0])
        yield values, corner
        code.op("s_add_u32", span[0], span[0], sets)
        code.branch_if(span[0], "lt", span[1], again)
        if sets > 1:
            code.define(done)


def _cases(code: Code, selector: Registers, numbers: range) -> Iterator[int]:
    """Yields each number where its code goes, which a binary search reaches. That code must branch away."""
    if not (half := len(numbers) // 2):
        yield numbers[0]
        return
    with code.unless(selector, "ge", numbers[half], f"batch_{numbers[half]}"):
        yield from _cases(code, selector, numbers[:half])
    yield from _cases(code, selector, numbers[half:])


def add_sums(code: Code, acc_type: Element, values: Registers, terms: Registers) -> None:
    for first in range(0, values.count, acc_type.size // 4):
        value, term = (each.part(first, acc_type.size // 4) for each in (values, terms))
        code.op("v_add_u32" if acc_type is I32 else f"v_add_{acc_type}", value, value, term)


def _relative(offsets: Sequence[Pair]) -> tuple[Pair, ...]:
    return tuple((row - offsets[0][0], column - offsets[0][1]) for row, column in offsets)
