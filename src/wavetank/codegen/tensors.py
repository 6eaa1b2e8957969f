"""Where a GEMM and a convolution differ: their arguments, and how they load and store."""

from contextlib import ExitStack

from wavetank.codegen.conv.im2col_view import Dimension
from wavetank.codegen.conv.implicit_gemm import Lowered
from wavetank.codegen.conv.index_to_offset import Batch, Tensor, digits, look_up
from wavetank.codegen.conv.loads import WindowLoader
from wavetank.codegen.conv.problem import TENSORS
from wavetank.codegen.conv.stores import WindowStore
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Argument, Arguments
from wavetank.codegen.gemm.epilogue import Epilogue, Output, Store
from wavetank.codegen.gemm.interleave_and_ring_shift import shift_ring
from wavetank.codegen.gemm.strided_matrix import Matrix, Place
from wavetank.codegen.parts.conversions import magnitude_bits
from wavetank.codegen.parts.global_reads import BufferLoader, DirectLoader, StagedLoader
from wavetank.codegen.parts.loaders import Loader
from wavetank.codegen.parts.main_loop import Sum
from wavetank.codegen.parts.tensor_reads import TensorLoader
from wavetank.codegen.solution.resolve import Plan

SIZES = {"m": "rows of out", "n": "columns of out", "k": "the length of the sum", "batches": "matrices in out"}


class Matrices:
    """Of any size, which the arguments give."""

    def __init__(self, code: Code, plan: Plan) -> None:
        self._code, self._plan = code, plan

    def arguments(self) -> list[Argument]:
        problem = self._plan.problem
        found = [Argument(name, "u32", meaning) for name, meaning in SIZES.items()]
        for name in problem._tensors:
            order = "vector" if name == "bias" else ("column", "row")[problem._contiguous_axis(name)] + "-major"
            unread = "; not read if beta is 0" * (name == "c")
            found.append(Argument(name, "pointer", f"{problem._element(name)}, {order}{unread}"))
        units = {name: "pairs" if problem._element(name).packed > 1 else "elements" for name in problem._tensors}
        found += [
            Argument(f"stride_{name}", "u64", f"{unit} from one batch to the next") for name, unit in units.items()
        ]
        units.pop("bias", None)
        found += [Argument(f"ld_{name}", "u32", f"the leading dimension, in {unit}") for name, unit in units.items()]
        scalar = problem._sums.name
        alpha = Argument("alpha", scalar, "the factor of a @ b, which are not read if it is 0")
        return [*found, alpha, Argument("beta", scalar, "the factor of c")]

    def sizes(self, arguments: Arguments) -> list[Registers]:
        code, sizes = self._code, {name: arguments.load(self._code, name) for name in SIZES}
        with code.scope():
            bits = magnitude_bits(code, self._plan.problem._sums, arguments.load(code, "alpha"), "AlphaBits")
            code.op("s_cmp_eq_u32", bits, 0)
            code.op("s_cselect_b32", sizes["k"], 0, sizes["k"], note="as in BLAS, a and b are not read if alpha is 0")
        return list(sizes.values())

    def sum(self, arguments: Arguments, place: Place, tile: Registers, iterations: Registers) -> None:
        code, plan = self._code, self._plan
        loaders: list[Loader] = []
        for route in plan.routes:
            layout = route.reading.layout
            matrix = Matrix(code, arguments, layout.operand, place)
            if route.way == "tensor":
                loaders.append(TensorLoader(code, matrix, layout, route.parts))
            else:
                loader = StagedLoader if route.way == "staged" else DirectLoader
                loaders.append(loader(code, matrix, layout, route.width))
        buffered = [each for each in loaders if isinstance(each, BufferLoader)]
        shift = shift_ring(code, buffered) if plan.values["KRingShift"] else None
        stagger_by = (*place.tile, place.batch, tile)[plan.values["StaggerUMapping"]]
        Sum(code, plan.pipeline, loaders, plan.readings, plan.sums).write(place.depth, iterations, stagger_by)
        if shift:
            code.release(shift)

    def destination(self, arguments: Arguments, place: Place) -> Store:
        problem = self._plan.problem
        d, c = (Output(name, problem._element(name), problem._contiguous_axis(name)) for name in ("out", "c"))
        bias = None
        if problem.bias_type:
            bias = Output("bias", problem._element("bias"), problem._contiguous_axis("bias"), is_vector=True)
        epilogue = Epilogue(problem._sums, d, c, bias, problem.activation)
        return Store(self._code, arguments, epilogue, place, self._plan.tiling.size)


class Windows:
    """Of a convolution, whose sizes are constants."""

    def __init__(self, code: Code, plan: Plan, lowered: Lowered) -> None:
        self._code, self._plan, self._lowered = code, plan, lowered

    def arguments(self) -> list[Argument]:
        conv = self._lowered.conv
        return [
            Argument(
                name,
                "pointer",
                f"{conv._element(name)}, {'written' if name == conv._result else 'read'}, "
                f"with the shape {conv.shape(name)} and the strides {conv._strides(name)}",
            )
            for name in TENSORS
        ]

    def sizes(self, arguments: Arguments) -> list[Registers]:
        found = [self._code.scalars(name.title()) for name in SIZES]
        for register, name in zip(found, SIZES, strict=True):
            self._code.op("s_mov_b32", register, getattr(self._plan.problem, name))
        return found

    def _batch(self, place: Place) -> Batch:
        code = self._code
        across, down, group = found = [code.scalars(name) for name in ("PhaseAcross", "PhaseDown", "Group")]
        counts = [*map(len, self._lowered.taps[::-1]), self._lowered.conv.groups]
        with code.scope():
            code.op("s_mov_b32", number := code.scalars("BatchNumber"), place.batch)
            places = digits(code, number, [Dimension(count, 0) for count in counts])
            for register, (_, digit) in zip(found, places, strict=True):
                code.op("s_mov_b32", register, digit)
        return Batch(group, (down, across))

    def sum(self, arguments: Arguments, place: Place, tile: Registers, iterations: Registers) -> None:
        """Phases with different numbers of taps have a loop each."""
        code, lowered, batch = self._code, self._lowered, self._batch(place)
        counts = [look_up(code, "Taps", dict(enumerate(lowered.taps[axis])), batch.phases[axis]) for axis in (0, 1)]
        if not all(map(all, lowered.taps)):
            code.comment("No tap reaches some phases")
            code.copy(self._plan.sums, 0)
        for taps, windows in lowered.operands.items():
            with code.scope(), ExitStack() as conditions:
                for axis in (0, 1):
                    if set(lowered.taps[axis]) != {taps[axis]}:
                        conditions.enter_context(code.unless(counts[axis], "lg", taps[axis], "other_taps"))
                self._sum([Tensor(code, arguments, each, batch) for each in windows], place, tile, iterations)

    def _sum(self, tensors: list[Tensor], place: Place, tile: Registers, iterations: Registers) -> None:
        code, plan, depth = self._code, self._plan, tensors[0].window.count(1)
        loaders = [
            WindowLoader(code, tensor, route.reading.layout, route.width, first, iterations[0])
            for tensor, route, first in zip(tensors, plan.routes, place.first, strict=True)
        ]
        code.op("s_mov_b32", place.depth, depth)
        total = Sum(code, plan.pipeline, loaders, plan.readings, plan.sums)
        total.write(place.depth, iterations, tile, has_tail=depth % plan.tiling.depth > 0)

    def destination(self, arguments: Arguments, place: Place) -> WindowStore:
        return WindowStore(self._code, Tensor(self._code, arguments, self._lowered.result, self._batch(place)))
