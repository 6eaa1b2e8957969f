"""From a problem, a macro tile and the parameters that were given, to everything that the parts need."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from wavetank.codegen.conv.implicit_gemm import gemm_of, lowered
from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.elements import SCALE_BLOCK
from wavetank.codegen.emit.arithmetic import lowest_bit
from wavetank.codegen.emit.kernel_file import accumulator_registers
from wavetank.codegen.gemm.interleave_and_ring_shift import interleave_of, why_unshifted
from wavetank.codegen.gemm.problem import Gemm
from wavetank.codegen.parts.accumulator_loop import Batches
from wavetank.codegen.parts.lds import WIDEST
from wavetank.codegen.parts.local_reads import Reading
from wavetank.codegen.parts.macro_tile import Operand, Tiling
from wavetank.codegen.parts.main_loop import Pipeline
from wavetank.codegen.parts.mma import (
    CLUSTER_SIDE,
    FmaMultiplier,
    MatrixMultiplier,
    Multiplier,
    matrix_instructions,
)
from wavetank.codegen.parts.split_k import Split
from wavetank.codegen.parts.writeback import Writing
from wavetank.codegen.solution.load_paths import Route, route
from wavetank.codegen.solution.parameters import PARAMETERS, Values
from wavetank.errors import InputError
from wavetank.target import Feature, Target
from wavetank.target.timing_values import machine_for

_MOST_THREADS, _MOST_SUMS = 1024, 1024
_LONGEST_ITERATION = 8192  # multiplications


class Plan:
    """`values` has the tile and DepthU at first, and every parameter once the plan is made."""

    def __init__(self, problem: Gemm | Conv, target: Target, values: Values) -> None:
        self.lowered = lowered(problem) if isinstance(problem, Conv) else None
        self.problem, self.target, self.values = gemm_of(problem), target, dict(values)
        self.notes: list[str] = []
        for each in PARAMETERS.values():
            if each.default is not None:
                self.values.setdefault(each.name, each.default)
        self.wave_size: int = values["WavefrontSize"]
        self._contiguous = self.problem._contiguous_axis("out")
        self._runs = self._store_runs()
        self._fast = self._fast_side()
        self.tiling = self._tiling()
        self.threads = self.tiling.multiplier.threads
        count = len(self.tiling.results[1]) * self.problem._sums.size // 4
        is_apart = (
            target.has(Feature.ACCUMULATORS) and bool(values["MatrixInstruction"]) and not self.values["MIArchVgpr"]
        )
        self.sums = accumulator_registers(count, apart=is_apart)
        self.routes = self._routes()
        self.pipeline = self._pipeline()
        self.batches = Batches(self.tiling, self.sums, self._fast)
        self.writing = self._writing()
        self.split = self._split()
        self._mapping()
        self._add_notes()

    def _store_runs(self) -> list[int]:
        """The widest store that the result's layout allows along M, and along N."""
        if self.lowered:
            return [self.lowered.result.run(side) for side in (0, 1)]
        is_spread = self._contiguous and self.values["BAddrInterleave"]
        widest = 1 if is_spread else WIDEST // self.problem._element("out").size
        return [widest if side == self._contiguous else 1 for side in (0, 1)]

    def _fast_side(self) -> int:
        along_m, along_n = self._runs
        if self.values.get("StoreMFast") and along_m == along_n == 1:
            self.values["StoreMFast"] = 0
            self.notes.append("StoreMFast is turned off: stores cannot be widened along either side")
        return 1 - self._choose("StoreMFast", lambda: int(along_m > along_n))

    def _choose(self, name: str, choice: Callable[[], int]) -> int:
        if name not in self.values:
            self.values[name] = choice()
        value: int = self.values[name]
        return value

    def _multiplier(self) -> tuple[Multiplier, tuple[int, int]]:
        values, problem = self.values, self.problem
        if not values["MatrixInstruction"]:
            down, across, _ = values["WorkGroup"]
            values["SourceSwap"], grid, element = 0, (down, across), problem._element("a")
            if not values["ThreadClusters"]:
                return FmaMultiplier.in_grid(grid, self._contiguous, element), values["ThreadTile"]
            if down % CLUSTER_SIDE or across % CLUSTER_SIDE:
                raise InputError(
                    f"ThreadClusters needs multiples of {CLUSTER_SIDE}, and WorkGroup is {down} x {across}"
                )
            return FmaMultiplier.in_clusters(grid, element), values["ThreadTile"]
        if values["ThreadClusters"]:
            raise InputError("ThreadClusters is for FMAs, so it needs MatrixInstruction []")
        *sizes, _, _, down, across, waves_down, waves_across = values["MatrixInstruction"]
        a, b = problem._element("a"), problem._element("b")
        known = matrix_instructions(self.target, self.wave_size, a, b, scaled=bool(problem.scale_orders))
        instruction = next(each for each in known if each.sizes == tuple(sizes))
        # Lanes run along the contiguous side if each can own a wide run there, or has no adjacent results anyway.
        side = self._contiguous
        is_along = lowest_bit((down, across)[side]) >= 4 or self.target.has(Feature.REPLICATED_WMMA) or a.size == 8
        swapped = self._choose("SourceSwap", lambda: int((is_along or self._runs[side] == 1) != bool(side)))
        return MatrixMultiplier(instruction, (waves_down, waves_across), bool(swapped)), (down, across)

    def _tiling(self) -> Tiling:
        values = self.values
        multiplier, repeats = self._multiplier()
        threads, depth = multiplier.threads, values["DepthU"]
        if threads % self.wave_size or threads > _MOST_THREADS:
            raise InputError(
                f"a workgroup would have {threads} threads; it needs a multiple of {self.wave_size}, up to "
                f"{_MOST_THREADS}"
            )
        if (sums := repeats[0] * repeats[1] * multiplier.span[0] * multiplier.span[1] // threads) > _MOST_SUMS:
            raise InputError(f"a thread would hold {sums:,} sums, which is more than a wave has registers")
        if depth % multiplier.depth:
            raise InputError(f"DepthU is {depth}, which is not a multiple of the instruction's k, {multiplier.depth}")
        if (count := repeats[0] * repeats[1] * depth // multiplier.depth) > _LONGEST_ITERATION:
            raise InputError(f"an iteration would have {count:,} multiplications; the limit is {_LONGEST_ITERATION:,}")
        widths = []
        for side, name in enumerate(("VectorWidthA", "VectorWidthB")):
            most = self._runs[side]
            if not values["MatrixInstruction"]:
                most = WIDEST // self.problem._sums.size
            elif values["SourceSwap"] == side or values["TDMInst"]:
                most = 1
            widths.append(values.setdefault(name, min(lowest_bit(repeats[side]), most, 8)))
            if repeats[side] % widths[-1]:
                raise InputError(f"{name} is {widths[-1]}, which does not divide the {repeats[side]} repeats that way")
        is_m_major = not (values["MatrixInstruction"] or values["StoreMFast"])
        return Tiling(multiplier, repeats, (widths[0], widths[1]), depth, is_m_major)

    def _routes(self) -> list[Route]:
        problem, values, routes, start = self.problem, self.values, [], 0
        self._choose("TransposeLDS", self._lds_order)
        self._choose("LocalReadVectorWidth", self._local_read_width)
        for tensor in ("a", "b", "scale_a", "scale_b")[: 4 if problem.scale_orders else 2]:
            side, ratio = int(tensor.endswith("b")), problem._ratio(tensor)
            sizes = self.tiling.size[side], self.tiling.depth // ratio, problem._element(tensor).size
            name = tensor.title().replace("_", "")
            width = self.lowered.load_width(side) if self.lowered else None
            operand = Operand(name, side, *sizes, problem._k_contiguous(tensor), ratio, ratio == SCALE_BLOCK, width)
            found = route(self.target, self.tiling, operand, values)
            routes.append(found.at(start))
            start += found.reading.layout.size
        return routes

    def _lds_order(self) -> int:
        problem, values = self.problem, self.values
        if values["DirectToLds"] or values["TDMInst"]:
            return 1
        if not values["MatrixInstruction"]:
            return 0
        size = problem._element("a").size
        if size != 2 or self.lowered or self.target.has(Feature.REPLICATED_WMMA):
            return 1 if size >= 4 else 2
        # Where only A lies across K, and a lane reads a run of it along M, the model prefers transposing on reads.
        is_only_a = problem._k_contiguous("b") and not problem._k_contiguous("a")
        return 1 if is_only_a and values["VectorWidthA"] >= 4 else 2

    def _local_read_width(self) -> int:
        multiplier, a = self.tiling.multiplier, self.problem._element("a")
        groups = multiplier.feed(0, scales=False).groups
        slots, per_lane = multiplier.depth // groups, self.tiling.depth // groups
        if not self.values["MatrixInstruction"]:
            reads_along_k = self.values["TransposeLDS"] == 2 or (
                self.values["TransposeLDS"] and any(map(self.problem._k_contiguous, "ab"))
            )
            return min(lowest_bit(per_lane), 2) if reads_along_k else 1
        # Two steps at least, so that one can be read while the other is multiplied.
        return min(WIDEST // a.size * a.packed, max(slots, lowest_bit(per_lane) // 2))

    def _pipeline(self) -> Pipeline:
        values, target = self.values, self.target
        size, algorithm = sum(each.reading.layout.size for each in self.routes), values["ScheduleIterAlg"]
        is_direct = any(each.way != "staged" for each in self.routes)
        prefetch = self._choose("PrefetchGlobalRead", lambda: 2)
        is_single = self._choose(
            "1LDSBuffer", lambda: int(not is_direct and (algorithm == 2 or 2 * size > target.lds_per_workgroup))
        )
        if algorithm == 2 and not is_single:
            raise InputError("ScheduleIterAlg 2 uses one LDS buffer, so it needs 1LDSBuffer")
        if is_direct and prefetch and is_single:
            raise InputError(
                "DirectToLds and TDMInst prefetch into a second LDS buffer, so they cannot have 1LDSBuffer"
            )
        buffers = 2 if prefetch and not is_single else 1
        if buffers * size > target.lds_per_workgroup:
            raise InputError(
                f"{buffers} LDS buffer{'s' * (buffers > 1)} of {size:,} bytes would need {buffers * size:,}, "
                f"and a workgroup of {target.name} has {target.lds_per_workgroup:,}"
            )
        iteration = self.tiling.depth * self.problem._element("a").size // self.problem._element("a").packed
        stride = max(-(-values["StaggerUStride"] // iteration), 1)
        ahead = self._choose("PrefetchLocalRead", lambda: 1)
        return Pipeline(prefetch, ahead, buffers, size, algorithm >= 3, algorithm == 2, values["StaggerU"], stride)

    def _writing(self) -> Writing:
        writing = Writing(self.batches, self.problem._sums, self.problem._element("out"), 1, through_lds=False)
        mode, size, most = self.values["OutputSwizzle"], writing.tile.size, writing.own_width
        room = (0, self.target.lds_per_workgroup, self.pipeline.buffers * self.pipeline.buffer_size)[mode]
        if size <= room:
            most = lowest_bit(len(self.tiling.results[1]) | self.tiling.size[self._fast])
        elif mode:
            self.notes.append(
                f"OutputSwizzle {mode} does nothing: the results need {size:,} bytes of LDS, and have {room:,}"
            )
        most = min(most, self._runs[self._fast])
        width = self._choose("StoreVectorWidth", lambda: most)
        if width > most:
            raise InputError(
                f"StoreVectorWidth is {width}, and a store can cover only {most}: it has at most {WIDEST} bytes that "
                "are adjacent in the result, and VectorWidthA, VectorWidthB, SourceSwap and StoreMFast decide how many "
                "of those a lane holds"
            )
        return replace(writing, width=width, through_lds=size <= room)

    def _split(self) -> Split | None:
        values = self.values
        ways = self._choose("GlobalSplitU", lambda: 1)
        reducers = 1 if self.writing.through_lds else self.batches.count
        if values["StreamK"]:
            if ways > 1:
                self.notes.append("GlobalSplitU is turned off, since StreamK splits K itself")
            values["GlobalSplitU"] = 0
            return Split(reducers, stream=values["StreamK"])
        return Split(reducers, ways) if ways > 1 else None

    def _mapping(self) -> None:
        self.values["WorkGroupMapping"] = self.values.get("WorkGroupMapping") or 8
        self._choose("WorkGroupMappingXCC", lambda: machine_for(self.target).dies)

    def _add_notes(self) -> None:
        if self.values["KRingShift"]:
            problem, b, line = self.problem, self.routes[1].reading.layout.operand, machine_for(self.target).l1_line
            step, width = (
                interleave_of(problem.n, b.lines, self.largest_interleave),
                max(each.width for each in self.routes),
            )
            if reason := why_unshifted(problem.n, problem.k, b, step, width, line):
                self.notes.append(f"KRingShift does not align all of a packed B: {reason}")
        if self.values["TDMLoadWaveSync"] and not (self.values["TDMInst"] and self.threads > self.wave_size):
            self.values["TDMLoadWaveSync"] = 0
            self.notes.append("TDMLoadWaveSync is turned off: it needs TDMInst, and more than one wave")
        if self.values["TDMSplit"] and not self.values["TDMInst"]:
            self.values["TDMSplit"] = 0
            self.notes.append("TDMSplit is turned off: it needs TDMInst")

    @cached_property
    def largest_interleave(self) -> int:
        """LVCB: the lanes that lie along K in a load of B."""
        return lowest_bit(self.routes[1].reading.layout.operand.depth // self.routes[1].width)

    @property
    def lds_size(self) -> int:
        return max(self.pipeline.buffers * self.pipeline.buffer_size, self.writing.tile.size * self.writing.through_lds)

    @property
    def readings(self) -> list[Reading]:
        return [each.reading for each in self.routes]
