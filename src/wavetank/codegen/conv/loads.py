"""Loads of an im2col view's tiles, through registers. What lies in the padding, or past an edge, loads as zero."""

from typing import NamedTuple

from wavetank.codegen.conv.index_to_offset import Im2colTensor
from wavetank.codegen.conv.k_iterator import KIterator
from wavetank.codegen.emit.arithmetic import add_multiple, operate
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.parts.buffers import NOWHERE
from wavetank.codegen.parts.lds import LdsLayout
from wavetank.codegen.parts.load_distribution import LoadDistribution
from wavetank.codegen.parts.loaders import Loader
from wavetank.codegen.parts.local_writes import Staging


class _MnOffset(NamedTuple):
    offset: Registers
    pixels: dict[int, Registers]  # for each axis that K moves along, where it is once that counter reaches zero


class Im2colLoader(Loader):
    """Tiles must be taken in order from `first_tile`. An offset is a fixed part for M or N, plus k's part.

    One iterator visits each load's k in turn. It is scalar if a wave's lanes share their k, or if a tile never spans
    two runs of K's first dimension, so that they stay a fixed distance apart. It then moves the buffer's base.
    """

    def __init__(
        self,
        code: Code,
        tensor: Im2colTensor,
        layout: LdsLayout,
        width: int,
        first_mn: Registers,
        first_tile: Registers,
    ) -> None:
        self._code, self._tensor, self._operand, self._width = code, tensor, layout.operand, width
        self._distribution = distribution = LoadDistribution(layout, code.threads, width)
        self._staging = Staging(code, distribution)
        self.pointers, self.transfers = self._staging.pointers, self._staging.transfers(self._load)
        self._loads = [cells[0] for cells in self._staging.loads]
        dimensions = tensor.view.modes[1]
        by_wave = distribution.first_load[1].values(code.threads).reshape(-1, code.wave_size)
        self._in_one_run = not dimensions or (
            dimensions[0].stride >= 0 and (len(dimensions) == 1 or dimensions[0].size % self._operand.k_size == 0)
        )
        self._is_scalar = self._in_one_run or bool((by_wave == by_wave[:, :1]).all())
        self._iterator = KIterator(code, tensor.view, "s" if self._is_scalar else "v", self._operand.name)
        code.comment(f"{self._operand.name}: each line's part of the offsets, or out of range if it does not exist")
        self._mn_offsets = {mn: self._mn_offset(mn, first_mn) for mn in dict.fromkeys(mn for mn, _ in self._loads)}
        # While a scalar iterator stays on one tap of the filter, a row's or a column's offset need only be tested once.
        self._tested: dict[int, Registers] = {}
        if self._is_scalar and self._iterator.axes:
            self._tested = {mn: code.vectors(f"Tested{self._operand.name}") for mn in self._mn_offsets}
        self._fresh: set[int] = set()
        self._k_left: Registers | None = None  # in the tail, the values of k that are left from the thread's first
        self._start(first_tile)
        if not self._is_scalar:
            code.op("s_mov_b64", tensor.buffer.base, tensor.origin)

    def _mn_offset(self, distance: int, first: Registers) -> _MnOffset:
        code, view, name = self._code, self._tensor.view, self._operand.name
        offset = code.vectors(f"Line{name}")
        found = _MnOffset(offset, {axis: code.vectors(f"Pixel{name}") for axis in self._iterator.axes})
        code.op("v_mov_b32", found.offset, 0)
        for axis, (dimension, _) in self._iterator.axes.items():
            code.op("v_mov_b32", found.pixels[axis], (dimension.size - 1) * dimension.step)
        with code.scope():
            for dimension in view.modes[1][: self._in_one_run]:
                k = self._distribution.first_load[1].compute(code, "K")
                add_multiple(code, found.offset, k, dimension.stride * view.size)
                if dimension.axis is not None:
                    add_multiple(code, found.pixels[dimension.axis], k, dimension.step)
            mn = self._distribution.first_load[0].compute(code, "Line")
            operate(code, "add", mn, mn, first)
            if distance:
                operate(code, "add", mn, mn, distance)
            fixed = [axis for axis in view.guarded if axis not in found.pixels]
            self._tensor.locate(0, mn, found.offset, found.pixels, fixed)
        return found

    def _start(self, iteration: Registers) -> None:
        code = self._code
        with code.scope():
            k = code.scalars("FirstK")
            code.op("s_mul_i32", k, iteration, self._operand.k_size)
            if not self._in_one_run:
                own = self._distribution.first_load[1].compute(code, "K")
                code.op("v_add_u32", own, k, own)
                if self._is_scalar:
                    code.op("v_readfirstlane_b32", k, own)
                else:
                    k = own
            self._iterator.start(k)

    def seek(self, iteration: Registers, left: Registers) -> None:
        self._tensor.buffer.open(left)

    def _load(self, number: int) -> None:
        code, tensor, iterator, (mn, k) = self._code, self._tensor, self._iterator, self._loads[number]
        distance = k - self._loads[number - 1][1] if number else 0
        if not number or (distance and iterator.step(distance, carries=not self._in_one_run)):
            self._fresh.clear()
        if self._is_scalar and (distance or not number):
            code.op("s_add_u32", tensor.buffer.base[0], tensor.origin[0], iterator.offset)
            code.op("s_addc_u32", tensor.buffer.base[1], tensor.origin[1], 0)
        with code.scope():
            offset = self._offset(mn)
            if self._k_left:
                code.op("v_cmp_lt_i32", code.vcc, k, self._k_left)
                code.op("v_cndmask_b32", masked := code.vectors("Masked"), NOWHERE, offset, code.vcc)
                offset = masked
            tensor.buffer.load(self._staging.results[number], offset, self._width * self._operand.size)
        if number == len(self._loads) - 1 and not self._k_left:
            iterator.step(self._operand.k_size - k)

    def _offset(self, mn: int) -> Registers:
        code, iterator, (offset, pixels) = self._code, self._iterator, self._mn_offsets[mn]
        if self._is_scalar and (mn in self._fresh or not pixels):
            return self._tested.get(mn, offset)
        result, pixel = self._tested.get(mn) or code.vectors("Offset"), code.vectors("Pixel")
        if not self._is_scalar:
            code.op("v_add_u32", result, iterator.offset, offset)
            offset = result
        for axis, (dimension, counter) in iterator.axes.items():
            code.op("v_subrev_u32" if dimension.step > 0 else "v_add_u32", pixel, counter, pixels[axis])
            code.op("v_cmp_gt_u32", code.vcc, self._tensor.view.axes[axis].size, pixel)
            code.op("v_cndmask_b32", result, NOWHERE, offset, code.vcc)
            offset = result
        self._fresh.add(mn)
        return result

    def fill_tail(self, iteration: Registers) -> None:
        code = self._code
        code.comment(f"{self._operand.name}: loads that are out of range beyond the end of K")
        self._start(iteration)
        self._tensor.buffer.open()
        with code.scope():
            left, self._k_left = code.scalars("DepthLeft"), self._distribution.first_load[1].compute(code, "Room")
            code.op("s_mul_i32", left, iteration, self._operand.k_size)
            code.op("s_sub_u32", left, self._tensor.view.count(1), left)
            code.op("v_sub_u32", self._k_left, left, self._k_left)
            for number in range(len(self._loads)):
                self._load(number)
            self._k_left = None
        self.write_staged()
