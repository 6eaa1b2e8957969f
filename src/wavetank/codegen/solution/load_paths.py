"""An operand's way from global memory to the multiplier: how it is loaded, laid out in LDS, and read."""

from dataclasses import dataclass, replace
from typing import Literal

from wavetank.codegen.emit.builder import instruction_names
from wavetank.codegen.parts.lds import WIDEST, Layout, Pattern
from wavetank.codegen.parts.lds_swizzle import least_conflicting, swizzled
from wavetank.codegen.parts.load_distribution import Sharing
from wavetank.codegen.parts.local_reads import Reading
from wavetank.codegen.parts.macro_tile import Operand, Tiling
from wavetank.codegen.parts.tensor_reads import LARGEST_PAD, PAD_INTERVALS, rows_per_load
from wavetank.codegen.solution.parameters import Values
from wavetank.errors import InputError
from wavetank.target import Target

Way = Literal["staged", "direct", "tensor"]


@dataclass(frozen=True)
class Route:
    way: Way
    width: int  # elements in one global load
    parts: int  # that tensor loads split the tile into
    reading: Reading

    def at(self, start: int) -> "Route":
        return replace(self, reading=replace(self.reading, layout=replace(self.reading.layout, start=start)))


def route(target: Target, tiling: Tiling, operand: Operand, values: Values) -> Route:
    """What this chooses for A or B is added to `values`."""
    return _Router(target, tiling, operand, values).route()


