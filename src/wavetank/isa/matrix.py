"""Matrix instructions: their shapes, and where each element lies in the registers.

A lane's registers form one little-endian string of equal slots. A layout maps an element to its (lane, slot).
"""

import re
from dataclasses import dataclass

from wavetank.target import Feature, Target

_NAME = re.compile(r"v_(?:mfma|wmma)_([a-z]+\d+)_(\d+)x(\d+)x(\d+)_?(?:\d+b_)?([a-z]+\d+)(?:_([a-z]+8))?(?:_1k)?")


def type_width(name: str) -> int:
    return int(name.lstrip("bfiupx"))


@dataclass(frozen=True)
class MatrixShape:
    """`blocks` separate products of a rows x depth matrix and a depth x columns one."""

    rows: int
    columns: int
    depth: int
    blocks: int
    a_type: str
    b_type: str
    result_type: str
    target: Target
    wave_size: int

    @property
    def is_mfma(self) -> bool:
        return self.target.has(Feature.ACCUMULATORS)

    @property
    def result_slot_width(self) -> int:
        """Where WMMA inputs are replicated, a 16-bit result still has a register to itself."""
        return 32 if self.target.has(Feature.REPLICATED_WMMA) else type_width(self.result_type)

    def factor_place(self, width: int, block: int, line: int, k: int) -> tuple[int, int]:
        """Of A[line][k] or B[k][line], for elements of `width` bits. With replication, the first copy."""
        if self.target.has(Feature.REPLICATED_WMMA):
            return line, k
        lines = self.rows * self.blocks
        groups = self.wave_size // lines  # how many sets of lanes share out k
        if self.is_mfma:
            run = self.depth // groups if width < 8 else min(self.depth // groups, 16)
        else:
            # Every lane that is used holds at least a dword, and k moves to other lanes at least every 64 bits.
            groups = min(groups, self.depth * width // 32)
            run = min(self.depth // groups, 64 // width)
        return line + self.rows * block + lines * self._lane_group(k // run % groups, groups, width), k // (
            run * groups
        ) * run + k % run

    def _lane_group(self, turn: int, groups: int, width: int) -> int:
        # Wave64 WMMA moves the upper half of what a wave32 lane would hold to the lane 32 above it.
        splits_runs = not self.is_mfma and groups == 4 and width < 16
        return turn // 2 + turn % 2 * 2 if splits_runs else turn

    def result_place(self, block: int, row: int, column: int) -> tuple[int, int]:
        """Of C[row][column] or D[row][column]."""
        groups = self.wave_size // self.columns
        if self.target.has(Feature.REPLICATED_WMMA):
            return column + 16 * (row % groups), row // groups
        if not self.is_mfma:
            per_lane = 16 // groups
            return column + 16 * (row // 8) + 32 * (row % 8 // per_lane), row % per_lane
        if self.result_type == "f64":
            return column + 4 * block + 16 * (row % 4), row // 4
        side_by_side = -(-256 // (self.rows * self.columns))
        lane = column + self.columns * (block % side_by_side + side_by_side * (row // 4 % groups))
        return lane, block * (self.rows * self.columns // 64) + 4 * (row // (4 * groups)) + row % 4


def matrix_shape(mnemonic: str, result_dwords: int, target: Target, wave_size: int) -> MatrixShape:
    match = _NAME.fullmatch(mnemonic)
    assert match, f"{mnemonic} is not a dense matrix instruction"
    result_type, a_type = match[1], match[5]
    rows, columns, depth = int(match[2]), int(match[3]), int(match[4])
    # Older names do not state the blocks, but the result's size gives them away.
    elements = result_dwords * wave_size * 32 // max(type_width(result_type), 32)
    blocks = max(elements // (rows * columns), 1)
    return MatrixShape(rows, columns, depth, blocks, a_type, match[6] or a_type, result_type, target, wave_size)
