"""A GEMM's epilogue: D = activation(alpha * sums + beta * C + bias), with 64-bit addresses and every lane guarded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from wavetank.codegen.elements import Element
from wavetank.codegen.emit.arithmetic import lane_pointer, multiply_add_wide
from wavetank.codegen.emit.builder import Code, Registers, memory_suffix
from wavetank.codegen.emit.kernel_file import Arguments
from wavetank.codegen.emit.packing import Held, dwords, gathered, held_in
from wavetank.codegen.gemm.strided_matrix import Place, batch_pointer
from wavetank.codegen.parts import conversions
from wavetank.codegen.parts.lds import WIDEST
from wavetank.codegen.parts.mma import Pair
from wavetank.codegen.parts.writeback import Cells

_LARGEST_OFFSET = 4095  # that every generation's global instructions take


@dataclass(frozen=True)
class Output:
    """A tensor with the shape of the result. A vector has no `ld_` argument, and is the same along its other side."""

    name: str
    element: Element
    contiguous: int  # a side
    is_vector: bool = False


@dataclass(frozen=True)
class Epilogue:
    kind: Element  # of the sums
    d: Output
    c: Output
    bias: Output | None
    activation: str | None


class Store:
    """A GEMM's destination."""

    def __init__(self, code: Code, arguments: Arguments, epilogue: Epilogue, place: Place, tile: Pair) -> None:
        code.comment("What the epilogue needs")
        self._code, self._epilogue, self._place, self._tile = code, epilogue, place, tile
        self._alpha, self._beta = arguments.load(code, "alpha"), arguments.load(code, "beta")
        outputs = list(filter(None, (epilogue.d, epilogue.c, epilogue.bias)))
        self._leading = {each: arguments.load(code, f"ld_{each.name}") for each in outputs if not each.is_vector}
        self._pointers = {each: batch_pointer(code, arguments, each.name, place, each.element.size) for each in outputs}

    def finish(self, values: Sequence[Registers], cells: Cells) -> None:
        code, epilogue, kind = self._code, self._epilogue, self._epilogue.kind
        for value in values:
            conversions.scale(code, kind, value, self._alpha)
        with code.scope():
            bits = conversions.magnitude_bits(code, kind, self._beta, "BetaBits")
            with code.unless(bits, "eq", 0, "c_added"):
                self._add(epilogue.c, values, cells, self._beta)
        if epilogue.bias:
            self._add(epilogue.bias, values, cells, None)
        if epilogue.activation:
            conversions.activate(code, kind, values, epilogue.activation)

    def store(self, results: Sequence[Held], cells: Cells) -> None:
        code, output = self._code, self._epilogue.d
        size = output.element.size

        def store(width: int, corner: Registers) -> None:
            for first, address, flags in self._accesses(output, cells, width, corner):
                with code.scope():
                    data = gathered(code, results[first : first + width], size)
                    code.op(
                        f"global_store_{memory_suffix(width * size, loading=False)}", address, data, "off", flags=flags
                    )

        code.comment("Store")
        self._at_best_width(output, cells, store)

    def _add(self, output: Output, values: Sequence[Registers], cells: Cells, factor: Registers | None) -> None:
        code, size, offsets = self._code, output.element.size, cells.offsets

        def add(width: int, corner: Registers) -> None:
            count = dwords(width * size)
            loaded = code.vectors("Loaded", count * len(values) // width)
            terms: dict[Pair, Held] = {}
            for first, address, flags in self._accesses(output, cells, width, corner):
                result = loaded.part(first // width * count, count)
                code.op(f"global_load_{memory_suffix(width * size, loading=True)}", result, address, "off", flags=flags)
                places = (_cell(output, each) for each in offsets[first : first + width])
                terms.update(zip(places, held_in(result, size, width), strict=True))
            for value, offset in zip(values, offsets, strict=True):
                conversions.add(code, self._epilogue.kind, value, terms[_cell(output, offset)], output.element, factor)

        code.comment(f"Add {output.name}")
        self._at_best_width(output, cells, add)

    def _at_best_width(self, output: Output, cells: Cells, write: Callable[[int, Registers], None]) -> None:
        code, place, fast = self._code, self._place, cells.fast
        width = min(cells.width, WIDEST // output.element.size)
        with code.scope():
            corner, done = self._address(output, cells.position), code.label(f"{output.name}_done")
            if width > 1 and output.contiguous == fast:
                ragged = code.scalars("Ragged")
                code.op("s_sub_u32", ragged, place.sizes[fast], place.first[fast])
                code.op("s_min_u32", ragged, ragged, self._tile[fast])
                code.op("s_and_b32", ragged, ragged, width - 1, note="the tile ends within a wide access")
                with code.unless(ragged, "lg", 0, f"{output.name}_by_element"), code.scope():
                    write(width, corner)
                    code.op("s_branch", done)
            write(1, corner)
            code.place(done)

    def _address(self, output: Output, position: Registers) -> Registers:
        code = self._code
        address = code.vectors("CornerAddress", 2)
        with code.scope():
            elements = code.vectors("Elements", 2)
            multiply_add_wide(code, address if output in self._leading else elements, position[output.contiguous], 1, 0)
            if output in self._leading:
                multiply_add_wide(code, elements, position[1 - output.contiguous], self._leading[output], address)
            lane_pointer(code, address, self._pointers[output], elements, output.element.size)
        return address

    def _accesses(
        self, output: Output, cells: Cells, width: int, corner: Registers
    ) -> Iterator[tuple[int, Registers, str]]:
        """Each access's first value, address and offset, with only the lanes on that are in bounds there."""
        code, place, fast, position = self._code, self._place, cells.fast, cells.position
        room, spare = code.vectors("Room"), code.vectors("Spare")
        line_address, far_address = code.vectors("LineAddress", 2), code.vectors("FarAddress", 2)
        code.op("v_sub_u32", room, place.sizes[fast], position[fast])
        seen: dict[Pair, int] = {}

        def move(result: Registers, start: Registers, side: int, distance: int, stride: Registers | int) -> Registers:
            code.op("v_mov_b32", spare, distance * output.element.size)
            if step := place.steps[side]:
                code.op("v_mul_u32_u24", spare, step, spare)
            multiply_add_wide(code, result, spare, stride, start)
            return result

        # Lines come in rising order, and so do the places in each, so a lane that is out stays out.
        firsts = list(enumerate(cells.offsets))[::width]
        for line, members in groupby(firsts, key=lambda each: each[1][1 - fast]):
            places = [(number, _cell(output, offset)) for number, offset in members]
            fresh = [(number, cell) for number, cell in places if seen.setdefault(cell, number) == number]
            if not fresh:
                continue
            code.op("v_add_u32", spare, line, position[1 - fast])
            code.keep_lanes("gt_u32", place.sizes[1 - fast], spare)
            reached, start = 0, corner
            for number, cell in fresh:
                code.keep_lanes("lt_i32", cells.offsets[number][fast], room)
                along, across = cell[output.contiguous], cell[1 - output.contiguous]
                if across != reached:
                    reached, start = across, corner
                    if across:
                        start = move(line_address, start, 1 - output.contiguous, across, self._leading[output])
                offset = along * output.element.size
                if offset > _LARGEST_OFFSET or (offset and place.steps[output.contiguous]):
                    yield number, move(far_address, start, output.contiguous, along, 1), ""
                else:
                    yield number, start, f"offset:{offset}" if offset else ""
            code.all_lanes()


def _cell(output: Output, offset: Pair) -> Pair:
    """Equal for the sums that meet the same element."""
    row, column = offset
    return ((0, column) if output.contiguous else (row, 0)) if output.is_vector else offset
