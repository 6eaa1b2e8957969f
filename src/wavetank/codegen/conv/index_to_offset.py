"""From an im2col view's indices to offsets. These divide, by constants, so they stay out of the main loop."""

from collections.abc import Iterator, Mapping, Sequence

from wavetank.codegen.conv.im2col_view import Dimension, Im2colView
from wavetank.codegen.emit.arithmetic import add_multiple, advance, divide_by, operate
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Arguments
from wavetank.codegen.parts.buffers import OUT_OF_RANGE, Buffer


def digits(code: Code, index: Registers, dimensions: Sequence[Dimension]) -> Iterator[tuple[Dimension, Registers]]:
    """Each dimension's index, which the caller may overwrite. `index` is overwritten. The last one is not reduced."""
    with code.scope():
        rest = code.registers(index.file, "Rest")
        for number, dimension in enumerate(dimensions, 1):
            if number < len(dimensions):
                divide_by(code, rest, index, dimension.size)
                add_multiple(code, index, rest, -dimension.size)
            yield dimension, index
            index, rest = rest, index


def look_up(code: Code, name: str, table: Mapping[int, int], key: Registers) -> Registers:
    """Scalars. The key must be in the table."""
    result, usual = code.scalars(name), next(iter(table.values()))
    code.op("s_mov_b32", result, usual)
    for each, value in table.items():
        if value != usual:
            code.op("s_cmp_eq_u32", key, each)
            code.op("s_cselect_b32", result, value, result)
    return result


class Im2colTensor:
    """An im2col view in one batch. Offsets count bytes from its `origin`, which padding can put before the tensor."""

    def __init__(self, code: Code, arguments: Arguments, view: Im2colView, batch: Sequence[Registers]) -> None:
        """`batch` is three scalars: the phase along each axis of the image, and the group."""
        code.comment(f"{view.name}: where this batch's window starts")
        self._code, self.view = code, view
        self.origin, self.buffer = arguments.load(code, view.name), Buffer(code, view.name.title())
        self._starts = {axis: code.scalars(f"Start{view.name.title()}{axis}") for axis in view.guarded}
        advance(code, self.origin, self.origin, batch[2], view.group_stride * view.size & 0xFFFFFFFF)
        with code.scope():
            shift = code.scalars("Shift", 2)
            code.op("s_mov_b32", shift[0], view.lowest * view.size)
            for number, axis in enumerate(view.axes):
                start = look_up(code, "Start", axis.starts, batch[number])
                add_multiple(code, shift[0], start, axis.stride * view.size)
                if number in self._starts:
                    code.op("s_mov_b32", self._starts[number], start)
            code.op("s_ashr_i32", shift[1], shift[0], 31)
            code.op("s_add_u32", self.origin[0], self.origin[0], shift[0])
            code.op("s_addc_u32", self.origin[1], self.origin[1], shift[1])

    def locate(
        self, mode: int, index: Registers, offset: Registers, pixels: Mapping[int, Registers], tested: Sequence[int]
    ) -> None:
        """Vectors. `offset` must hold what is to be added, and is out of range for an index that does not exist.

        It is so too for one outside the image along the `tested` axes. Along others, `pixels` have its position added.
        """
        code, view = self._code, self.view
        with code.scope():
            exists = code.vectors("Exists")
            code.op("v_cmp_gt_u32", code.vcc, view.count(mode), index)
            code.op("v_cndmask_b32", exists, -1, 0, code.vcc)
            positions = dict(pixels)
            for axis in tested:
                positions[axis] = code.vectors("Pixel")
                code.op("v_mov_b32", positions[axis], 0)
            for dimension, digit in digits(code, index, view.modes[mode]):
                add_multiple(code, offset, digit, dimension.stride * view.size)
                if dimension.axis is not None:
                    add_multiple(code, positions[dimension.axis], digit, dimension.step)
            for axis, position in positions.items():
                operate(code, "add", position, position, self._starts[axis])
                if axis in tested:
                    code.op("v_cmp_gt_u32", code.vcc, view.axes[axis].size, position)
                    code.op("v_cndmask_b32", exists, -1, exists, code.vcc)
            code.op("v_mov_b32", index, OUT_OF_RANGE)
            code.op("v_bfi_b32", offset, exists, index, offset)
