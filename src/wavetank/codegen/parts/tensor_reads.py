"""Loading a strided matrix with the tensor data mover, which does its own bounds checks."""

from functools import partial
from math import gcd

from wavetank.codegen.parts.lds import FILLED, FILLED_LATER, Layout
from wavetank.codegen.parts.loaders import Transfer
from wavetank.codegen.parts.matrices import Matrix
from wavetank.codegen.parts.tiling import oriented
from wavetank.codegen.writing.arithmetic import advance, log2
from wavetank.codegen.writing.code import Code, Registers

PAD_INTERVALS = tuple(8 << n for n in range(8))  # bytes
LARGEST_PAD = 512
_IMAGE_TYPE = 2 << 30


def rows_per_load(layout: Layout, waves: int, parts: int) -> int:
    """Each wave moves an equal share of the rows of each part, or as many waves as can."""
    rows = layout.operand.extents(layout.k_contiguous)[1] // parts
    return rows // gcd(rows, waves)


class TensorLoader:
    def __init__(self, code: Code, matrix: Matrix, layout: Layout, parts: int) -> None:
        self._code, self._matrix, self._layout = code, matrix, layout
        operand, waves = layout.operand, code.threads // code.wave_size
        length, rows = operand.extents(operand.k_contiguous)
        self._rows, self._part_rows = rows_per_load(layout, waves, parts), rows // parts
        code.comment(f"{operand.name}: this wave's rows, and the fixed fields of its tensor descriptor")
        self._place, self._shape = code.scalars(f"Place{operand.name}", 4), code.scalars(f"Shape{operand.name}", 8)
        self._start = code.scalars(f"Start{operand.name}", 2)
        self._first_row, self._rows_left = code.scalars(f"Row{operand.name}"), code.scalars(f"RowsLeft{operand.name}")
        self._in_lds = code.scalars(f"Write{operand.name}")
        code.op("v_readfirstlane_b32", self._first_row, code.thread)
        code.op("s_lshr_b32", self._first_row, self._first_row, log2(code.wave_size))
        code.op("s_mul_i32", self._in_lds, self._first_row, layout.padded(self._rows * layout.pitch))
        code.op("s_mul_i32", self._first_row, self._first_row, self._rows)
        padding = 1 << 20 | PAD_INTERVALS.index(layout.block) << 22 | layout.pad // 4 - 1 << 25 if layout.pad else 0
        fixed = {0: log2(operand.size) << 16 | padding, 3: length << 16, 4: self._rows, 6: 0, 7: 0}
        for word, value in fixed.items():
            code.op("s_mov_b32", self._shape[word], value)
        code.op("s_mov_b32", self._shape[5], matrix.leading)
        self._has_idle_waves = self._rows * waves > self._part_rows
        self.pointers = [self._in_lds]
        self.transfers = [Transfer([partial(self._load, part)], is_late=part > 0) for part in range(parts)]

    def limit(self, iterations: Registers) -> None:
        """It can move any tile."""

    def seek(self, iteration: Registers, left: Registers | None) -> None:
        code, matrix, operand = self._code, self._matrix, self._layout.operand
        if left:
            code.op("s_cmp_gt_i32", left, 0)
            code.op("s_cselect_b32", self._place[0], 1, 0, note="past the last tile, load nothing")
        else:
            code.op("s_mov_b32", self._place[0], 1)
        if self._has_idle_waves:
            code.op("s_cmp_lt_u32", self._first_row, self._part_rows)
            code.op("s_cselect_b32", self._place[0], self._place[0], 0)
        matrix.tile_start(code, self._start, iteration)
        with code.scope():
            length, rows = oriented(matrix.lines, matrix.depth_left(code, iteration), operand.k_contiguous)
            code.op("s_min_u32", self._shape[1], length, operand.extents(operand.k_contiguous)[0])
            code.op("s_lshl_b32", self._shape[1], self._shape[1], 16)
            code.op("s_sub_i32", self._rows_left, rows, self._first_row)

    def _load(self, part: int) -> None:
        code, layout, skipped = self._code, self._layout, part * self._part_rows
        rows, address = self._shape[2], self._place.part(2, 2)
        code.op("s_add_u32", rows, self._first_row, skipped)
        advance(code, address, self._start, rows, self._matrix.leading, layout.operand.size)
        code.op("s_or_b32", address[1], address[1], _IMAGE_TYPE)
        code.op("s_sub_i32", rows, self._rows_left, skipped)
        code.op("s_max_i32", rows, rows, 0)
        code.op("s_min_u32", rows, rows, self._rows)
        code.op("s_lshl_b32", rows, rows, 16)
        code.op("s_add_u32", self._place[1], self._in_lds, layout.start + layout.padded(skipped * layout.pitch))
        code.op("tensor_load_to_lds", self._place, self._shape, note=FILLED_LATER if part else FILLED)

    def fill_tail(self, iteration: Registers) -> None:
        self.seek(iteration, None)
        for part in range(len(self.transfers)):
            self._load(part)
