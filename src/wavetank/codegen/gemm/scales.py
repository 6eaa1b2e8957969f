"""A kernel's view of f32 scales: a scalar, or a matrix that has a value for each block of A or B."""

from collections.abc import Sequence
from math import gcd

from wavetank.codegen.contraction import TensorSpec
from wavetank.codegen.emit.arithmetic import divide_by
from wavetank.codegen.emit.builder import DPP_ROW, Code, Registers, memory_suffix
from wavetank.codegen.emit.kernel_file import Arguments
from wavetank.codegen.gemm.strided_matrix import TileCoords, batch_pointer
from wavetank.codegen.parts.accumulator_loop import AccumulatorBatches
from wavetank.codegen.parts.buffers import Buffer
from wavetank.codegen.parts.macro_tile import Tiling, oriented


def stride_names(scale: TensorSpec) -> dict[int, str]:
    """The arguments, by axis. There is none for an axis that is one block."""
    names = f"row_stride_{scale.name}", f"column_stride_{scale.name}"
    return {axis: names[axis] for axis, length in enumerate(scale.block or ()) if length}


def scalar_scale(
    code: Code, arguments: Arguments, name: str, coords: TileCoords, is_used: Registers | None
) -> Registers:
    """A new scalar. It is 1 if the pointer is null, or if `is_used` is 0."""
    value, done = code.scalars(f"{name.title().replace('_', '')}Value"), code.label(f"{name}_known")
    code.op("s_mov_b32", value, "1.0")
    with code.scope():
        pointer = batch_pointer(code, arguments, name, coords, 4)
        if is_used:
            code.branch_if(is_used, "eq", 0, done)
        code.op("s_cmp_eq_u64", pointer, 0)
        code.op("s_cbranch_scc1", done)
        code.op(f"s_load_{memory_suffix(4, loading=True)}", value, pointer, 0)
    code.define(done)
    return value


def multiply_scalar(code: Code, scalar: Registers, factor: Registers) -> None:
    with code.scope():
        product = code.vectors("Product")
        code.op("v_mov_b32", product, factor)
        code.op("v_mul_f32", product, scalar, product)
        code.op("v_readfirstlane_b32", scalar, product)


class ScaleMatrix:
    """One batch of the scales of A or B, which spans under 2 GiB. If K is 0 it reads as zeros."""

    def __init__(self, code: Code, arguments: Arguments, scale: TensorSpec, coords: TileCoords) -> None:
        assert scale.block
        self.axis = int(scale.name == "scale_b")
        self._code, self._coords, self.name = code, coords, "Scale" + "AB"[self.axis]
        code.comment(f"{self.name}: a value for each block of {' x '.join(str(each or 'all') for each in scale.block)}")
        self.mn_block, self.k_block = oriented(*scale.block, bool(self.axis))
        self.buffer = Buffer(code, self.name)
        with code.scope():
            code.op("s_mov_b64", self.buffer.base, batch_pointer(code, arguments, scale.name, coords, 4))
        self.buffer.open(coords.k_size)
        self._strides = {axis: arguments.load(code, name) for axis, name in stride_names(scale).items()}
        for stride in self._strides.values():
            code.op("s_lshl_b32", stride, stride, 2)

    def mn_offset(self, result: Registers, in_tile: Registers) -> None:
        """Vectors: the bytes for a row or column of the tile. One that does not exist takes the last one's."""
        code, coords, axis = self._code, self._coords, self.axis
        if not self.mn_block:
            code.op("v_mov_b32", result, 0)
            return
        if step := coords.steps[axis]:
            code.op("v_mul_u32_u24", result, step, in_tile)
        code.op("v_add_u32", result, coords.first[axis], result if step else in_tile)
        with code.scope():
            code.op("s_sub_u32", last := code.scalars("Last"), coords.sizes[axis], 1)
            code.op("v_min_u32", result, last, result)
        self._offset(result, result, self.mn_block, self._strides[axis])

    def k_offset(self, result: Registers, k: Registers) -> None:
        """In scalars or in vectors."""
        self._offset(result, k, self.k_block, self._strides[1 - self.axis])

    def load_for(self, result: Registers, mn: Registers, k: Registers, iteration: Registers, depth_u: int) -> None:
        """The scale of an element of an iteration's tile. Past the end of K, it is the last one."""
        code = self._code
        with code.scope():
            along, spare = code.vectors("Along"), code.scalars("Spare")
            code.op("s_mul_i32", spare, iteration, depth_u)
            code.op("v_add_u32", along, spare, k)
            code.op("s_sub_u32", spare, self._coords.k_size, 1)
            code.op("v_min_u32", along, spare, along)
            self.k_offset(along, along)
            self.mn_offset(result, mn)
            code.op("v_add_u32", result, along, result)
            self.buffer.load(result, result, 4)

    def _offset(self, result: Registers, index: Registers, block: int, stride: Registers) -> None:
        if block > 1:
            divide_by(self._code, result, index, block)
        self._code.op(
            "s_mul_i32" if result.file == "s" else "v_mul_lo_u32", result, result if block > 1 else index, stride
        )


class LaneScales:
    """The scales that a thread's accumulators need. Rows, or columns, that always share a block share a register."""

    def __init__(self, code: Code, matrix: ScaleMatrix, tiling: Tiling, *, is_interleaved: bool) -> None:
        self._code, self.matrix, self._lane = code, matrix, tiling.results[0][matrix.axis]
        size, lanes = tiling.size[matrix.axis], self._lane.values(code.threads)
        grain = 1 if is_interleaved and matrix.mn_block else gcd(matrix.mn_block, size)
        self._firsts: dict[bytes, int] = {}
        self._numbers: dict[int, int] = {}
        for offset in sorted({each[matrix.axis] for each in tiling.results[1]}):
            self._firsts.setdefault(blocks := ((lanes + offset) // grain).tobytes(), offset)
            self._numbers[offset] = list(self._firsts).index(blocks)
        self.count = len(self._firsts)
        self.is_same_in_rows = bool((lanes[::DPP_ROW] == lanes.reshape(-1, DPP_ROW).T).all())

    def number(self, offset: tuple[int, int]) -> int:
        """Of the scale for one of `Tiling.results`."""
        return self._numbers[offset[self.matrix.axis]]

    def offsets(self, results: Registers | None = None) -> Registers:
        """Where each scale is, at k = 0. By default they are in new registers."""
        code = self._code
        results = results or code.vectors(f"{self.matrix.name}Lanes", self.count, alignment=1)
        with code.scope():
            lane = self._lane.compute(code, "Line")
            for result, offset in zip(results, self._firsts.values(), strict=True):
                code.op("v_add_u32", result, offset, lane)
                self.matrix.mn_offset(result, result)
        return results

    def loaded(self) -> Registers:
        """In new registers: scales that are the same for all of K."""
        results = self.offsets()
        for each in results:
            self.matrix.buffer.load(each, each, 4)
        return results


class SumScales:
    """Scales by row and by column. They multiply finished sums, since an infinity would make NaNs of partial ones."""

    def __init__(self, code: Code, scales: Sequence[LaneScales], batches: AccumulatorBatches) -> None:
        self._code, self._batches, self._scales = code, batches, [(each, each.loaded()) for each in scales]

    def multiply(self, values: Sequence[Registers], batch: Registers) -> None:
        """One batch of accumulators, in f32."""
        code = self._code
        code.comment("Scale the sums by row and by column")
        for members in self._batches.cases(code, batch):
            for lanes, factors in self._scales:
                for value, member in zip(values, members, strict=True):
                    code.op("v_mul_f32", value, factors[lanes.number(member)], value)
