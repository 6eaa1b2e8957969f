"""Moving along an im2col view's K with additions and carries, so that the main loop never divides."""

from wavetank.codegen.conv.im2col_view import Dimension, Im2colView
from wavetank.codegen.conv.index_to_offset import digits
from wavetank.codegen.emit.arithmetic import add_multiple, operate
from wavetank.codegen.emit.builder import Code, Registers


def _unit(dimension: Dimension) -> int:
    return abs(dimension.step) or 1


class KIterator:
    """One value of k, in scalars or in vectors. Its `offset` is in bytes, and is not negative while k exists.

    Each dimension has a counter that falls to zero at its last index. Along an axis, that counts pixels.
    """

    def __init__(self, code: Code, view: Im2colView, file: str, name: str) -> None:
        self._code, self._view, self._dimensions = code, view, view.modes[1]
        self.offset = code.registers(file, f"Offset{name}")
        counted = self._dimensions[:-1] + [each for each in self._dimensions[-1:] if each.axis is not None]
        self._counters = [code.registers(file, f"Left{name}{number}") for number in range(len(counted))]
        # For each axis, the dimension that moves along it, and its counter.
        self.axes = {each.axis: (each, self._counters[n]) for n, each in enumerate(counted) if each.axis is not None}

    def start(self, k: Registers) -> None:
        """`k` is overwritten."""
        code, size, move = self._code, self._view.size, f"{k.file}_mov_b32"
        code.op(move, self.offset, -self._view.lowest * size)
        for number, (dimension, digit) in enumerate(digits(code, k, self._dimensions)):
            add_multiple(code, self.offset, digit, dimension.stride * size)
            for counter in self._counters[number : number + 1]:
                code.op(move, counter, (dimension.size - 1) * _unit(dimension))
                add_multiple(code, counter, digit, -_unit(dimension))

    def step(self, distance: int, *, carries: bool = True) -> bool:
        """Without `carries`, it must stay within the first dimension. Says whether it may have moved in the image."""
        code, size, dimensions = self._code, self._view.size, self._dimensions
        moved, total, has_carry = False, 0, False
        with code.scope():
            carry, spare = (code.registers(self.offset.file, name) for name in ("Carry", "Spare"))

            def add_if_carried(result: Registers, amount: int) -> None:
                if amount not in (0, -1):
                    operate(code, "and", spare, carry, amount)
                if amount:
                    operate(code, "add", result, result, carry if amount == -1 else spare)

            for number, dimension in enumerate(dimensions):
                wraps = carries and number < len(dimensions) - 1
                distance, steps = divmod(distance, dimension.size) if wraps else (0, distance)
                total += steps * dimension.stride * size
                if number == len(self._counters) or not (steps or has_carry):
                    continue
                counter, unit = self._counters[number], _unit(dimension)
                moved |= dimension.axis is not None
                if steps:
                    operate(code, "add", counter, counter, -steps * unit)
                add_if_carried(counter, -unit * has_carry)
                if has_carry := wraps:
                    operate(code, "ashr", carry, counter, 31)
                    add_if_carried(counter, dimension.size * unit)
                    jump = dimensions[number + 1].stride - dimension.size * dimension.stride
                    add_if_carried(self.offset, jump * size)
        if total:
            operate(code, "add", self.offset, self.offset, total)
        return moved
