"""A GEMM's arguments, and the loaders and the epilogue that read them."""

from wavetank.codegen.contraction import TensorSpec
from wavetank.codegen.elements import I8
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Argument, Arguments
from wavetank.codegen.gemm.epilogue import CLAMP_ARGUMENTS, Epilogue
from wavetank.codegen.gemm.interleave_and_ring_shift import shift_ring
from wavetank.codegen.gemm.problem import ORDERS
from wavetank.codegen.gemm.scales import LaneScales, ScaleMatrix, SumScales, scalar_scale, stride_names
from wavetank.codegen.gemm.strided_matrix import StridedMatrix, TileCoords
from wavetank.codegen.parts.block_scaling import BlockScaling
from wavetank.codegen.parts.conversions import magnitude_bits
from wavetank.codegen.parts.element_reads import ElementLoader
from wavetank.codegen.parts.global_reads import BufferLoader, DirectLoader, StagedLoader
from wavetank.codegen.parts.loaders import Loader
from wavetank.codegen.parts.main_loop import MainLoop
from wavetank.codegen.parts.tensor_reads import TdmLoader
from wavetank.codegen.solution.load_paths import LoadPath
from wavetank.codegen.solution.resolve import Solution

SIZES = {"m": "rows of out", "n": "columns of out", "k": "the length of the sum", "batches": "matrices in out"}
_FEW_ACCUMULATORS = 64


def _layout(tensor: TensorSpec) -> str:
    if tensor.block == (0, 0):
        return "one value; a null pointer stands for 1"
    if tensor.block:
        rows, columns = (each or "all" for each in tensor.block)
        return f"one value for each block of {rows} x {columns}, within 2 GiB in a batch"
    order = "vector" if tensor.is_vector else f"{ORDERS[tensor.contiguous_axis]}-major"
    return order + ("; not read if beta is 0" if tensor.name == "c" else "")


class GemmOperands:
    """Matrices of any size, which the arguments give."""

    def __init__(self, code: Code, solution: Solution) -> None:
        self._code, self._solution = code, solution
        self._prefetched: SumScales | None = None

    def arguments(self) -> list[Argument]:
        gemm, pointers, strides, leading = self._solution.gemm, [], [], []
        for name, tensor in gemm.tensors.items():
            unit = "pairs" if tensor.element.packed > 1 else "elements"
            pointers.append(Argument(name, "pointer", f"{tensor.element}, {_layout(tensor)}"))
            strides.append(Argument(f"stride_{name}", "u64", f"{unit} from one batch to the next"))
            if not (tensor.is_vector or tensor.block):
                leading.append(Argument(f"ld_{name}", "u32", f"the leading dimension, in {unit}"))
            for axis, stride in stride_names(tensor).items():
                leading.append(Argument(stride, "u32", f"elements from one {('row', 'column')[axis]} to the next"))
        sizes = [Argument(name, "u32", meaning) for name, meaning in SIZES.items()]
        scalars = {"alpha": "the factor of a @ b, which are not read if it is 0", "beta": "the factor of c"}
        if gemm.activation == "clamp":
            scalars |= zip(CLAMP_ARGUMENTS, ("the clamp's lowest value", "its highest"), strict=True)
        factors = [Argument(name, gemm.scalar.name, meaning) for name, meaning in scalars.items()]
        return [*sizes, *pointers, *strides, *leading, *factors]

    def sizes(self, arguments: Arguments) -> list[Registers]:
        code, sizes = self._code, {name: arguments.load(self._code, name) for name in SIZES}
        with code.scope():
            arguments.prefetch(code)
            bits = magnitude_bits(code, self._solution.gemm.scalar, arguments.load(code, "alpha"), "AlphaBits")
            code.op("s_cmp_eq_u32", bits, 0)
            code.op("s_cselect_b32", sizes["k"], 0, sizes["k"], note="as in BLAS, a and b are not read if alpha is 0")
        return list(sizes.values())

    def prefetch(self, arguments: Arguments, coords: TileCoords) -> None:
        """A small tile has registers to spare for its scales, and too little work to hide one more wait for memory."""
        if self._solution.pipeline.accumulators.count <= _FEW_ACCUMULATORS:
            self._prefetched = self._sum_scales(arguments, coords)

    def _sum_scales(self, arguments: Arguments, coords: TileCoords) -> SumScales | None:
        scales = self._lane_scales(arguments, coords, "sums")
        return SumScales(self._code, scales, self._solution.writeback.batches) if scales else None

    def _lane_scales(self, arguments: Arguments, coords: TileCoords, use: str) -> list[LaneScales]:
        code, gemm, tiling = self._code, self._solution.gemm, self._solution.tiling
        names = [name for name in gemm.scale_uses if gemm.scale_uses[name] == use]
        matrices = [ScaleMatrix(code, arguments, gemm.tensors[name], coords) for name in names]
        return [LaneScales(code, each, tiling, is_interleaved=bool(coords.steps[each.axis])) for each in matrices]

    def accumulate(self, arguments: Arguments, coords: TileCoords, tile: Registers, iterations: Registers) -> None:
        code, solution, gemm = self._code, self._solution, self._solution.gemm
        loaders = [self._loader(arguments, coords, path) for path in solution.paths]
        scaling = None
        if scales := self._lane_scales(arguments, coords, "step"):
            scaling = BlockScaling(code, solution.tiling, scales, coords.k_size, are_integers=gemm.inputs[0] is I8)
        buffered = [each for each in loaders if isinstance(each, BufferLoader)]
        shift = shift_ring(code, buffered) if solution.params["KRingShift"] else None
        stagger_by = (*coords.tile, coords.batch, tile)[solution.params["StaggerUMapping"]]
        MainLoop(code, solution.pipeline, loaders, scaling).write(coords.k_size, iterations, stagger_by)
        if shift:
            code.release(shift)

    def _loader(self, arguments: Arguments, coords: TileCoords, path: LoadPath) -> Loader:
        code, gemm, layout = self._code, self._solution.gemm, path.reading.layout
        matrix, name = StridedMatrix(code, arguments, layout.operand, coords), f"scale_{layout.operand.name.lower()}"
        if path.method == "tdm":
            return TdmLoader(code, matrix, layout, path.parts)
        if path.method == "direct":
            return DirectLoader(code, matrix, layout, path.width)
        if gemm.scale_uses.get(name) != "load":
            return StagedLoader(code, matrix, layout, path.width, None)
        if gemm.scales_on_load:
            return ElementLoader(code, matrix, layout, ScaleMatrix(code, arguments, gemm.tensors[name], coords))
        return StagedLoader(
            code, matrix, layout, path.width, scalar_scale(code, arguments, name, coords, coords.k_size)
        )

    def destination(self, arguments: Arguments, coords: TileCoords) -> Epilogue:
        scales = self._prefetched or self._sum_scales(arguments, coords)
        return Epilogue(self._code, arguments, self._solution.gemm, coords, self._solution.tiling.size, scales)
