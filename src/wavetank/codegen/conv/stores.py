"""Stores of results through an im2col view."""

from collections.abc import Sequence

from wavetank.codegen.conv.epilogue import ConvEpilogue
from wavetank.codegen.conv.index_to_offset import Im2colTensor
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.packing import Held, gathered
from wavetank.codegen.parts.writeback import Cells


class Im2colStore:
    """An offset is the sum of a row's part and a column's. Either is out of range if it does not exist."""

    def __init__(self, code: Code, tensor: Im2colTensor, epilogue: ConvEpilogue) -> None:
        self._code, self._tensor, self._epilogue = code, tensor, epilogue
        code.op("s_mov_b64", tensor.buffer.base, tensor.origin)
        tensor.buffer.open()

    def finish(self, values: Sequence[Registers], cells: Cells, batch: Registers) -> None:
        self._epilogue.apply(values, cells)

    def store(self, results: Sequence[Held], cells: Cells) -> None:
        code, size, width = self._code, self._tensor.view.size, cells.width
        code.comment("Store")
        with code.scope():
            parts: dict[tuple[int, int], Registers] = {}
            for first in range(0, len(results), width):
                for key in enumerate(cells.offsets[first]):
                    if key not in parts:
                        parts[key] = self._part(cells.position, *key)
                with code.scope():
                    offset = code.vectors("Offset")
                    row, column = (parts[key] for key in enumerate(cells.offsets[first]))
                    code.op("v_add_u32", offset, row, column)
                    code.op("v_max3_u32", offset, offset, row, column, note="two that are out of range would wrap")
                    data = gathered(code, results[first : first + width], size)
                    self._tensor.buffer.store(data, offset, width * size)

    def _part(self, position: Registers, mode: int, distance: int) -> Registers:
        code = self._code
        result = code.vectors(("RowPart", "ColumnPart")[mode])
        with code.scope():
            index = code.vectors("Index")
            code.op("v_add_u32", index, distance, position[mode])
            code.op("v_mov_b32", result, 0)
            self._tensor.locate(mode, index, result, {}, self._tensor.view.guarded if mode else ())
        return result
