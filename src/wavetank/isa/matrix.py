"""Matrix instructions: their shapes, and where each element lies in the registers.

A lane's registers form one little-endian string of equal slots. A layout maps an element to its (lane, slot).
"""

import re
from dataclasses import dataclass, replace
from functools import cache

from wavetank.isa.instruction import Instruction
from wavetank.target import Feature, Target

_NAME = re.compile(
    r"v_(?P<family>mfma|smfmac|wmma|swmmac)(_scale(?P<scale_block>16)?)?"
    r"_(?P<result>[a-z]+\d+)(?P<accumulator>f32)?_(?P<sizes>\d+x\d+x\d+)_?(\d+b_)?"
    r"(?P<a>f8f6f4|[a-z]+\d+)(_(?P<b>[a-z]+8))?(_1k)?"
)
MIXED_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")


def type_width(name: str) -> int:
    return int(name.lstrip("bfiupx"))


@dataclass(frozen=True)
class MatrixShape:
    """`blocks` separate products of A, which is rows x k, and B, which is k x columns."""

    rows: int
    columns: int
    k: int
    blocks: int
    a_type: str
    b_type: str
    result_type: str
    sparse: bool  # A's registers hold two of every four elements
    target: Target
    wave_size: int
    accumulator_type: str
    scale_block: int  # how many values of k share a scale, if there are scales
    is_mixed: bool  # modifiers name the types of A and B

    @property
    def is_mfma(self) -> bool:
        return self.target.has(Feature.MFMA)

    @property
    def result_slot_width(self) -> int:
        """Where WMMA inputs are replicated, a 16-bit result still has a register to itself."""
        return 32 if self.target.has(Feature.REPLICATED_WMMA) else type_width(self.result_type)

    def a_location(self, block: int, row: int, k: int) -> tuple[int, int]:
        """Of A[row][k]. If A is sparse, k counts only the elements that are kept."""
        return self._operand_location(type_width(self.a_type), self.k >> self.sparse, block, row, k)

    def expanded_a_location(self, block: int, row: int, k: int) -> tuple[int, int]:
        """Of a sparse A[row][k], once each lane has spread every two of its slots over four."""
        lane, slot = self.a_location(block, row, k // 4 * 2)
        return lane, 2 * slot + k % 4

    def b_location(self, block: int, column: int, k: int) -> tuple[int, int]:
        """Of B[k][column]."""
        return self._operand_location(type_width(self.b_type), self.k, block, column, k)

    def _operand_location(self, width: int, extent: int, block: int, mn: int, k: int) -> tuple[int, int]:
        """`mn` is A's row or B's column. Groups of lanes take turns to hold a run of k; a replica is not given."""
        if self.target.has(Feature.REPLICATED_WMMA):
            return mn, k
        if self.target.has(Feature.DEEP_WMMA):
            # The B of a sparse instruction has the runs of the expanded A. For 8 bits the manual says otherwise, but
            # AMD's library kernels, which were run on the hardware, need this.
            run = min(extent // 2, 32 if width < 8 else 128 // width) << (self.sparse and extent == self.k)
            return mn % 16 + 16 * (k // run % 2), mn // 16 * extent // 2 + k // (2 * run) * run + k % run
        lanes = self.rows * self.blocks
        groups = self.wave_size // lanes
        if self.is_mfma:
            run = extent // groups if width < 8 else min(extent // groups, 128 // width)
        else:
            groups = min(groups, extent * width // 32)  # every lane that is used holds at least a dword
            longest_bits = 128 if self.sparse and extent == self.k else 64
            run = min(extent // groups, longest_bits // width)
        group = k // run % groups
        if not self.is_mfma and groups == 4 and width < 16:
            # The upper half of what a wave32 lane would hold goes to the lane 32 above it.
            group = group // 2 + group % 2 * 2
        return mn + self.rows * block + lanes * group, k // (run * groups) * run + k % run

    def result_location(self, block: int, row: int, column: int) -> tuple[int, int]:
        """Of C[row][column] or D[row][column]."""
        groups = self.wave_size // self.columns
        if self.target.has(Feature.REPLICATED_WMMA):
            return column + 16 * (row % groups), row // groups
        if not self.is_mfma:
            per_lane = 16 // groups
            return column + 16 * (row // 8 % 2) + 32 * (row % 8 // per_lane), row // 16 * per_lane + row % per_lane
        if self.result_type == "f64":
            return column + 4 * block + 16 * (row % 4), row // 4
        side_by_side = -(-256 // (self.rows * self.columns))
        lane = column + self.columns * (block % side_by_side + side_by_side * (row // 4 % groups))
        return lane, block * (self.rows * self.columns // 64) + 4 * (row // (4 * groups)) + row % 4


def matrix_shape(instruction: Instruction, target: Target, wave_size: int) -> MatrixShape:
    shape = named_shape(instruction.mnemonic, instruction.destinations[0].dwords, target, wave_size)
    assert shape, f"{instruction.mnemonic} is not a matrix instruction"
    if not shape.is_mixed:
        return shape
    fields = ("cbsz", "blgp") if shape.is_mfma else ("matrix_a_fmt", "matrix_b_fmt")
    a_type, b_type = (MIXED_FORMATS[instruction.modifier(field)] for field in fields)
    return replace(shape, a_type=a_type, b_type=b_type)


@cache
def named_shape(mnemonic: str, result_dwords: int, target: Target, wave_size: int) -> MatrixShape | None:
    """The shape with no modifiers set; None for any other kind of instruction."""
    if (name := _NAME.fullmatch(mnemonic)) is None:
        return None
    rows, columns, k = map(int, name["sizes"].split("x"))
    a_type = {"f8f6f4": "fp8", "f4": "fp4"}.get(name["a"], name["a"])
    # Older names do not state the blocks, but the result's size gives them away.
    elements = result_dwords * wave_size * 32 // max(type_width(name["result"]), 32)
    sizes, types = (rows, columns, k, max(elements // (rows * columns), 1)), (a_type, name["b"] or a_type)
    sparse, is_mixed = name["family"] in ("smfmac", "swmmac"), name["a"] == "f8f6f4"
    accumulator_type, scale_block = name["accumulator"] or name["result"], int(name["scale_block"] or 32)
    return MatrixShape(
        *sizes, *types, name["result"], sparse, target, wave_size, accumulator_type, scale_block, is_mixed
    )
