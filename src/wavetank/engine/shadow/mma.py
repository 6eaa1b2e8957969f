"""An element of a matrix product is undefined if anything in its row of A, its column of B or its addend is."""

from itertools import product as cartesian

from wavetank.engine.lowering.registers import Registers
from wavetank.engine.shadow.propagation import Shadows, any_bit
from wavetank.isa import Operand
from wavetank.jit.builder import FunctionBuilder
from wavetank.semantics.values import U8, U32, U64, UNSIGNED, Bool, lookup, select
from wavetank.semantics.wave import Factor, MatrixProduct, Places


def shade_elements(registers: Registers, shadows: Shadows, product: MatrixProduct, to_shadow: U64) -> None:
    """Write the shadow of each element of the result."""
    code, size = registers.code, registers.size
    rows = _undefined_lines(code, shadows, product, product.a, product.rows)
    columns = _undefined_lines(code, shadows, product, product.b, product.columns)
    elements = list(cartesian(range(product.blocks), range(product.rows), range(product.columns)))

    def offsets(places: Places, width: int) -> list[int]:
        bits = ((lane, slot * width) for lane, slot in (places(*element) for element in elements))
        return [4 * (bit // 32 * size + lane) + bit % 32 // 8 for lane, bit in bits]

    flags = code.scratch(len(elements))
    with code.repeat(len(elements)) as number:
        row = number // product.columns
        column = row // product.rows * product.columns + number - row * product.columns
        flag = code.load(U8, rows + row) | code.load(U8, columns + column) != 0
        if isinstance(product.addend, Operand):
            steps = product.steps
            places, width = (steps.addend_places, steps.addend_width) if steps else (product.places, product.width)
            place = registers.address(product.addend.file, product.addend.index) + to_shadow
            place += lookup(U32, offsets(places, width), number.to(U32)).to(U64)
            for at in range((width + 31) // 32):
                flag |= code.load(UNSIGNED[min(width, 32)], place + 4 * size * at) != 0
        else:
            flag |= shadows.undefined(product.addend)
        code.store(flags + number, flag.to(U8))
    # A second pass, since the result may overlap the addend.
    with code.repeat(len(elements)) as number:
        place = registers.address(product.result.file, product.result.index) + to_shadow
        place += lookup(U32, offsets(product.places, product.width), number.to(U32)).to(U64)
        shadow = select(code.load(U8, flags + number) != 0, UNSIGNED[min(product.width, 32)](-1), 0)
        for at in range((product.width + 31) // 32):
            code.store(place + 4 * size * at, shadow)


def _undefined_lines(
    code: FunctionBuilder, shadows: Shadows, product: MatrixProduct, factor: Factor, extent: int
) -> U64:
    """A byte for each row of A or column of B."""
    size = code.lanes
    slots, lines = code.scratch(len(factor.slots) * size), code.scratch(product.blocks * extent)
    for number, slot in enumerate(factor.slots):
        code.store_row(slots + number * size, any_bit(shadows.of(slot)).to(U8))
    elements = cartesian(range(product.blocks), range(extent), range(product.depth))
    table = [slot * size + lane for lane, slot in (factor.places(*element) for element in elements)]
    with code.repeat(product.blocks * extent) as line:
        flag = code.variable(Bool(False))
        with code.repeat(product.depth) as k:
            at = lookup(U32, table, (line * product.depth + k).to(U32))
            flag.set(flag.get() | (code.load(U8, slots + at.to(U64)) != 0))
        code.store(lines + line, flag.get().to(U8))
    return lines
