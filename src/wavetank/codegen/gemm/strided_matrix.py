"""A macro tile's place in the problem, and a strided matrix as seen from there."""

from dataclasses import dataclass

from wavetank.codegen.emit.arithmetic import advance, divide_by
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Arguments
from wavetank.codegen.parts.macro_tile import Operand


@dataclass(frozen=True)
class Place:
    """Scalars. Along each side, line r of the tile is line `first + r * step` of the problem."""

    sizes: tuple[Registers, Registers]
    depth: Registers  # K
    batch: Registers
    tile: Registers  # two: its number along each side
    first: Registers  # two
    steps: tuple[Registers | None, Registers | None] = (None, None)  # None is 1. Above 1, every line is in bounds.
    largest_step: int = 1


def batch_pointer(code: Code, arguments: Arguments, name: str, place: Place, size: int) -> Registers:
    pointer = arguments.load(code, name)
    with code.scope():
        advance(code, pointer, pointer, place.batch, arguments.load(code, f"stride_{name}"), size)
    return pointer


class Matrix:
    """Scalars that describe an operand from its tile's first line, at k = 0."""

    def __init__(self, code: Code, arguments: Arguments, operand: Operand, place: Place) -> None:
        code.comment(f"{operand.name}: where this tile's lines start")
        name, first = argument_name(operand), place.first[operand.side]
        self.operand, self.step = operand, place.steps[operand.side]
        self.largest_step = place.largest_step if self.step else 1
        self.leading = arguments.load(code, f"ld_{name}")
        self.origin = batch_pointer(code, arguments, name, place, operand.size)
        advance(code, self.origin, self.origin, first, self.leading if operand.k_contiguous else 1, operand.size)
        self.lines = code.scalars(f"Lines{operand.name}")
        code.op("s_sub_u32", self.lines, place.sizes[operand.side], first, note="that are left from there")
        self.depth = place.depth
        if operand.ratio > 1:
            self.depth = code.scalars(f"Depth{operand.name}")
            divide_by(code, self.depth, place.depth, operand.ratio, upward=True)

    def depth_left(self, code: Code, iteration: Registers) -> Registers:
        left = code.scalars("DepthLeft")
        code.op("s_mul_i32", left, iteration, self.operand.depth)
        code.op("s_sub_u32", left, self.depth, left)
        return left

    def tile_start(self, code: Code, result: Registers, iteration: Registers) -> None:
        operand = self.operand
        if operand.k_contiguous:
            advance(code, result, self.origin, iteration, operand.depth * operand.size)
            return
        with code.scope():
            k = code.scalars("FirstK")
            code.op("s_mul_i32", k, iteration, operand.depth)
            advance(code, result, self.origin, k, self.leading, operand.size)


def argument_name(operand: Operand) -> str:
    return "scale_" * operand.is_scale + "ab"[operand.side]
