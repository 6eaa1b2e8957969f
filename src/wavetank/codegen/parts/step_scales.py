"""How f32 scales that change along K get from global memory to the lanes that use them."""

from typing import NamedTuple

from wavetank.codegen.emit.arithmetic import divide_by
from wavetank.codegen.emit.builder import DPP_ROW, Code, Registers
from wavetank.codegen.emit.thread_index import ThreadIndex
from wavetank.codegen.gemm.scales import LaneScales
from wavetank.codegen.parts.macro_tile import Tiling


class Steps:
    """Where in K a wave's steps are. Past the end they stay at the last k, so that its scales are loaded again."""

    def __init__(self, code: Code, tiling: Tiling, k_size: Registers) -> None:
        self._code, self.depth_u, self.length = code, tiling.depth_u, tiling.scaled_k * tiling.local_split
        self.count = self.depth_u // self.length  # in an iteration
        self.last_k, self.wave_k = code.scalars("LastK"), None
        code.op("s_sub_u32", self.last_k, k_size, 1)
        if tiling.local_split > 1:
            self.wave_k = code.scalars("WaveK")
            with code.scope():
                code.op("v_readfirstlane_b32", self.wave_k, (tiling.wave_set * tiling.scaled_k).compute(code, "K"))

    def k_of(self, step: int, iteration: Registers) -> Registers:
        """In a new scalar."""
        code, k = self._code, self._code.scalars("StepK")
        code.op("s_mul_i32", k, iteration, self.depth_u)
        if step:
            code.op("s_add_u32", k, k, step * self.length)
        if self.wave_k:
            code.op("s_add_u32", k, k, self.wave_k)
        code.op("s_min_u32", k, k, self.last_k)
        return k


class Scale(NamedTuple):
    register: Registers
    dpp: str = ""  # that brings it from another lane


class DirectScales:
    """Each lane loads its own scales for each step."""

    def __init__(self, code: Code, lanes: LaneScales, steps: Steps) -> None:
        self._code, self._matrix, self._steps, self._offsets = code, lanes.matrix, steps, lanes.offsets()
        self._loaded = [code.vectors(f"{lanes.matrix.name}{n}", lanes.count, alignment=1) for n in range(steps.count)]

    def of(self, step: int) -> list[Scale]:
        return [Scale(each) for each in self._loaded[step]]

    def load(self, step: int, iteration: Registers) -> None:
        with self._code.scope():
            self._matrix.k_offset(offset := self._steps.k_of(step, iteration), offset)
            for lanes, result in zip(self._offsets, self._loaded[step], strict=True):
                self._matrix.buffer.load(result, lanes, 4, offset)

    def prefetch(self, step: int, upcoming: Registers) -> None:
        """Once the step has taken its scales."""
        self.load(step, upcoming)


class SharedScales:
    """The 16 lanes of a DPP row need the same scales, so each loads those of a different step.

    A token's scales usually lie together along K. Loaded a step at a time, each would cost a whole cache line.
    """

    def __init__(self, code: Code, lanes: LaneScales, steps: Steps) -> None:
        self._code, self._lanes, self._steps = code, lanes, steps
        self._held = code.vectors(lanes.matrix.name, lanes.count, alignment=1)
        self._first, self._last = code.scalars("FirstScaledIteration"), code.scalars("LastIteration")
        divide_by(code, self._last, steps.last_k, steps.depth_u)

    def of(self, step: int) -> list[Scale]:
        return [Scale(each, self._code.broadcast(step)) for each in self._held]

    def load(self, step: int, iteration: Registers) -> None:
        """The first step loads for the others, and for as many more iterations as the lanes hold."""
        if step:
            return
        code, matrix, steps = self._code, self._lanes.matrix, self._steps
        code.op("s_mov_b32", self._first, iteration)
        with code.scope():
            along = (ThreadIndex.digit(1, DPP_ROW) * steps.length).compute(code, "StepK")
            code.op("v_add_u32", along, steps.k_of(0, iteration), along)
            code.op("v_min_u32", along, steps.last_k, along)
            matrix.k_offset(along, along)
            for each in self._lanes.offsets(self._held):
                code.op("v_add_u32", each, along, each)
                matrix.buffer.load(each, each, 4)

    def prefetch(self, step: int, upcoming: Registers) -> None:
        """Bring the next iteration's scales to the first lanes. Load more if they have run out, or StaggerU wraps."""
        code, count = self._code, self._steps.count
        if step < count - 1:
            return
        for each in self._held:
            code.op("v_mov_b32_dpp", each, each, flags=f"row_ror:{DPP_ROW - count}")
        with code.scope():
            code.op("s_min_u32", used := code.scalars("Used"), upcoming, self._last)
            code.op("s_sub_u32", used, used, self._first)
            with code.unless(used, "lt", DPP_ROW // count, "scales_held"):
                self.load(0, upcoming)


def step_scales(code: Code, lanes: LaneScales, steps: Steps) -> DirectScales | SharedScales:
    can_share = lanes.is_same_in_rows and lanes.count > 1 and 2 * steps.count <= DPP_ROW
    return (SharedScales if can_share else DirectScales)(code, lanes, steps)
