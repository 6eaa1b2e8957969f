"""A convolution's tensor seen as a matrix, with no copy: each index is a position along several dimensions."""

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
class Im2colView:
    """A's modes are M and K, B's are N and K, and the result's are M and N. Each lists dimensions, fastest first."""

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
            moves = [(each.size - 1) * each.step for mode in self.given for each in mode if each.axis == number]
            least = min(axis.starts.values()) + sum(each for each in moves if each < 0)
            most = max(axis.starts.values()) + sum(each for each in moves if each > 0)
            if least < 0 or most >= axis.size:
                found.append(number)
        return found

    @cached_property
    def modes(self) -> list[list[Dimension]]:
        """As few dimensions as will do. Only those along a guarded axis still name it."""
        return [
            _merged(each if each.axis in self.guarded else Dimension(each.size, each.stride) for each in mode)
            for mode in self.given
        ]

    def count(self, mode: int) -> int:
        return prod(each.size for each in self.given[mode])

    def run(self, mode: int) -> int:
        """The most elements that one access can cover along a mode, wherever a multiple of that many starts."""
        first = next(iter(self.modes[mode]), None)
        return lowest_bit(first.size | WIDEST // self.size) if first and first[1:3] == (1, None) else 1

    def nearness(self, mode: int) -> tuple[int, ...]:
        """A mode's run, and the negative of its stride. This is greater for the mode along which lanes should lie."""
        first = next(iter(self.modes[mode]), None)
        return (self.run(mode), -abs(first.stride), first.size) if first else (1, -LARGEST_SIZE)

    @property
    def lowest(self) -> int:
        """How far dimensions with negative strides go back, in elements. Only K has any."""
        return sum(min((each.size - 1) * each.stride, 0) for each in self.modes[1])

    @property
    def reach(self) -> int:
        """A bound, in bytes, on any offset that is worked out for it."""
        moves = sum((each.size - 1) * abs(each.stride) for mode in self.modes for each in mode)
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
