"""A convolution's tensor seen as a matrix, with no copy: each index stands for a place along several dimensions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

from wavetank.codegen.elements import LARGEST_SIZE
from wavetank.codegen.emit.arithmetic import lowest_bit
from wavetank.codegen.parts.lds import WIDEST


class Dimension(NamedTuple):
    size: int
    stride: int  # in elements
    axis: int | None = None  # of the image, if it moves along one: 0 is down and 1 is across
    step: int = 0  # pixels that it moves there


class Axis(NamedTuple):
    """Of the tensor's image. Outside it, loads give zero and stores are dropped."""

    size: int
    stride: int
    starts: Mapping[int, int]  # for each phase, the pixel at which both indices are zero


@dataclass(frozen=True)
class Window:
    """An input's sides are its lines and then K. The result's are M and then N. Dimensions come fastest first."""

    name: str
    size: int  # of an element, in bytes
    given: tuple[Sequence[Dimension], Sequence[Dimension]]
    axes: tuple[Axis, Axis]
    group_stride: int

    @cached_property
    def guarded(self) -> list[int]:
        """The axes along which it reaches outside the image."""
        found = []
        for number, axis in enumerate(self.axes):
            moves = [(each.size - 1) * each.step for side in self.given for each in side if each.axis == number]
            least = min(axis.starts.values()) + sum(each for each in moves if each < 0)
            most = max(axis.starts.values()) + sum(each for each in moves if each > 0)
            found += [number] * (least < 0 or most >= axis.size)
        return found

    @cached_property
    def sides(self) -> list[list[Dimension]]:
        """As few dimensions as will do. Only those along a guarded axis still name it."""
        return [
            _merged(each if each.axis in self.guarded else Dimension(each.size, each.stride) for each in side)
            for side in self.given
        ]

    def count(self, side: int) -> int:
        return prod(each.size for each in self.given[side])

    def run(self, side: int) -> int:
        """The most elements that one access can cover along a side, wherever a multiple of that many starts."""
        first = next(iter(self.sides[side]), None)
        return lowest_bit(first.size | WIDEST // self.size) if first and first[1:3] == (1, None) else 1

    def nearness(self, side: int) -> tuple[int, ...]:
        """Its run, and the negative of its stride. It is greater for the side along which lanes should lie."""
        first = next(iter(self.sides[side]), None)
        return (self.run(side), -abs(first.stride), first.size) if first else (1, -LARGEST_SIZE)

    @property
    def lowest(self) -> int:
        """How far dimensions with negative strides go back, in elements. Only K has any."""
        return sum(min((each.size - 1) * each.stride, 0) for each in self.sides[1])

    @property
    def reach(self) -> int:
        """A bound, in bytes, on any offset that is worked out for it."""
        moves = sum((each.size - 1) * abs(each.stride) for side in self.sides for each in side)
        starts = sum(max(map(abs, axis.starts.values())) * axis.stride for axis in self.axes)
        return max(moves + 1, starts - self.lowest) * self.size


def _merged(dimensions: Iterable[Dimension]) -> list[Dimension]:
    found: list[Dimension] = []
    for each in dimensions:
        last = found[-1] if found else None
        if last and last.axis is each.axis is None and each.stride == last.size * last.stride:
            found[-1] = last._replace(size=last.size * each.size)
        elif each.size > 1:
            found.append(each)
    return found
