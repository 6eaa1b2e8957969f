"""From LDS to the multiplier's registers, one step of k at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.packing import Held, dwords, held_in, pack, together
from wavetank.codegen.parts.conversions import widen
from wavetank.codegen.parts.lds import Addresses, Layout, Pattern
from wavetank.codegen.parts.macro_tile import Tiling
from wavetank.codegen.parts.mma import Feed, Pair, Product
from wavetank.errors import InputError
from wavetank.isa.vgpr_msb import BANK_SIZE
from wavetank.target import Feature

Action = Callable[[], None]


@dataclass(frozen=True)
class Reading:
    """How an operand is read. A step is one instruction deep, or several if that allows wider reads.

    Reads of `width` elements give each lane longer runs of k than the instruction expects. That only reorders the sum,
    as long as A and B do the same.
    """

    tiling: Tiling
    layout: Layout
    width: int

    @cached_property
    def _feed(self) -> Feed:
        operand = self.layout.operand
        feed = self.tiling.multiplier.feed(operand.side, scales=operand.is_scale)
        return feed if operand.is_scale else feed._replace(run=max(feed.run // operand.ratio, self.width))

    @property
    def slots(self) -> int:
        """The elements that a lane gives to one instruction."""
        return self.tiling.multiplier.depth // self.layout.operand.ratio // self._feed.groups

    @cached_property
    def ks(self) -> list[int]:
        """A lane's elements in one step, counted from its first."""
        _, groups, run = self._feed
        return [slot // run * run * groups + slot % run for slot in range(max(self.slots, run))]

    @property
    def step_depth(self) -> int:
        return len(self.ks) * self._feed.groups

    @cached_property
    def lines(self) -> list[int]:
        side = self.layout.operand.side
        return [self.tiling.line_offset(side, repeat) for repeat in range(self.tiling.repeats[side])]

    @cached_property
    def reads(self) -> list[list[Pair]]:
        """For each read of a step, the (line, k) of its elements."""
        layout = self.layout
        if layout.k_contiguous:
            count = min(self._feed.run if layout.operand.is_scale else self.width, layout.widest)
            cells = [(line, k) for line in self.lines for k in self.ks]
        else:
            count = min(self.tiling.vector_widths[layout.operand.side], layout.widest)
            groups = [self.lines[first : first + count] for first in range(0, len(self.lines), count)]
            cells = [(line, k) for group in groups for k in self.ks for line in group]
        return [cells[first : first + count] for first in range(0, len(cells), count)]

    @property
    def pattern(self) -> Pattern:
        operand = self.layout.operand
        starts = range(0, operand.depth, self.step_depth)
        offsets = [(read[0][0], start + read[0][1]) for start in starts for read in self.reads]
        k = self._feed.group * self._feed.run
        return Pattern(self.tiling.line(operand.side), k, offsets, len(self.reads[0]) * operand.size, reading=True)


class Read(NamedTuple):
    issue: Action
    is_late: bool  # it touches the second half of the tile's lines, or of its depth if that is the strided one


class LocalReads:
    """The addresses of every operand's reads."""

    def __init__(self, code: Code, readings: Sequence[Reading], sums: Registers) -> None:
        code.comment("LDS addresses that the multiplier's operands are read from")
        self.code, self.readings, self.sums = code, readings, sums
        self.addresses = [
            Addresses(code, each.layout, each.pattern, f"Read{each.layout.operand.name}") for each in readings
        ]
        self.steps = readings[0].layout.operand.depth // readings[0].step_depth

    @property
    def pointers(self) -> list[Registers]:
        return [register for each in self.addresses for register in each.registers]


class Fragments:
    """Registers for `sets` steps, in the current scope."""

    def __init__(self, reads: LocalReads, sets: int) -> None:
        self._reads, self._code, self._sets = reads, reads.code, sets
        # Scales come first, since they must be in the lowest bank.
        order = sorted(reads.readings, key=lambda each: not each.layout.operand.is_scale)
        self._raw: dict[str, list[Registers]] = {}
        self._packed: dict[str, Registers] = {}
        for reading in order:
            name, count = reading.layout.operand.name, len(reading.reads) * _read_dwords(reading)
            factor = dwords(reading.slots * reading.layout.operand.size)
            alignment = max(factor, 4) if self._code.target.has(Feature.VGPR_BANKS) else 2
            self._raw[name] = [self._code.vectors(f"{name}{n}", count, alignment) for n in range(sets)]
            if reading.layout.operand.is_scale and (end := self._raw[name][-1].number + count) > BANK_SIZE:
                raise InputError(f"scales must be in the first {BANK_SIZE} VGPRs, and staging pushes them up to {end}")
            factors = [each for n in range(sets) for each in self._factors(reading, n)]
            if reading.tiling.multiplier.widened or not all(
                together(each, reading.layout.operand.size) for each in factors
            ):
                self._packed[name] = self._code.vectors(f"Packed{name}", len(factors) // sets * factor, alignment)

    def _destination(self, reading: Reading, step: int, number: int) -> Registers:
        count = _read_dwords(reading)
        return self._raw[reading.layout.operand.name][step % self._sets].part(number * count, count)

    def _factors(self, reading: Reading, step: int) -> list[list[Held]]:
        """Each instruction's elements, by repeat and then by depth."""
        held: dict[Pair, Held] = {}
        for number, cells in enumerate(reading.reads):
            places = held_in(self._destination(reading, step, number), reading.layout.operand.size, len(cells))
            held.update(zip(cells, places, strict=True))
        depths = [reading.ks[first : first + reading.slots] for first in range(0, len(reading.ks), reading.slots)]
        return [[held[line, k] for k in ks] for line in reading.lines for ks in depths]

    def reads(self, step: int) -> list[Read]:
        """In the order in which the products need them."""
        found = []
        for reading, addresses in zip(self._reads.readings, self._reads.addresses, strict=True):
            operand, start = reading.layout.operand, step * reading.step_depth
            last_line = int(reading.tiling.line(operand.side).values(self._code.threads).max())
            for number, ((line, k), *_) in enumerate(reading.reads):
                issue = partial(addresses.access, (line, start + k), self._destination(reading, step, number))
                is_late = 2 * (line + last_line) >= operand.lines
                if not reading.layout.k_contiguous:
                    is_late = 2 * (start + reading.step_depth) > operand.depth
                repeat = reading.lines.index(line)
                found.append(((repeat, -1) if operand.side else (0, repeat), Read(issue, is_late)))
        return [read for _, read in sorted(found, key=lambda each: each[0])]

    def products(self, step: int) -> tuple[list[Action], list[Action]]:
        """What packs a step's operands, if they need it, and then its multiplications."""
        code, tiling = self._code, self._reads.readings[0].tiling
        packing: list[Action] = []
        operands = []
        for reading in self._reads.readings:
            operand, factors = reading.layout.operand, []
            for number, elements in enumerate(self._factors(reading, step)):
                registers = together(elements, operand.size)
                if narrow := tiling.multiplier.widened:
                    registers = self._packed[operand.name][number]
                    packing.append(partial(widen, code, registers, elements[0], narrow))
                elif not registers:
                    count = dwords(len(elements) * operand.size)
                    registers = self._packed[operand.name].part(number * count, count)
                    packing.append(partial(pack, code, registers, elements, operand.size))
                factors.append(registers)
            operands.append((operand.side, factors))
        down, across = tiling.repeats
        depths, count = len(operands[0][1]) // down, self._reads.sums.count // (down * across)
        sums = {block: self._reads.sums.part(number * count, count) for number, block in enumerate(tiling.blocks)}
        products = [
            Product(
                sums[i, j],
                [factors[(i, j)[side] * depths + depth] for side, factors in operands],
            )
            for depth in range(depths)
            for j in range(across)
            for i in range(down)
        ]
        return packing, [partial(code.lines.append, line) for line in tiling.multiplier.instructions(code, products)]


def _read_dwords(reading: Reading) -> int:
    return dwords(len(reading.reads[0]) * reading.layout.operand.size)