class _Router:
    def __init__(self, target: Target, tiling: Tiling, operand: Operand, values: Values) -> None:
        self._target, self._tiling, self._operand, self._values = target, tiling, operand, values
        self._own = {} if operand.is_scale else values  # scales have no parameters
        self._packed = 1 if operand.is_scale else operand.ratio
        self._threads, self._wave_size = tiling.multiplier.threads, values["WavefrontSize"]
        self._way: Way = "staged"
        if values["TDMInst"] >> operand.side & 1:
            self._way = "tensor"
        elif not operand.is_scale and values["DirectToLds"] in (1, 2 + operand.side):
            self._way = "direct"
        self._parts = 2 if self._way == "tensor" and values["TDMSplit"] and not operand.is_scale else 1

    def route(self) -> Route:
        operand, values, name = self._operand, self._values, self._operand.name
        along_k = (False, operand.k_contiguous, True)[1 if operand.is_scale else values["TransposeLDS"]]
        if self._way != "staged" and along_k != operand.k_contiguous:
            raise InputError(f"DirectToLds and TDMInst cannot transpose {name}, so they need TransposeLDS 1")
        layout = Layout(operand, along_k)
        pad, block = self._own.get(f"LdsPad{name}", -1), self._own.get(f"LdsBlockSizePerPad{name}")
        if pad > 0:
            if pad % self._packed:
                raise InputError(f"LdsPad{name} is {pad}, and fp4 is packed in pairs")
            layout = replace(layout, pad=pad // self._packed * operand.size, block=block or layout.pitch)
            if block is None:
                layout = self._best_padding([layout.pad], layout)
        elif pad < 0 and self._way == "tensor" and not operand.is_scale:
            layout = self._best_padding([0, 16, 32, 64], layout)
        elif pad < 0 and not operand.is_scale:
            layout = swizzled(layout, self._patterns(layout), self._target, self._wave_size)
        if problem := self._obstacle(layout):
            raise InputError(problem)
        width = self._width(layout)
        is_swizzled = pad < 0 and self._way != "tensor"
        self._own[f"LdsPad{name}"] = -1 if is_swizzled else layout.pad // operand.size * self._packed
        self._own[f"LdsBlockSizePerPad{name}"] = layout.block if layout.pad and layout.block != layout.pitch else 0
        self._own[f"GlobalReadVectorWidth{name}"] = width * self._packed
        return Route(self._way, width, self._parts, self._reading(layout))

    def _best_padding(self, pads: list[int], plain: Layout) -> Layout:
        blocks = [plain.pitch, *(size for size in PAD_INTERVALS if size >= 128)]
        layouts = [replace(plain, pad=pad, block=block) for pad in pads for block in (blocks if pad else [1])]
        possible = sorted((each for each in layouts if not self._obstacle(each)), key=lambda each: each.size) or layouts
        return least_conflicting(possible, self._patterns(possible[0]), self._target, self._wave_size)

    def _patterns(self, layout: Layout) -> list[Pattern]:
        writes = [Sharing(layout, self._threads, self._width(layout)).pattern] if self._way == "staged" else []
        return [self._reading(layout).pattern, *writes]

    def _elements(self, name: str) -> int:
        """A vector width, in the units of memory."""
        width: int = self._values[name]
        if not 1 <= width * self._operand.size / self._packed <= WIDEST:
            raise InputError(
                f"{name} is {width}, which makes {width * self._operand.size / self._packed:g} bytes; an "
                f"access has 1 to {WIDEST}"
            )
        return width // self._packed

    def _reading(self, layout: Layout) -> Reading:
        operand = self._operand
        if operand.is_scale:
            return Reading(self._tiling, layout, 1)
        width = self._values["LocalReadVectorWidth"]
        multiplier = self._tiling.multiplier
        # The width may count fp4's elements beside these, or all that a lane gives one instruction.
        is_beside_fp4 = operand.size == 1 and multiplier.depth >= 64
        is_whole_input = width == multiplier.depth // multiplier.feed(0, scales=False).groups
        if self._packed == 1 and width * operand.size > WIDEST and (is_beside_fp4 or is_whole_input):
            return Reading(self._tiling, layout, WIDEST // operand.size)
        reading = Reading(self._tiling, layout, self._elements("LocalReadVectorWidth"))
        if operand.depth % reading.step_depth:
            raise InputError(
                f"DepthU is {self._tiling.depth}, which is not a multiple of the {reading.step_depth * operand.ratio} "
                f"values of k that reads with LocalReadVectorWidth {width} cover"
            )
        return reading

    def _width(self, layout: Layout) -> int:
        operand, name = self._operand, f"GlobalReadVectorWidth{self._operand.name}"
        length = operand.extents(operand.k_contiguous)[0]
        widths = [1 << n for n in range(5) if operand.size << n <= WIDEST and length % (1 << n) == 0]
        if most := operand.load_width:
            widths = [each for each in widths if each <= most]
            if name in self._own and self._elements(name) > most:
                raise InputError(f"{name} is {self._values[name]}, and this convolution allows loads of only {most}")
        if self._way == "tensor":
            return widths[-1]
        if self._way == "direct":
            # The targets that have wide loads to LDS are those with a global_load_lds_dwordx4.
            sizes = (4, 16) if "global_load_lds_dwordx4" in instruction_names(self._target) else (4,)
            usable = [size // operand.size for size in sizes if size >= operand.size]
            if not usable or (name in self._own and self._elements(name) not in usable):
                raise InputError(
                    f"DirectToLds loads {' or '.join(map(str, sizes))} bytes a lane on {self._target.name}, "
                    f"and {operand.name}'s loads have "
                    f"{self._elements(name) * operand.size if name in self._own else operand.size}"
                )
            whole = [
                each
                for each in usable
                if each in widths and operand.lines * operand.depth % (each * self._threads) == 0
            ]
            widths = whole or usable[:1]
        if name in self._own:
            widths = [self._elements(name)]
        if length % widths[0]:
            raise InputError(
                f"{name} is {widths[0] * self._packed}, which does not divide the tile's "
                f"{length * self._packed} elements that way"
            )
        return max(
            widths,
            key=lambda width: (self._way == "direct" or Sharing(layout, self._threads, width).threads_used, width),
        )

    def _obstacle(self, layout: Layout) -> str | None:
        operand, name = self._operand, self._operand.name
        if self._way == "direct":
            size = self._width(layout) * operand.size
            if (total := operand.lines * operand.depth * operand.size) % (size * self._threads):
                return (
                    f"DirectToLds moves {size * self._threads:,} bytes at a time, which does not divide "
                    f"{name}'s tile of {total:,}"
                )
            wave, group = size * self._wave_size, size * self._threads
            if layout.pad and (
                layout.block % wave or (group % layout.block and layout.block % group) or layout.pad % size
            ):
                return (
                    f"with DirectToLds a wave fills {wave} bytes in a row, {size} to a lane, "
                    f"so {name} cannot have {layout.pad} bytes of padding after every {layout.block}"
                )
        if self._way == "tensor":
            if (rows := operand.extents(operand.k_contiguous)[1]) % self._parts:
                return f"TDMSplit cannot halve the {rows} rows of {name}'s tile"
            share = rows_per_load(layout, self._threads // self._wave_size, self._parts) * layout.pitch
            fits = layout.block in PAD_INTERVALS and share % layout.block == 0 and layout.pitch % 4 == 0
            if layout.pad and not (fits and layout.pad % 4 == 0 and layout.pad <= LARGEST_PAD):
                return (
                    f"{name} has {layout.pad} bytes of padding after every {layout.block}; a tensor load pads by whole "
                    f"dwords, after a power of two up to {PAD_INTERVALS[-1]} that divides each wave's {share} bytes"
                )
        return None
