"""An element of an MMA's result is undefined if anything in its row of A, its column of B or its addend is."""

from itertools import product as cartesian

from wavetank.engine.lowering.registers import Registers
from wavetank.engine.shadow.propagation import Shadows, any_bit
from wavetank.isa import Operand
from wavetank.jit.builder import FunctionBuilder
from wavetank.semantics.values import U8, U32, U64, UNSIGNED, Bool, lookup, select
from wavetank.semantics.wave import Layout, Mma, MmaOperand


def shade_elements(registers: Registers, shadows: Shadows, mma: Mma, to_shadow: U64) -> None:
    """Write the shadow of each element of the result."""
    code, size = registers.code, registers.size
    rows = _undefined_along_k(code, shadows, mma, mma.a, mma.rows)
    columns = _undefined_along_k(code, shadows, mma, mma.b, mma.columns)
    elements = list(cartesian(range(mma.blocks), range(mma.rows), range(mma.columns)))

    def offsets(layout: Layout, width: int) -> list[int]:
        bits = ((lane, slot * width) for lane, slot in (layout(*element) for element in elements))
        return [4 * (bit // 32 * size + lane) + bit % 32 // 8 for lane, bit in bits]

    flags = code.scratch(len(elements))
    with code.repeat(len(elements)) as number:
        row = number // mma.columns
        column = row // mma.rows * mma.columns + number - row * mma.columns
        flag = code.load(U8, rows + row) | code.load(U8, columns + column) != 0
        if isinstance(mma.addend, Operand):
            steps = mma.steps
            layout, width = (steps.addend_layout, steps.addend_width) if steps else (mma.layout, mma.width)
            address = registers.address(mma.addend.file, mma.addend.index) + to_shadow
            address += lookup(U32, offsets(layout, width), number.to(U32)).to(U64)
            for at in range((width + 31) // 32):
                flag |= code.load(UNSIGNED[min(width, 32)], address + 4 * size * at) != 0
        else:
            flag |= shadows.undefined(mma.addend)
        code.store(flags + number, flag.to(U8))
    # A second pass, since the result may overlap the addend.
    with code.repeat(len(elements)) as number:
        address = registers.address(mma.result.file, mma.result.index) + to_shadow
        address += lookup(U32, offsets(mma.layout, mma.width), number.to(U32)).to(U64)
        shadow = select(code.load(U8, flags + number) != 0, UNSIGNED[min(mma.width, 32)](-1), 0)
        for at in range((mma.width + 31) // 32):
            code.store(address + 4 * size * at, shadow)


def _undefined_along_k(code: FunctionBuilder, shadows: Shadows, mma: Mma, matrix: MmaOperand, extent: int) -> U64:
    """A byte for each row of A or column of B."""
    size = code.lanes
    slots, flags = code.scratch(len(matrix.slots) * size), code.scratch(mma.blocks * extent)
    for number, slot in enumerate(matrix.slots):
        code.store_row(slots + number * size, any_bit(shadows.of(slot)).to(U8))
    elements = cartesian(range(mma.blocks), range(extent), range(mma.k))
    table = [slot * size + lane for lane, slot in (matrix.layout(*element) for element in elements)]
    with code.repeat(mma.blocks * extent) as index:
        flag = code.variable(Bool(False))
        with code.repeat(mma.k) as k:
            at = lookup(U32, table, (index * mma.k + k).to(U32))
            flag.set(flag.get() | (code.load(U8, slots + at.to(U64)) != 0))
        code.store(flags + index, flag.get().to(U8))
    return flags
