"""Loading a strided matrix with the TDM (tensor data mover), which does its own bounds checks."""

from functools import partial
from math import gcd

from wavetank.codegen.emit.arithmetic import advance, log2
from wavetank.codegen.emit.builder import Code, Registers, Source
from wavetank.codegen.gemm.strided_matrix import StridedMatrix
from wavetank.codegen.parts.lds import FILLED, FILLED_LATER, LdsLayout
from wavetank.codegen.parts.loaders import Loader, Transfer
from wavetank.codegen.parts.macro_tile import oriented

PAD_INTERVALS = tuple(8 << n for n in range(8))  # bytes
LARGEST_PAD = 512
_IMAGE_TYPE = 2 << 30


def rows_per_load(layout: LdsLayout, waves: int, parts: int) -> int:
    """Each wave moves an equal share of the rows of each part, or as many waves as can."""
    rows = layout.operand.extents(layout.k_contiguous)[1] // parts
    return rows // gcd(rows, waves)


class TdmLoader(Loader):
    """A descriptor takes twelve SGPRs, so each is put together just before its load."""

    def __init__(self, code: Code, matrix: StridedMatrix, layout: LdsLayout, parts: int) -> None:
        self._code, self._matrix, self._layout = code, matrix, layout
        operand, waves = layout.operand, code.threads // code.wave_size
        self._rows = rows_per_load(layout, waves, parts)
        self._part_rows = operand.extents(operand.k_contiguous)[1] // parts
        self._has_idle_waves = self._rows * waves > self._part_rows
        code.comment(f"{operand.name}: this wave's rows of each tensor load")
        self._first_row, self._in_lds = code.scalars(f"Row{operand.name}"), code.scalars(f"Write{operand.name}")
        self._iteration = code.scalars(f"Iteration{operand.name}")  # negative for none
        code.op("v_readfirstlane_b32", self._first_row, code.thread)
        code.op("s_lshr_b32", self._first_row, self._first_row, log2(code.wave_size))
        code.op("s_mul_i32", self._in_lds, self._first_row, layout.padded(self._rows * layout.pitch))
        code.op("s_mul_i32", self._first_row, self._first_row, self._rows)
        self.pointers = [self._in_lds]
        self.transfers = [Transfer([partial(self._load, part)], is_late=part > 0) for part in range(parts)]

    def seek(self, iteration: Registers, left: Registers | None) -> None:
        code = self._code
        if left:
            code.op("s_cmp_gt_i32", left, 0)
            code.op("s_cselect_b32", self._iteration, iteration, -1, note="past the last tile, load nothing")
        else:
            code.op("s_mov_b32", self._iteration, iteration)
        if self._has_idle_waves:
            code.op("s_cmp_lt_u32", self._first_row, self._part_rows)
            code.op("s_cselect_b32", self._iteration, self._iteration, -1)

    def _load(self, part: int) -> None:
        code, matrix, layout, skipped = self._code, self._matrix, self._layout, part * self._part_rows
        operand, length = layout.operand, layout.pitch // layout.operand.size
        with code.scope():
            addresses, shape = code.scalars("TensorPlace", 4), code.scalars("TensorShape", 8)
            address, row = addresses.part(2, 2), shape[2]
            code.op("s_cmp_ge_i32", self._iteration, 0)
            code.op("s_cselect_b32", addresses[0], 1, 0)
            code.op("s_add_u32", addresses[1], self._in_lds, layout.start + layout.padded(skipped * layout.pitch))
            code.op("s_add_u32", row, self._first_row, skipped)
            matrix.tile_start(code, address, self._iteration)
            advance(code, address, address, row, matrix.leading, operand.size)
            code.op("s_or_b32", address[1], address[1], _IMAGE_TYPE)
            along, across = oriented(matrix.mn_left, matrix.k_left(code, self._iteration), operand.k_contiguous)
            code.op("s_min_u32", shape[1], along, length, note="what exists of the tile; the rest becomes zeros")
            code.op("s_sub_i32", shape[2], across, row)
            code.op("s_max_i32", shape[2], shape[2], 0)
            code.op("s_min_u32", shape[2], shape[2], self._rows)
            for word in (1, 2):
                code.op("s_lshl_b32", shape[word], shape[word], 16)
            padding = 1 << 20 | PAD_INTERVALS.index(layout.block) << 22 | layout.pad // 4 - 1 << 25 if layout.pad else 0
            fixed: dict[int, Source] = {0: log2(operand.size) << 16 | padding, 3: length << 16, 4: self._rows}
            fixed |= {5: matrix.leading, 6: 0, 7: 0}
            for word, value in fixed.items():
                code.op("s_mov_b32", shape[word], value)
            code.op("tensor_load_to_lds", addresses, shape, note=FILLED_LATER if part else FILLED)

    def fill_tail(self, iteration: Registers) -> None:
        self.seek(iteration, None)
        for part in range(len(self.transfers)):
            self._load(part)
