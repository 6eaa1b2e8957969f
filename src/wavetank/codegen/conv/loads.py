"""Loading tiles of a window, through registers. What lies in the padding, or past an edge, loads as zero."""

from typing import NamedTuple

from wavetank.codegen.conv.index_to_offset import Tensor
from wavetank.codegen.conv.k_iterator import Walker
from wavetank.codegen.emit.arithmetic import add_multiple, operate
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.parts.buffers import NOWHERE
from wavetank.codegen.parts.lds import Layout
from wavetank.codegen.parts.load_distribution import Sharing
from wavetank.codegen.parts.local_writes import Staging


class _Line(NamedTuple):
    offset: Registers
    pixels: dict[int, Registers]  # for each axis that K moves along, where it is once that counter reaches zero


class WindowLoader:
    """Tiles must be taken in order from `first_tile`. An offset is a line's part, which is fixed, plus k's part.

    One walker visits each load's k in turn. It is scalar if a wave's lanes share their k, or if a tile never spans two
    runs of K's first dimension, so that they stay a fixed distance apart. It then moves the buffer's base.
    """

    def __init__(
        self, code: Code, tensor: Tensor, layout: Layout, width: int, first_line: Registers, first_tile: Registers
    ) -> None:
        self._code, self._tensor, self._operand, self._width = code, tensor, layout.operand, width
        self._sharing = sharing = Sharing(layout, code.threads, width)
        self._staging = Staging(code, sharing)
        self.pointers, self.transfers = self._staging.pointers, self._staging.transfers(self._load)
        self._places = [cells[0] for cells in self._staging.loads]
        dimensions, by_wave = tensor.window.sides[1], sharing.place[1].values(code.threads).reshape(-1, code.wave_size)
        self._in_one_run = not dimensions or (
            dimensions[0].stride >= 0 and (len(dimensions) == 1 or dimensions[0].size % self._operand.depth == 0)
        )
        self._is_scalar = self._in_one_run or bool((by_wave == by_wave[:, :1]).all())
        self._walker = Walker(code, tensor.window, "s" if self._is_scalar else "v", self._operand.name)
        code.comment(f"{self._operand.name}: each line's part of the offsets, or out of range if it does not exist")
        self._lines = {line: self._line(line, first_line) for line in dict.fromkeys(line for line, _ in self._places)}
        # While a scalar walker stays on one tap of the filter, a line's offset need only be tested once.
        self._tested: dict[int, Registers] = {}
        if self._is_scalar and self._walker.axes:
            self._tested = {line: code.vectors(f"Tested{self._operand.name}") for line in self._lines}
        self._fresh: set[int] = set()
        self._room: Registers | None = None  # in the tail, the values of k that are left from the thread's first
        self._start(first_tile)
        if not self._is_scalar:
            code.op("s_mov_b64", tensor.buffer.base, tensor.origin)

    def _line(self, distance: int, first: Registers) -> _Line:
        code, window, name = self._code, self._tensor.window, self._operand.name
        found = _Line(code.vectors(f"Line{name}"), {axis: code.vectors(f"Pixel{name}") for axis in self._walker.axes})
        code.op("v_mov_b32", found.offset, 0)
        for axis, (dimension, _) in self._walker.axes.items():
            code.op("v_mov_b32", found.pixels[axis], (dimension.size - 1) * dimension.step)
        with code.scope():
            for dimension in window.sides[1][: self._in_one_run]:
                k = self._sharing.place[1].compute(code, "K")
                add_multiple(code, found.offset, k, dimension.stride * window.size)
                if dimension.axis is not None:
                    add_multiple(code, found.pixels[dimension.axis], k, dimension.step)
            line = self._sharing.place[0].compute(code, "Line")
            operate(code, "add", line, line, first)
            if distance:
                operate(code, "add", line, line, distance)
            fixed = [axis for axis in window.guarded if axis not in found.pixels]
            self._tensor.locate(0, line, found.offset, found.pixels, fixed)
        return found

    def _start(self, iteration: Registers) -> None:
        code = self._code
        with code.scope():
            k = code.scalars("FirstK")
            code.op("s_mul_i32", k, iteration, self._operand.depth)
            if not self._in_one_run:
                own = self._sharing.place[1].compute(code, "K")
                code.op("v_add_u32", own, k, own)
                if self._is_scalar:
                    code.op("v_readfirstlane_b32", k, own)
                else:
                    k = own
            self._walker.start(k)

    def limit(self, iterations: Registers) -> None:
        """It can move any whole tile."""

    def seek(self, iteration: Registers, left: Registers) -> None:
        self._tensor.buffer.open(left)

    def _load(self, number: int) -> None:
        code, tensor, walker, (line, k) = self._code, self._tensor, self._walker, self._places[number]
        distance = k - self._places[number - 1][1] if number else 0
        if not number or (distance and walker.step(distance, carries=not self._in_one_run)):
            self._fresh.clear()
        if self._is_scalar and (distance or not number):
            code.op("s_add_u32", tensor.buffer.base[0], tensor.origin[0], walker.offset)
            code.op("s_addc_u32", tensor.buffer.base[1], tensor.origin[1], 0)
        with code.scope():
            offset = self._offset(line)
            if self._room:
                code.op("v_cmp_lt_i32", code.vcc, k, self._room)
                code.op("v_cndmask_b32", masked := code.vectors("Masked"), NOWHERE, offset, code.vcc)
                offset = masked
            tensor.buffer.load(self._staging.results[number], offset, self._width * self._operand.size)
        if number == len(self._places) - 1 and not self._room:
            walker.step(self._operand.depth - k)

    def _offset(self, line: int) -> Registers:
        code, walker, (offset, pixels) = self._code, self._walker, self._lines[line]
        if self._is_scalar and (line in self._fresh or not pixels):
            return self._tested.get(line, offset)
        result, pixel = self._tested.get(line) or code.vectors("Offset"), code.vectors("Pixel")
        if not self._is_scalar:
            code.op("v_add_u32", result, walker.offset, offset)
            offset = result
        for axis, (dimension, counter) in walker.axes.items():
            code.op("v_subrev_u32" if dimension.step > 0 else "v_add_u32", pixel, counter, pixels[axis])
            code.op("v_cmp_gt_u32", code.vcc, self._tensor.window.axes[axis].size, pixel)
            code.op("v_cndmask_b32", result, NOWHERE, offset, code.vcc)
            offset = result
        self._fresh.add(line)
        return result

    def fill_tail(self, iteration: Registers) -> None:
        code = self._code
        code.comment(f"{self._operand.name}: loads that are out of range beyond the end of K")
        self._start(iteration)
        self._tensor.buffer.open()
        with code.scope():
            left, self._room = code.scalars("DepthLeft"), self._sharing.place[1].compute(code, "Room")
            code.op("s_mul_i32", left, iteration, self._operand.depth)
            code.op("s_sub_u32", left, self._tensor.window.count(1), left)
            code.op("v_sub_u32", self._room, left, self._room)
            for number in range(len(self._places)):
                self._load(number)
            self._room = None
        for transfer in self.transfers:
            for write in transfer.writes:
                write()
