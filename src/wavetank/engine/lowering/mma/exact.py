"""Matrix products whose sums grow a few values of k at a time, by a rule that the semantics give."""

from collections import defaultdict
from itertools import product as cartesian
from typing import NamedTuple

from wavetank.engine.lowering.registers import Registers
from wavetank.isa import Operand
from wavetank.jit.host import host
from wavetank.jit.vectors import broadcast
from wavetank.semantics.values import F32, U32, U64, UNSIGNED, Int, lookup
from wavetank.semantics.wave import Factor, MatrixProduct, Places, Steps

_Offsets = tuple[tuple[int, ...], ...]  # [place in a step][step]


class _Pattern(NamedTuple):
    """What a loop over vectors of results needs to be the same for them all."""

    a: _Offsets
    b: _Offsets
    addend_bit: int
    result_bit: int


def multiply_in_steps(registers: Registers, product: MatrixProduct, steps: Steps) -> None:
    code, lanes = registers.code, min(host().lanes, product.columns, 16)
    a, b = _converted(registers, product.a), _converted(registers, product.b)
    # The addend is copied, since the result may overlap it.
    addends = _copied(registers, product.addend) if isinstance(product.addend, Operand) else U64(0)
    results = registers.address(product.result.file, product.result.index)
    for pattern, origins in _patterns(product, steps, registers.size, lanes).items():
        with code.repeat(len(origins)) as number:
            a_at, b_at, addend_at, at = (lookup(U64, each, number.to(U32)) for each in zip(*origins, strict=True))
            if isinstance(product.addend, Int):
                addend = product.addend
            else:
                addend = (code.load(U32, addends + addend_at, lanes) >> pattern.addend_bit).to(
                    UNSIGNED[steps.addend_width]
                )
            first = broadcast(product.start(addend), lanes)
            kind, total = type(first), code.scratch(lanes * first.width // 8)
            code.store(total, first)
            with code.repeat(len(steps.depths)) as step:
                left = [code.load(F32, a + a_at + lookup(U64, each, step.to(U32))) for each in pattern.a]
                right = [code.load(F32, b + b_at + lookup(U64, each, step.to(U32)), lanes) for each in pattern.b]
                code.store(total, steps.add(left, right, code.load(kind, total, lanes)))
            bits = product.finish(code.load(kind, total, lanes), addend).to(U32) << pattern.result_bit
            kept = ~(((1 << product.width) - 1) << pattern.result_bit)
            code.store(results + at, code.load(U32, results + at, lanes) & kept | bits)


def _converted(registers: Registers, factor: Factor) -> U64:
    code, row = registers.code, 4 * registers.size
    rows = code.scratch(len(factor.slots) * row)
    with code.scope(), code.in_chunks(max(host().lanes, *(slot.span for slot in factor.slots))):
        for number, slot in enumerate(factor.slots):
            code.store_row(rows + number * row, slot.to(F32))
    return rows


def _copied(registers: Registers, operand: Operand) -> U64:
    code, size = registers.code, operand.dwords * 4 * registers.size
    rows, copy = registers.address(operand.file, operand.index), code.scratch(size)
    with code.repeat(size, 64) as at:
        code.store(copy + at, code.load(U32, rows + at, 16))
    return copy


def _patterns(
    product: MatrixProduct, steps: Steps, wave_size: int, lanes: int
) -> dict[_Pattern, list[tuple[int, int, int, int]]]:
    def locate(places: Places, width: int, *element: int) -> tuple[int, int]:
        lane, slot = places(*element)
        return 4 * (slot * width // 32 * wave_size + lane), slot * width % 32

    def along_k(places: Places, block: int, line: int) -> tuple[int, _Offsets]:
        offsets = [[locate(places, 32, block, line, k)[0] for k in ks] for ks in zip(*steps.depths, strict=True)]
        return offsets[0][0], tuple(tuple(at - offsets[0][0] for at in each) for each in offsets)

    patterns = defaultdict(list)
    for block, row, column in cartesian(range(product.blocks), range(product.rows), range(0, product.columns, lanes)):
        (a_at, a), (b_at, b) = along_k(product.a.places, block, row), along_k(product.b.places, block, column)
        addend_at, addend_bit = locate(steps.addend_places, steps.addend_width, block, row, column)
        at, bit = locate(product.places, product.width, block, row, column)
        patterns[_Pattern(a, b, addend_bit, bit)].append((a_at, b_at, addend_at, at))
    return patterns
