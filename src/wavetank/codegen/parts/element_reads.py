"""Loading a tile one element at a time. It is slow, and right for any edge and any stride."""

from math import gcd

from wavetank.codegen.emit.arithmetic import lane_pointer, multiply_add_wide
from wavetank.codegen.emit.builder import Code, Registers, memory_suffix
from wavetank.codegen.emit.packing import dwords
from wavetank.codegen.emit.thread_index import ThreadIndex
from wavetank.codegen.gemm.strided_matrix import StridedMatrix
from wavetank.codegen.parts.lds import LdsLayout, access
from wavetank.codegen.parts.macro_tile import oriented

_MOST_IN_FLIGHT = 8  # registers


def fill_by_element(code: Code, matrix: StridedMatrix, layout: LdsLayout, iteration: Registers) -> None:
    operand = layout.operand
    length, rows = operand.extents(operand.k_contiguous)
    along = gcd(length, code.threads)
    across, each = gcd(rows, code.threads // along), dwords(operand.size)
    count = max(n for n in range(1, _MOST_IN_FLIGHT // each + 1) if rows // across % n == 0)
    code.comment(f"{operand.name}: element by element, with 64-bit addresses")
    with code.scope():
        start, done = code.scalars("TileStart", 2), code.scalars("Done", 2)
        matrix.tile_start(code, start, iteration)
        limits = oriented(matrix.mn_left, matrix.k_left(code, iteration), operand.k_contiguous)
        values = code.vectors("Elements", count * each)
        code.op("s_mov_b64", done, 0)
        again = code.define(code.label(f"next_elements_{operand.name}"))
        column = ThreadIndex.digit(1, along).compute(code, "Along")
        row = ThreadIndex.digit(along, across).compute(code, "Across")
        code.op("v_add_u32", column, done[0], column)
        code.op("v_add_u32", row, done[1], row)
        for value in values:
            code.op("v_mov_b32", value, 0)
        with code.scope():
            pointer, address = code.vectors("Pointer", 2), code.vectors("Address", 2)
            scaled = code.vectors("Scaled")
            multiply_add_wide(code, address, column, 1, 0)
            lane_pointer(code, pointer, start, address, operand.size)
            code.keep_lanes("gt_u32", limits[0], column)
            for number in range(count):
                code.op("v_add_u32", scaled, number * across, row)
                code.keep_lanes("gt_u32", limits[1], scaled)
                if matrix.step:
                    code.op("v_mul_u32_u24", scaled, matrix.step, scaled)
                if operand.size > 1:
                    code.op("v_mul_u32_u24", scaled, operand.size, scaled)
                multiply_add_wide(code, address, scaled, matrix.leading, pointer)
                mnemonic = f"global_load_{memory_suffix(operand.size, loading=True)}"
                code.op(mnemonic, values.part(number * each, each), address, "off")
            code.all_lanes()
        address = code.vectors("LdsAddress")
        for number in range(count):
            code.op("v_add_u32", address, number * across, row)
            layout.compute(code, address, *oriented(column, address, operand.k_contiguous))
            access(code, address, values.part(number * each, each), operand.size, reading=False)
        code.op("s_add_u32", done[1], done[1], count * across)
        code.branch_if(done[1], "lt", rows, again)
        code.op("s_mov_b32", done[1], 0)
        code.op("s_add_u32", done[0], done[0], along)
        code.branch_if(done[0], "lt", length, again)
