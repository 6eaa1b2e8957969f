"""A convolution's arguments, and the loaders and the stores that read them."""

from contextlib import ExitStack

from wavetank.codegen.contraction import contraction_of
from wavetank.codegen.conv.epilogue import ConvEpilogue
from wavetank.codegen.conv.im2col_view import Dimension
from wavetank.codegen.conv.implicit_gemm import implicit_gemm_of
from wavetank.codegen.conv.index_to_offset import Im2colTensor, digits, look_up
from wavetank.codegen.conv.loads import Im2colLoader
from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.conv.stores import Im2colStore
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Argument, Arguments
from wavetank.codegen.gemm.epilogue import CLAMP_ARGUMENTS
from wavetank.codegen.gemm.operands import SIZES
from wavetank.codegen.gemm.strided_matrix import TileCoords
from wavetank.codegen.parts.main_loop import MainLoop
from wavetank.codegen.solution.resolve import Solution


class ConvOperands:
    """Im2col views of a convolution's tensors, whose sizes are constants."""

    def __init__(self, code: Code, solution: Solution, conv: Conv) -> None:
        self._code, self._solution, self._implicit = code, solution, implicit_gemm_of(conv)

    def arguments(self) -> list[Argument]:
        conv, found = contraction_of(self._implicit.conv), []
        for name, tensor in conv.tensors.items():
            use = "written" if tensor is conv.result else "read"
            layout = f"the shape {tensor.shape} and the strides {tensor.strides}"
            found.append(Argument(name, "pointer", f"{tensor.element}, {use}, with {layout}"))
        bounds = CLAMP_ARGUMENTS if self._implicit.conv.activation == "clamp" else ()
        return found + [Argument(name, "f32", "a bound of the clamp") for name in bounds]

    def sizes(self, arguments: Arguments) -> list[Registers]:
        found = [self._code.scalars(name.title()) for name in SIZES]
        for register, name in zip(found, SIZES, strict=True):
            self._code.op("s_mov_b32", register, getattr(self._solution.gemm, name))
        return found

    def _batch(self, coords: TileCoords) -> list[Registers]:
        code = self._code
        across, down, group = found = [code.scalars(name) for name in ("PhaseAcross", "PhaseDown", "Group")]
        counts = [*map(len, self._implicit.taps[::-1]), self._implicit.conv.groups]
        with code.scope():
            code.op("s_mov_b32", number := code.scalars("BatchNumber"), coords.batch)
            indices = digits(code, number, [Dimension(count, 0) for count in counts])
            for register, (_, digit) in zip(found, indices, strict=True):
                code.op("s_mov_b32", register, digit)
        return [down, across, group]

    def prefetch(self, arguments: Arguments, coords: TileCoords) -> None:
        """The epilogue loads all that it needs."""

    def accumulate(self, arguments: Arguments, coords: TileCoords, tile: Registers, iterations: Registers) -> None:
        """Phases with different numbers of taps have a loop each."""
        code, implicit, batch = self._code, self._implicit, self._batch(coords)
        counts = [look_up(code, "Taps", dict(enumerate(implicit.taps[axis])), batch[axis]) for axis in (0, 1)]
        if not all(map(all, implicit.taps)):
            code.comment("No tap reaches some phases")
            code.copy(self._solution.pipeline.accumulators, 0)
        for taps, views in implicit.operands.items():
            with code.scope(), ExitStack() as conditions:
                for axis in (0, 1):
                    if set(implicit.taps[axis]) != {taps[axis]}:
                        conditions.enter_context(code.unless(counts[axis], "lg", taps[axis], "other_taps"))
                self._loop([Im2colTensor(code, arguments, each, batch) for each in views], coords, tile, iterations)

    def _loop(self, tensors: list[Im2colTensor], coords: TileCoords, tile: Registers, iterations: Registers) -> None:
        code, solution, k_size = self._code, self._solution, tensors[0].view.count(1)
        loaders = [
            Im2colLoader(code, tensor, path.reading.layout, path.width, first, iterations[0])
            for tensor, path, first in zip(tensors, solution.paths, coords.first, strict=True)
        ]
        code.op("s_mov_b32", coords.k_size, k_size)
        loop = MainLoop(code, solution.pipeline, loaders)
        loop.write(coords.k_size, iterations, tile, has_tail=k_size % solution.tiling.depth_u > 0)

    def destination(self, arguments: Arguments, coords: TileCoords) -> Im2colStore:
        code, batch = self._code, self._batch(coords)
        epilogue = ConvEpilogue(code, arguments, self._implicit.conv, batch[2])
        return Im2colStore(code, Im2colTensor(code, arguments, self._implicit.result, batch), epilogue)
