"""A GEMM's arguments, and the loaders and the epilogue that read them."""

from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Argument, Arguments
from wavetank.codegen.gemm.epilogue import Epilogue
from wavetank.codegen.gemm.interleave_and_ring_shift import shift_ring
from wavetank.codegen.gemm.problem import ORDERS
from wavetank.codegen.gemm.strided_matrix import StridedMatrix, TileCoords
from wavetank.codegen.parts.conversions import magnitude_bits
from wavetank.codegen.parts.global_reads import BufferLoader, DirectLoader, StagedLoader
from wavetank.codegen.parts.loaders import Loader
from wavetank.codegen.parts.main_loop import LoopStep, MainLoop
from wavetank.codegen.parts.tensor_reads import TdmLoader
from wavetank.codegen.solution.resolve import Solution

SIZES = {"m": "rows of out", "n": "columns of out", "k": "the length of the sum", "batches": "matrices in out"}


class GemmOperands:
    """Matrices of any size, which the arguments give."""

    def __init__(self, code: Code, solution: Solution, between: LoopStep | None) -> None:
        self._code, self._solution, self._between = code, solution, between

    def arguments(self) -> list[Argument]:
        pointers, strides, leading = [], [], []
        for name, tensor in self._solution.gemm.tensors.items():
            order = "vector" if name == "bias" else f"{ORDERS[tensor.contiguous_axis]}-major"
            unread = "; not read if beta is 0" if name == "c" else ""
            unit = "pairs" if tensor.element.packed > 1 else "elements"
            pointers.append(Argument(name, "pointer", f"{tensor.element}, {order}{unread}"))
            strides.append(Argument(f"stride_{name}", "u64", f"{unit} from one batch to the next"))
            if name != "bias":
                leading.append(Argument(f"ld_{name}", "u32", f"the leading dimension, in {unit}"))
        sizes = [Argument(name, "u32", meaning) for name, meaning in SIZES.items()]
        scalar = self._solution.gemm.accumulator.name
        alpha = Argument("alpha", scalar, "the factor of a @ b, which are not read if it is 0")
        return [*sizes, *pointers, *strides, *leading, alpha, Argument("beta", scalar, "the factor of c")]

    def sizes(self, arguments: Arguments) -> list[Registers]:
        code, sizes = self._code, {name: arguments.load(self._code, name) for name in SIZES}
        with code.scope():
            bits = magnitude_bits(code, self._solution.gemm.accumulator, arguments.load(code, "alpha"), "AlphaBits")
            code.op("s_cmp_eq_u32", bits, 0)
            code.op("s_cselect_b32", sizes["k"], 0, sizes["k"], note="as in BLAS, a and b are not read if alpha is 0")
        return list(sizes.values())

    def accumulate(self, arguments: Arguments, coords: TileCoords, tile: Registers, iterations: Registers) -> None:
        code, solution = self._code, self._solution
        loaders: list[Loader] = []
        for path in solution.paths:
            layout = path.reading.layout
            matrix = StridedMatrix(code, arguments, layout.operand, coords)
            if path.method == "tdm":
                loaders.append(TdmLoader(code, matrix, layout, path.parts))
            else:
                loader = StagedLoader if path.method == "staged" else DirectLoader
                loaders.append(loader(code, matrix, layout, path.width))
        buffered = [each for each in loaders if isinstance(each, BufferLoader)]
        shift = shift_ring(code, buffered) if solution.params["KRingShift"] else None
        stagger_by = (*coords.tile, coords.batch, tile)[solution.params["StaggerUMapping"]]
        MainLoop(code, solution.pipeline, loaders, self._between).write(coords.k_size, iterations, stagger_by)
        if shift:
            code.release(shift)

    def destination(self, arguments: Arguments, coords: TileCoords) -> Epilogue:
        return Epilogue(self._code, arguments, self._solution.gemm, coords, self._solution.tiling.size)
