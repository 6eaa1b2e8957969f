"""Label bytes with their fp8 format, and follow the numbers that are decoded in another.

  FROM_ARRAY + format    a byte of an fp8 array
  4 * entry + format     a byte that an instruction encoded, up to 0x7F
  0x80 + 8 * entry + n   a number that comes from a wrong decoding, and is 2**n times what it should be
  0x80 + n               any other that has been multiplied by 2**n

An FNUZ byte is worth half of the same OCP one, so a kernel may decode one as the other and scale the result. A wrong
decoding is therefore a finding only if it reaches global memory before its n is back at zero. That counts modulo 8.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from wavetank.engine.labels.ledger import FIRST_PLANE, FROM_ARRAY, LABELS, array_label, note_store, table_of
from wavetank.engine.labels.movement import (
    FLOAT_CONVERSIONS,
    Labels,
    byte_of,
    each_byte,
    is_clear,
    largest_byte,
    top_bit_mask,
    top_byte,
)
from wavetank.engine.labels.tracker import LabelTracker
from wavetank.engine.lowering.tracer import HandlerSetting
from wavetank.isa import Operand
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.expressions import reachable
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import any_lane
from wavetank.semantics.lanes import ballot, pull
from wavetank.semantics.minifloats import FP8_FORMATS, Conversion, Minifloat, Specials
from wavetank.semantics.values import U8, U32, U64, UNSIGNED, Float, Value, lookup, select
from wavetank.semantics.wave import Mma, MmaOperand

_FORMATS = list(FP8_FORMATS.values())
_ENCODED, _SCALED, _MISREAD = range(8, 0x80, 4), 0x80, range(0x88, LABELS, 8)
_BEYOND_SCALING = 4  # for n: the formats split their bits differently
# An entry's cause is the index of the instruction's format, and for a decoding these too.
DECODED, GIVEN_SHIFT = 16, 2


def _error(given: Minifloat, taken_as: Minifloat) -> int:
    return (given.bias - taken_as.bias) % 8 if given.exponent_bits == taken_as.exponent_bits else _BEYOND_SCALING


def _misread_or_none(label: U8) -> U8:
    return label if is_clear(label) else select(label >= _MISREAD.start, label, 0)


def _product(one: U8, other: U8) -> U8:
    """Of two labels of numbers."""
    is_beyond = (one & 7 == _BEYOND_SCALING) | (other & 7 == _BEYOND_SCALING)
    error = select(is_beyond, U8(_BEYOND_SCALING), one + other & 7)
    return select(error == 0, U8(0), one.max(other) & ~7 | error)


def _everywhere(label: U8, width: int) -> Any:
    kind = UNSIGNED[width]
    return kind(0) if is_clear(label) else label.to(kind) * each_byte(kind(0), 1)


class _Rules(Labels):
    def __init__(self, tracker: "Fp8Tracker") -> None:
        super().__init__()
        self._tracker = tracker

    def first_of(self, label: U8) -> U8:
        """The label of the first lane that has one."""
        return pull(label, ballot(label != 0, self._tracker.size).trailing_zeros().to(U32))

    def misfit(self, conversion: Conversion) -> U8:
        """The label of a byte that is being decoded, if it is in another format. All agree on zero."""
        label, byte = byte_of(self.of(conversion.source), 0), byte_of(conversion.source, 0)
        is_other = (label < _SCALED) & (label & 3 != _FORMATS.index(conversion.format))
        return select(is_other & (byte != 0), label, 0)

    def misread(self, misfit: U8, taken_as: Minifloat) -> U8:
        """The label for what is decoded from the misfits."""
        code, label = self._tracker.code, self._tracker.code.variable(U8(0))
        with code.when(any_lane(misfit != 0), likely=False):
            given = self.first_of(misfit) & 3
            own = self._tracker.take_label(given << GIVEN_SHIFT | DECODED + _FORMATS.index(taken_as), _MISREAD)
            label.set(own | lookup(U8, [_error(each, taken_as) for each in _FORMATS], given.to(U32)))
        return label.get()

    def _loose(self, labels: Any) -> Any:
        return labels & top_bit_mask(labels)

    def _of_number(self, value: Value) -> U8:
        label = top_byte(self.of(value))
        return label if is_clear(label) else select(label >= _SCALED, label, 0)

    def _of_factor(self, value: Float) -> U8:
        label = self._of_number(value)
        scaled = U8(0)
        for power in (-2, -1, 1, 2):
            scaled = select(value == 2.0**power, U8(_SCALED + power % 8), scaled)
        return select(label >= _MISREAD.start, label, select(scaled != 0, scaled, label))

    def _of_float_operation(self, node: Value) -> Any:
        args = node.args
        if node.op in FLOAT_CONVERSIONS:
            return _everywhere(self._of_number(args[0]), node.width)
        label = reduce(U8.max, (_misread_or_none(self._of_number(each)) for each in args))
        if node.op in ("fmul", "fma"):
            label = _product(self._of_factor(args[0]), self._of_factor(args[1]))
        if node.op == "fma":
            label = _misread_or_none(label).max(_misread_or_none(self._of_number(args[2])))
        if node.op == "fadd":  # compilers double a number by adding it to itself
            label = select(args[0] == args[1], _product(label, U8(_SCALED + 1)), label)
        return _everywhere(label, node.width)

    def _of_decoded(self, node: Value, conversion: Conversion) -> Any:
        misfit, earlier = self.misfit(conversion), _misread_or_none(byte_of(self.of(conversion.source), 0))
        return _everywhere(select(misfit != 0, self.misread(misfit, conversion.format), earlier), node.width)

    def _of_encoded(self, node: Value, conversion: Conversion) -> Any:
        small, source = conversion.format, self._of_number(conversion.source)
        number = _FORMATS.index(small)
        own = self._tracker.take_label(U64(number), _ENCODED, number)
        for_the_other_flavour = _SCALED + (-1 if small.specials is Specials.NEGATIVE_ZERO_IS_NAN else 1) % 8
        return select(source >= _MISREAD.start, source, select(source == for_the_other_flavour, U8(0), own)).to(U32)


class Fp8Tracker(LabelTracker):
    plane, labels_loads, harmless_bits = FIRST_PLANE, True, FROM_ARRAY | 3

    def __init__(self, setting: HandlerSetting) -> None:
        self._rules = _Rules(self)
        super().__init__(setting, self._rules)

    @staticmethod
    def judge(code: FunctionBuilder, wave: StructView, label: U64, byte: U8, address: U64, lane: U64) -> None:
        table = table_of(code, wave, Fp8Tracker.plane)
        with code.when(label >= _MISREAD.start):
            note_store(code, wave, table, label & ~7, address, lane)
        with code.when((label >= _ENCODED.start) & (label < _ENCODED.stop) & (byte != 0)):
            array = array_label(code, table, address)
            with code.when((array != 0) & (array & 3 != label & 3)):
                note_store(code, wave, table, label, address, lane)

    def multiply(self, mma: Mma) -> None:
        """A matrix is in one format, so whatever is wrong in A or B is wrong in all of the result."""
        self.is_needed = True
        product = _product(self._of_matrix(mma.a), self._of_matrix(mma.b))
        addend, result = mma.addend, mma.result
        labels = []
        for dword in range(result.dwords):
            earlier = U8(0)
            if isinstance(addend, Operand):
                value = self.register(addend, dword * addend.dwords // result.dwords, inactive_too=True)
                earlier = _misread_or_none(largest_byte(self.labels.of(value)))
            labels.append(_everywhere(earlier.max(product), 32))
            self.code.evaluate(labels[-1])
        rows = self.beside(self.address(result.file, result.index))
        for dword, each in enumerate(labels):
            self.code.store_row(rows + dword * 4 * self.size, each)

    def _of_matrix(self, matrix: MmaOperand) -> U8:
        nodes = list(reachable(matrix.slots))
        registers = (largest_byte(self.labels.of(node)) for node in nodes if node.op == "fetch" and node.width == 32)
        label = self._rules.first_of(_misread_or_none(_largest(registers)))
        decoded = [node.detail for node in nodes if isinstance(node.detail, Conversion)]
        for small in dict.fromkeys(each.format for each in decoded):
            misfit = _largest(self._rules.misfit(each) for each in decoded if each.format == small)
            label = label.max(self._rules.misread(misfit, small))
        return label


def _largest(labels: Iterable[U8]) -> U8:
    return reduce(U8.max, labels, U8(0))
