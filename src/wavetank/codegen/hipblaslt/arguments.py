"""TensileLite's universal arguments, version 2, and its grid. What the generator's own have besides is worked out."""

from dataclasses import dataclass

from wavetank.codegen.emit.arithmetic import divide, divide_by
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Argument, Arguments
from wavetank.codegen.gemm.epilogue import CLAMP_ARGUMENTS
from wavetank.codegen.hipblaslt.signature import Signature
from wavetank.codegen.solution.resolve import Solution
from wavetank.target import Feature

_UNREAD = ("gemm_count", "kernel_info0", "kernel_info1", "grid_size")


@dataclass(frozen=True)
class Grid:
    """hipBLASLt launches `ways` workgroups for each tile. Above 1, it passes a workspace and a synchronizer too."""

    ways: int = 1
    most_workgroups: int = 0  # of Stream-K; any others end at once


class HipblasltArguments(Arguments):
    """They have the generator's names. Batch strides have 32 bits, and nothing is padded."""

    def __init__(self, signature: Signature, solution: Solution, grid: Grid) -> None:
        self._signature, self._solution, self._grid = signature, solution, grid
        self.has_3d_grid = solution.target.has(Feature.ARCHITECTED_GROUP_IDS)  # hipBLASLt flattens it elsewhere
        super().__init__(Argument(name, kind, "") for name, kind in self._types())
        self.size = 0
        for name, each in self.by_name.items():
            self.offsets[name], self.size = self.size, self.size + each.size
        self._derived: dict[str, Registers] = {}

    def _types(self) -> list[tuple[str, str]]:
        signature, scalar, is_split = self._signature, self._signature.gemm.scalar.name, self._grid.ways > 1
        a, b, m, n = map(signature.ours, "abmn")
        groups = [
            ("u32", [*_UNREAD, m, n, "batches", "k"], True),
            ("pointer", ["workspace" if is_split else "out", "c", a, b], True),
            ("u32", [f"{kind}_{name}" for name in ("out", "c", a, b) for kind in ("ld", "stride")], True),
            (scalar, ["alpha", "beta"], True),
            ("pointer", [f"scale_{a}", f"scale_{b}", "scale_c", "scale_out"], signature.scale_ab),
            ("pointer", ["alpha_vector"], signature.has_alpha_vector),
            ("pointer", ["bias"], signature.bias_types),
            ("u32", ["bias_type", "stride_bias"], signature.bias_types),
            (scalar, CLAMP_ARGUMENTS, signature.activations),
            ("u32", ["activation"], signature.activations),
            ("pointer", ["out", "synchronizer"], is_split),
            ("u32", ["gsu_sync"], is_split),
        ]
        return [(name, kind) for kind, names, is_present in groups if is_present for name in names]

    def load(self, code: Code, name: str) -> Registers:
        if name in self.by_name:
            return super().load(code, name)
        value = 0 if name.startswith("stride_scale_") else self._derived[name]  # every batch has the same scales
        result = code.scalars(name.title().replace("_", ""))
        code.op("s_mov_b32", result, value)
        return result

    def enter(self, code: Code) -> None:
        """Number the workgroup, and share out the work within that grid: at the tuned size, as `SplitK.shares` does."""
        solution, ways = self._solution, self._grid.ways
        names = ["workgroups", *(("split_tiles", "tile_iterations", "group_iterations") if solution.split else ())]
        self._derived = {name: code.scalars(f"Own{name.title().replace('_', '')}") for name in names}
        workgroups = self._derived["workgroups"]
        code.comment("hipBLASLt's grid")
        with code.scope():
            counts = [self.load(code, name) for name in ("m", "n", "batches")]
            for count, size in zip(counts, solution.tiling.size, strict=False):
                divide_by(code, count, count, size, upward=True)
            tiles = code.scalars("GridTiles")
            code.op("s_mul_i32", tiles, counts[0], counts[1])
            code.op("s_mul_i32", tiles, tiles, counts[2])
            code.op("s_mul_i32", workgroups, tiles, ways)
            if self.has_3d_grid:
                self._flatten(code, counts[self._signature.axis], counts[1 - self._signature.axis])
            if solution.split:
                self._share(code, tiles)

    def _flatten(self, code: Code, along_x: Registers, along_y: Registers) -> None:
        line, spare = code.scalars("GridLine"), code.scalars("GridY")
        code.op("s_lshr_b32", line, "ttmp7", 16, note="z")
        code.op("s_mul_i32", line, line, along_y)
        code.op("s_mul_i32", line, line, self._grid.ways)
        code.op("s_and_b32", spare, "ttmp7", 0xFFFF, note="y")
        code.op("s_add_u32", line, line, spare)
        code.op("s_mul_i32", line, line, along_x)
        code.op("s_add_u32", code.workgroup, code.workgroup, line)

    def _share(self, code: Code, tiles: Registers) -> None:
        workgroups, split, length, each = self._derived.values()
        stream = self._solution.params["StreamK"]
        divide_by(code, length, self.load(code, "k"), self._solution.tiling.depth_u, upward=True)
        code.op("s_max_u32", length, length, 1)
        code.op("s_mov_b32", split, tiles)
        if not stream:
            divide_by(code, each, length, self._grid.ways, upward=True)
            code.op("s_mul_i32", length, each, self._grid.ways)
            return
        code.op("s_min_u32", workgroups, workgroups, self._grid.most_workgroups)
        with code.unless(code.workgroup, "lt", workgroups, "is_needed"):
            code.op("s_endpgm")
        total, left = code.scalars("Total"), code.scalars("LeftOver")
        if stream > 1:
            divide(code, total, left, tiles, workgroups)
            code.op("s_add_u32", split, left, workgroups)
            code.op("s_cmp_eq_u32", left, 0)
            code.op("s_cselect_b32", split, 0, split)
            code.op("s_min_u32", split, split, tiles)
        code.op("s_mul_i32", total, split, length)
        code.op("s_add_u32", total, total, workgroups)
        code.op("s_sub_u32", total, total, 1)
        divide(code, each, left, total, workgroups)
        code.op("s_max_u32", each, each, 1)
