"""f32 scales that change along K. Each step's products are summed apart, and then scaled into the accumulators."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from math import prod

from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.gemm.scales import LaneScales
from wavetank.codegen.parts.local_reads import Action
from wavetank.codegen.parts.macro_tile import Tiling
from wavetank.codegen.parts.mma import MmaOperands, Pair, f32_fmas
from wavetank.codegen.parts.step_scales import Steps, step_scales

_MOST_PARTIAL = 32  # registers
_MOST_PRODUCTS = 16  # of a row's scale and a column's, that are worked out once for a step


class BlockScaling:
    """The repeats take turns with a ring of partial sums, so that one's FMAs issue under a later one's MMAs.

    In the main loop the ring runs on from one step to the next.
    """

    def __init__(
        self, code: Code, tiling: Tiling, scales: Sequence[LaneScales], k_size: Registers, *, are_integers: bool
    ) -> None:
        self._code, self._tiling, self._scales, self._are_integers = code, tiling, scales, are_integers
        self.steps = Steps(code, tiling, k_size)
        self._sources = [step_scales(code, each, self.steps) for each in scales]
        counts = [each.count for each in scales]
        self._are_multiplied = prod(counts) <= max(sum(counts), _MOST_PRODUCTS)
        self._factors = code.vectors("Factors", prod(counts) if self._are_multiplied else sum(counts))
        repeats, self._each = len(tiling.blocks), len(tiling.results[1]) // len(tiling.blocks)
        self._ring = max(n for n in range(1, 5) if repeats % n == 0 and n * self._each <= _MOST_PARTIAL)
        self._partial = code.vectors("Partial", self._ring * self._each, alignment=min(self._each, 16))
        self._pending: list[Action] = []

    def load(self, step: int, iteration: Registers) -> None:
        for each in self._sources:
            each.load(step, iteration)

    def begin(self, iteration: Registers) -> None:
        """Before the main loop, whose first FMAs then add nothing."""
        for step in range(self.steps.count):
            self.load(step, iteration)
        self._code.copy(self._partial, 0)
        self._code.copy(self._factors, 0)

    def end(self) -> None:
        """Write the FMAs that the last step left."""
        for action in self._pending:
            action()

    def actions(
        self, step: int, mmas: Mapping[Pair, Sequence[MmaOperands]], upcoming: Registers | None
    ) -> dict[Pair, list[Action]]:
        """For each repeat, in the same order. In the main loop, `upcoming` is the next iteration."""
        code, lag, order = self._code, self._ring - 1, list(mmas)
        partials = [self._partial.part(n % self._ring * self._each, self._each) for n in range(len(order))]
        fmas = [self._fmas(each, mmas[each][0].acc, sums) for each, sums in zip(order, partials, strict=True)]
        self._pending = [action for each in fmas[len(order) - lag :] for action in each]
        turn: list[Action] = [partial(self._take, step)]
        turn += [partial(each.prefetch, step, upcoming) for each in self._sources] if upcoming else []
        found = {}
        for n, repeat in enumerate(order):
            chain = [MmaOperands(partials[n], each.operands, not part) for part, each in enumerate(mmas[repeat])]
            own: list[Action] = [
                partial(code.lines.append, each) for each in self._tiling.mma.instructions(code, chain)
            ]
            earlier = fmas[n - lag] if upcoming or n >= lag else []
            found[repeat] = (
                _interleaved(own, earlier) + turn * (n == lag - 1) if lag else own + turn * (not n) + earlier
            )
        return found

    def _take(self, step: int) -> None:
        """From the registers that the scales were loaded into."""
        loaded = [each.of(step) for each in self._sources]
        sources = product(*loaded) if self._are_multiplied else ((each,) for scales in loaded for each in scales)
        for factor, terms in zip(self._factors, sources, strict=True):
            first, *others = sorted(terms, key=lambda each: not each.dpp)
            mnemonic = ("v_mul_f32" if others else "v_mov_b32") + "_dpp" * bool(first.dpp)
            self._code.op(mnemonic, factor, first.register, *(each.register for each in others), flags=first.dpp)

    def _fmas(self, repeat: Pair, accumulators: Registers, partials: Registers) -> list[Action]:
        first, op = self._tiling.blocks.index(repeat) * self._each, self._code.op
        converting, scaling, adding = list[Action](), list[Action](), list[MmaOperands]()
        for n, (accumulator, value) in enumerate(zip(accumulators, partials, strict=True)):
            number, *others = (each.number(self._tiling.results[1][first + n]) for each in self._scales)
            if self._are_integers:
                converting.append(partial(op, "v_cvt_f32_i32", value, value))
            if others and self._are_multiplied:
                number = number * self._scales[1].count + others[0]
            elif others:
                scaling.append(partial(op, "v_mul_f32", value, self._factors[self._scales[0].count + others[0]], value))
            adding.append(MmaOperands(accumulator, (value, self._factors[number])))
        return converting + scaling + [partial(self._code.lines.append, each) for each in f32_fmas(self._code, adding)]


def _interleaved(mmas: Sequence[Action], others: Sequence[Action]) -> list[Action]:
    ends = [len(others) * n // len(mmas) for n in range(len(mmas) + 1)]
    return [action for n, mma in enumerate(mmas) for action in (mma, *others[ends[n] : ends[n + 1]])]
