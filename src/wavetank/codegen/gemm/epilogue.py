"""D = activation(alpha * accumulators + beta * C + bias) with its scales. Addresses have 64 bits, and are guarded."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

from wavetank.codegen.contraction import GemmContraction, TensorSpec
from wavetank.codegen.elements import I8, I32
from wavetank.codegen.emit.arithmetic import lane_pointer, multiply_add_wide
from wavetank.codegen.emit.builder import Code, Registers, memory_suffix
from wavetank.codegen.emit.kernel_file import Arguments
from wavetank.codegen.emit.packing import Held, dwords, gathered, held_in
from wavetank.codegen.gemm.scales import SumScales, multiply_scalar, scalar_scale
from wavetank.codegen.gemm.strided_matrix import TileCoords, batch_pointer
from wavetank.codegen.parts import conversions
from wavetank.codegen.parts.activations import activate
from wavetank.codegen.parts.lds import WIDEST
from wavetank.codegen.parts.mma import Pair
from wavetank.codegen.parts.writeback import Cells

CLAMP_ARGUMENTS = ("clamp_low", "clamp_high")
_LARGEST_OFFSET = 4095  # that every generation's global instructions take


class Epilogue:
    """A GEMM's destination. A vector has no `ld_` argument."""

    def __init__(
        self,
        code: Code,
        arguments: Arguments,
        gemm: GemmContraction,
        coords: TileCoords,
        tile: Pair,
        sum_scales: SumScales | None = None,
    ) -> None:
        code.comment("What the epilogue needs")
        self._code, self._gemm, self._coords, self._tile, self._sum_scales = code, gemm, coords, tile, sum_scales
        self._alpha, self._beta = arguments.load(code, "alpha"), arguments.load(code, "beta")
        # Before the pointers, whose waits cover them: no scalar load is then in flight beside the reads of LDS.
        self._bounds = [arguments.load(code, name) for name in CLAMP_ARGUMENTS if gemm.activation == "clamp"]
        self._scale = scalar_scale(code, arguments, "scale_out", coords, None) if "scale_out" in gemm.tensors else None
        tensors = [gemm.tensors[name] for name in ("out", "c", "bias", "alpha_vector") if name in gemm.tensors]
        self._leading = {each: arguments.load(code, f"ld_{each.name}") for each in tensors if not each.is_vector}
        self._pointers = {
            each: batch_pointer(code, arguments, each.name, coords, each.element.size) for each in tensors
        }
        self._reads_c = conversions.magnitude_bits(code, gemm.scalar, self._beta, "BetaBits")
        folded = [(name, self._alpha, coords.k_size) for name, use in gemm.scale_uses.items() if use == "alpha"]
        folded += [("scale_c", self._beta, self._reads_c)] if "scale_c" in gemm.tensors else []
        with code.scope():
            factors = [scalar_scale(code, arguments, name, coords, is_used) for name, _, is_used in folded]
            for (_, scalar, _), factor in zip(folded, factors, strict=True):
                multiply_scalar(code, scalar, factor)

    def finish(self, values: Sequence[Registers], cells: Cells, batch: Registers) -> None:
        code, gemm, scalar = self._code, self._gemm, self._gemm.scalar
        for value in values if gemm.accumulator is not scalar else ():
            code.op("v_cvt_f32_i32", value, value)
        if self._sum_scales:
            self._sum_scales.multiply(values, batch)
        conversions.multiply(code, scalar, values, self._alpha)
        self._multiply_by_vectors(values, cells)
        with code.unless(self._reads_c, "eq", 0, "c_added"):
            self._add(gemm.tensors["c"], values, cells, self._beta)
        self._add_bias(values, cells)
        self._activate(values)
        if self._scale:
            conversions.multiply(code, scalar, values, self._scale)
        if gemm.result.element in (I8, I32) and scalar is not I32:
            conversions.to_integers(code, values, gemm.result.element)

    def store(self, results: Sequence[Held], cells: Cells) -> None:
        code, output = self._code, self._gemm.result
        size = output.element.size

        def store(width: int, corner: Registers) -> None:
            mnemonic = f"global_store_{memory_suffix(width * size, loading=False)}"
            for first, address, flags in self._accesses(output, cells, width, corner):
                with code.scope():
                    data = gathered(code, results[first : first + width], size)
                    code.op(mnemonic, address, data, "off", flags=flags)

        code.comment("Store")
        self._at_best_width(output, cells, store)

    def _multiply_by_vectors(self, values: Sequence[Registers], cells: Cells) -> None:
        if vector := self._gemm.tensors.get("alpha_vector"):
            self._multiply(vector, values, cells)

    def _add_bias(self, values: Sequence[Registers], cells: Cells) -> None:
        if bias := self._gemm.tensors.get("bias"):
            self._add(bias, values, cells, None)

    def _activate(self, values: Sequence[Registers]) -> None:
        if self._gemm.activation:
            activate(self._code, self._gemm.scalar, values, self._gemm.activation, self._bounds)

    def _multiply(self, tensor: TensorSpec, values: Sequence[Registers], cells: Cells) -> None:
        def multiply(value: Registers, factor: Held) -> None:
            conversions.multiply(self._code, self._gemm.scalar, [value], factor.register.part(0, value.count))

        self._code.comment(f"Multiply by {tensor.name}")
        self._combine(tensor, values, cells, multiply)

    def _add(self, tensor: TensorSpec, values: Sequence[Registers], cells: Cells, factor: Registers | None) -> None:
        self._code.comment(f"Add {tensor.name}")
        add = partial(conversions.add, self._code, self._gemm.scalar, element=tensor.element, factor=factor)
        self._combine(tensor, values, cells, add)

    def _combine(
        self, output: TensorSpec, values: Sequence[Registers], cells: Cells, combine: Callable[[Registers, Held], None]
    ) -> None:
        """Load the tensor's element for each value."""
        code, size, offsets = self._code, output.element.size, cells.offsets

        def load(width: int, corner: Registers) -> None:
            count = dwords(width * size)
            loaded = code.vectors("Loaded", count * len(values) // width)
            terms: dict[Pair, Held] = {}
            for first, address, flags in self._accesses(output, cells, width, corner):
                result = loaded.part(first // width * count, count)
                code.op(f"global_load_{memory_suffix(width * size, loading=True)}", result, address, "off", flags=flags)
                wanted = (_cell(output, each) for each in offsets[first : first + width])
                terms.update(zip(wanted, held_in(result, size, width), strict=True))
            for value, offset in zip(values, offsets, strict=True):
                combine(value, terms[_cell(output, offset)])

        self._at_best_width(output, cells, load)

    def _at_best_width(self, output: TensorSpec, cells: Cells, write: Callable[[int, Registers], None]) -> None:
        code, coords, fast = self._code, self._coords, cells.fast
        width = min(cells.width, WIDEST // output.element.size)
        with code.scope():
            corner, done = self._address(output, cells.position), code.label(f"{output.name}_done")
            if width > 1 and output.contiguous_axis == fast:
                ragged = code.scalars("Ragged")
                code.op("s_sub_u32", ragged, coords.sizes[fast], coords.first[fast])
                code.op("s_min_u32", ragged, ragged, self._tile[fast])
                code.op("s_and_b32", ragged, ragged, width - 1, note="the tile ends within a wide access")
                with code.unless(ragged, "lg", 0, f"{output.name}_by_element"), code.scope():
                    write(width, corner)
                    code.op("s_branch", done)
            write(1, corner)
            code.define(done)

    def _address(self, output: TensorSpec, position: Registers) -> Registers:
        code, axis = self._code, output.contiguous_axis
        address = code.vectors("CornerAddress", 2)
        with code.scope():
            elements = code.vectors("Elements", 2)
            multiply_add_wide(code, address if output in self._leading else elements, position[axis], 1, 0)
            if output in self._leading:
                multiply_add_wide(code, elements, position[1 - axis], self._leading[output], address)
            lane_pointer(code, address, self._pointers[output], elements, output.element.size)
        return address

    def _accesses(
        self, output: TensorSpec, cells: Cells, width: int, corner: Registers
    ) -> Iterator[tuple[int, Registers, str]]:
        """Each access's first value, address and offset, with only the lanes on that are in bounds there."""
        code, coords, fast, position = self._code, self._coords, cells.fast, cells.position
        remaining, spare = code.vectors("Room"), code.vectors("Spare")
        row_address, far_address = code.vectors("LineAddress", 2), code.vectors("FarAddress", 2)
        code.op("v_sub_u32", remaining, coords.sizes[fast], position[fast])
        axis, seen = output.contiguous_axis, dict[Pair, int]()

        def move(result: Registers, start: Registers, along: int, distance: int, stride: Registers | int) -> Registers:
            code.op("v_mov_b32", spare, distance * output.element.size)
            if step := coords.steps[along]:
                code.op("v_mul_u32_u24", spare, step, spare)
            multiply_add_wide(code, result, spare, stride, start)
            return result

        # Offsets rise along the slow axis, and within that along the fast one, so a lane that is out stays out.
        firsts = list(enumerate(cells.offsets))[::width]
        for slow, members in groupby(firsts, key=lambda each: each[1][1 - fast]):
            wanted = [(number, _cell(output, offset)) for number, offset in members]
            fresh = [(number, cell) for number, cell in wanted if seen.setdefault(cell, number) == number]
            if not fresh:
                continue
            code.op("v_add_u32", spare, slow, position[1 - fast])
            code.keep_lanes("gt_u32", coords.sizes[1 - fast], spare)
            reached, start = 0, corner
            for number, cell in fresh:
                code.keep_lanes("lt_i32", cells.offsets[number][fast], remaining)
                along, across = cell[axis], cell[1 - axis]
                if across != reached:
                    reached, start = across, corner
                    if across:
                        start = move(row_address, start, 1 - axis, across, self._leading[output])
                offset = along * output.element.size
                if offset > _LARGEST_OFFSET or (offset and coords.steps[axis]):
                    yield number, move(far_address, start, axis, along, 1), ""
                else:
                    yield number, start, f"offset:{offset}" if offset else ""
            code.all_lanes()


def _cell(output: TensorSpec, offset: Pair) -> Pair:
    """A key that is equal for the accumulators that meet the same element."""
    row, column = offset
    return ((0, column) if output.contiguous_axis else (row, 0)) if output.is_vector else offset
