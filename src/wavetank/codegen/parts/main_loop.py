"""The sum over K: a pipelined main loop, and a tail for the tiles that it cannot load."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby, pairwise

from wavetank.codegen.emit.arithmetic import divide_by
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.parts.block_scaling import BlockScaling
from wavetank.codegen.parts.lds import BEFORE_FIRST_HALF, EVERYTHING
from wavetank.codegen.parts.loaders import Loader
from wavetank.codegen.parts.local_reads import Action, Fragments, LdsReadPlan, LocalReads, Read
from wavetank.codegen.parts.mma import MmaOperands, Pair


@dataclass(frozen=True)
class Pipeline:
    readings: Sequence[LdsReadPlan]  # of each operand
    accumulators: Registers
    global_prefetch: int  # tiles that loads run ahead
    local_prefetch: int  # steps that LDS reads run ahead
    buffers: int
    interleaves: bool  # memory instructions are spread between the MMAs
    raises_priority: bool  # while a wave multiplies
    stagger: int  # different starting tiles
    stagger_stride: int  # tiles between them

    @property
    def lds_size(self) -> int:
        return self.buffers * sum(each.layout.size for each in self.readings)


class _Timeline:
    """One iteration. Step s multiplies from the time s to s + 1, and ties keep the order in which they were added."""

    def __init__(self, interleaves: bool) -> None:
        self._interleaves = interleaves
        self._actions: list[tuple[float, Action]] = []

    def at(self, time: float, *actions: Action) -> None:
        self._actions += [(time, action) for action in actions]

    def spread(self, start: float, end: float, actions: Sequence[Action], *, always: bool = False) -> None:
        gap = (end - start) / max(len(actions), 1) if always or self._interleaves else 0
        lag = 0.5 if always else 0
        self._actions += [(start + gap * (number + lag), action) for number, action in enumerate(actions)]

    def write(self) -> None:
        _run(action for _, action in sorted(self._actions, key=lambda each: each[0]))


class _Quarters:
    """The repeats, in an order that finishes with half of B's registers, and then half of A's, before a step ends."""

    def __init__(self, repeats: Pair) -> None:
        down, across = ((range((count + 1) // 2), range((count + 1) // 2, count)) for count in repeats)
        self.groups = [
            [(i, j) for j in columns for i in rows] for columns in across for rows in down if rows and columns
        ]
        self.times = [done / (repeats[0] * repeats[1]) for done in accumulate(map(len, self.groups), initial=0)]

    def use(self, read: Read) -> tuple[float, float]:
        """When its registers are first needed, and when they are free again."""
        users = [n for n, group in enumerate(self.groups) if any(each[read.axis] in read.repeats for each in group)]
        return self.times[users[0]], self.times[users[-1] + 1]


def _run(actions: Iterable[Action]) -> None:
    for action in actions:
        action()


class MainLoop:
    """Accumulates the iterations from `span[0]` to `span[1]`, as far as K goes."""

    def __init__(
        self, code: Code, pipeline: Pipeline, loaders: Sequence[Loader], scaling: BlockScaling | None = None
    ) -> None:
        self._code, self._pipeline, self._loaders, self._scaling = code, pipeline, loaders, scaling
        transfers = sorted((each for loader in loaders for each in loader.transfers), key=lambda each: each.is_late)
        self._staged = [each for each in transfers if each.writes]
        self._direct = [load for each in transfers if not each.writes for load in each.loads]
        self._loads = [load for each in self._staged for load in each.loads]
        self._writes = [write for each in self._staged for write in each.writes]
        self._is_split = any(each.is_late for each in transfers)
        self._write_pointers = [pointer for loader in loaders for pointer in loader.pointers]

    def write(self, k_size: Registers, span: Registers, stagger_by: Registers, *, has_tail: bool = True) -> None:
        code, pipeline, depth_u = self._code, self._pipeline, self._pipeline.readings[0].tiling.depth_u
        self._begin, end = span
        self._main_end, self._next = code.scalars("MainLoopEnd"), code.scalars("NextLoad")
        self._loads_left, left = code.scalars("LoadsLeft"), code.scalars("IterationsLeft")
        self._other = code.scalars("ToOtherBuffer")
        code.comment("The main loop takes the whole tiles that every operand can load unguarded")
        divide_by(code, self._main_end, k_size, depth_u, upward=True)
        code.op("s_min_u32", end, end, self._main_end)
        divide_by(code, self._main_end, k_size, depth_u)
        for loader in self._loaders:
            loader.limit(self._main_end)
        code.op("s_min_u32", self._main_end, self._main_end, end)
        code.op("s_max_u32", self._main_end, self._main_end, self._begin)
        code.op("s_sub_u32", left, self._main_end, self._begin)
        code.op("s_mov_b32", self._loads_left, left)
        self._stagger(stagger_by, left)
        has_main_loop = all(loader.transfers for loader in self._loaders)
        if self._scaling:
            self._upcoming = code.scalars("NextScales")
            code.op("s_mov_b32", self._upcoming, self._next)
            self._scaling.begin(self._upcoming)
        if pipeline.global_prefetch and has_main_loop:
            code.comment("Load the first tile")
            _run([*self._seeks(), *self._loads, *self._direct])
        self._reads = LocalReads(code, pipeline.readings, pipeline.accumulators)
        code.comment("Clear the sums")
        code.copy(pipeline.accumulators, 0)
        if has_main_loop:
            with code.scope():
                self._main_loop(left)
        if has_tail:
            self._tail(k_size, end)

    def _stagger(self, number: Registers, count: Registers) -> None:
        code, pipeline = self._code, self._pipeline
        if not pipeline.stagger:
            code.op("s_mov_b32", self._next, self._begin)
            return
        code.comment("StaggerU: start further into K and wrap, with fewer starting points if K is short")
        with code.scope():
            mask, limit = code.scalars("StaggerMask"), code.scalars("Limit")
            code.op("s_max_u32", limit, count, 1)
            code.op("s_mov_b32", mask, pipeline.stagger - 1)
            again = code.define(code.label("stagger"))
            code.op("s_and_b32", self._next, number, mask)
            code.op("s_mul_i32", self._next, self._next, pipeline.stagger_stride)
            code.op("s_lshr_b32", mask, mask, 1)
            code.branch_if(self._next, "ge", limit, again)
            code.op("s_add_u32", self._next, self._next, self._begin)

    def _seeks(self) -> list[Action]:
        return [*(partial(loader.seek, self._next, self._loads_left) for loader in self._loaders), self._count_load]

    def _count_load(self) -> None:
        self._code.op("s_sub_i32", self._loads_left, self._loads_left, 1)
        self._advance(self._next)

    def _advance(self, iteration: Registers) -> None:
        code = self._code
        code.op("s_add_u32", iteration, iteration, 1)
        if self._pipeline.stagger:
            code.op("s_cmp_eq_u32", iteration, self._main_end)
            code.op("s_cselect_b32", iteration, self._begin, iteration)

    def _moves(self, pointers: Sequence[Registers], direction: str, distance: Registers) -> list[Action]:
        def move(pointer: Registers) -> None:
            if pointer.file == "s":
                self._code.op(f"s_{direction}_u32", pointer, pointer, distance)
            else:
                self._code.op("v_add_u32" if direction == "add" else "v_subrev_u32", pointer, distance, pointer)

        return [partial(move, each) for each in pointers] if self._pipeline.buffers > 1 else []

    def _main_loop(self, left: Registers) -> None:
        code, pipeline, steps = self._code, self._pipeline, self._reads.steps
        ahead = min(pipeline.local_prefetch, steps - 1)
        fragments = Fragments(self._reads, next(sets for sets in range(ahead + 1, steps + 1) if steps % sets == 0))
        can_roll = pipeline.local_prefetch and pipeline.global_prefetch and not (fragments.packs or self._is_split)
        quarters = _Quarters(self._reads.readings[0].tiling.repeats) if steps == 1 and can_roll else None
        if pipeline.global_prefetch:
            code.comment("Put the first tile in LDS")
            _run(self._writes)
            if pipeline.buffers > 1:
                code.op("s_mov_b32", self._other, pipeline.lds_size // 2)
            _run(self._moves(self._write_pointers, "add", self._other))
            if pipeline.global_prefetch > 1:
                _run([*self._seeks(), *self._loads])
            code.barrier(EVERYTHING)
            if pipeline.global_prefetch > 1:
                _run(self._direct)
            if ahead or quarters:
                _run(read.issue for read in fragments.reads(0) if not (quarters and quarters.use(read)[0]))
        with code.unless(left, "eq", 0, "main_loop_end"):
            code.comment(f"The main loop: {steps} step{'s' if steps > 1 else ''} of k")
            again = code.define(code.label("main_loop"))
            if self._scaling:
                self._advance(self._upcoming)
            (self._one_step(fragments, quarters) if quarters else self._iteration(fragments, ahead)).write()
            if pipeline.buffers > 1:
                code.op("s_sub_i32", self._other, 0, self._other)
            code.op("s_sub_u32", left, left, 1)
            code.branch_if(left, "lg", 0, again)
            if self._scaling:
                self._scaling.end()
        if pipeline.buffers > 1:
            code.comment("Point everything at the first buffer again")
            code.op("s_min_i32", left, self._other, 0)
            _run(self._moves(self._reads.pointers, "add", left))
            code.op("s_max_i32", left, self._other, 0)
            _run(self._moves(self._write_pointers, "sub", left))
        code.barrier(EVERYTHING)

    def _iteration(self, fragments: Fragments, ahead: int) -> _Timeline:
        code, pipeline, steps = self._code, self._pipeline, self._reads.steps
        timeline, barrier = _Timeline(pipeline.interleaves), partial(code.barrier, EVERYTHING)
        if not pipeline.global_prefetch:
            timeline.at(0, *self._seeks(), *self._loads, barrier, *self._direct, *self._writes, barrier)
        wraps = bool(ahead and pipeline.global_prefetch)  # the next tile's first step is read during this one's last
        for step in range(wraps, steps):
            reads = [read.issue for read in fragments.reads(step)]
            if step and ahead:
                start = step - ahead if step > ahead else (step - 1) / ahead / 2
                timeline.spread(start, start + (0.5 if step > ahead or ahead == 1 else 0.5 / ahead), reads)
            else:
                timeline.at(step, *reads)
        if pipeline.global_prefetch:
            all_read = steps - 1 - ahead + (0.75 if ahead else 0.25)
            swap = steps - (0.75 if pipeline.buffers > 1 else 0.4) * wraps
            self._refill(timeline, fragments.reads(0) if wraps else [], all_read, swap)
        for step in range(steps):
            packing, mmas = fragments.mmas(step)
            timeline.at(step, *packing)
            self._raise_priority(timeline, step)
            timeline.spread(step, step + 1, self._multiplying(step, mmas, [list(mmas)])[0], always=True)
        return timeline

    def _one_step(self, fragments: Fragments, quarters: _Quarters) -> _Timeline:
        """There is no second set of registers, so each is read again as soon as its last MMA has issued."""
        timeline, all_read = _Timeline(self._pipeline.interleaves), 0.0
        in_order = groupby(sorted(fragments.reads(0), key=quarters.use), quarters.use)
        reads = {use: [read.issue for read in members] for use, members in in_order}
        for (needed, _), actions in reads.items():
            if needed:
                timeline.spread(all_read, all_read := needed * 0.6, actions)
        swap = 0.5 if self._pipeline.buffers > 1 else all_read + 0.3
        self._refill(timeline, [], all_read, swap)
        for (needed, free), actions in reads.items():
            if not needed:
                timeline.spread(max(free, swap), min(max(free, swap) + 0.2, 1), actions)
        self._raise_priority(timeline, 0)
        groups = self._multiplying(0, fragments.mmas(0)[1], quarters.groups)
        for (start, end), actions in zip(pairwise(quarters.times), groups, strict=True):
            timeline.spread(start, end, actions, always=True)
        return timeline

    def _raise_priority(self, timeline: _Timeline, step: int) -> None:
        if self._pipeline.raises_priority:
            timeline.at(step, partial(self._code.op, "s_setprio", 3))
            timeline.at(step + 0.9999, partial(self._code.op, "s_setprio", 0))

    def _multiplying(
        self, step: int, mmas: Mapping[Pair, list[MmaOperands]], groups: list[list[Pair]], *, in_tail: bool = False
    ) -> list[list[Action]]:
        """What each group of repeats does in a step."""
        code, mma = self._code, self._reads.readings[0].tiling.mma
        if self._scaling:
            in_order = {repeat: mmas[repeat] for group in groups for repeat in group}
            actions = self._scaling.actions(step, in_order, None if in_tail else self._upcoming)
            return [[action for repeat in group for action in actions[repeat]] for group in groups]
        by_k = ([each for part in zip(*map(mmas.__getitem__, group), strict=True) for each in part] for group in groups)
        return [[partial(code.lines.append, text) for text in mma.instructions(code, each)] for each in by_k]

    def _refill(self, timeline: _Timeline, reads: Sequence[Read], all_read: float, swap: float) -> None:
        """The next tile goes to LDS, and at the time `swap` a barrier makes it the current one, for `reads`."""
        code, pipeline, steps = self._code, self._pipeline, self._reads.steps
        is_deep, is_double = pipeline.global_prefetch > 1, pipeline.buffers > 1
        first_write = swap * (0.15 if is_deep else 0.7) if is_double else all_read
        last_write = first_write + (swap - first_write) * 0.8
        if is_deep:
            timeline.spread(0, first_write, self._seeks())
        else:
            timeline.spread(0, first_write / 3, [*self._seeks(), *self._direct, *self._loads])
        if not is_double:
            timeline.at(all_read, partial(code.barrier, EVERYTHING))
        refills = [action for each in self._staged for action in (*each.writes, *(each.loads if is_deep else ()))]
        timeline.spread(first_write, last_write, refills)
        timeline.spread(last_write, swap, self._moves(self._write_pointers, "sub", self._other))
        first_move = max(all_read, last_write) if all_read < swap else swap
        timeline.spread(first_move, swap, self._moves(self._reads.pointers, "add", self._other))
        actions: list[Action] = [partial(code.barrier, EVERYTHING), *(read.issue for read in reads)]
        if self._is_split:
            early, late = ([read.issue for read in reads if read.is_late == half] for half in (False, True))
            actions = [partial(code.barrier, BEFORE_FIRST_HALF), *early, partial(code.barrier, EVERYTHING), *late]
        middle = swap + (steps - swap) * 0.6
        timeline.spread(swap, middle, actions)
        timeline.spread(middle, steps, self._direct if is_deep else [])

    def _tail(self, k_size: Registers, end: Registers) -> None:
        code, steps, depth_u = self._code, self._reads.steps, self._pipeline.readings[0].tiling.depth_u
        iteration = self._main_end
        with code.unless(iteration, "ge", end, "tail_end"):
            code.comment("The tail: guarded loads, and only the steps that K reaches")
            again, multiplied = code.define(code.label("tail")), code.label("tail_multiplied")
            for loader in self._loaders:
                loader.fill_tail(iteration)
            code.barrier(EVERYTHING)
            code.op("s_mul_i32", self._next, iteration, depth_u)
            code.op("s_sub_u32", self._next, k_size, self._next)
            # A set of waves that has none of K must skip its step, since its zeros could meet an infinite scale.
            if wave_k := self._scaling and self._scaling.steps.wave_k:
                code.op("s_sub_i32", self._next, self._next, wave_k)
                code.op("s_max_i32", self._next, self._next, 0)
            for step in range(steps):
                if step or wave_k:
                    code.branch_if(self._next, "le", step * depth_u // steps, multiplied)
                with code.scope():
                    fragments = Fragments(self._reads, 1)
                    _run(read.issue for read in fragments.reads(step))
                    packing, mmas = fragments.mmas(step)
                    if self._scaling:
                        self._scaling.load(step, iteration)
                    _run([*packing, *self._multiplying(step, mmas, [list(mmas)], in_tail=True)[0]])
                    if self._scaling:
                        self._scaling.end()
            code.define(multiplied)
            code.barrier(EVERYTHING)
            code.op("s_add_u32", iteration, iteration, 1)
            code.branch_if(iteration, "lt", end, again)
