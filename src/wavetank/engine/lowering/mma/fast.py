"""Matrix products: convert each factor once, then multiply in tiles that stay in host registers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product as cartesian
from typing import NamedTuple

from wavetank.engine.lowering.memory.prefetch import take_wanted
from wavetank.engine.lowering.mma.reuse_plan import IS_CONVERTED, IS_PUT_OFF, PLAN_FIELD, SLOT_BYTES
from wavetank.engine.lowering.registers import Registers
from wavetank.engine.state import Worker
from wavetank.isa import Operand
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.host import host
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import broadcast, portion, regroup, shuffle
from wavetank.semantics.values import EACH_LANE, F16, U8, U16, U32, U64, UNSIGNED, Float, Int, join, lookup, split
from wavetank.semantics.wave import Factor, MatrixProduct

_FMAS_PER_PREFETCH = 32
_Index = Callable[[int, int], int]  # from (lane, slot) to a place among converted numbers


class _Tile(NamedTuple):
    """Byte offsets from the tile's origins. Tiles with the same ones share a loop."""

    a: tuple[tuple[int, ...], ...]  # [k][row]
    b: tuple[tuple[int, ...], ...]  # [k][vector]
    results: tuple[tuple[int, int], ...]  # for each row and vector: the dword, and the bit within it


def multiply(registers: Registers, product: MatrixProduct) -> None:
    _Multiplier(registers, product).emit()


class _Multiplier:
    def __init__(self, registers: Registers, product: MatrixProduct) -> None:
        self.registers, self.product = registers, product
        self.code: FunctionBuilder = registers.code
        self.kind = type(product.start(UNSIGNED[product.width](0)))
        self.bytes = self.kind.width // 8
        self.row = 4 * registers.size
        # A factor's lanes are in column order for at least 16 lanes at a time.
        self.lanes = min(host().lanes * 4 // self.bytes, product.columns, 16)
        self.vectors = min(product.columns // self.lanes, 2)
        self.rows = min(product.rows, host().fmas_in_flight // self.vectors)
        self.plan = registers.record.fields + 4 * PLAN_FIELD
        self.store = StructView(self.code, Worker, registers.state.worker).mma_operands

    def emit(self) -> None:
        code, product = self.code, self.product
        flags = code.load(U8, self.plan)
        with code.when(flags & IS_CONVERTED[0] == 0):
            a_index = self._convert(product.a, product.rows, self._slot(U64(0), 0), in_lane_order=False)
        with code.when(flags & IS_CONVERTED[1] == 0):
            b_index = self._convert(product.b, product.columns, self._slot(U64(0), 1), in_lane_order=True)
        with code.when(flags & IS_PUT_OFF == 0):
            result = self.registers.address(product.result.file, product.result.index)
            addend = self._addend_rows(product.addend, result) if isinstance(product.addend, Operand) else None
            for tile, origins in self._tiles(a_index, b_index).items():
                with code.repeat(len(origins)) as number:
                    a_at, b_at, at = (lookup(U64, column, number.to(U32)) for column in zip(*origins, strict=True))
                    self._multiply_tile(tile, a_at, b_at, None if addend is None else addend + at, result + at)

    def _slot(self, links_back: U64, side: int) -> U64:
        number = self.code.load(U8, self.plan + 2 + links_back * 2 + side).to(U64)
        slot: U64 = self.store + (2 * number + side) * SLOT_BYTES
        return slot

    def _convert(self, factor: Factor, extent: int, numbers: U64, *, in_lane_order: bool) -> _Index:
        code, slots = self.code, factor.slots
        elements = cartesian(range(self.product.blocks), (extent - 1,), range(self.product.depth))
        chunk = max(host().lanes, *(slot.span for slot in slots))
        used = max(factor.places(*element)[0] for element in elements) + 1
        wave_size = code.lanes
        lanes = wave_size if chunk > host().lanes else min(-(-used // 16) * 16, wave_size)
        assert len(slots) * lanes * self.bytes <= SLOT_BYTES
        code.evaluate(numbers)
        packed = _packed_halves(slots)
        code.lanes = lanes
        with code.scope(), code.in_chunks(chunk) as first:
            count = code.lanes
            for number, dword in enumerate(packed):
                halves = regroup(broadcast(dword, count), F16)
                if in_lane_order:
                    halves = shuffle(halves, halves, [*range(0, 2 * count, 2), *range(1, 2 * count, 2)])
                    for half in (0, 1):
                        place = numbers + (first + (2 * number + half) * lanes) * self.bytes
                        code.store(place, portion(halves, half * count, count).to(self.kind))
                else:
                    code.store(numbers + (first + number * lanes) * (2 * self.bytes), halves.to(self.kind))
            for number, slot in enumerate(() if packed else slots):
                code.store_row(numbers + number * lanes * self.bytes, slot.to(self.kind))
        code.lanes = wave_size
        if packed and not in_lane_order:
            return lambda lane, slot: (slot // 2 * lanes + lane) * 2 + slot % 2
        return lambda lane, slot: slot * lanes + lane

    def _addend_rows(self, addend: Operand, result: U64) -> U64:
        """Tiles are finished one by one, so an addend that partly overlaps the result is copied first."""
        code = self.code
        rows = self.registers.address(addend.file, addend.index)
        size = addend.dwords * self.row
        chosen = code.variable(rows)
        with code.when((rows != result) & (rows < result + size) & (result < rows + size), likely=False):
            copy = code.scratch(size)
            with code.repeat(size, 64) as at:
                code.store(copy + at, code.load(U32, rows + at, 16))
            chosen.set(copy)
        return chosen.get()

    def _tiles(self, a_index: _Index, b_index: _Index) -> dict[_Tile, list[tuple[int, int, int]]]:
        product = self.product
        tiles = defaultdict(list)
        corners = cartesian(
            range(product.blocks),
            range(0, product.columns, self.lanes * self.vectors),
            range(0, product.rows, self.rows),
        )
        for block, left, top in corners:
            rows, columns = range(top, top + self.rows), range(left, left + self.lanes * self.vectors, self.lanes)
            a = [[a_index(*product.a.places(block, i, k)) * self.bytes for i in rows] for k in range(product.depth)]
            b = [[b_index(*product.b.places(block, j, k)) * self.bytes for j in columns] for k in range(product.depth)]
            places = [product.places(block, i, j) for i in rows for j in columns]
            results = [
                (slot * product.width // 32 * self.row + 4 * lane, slot * product.width % 32) for lane, slot in places
            ]
            origins = a[0][0], b[0][0], results[0][0]
            relative = tuple((at - origins[2], bit) for at, bit in results)
            tiles[_Tile(_less(a, origins[0]), _less(b, origins[1]), relative)].append(origins)
        return tiles

    def _multiply_tile(self, tile: _Tile, a_at: U64, b_at: U64, addend: U64 | None, result: U64) -> None:
        code = self.code
        totals = [code.variable(self._addend(addend, at, bit)) for at, bit in tile.results]
        earlier_links = code.load(U8, self.plan + 1).to(U64)
        with code.repeat(earlier_links + 1) as link:
            a, b = self._slot(earlier_links - link, 0) + a_at, self._slot(earlier_links - link, 1) + b_at
            addends = [total.get() for total in totals]
            sums = self._add_products(tile, a, b, [self.product.start(each) for each in addends])
            for total, new, old in zip(totals, sums, addends, strict=True):
                total.set(self.product.finish(new, old))
        for (at, bit), total in zip(tile.results, totals, strict=True):
            self._store(result + at, bit, total.get())

    def _add_products(self, tile: _Tile, a: U64, b: U64, sums: list[Float]) -> list[Float]:
        code, depth = self.code, self.product.depth
        wanted = take_wanted(code, self.registers.state, min(len(sums) * depth // _FMAS_PER_PREFETCH, 64))
        for k, (a_offsets, b_offsets) in enumerate(zip(tile.a, tile.b, strict=True)):
            for place in wanted[k * len(wanted) // depth : (k + 1) * len(wanted) // depth]:
                code.prefetch(code.load(U64, place))
            right = [code.load(self.kind, b + at, self.lanes) for at in b_offsets]
            for row, at in enumerate(a_offsets):
                left = code.load(self.kind, a + at)
                for number, vector in enumerate(right, row * self.vectors):
                    sums[number] = vector.fma(left, sums[number])
                    code.evaluate(sums[number])
        return sums

    def _addend(self, rows: U64 | None, at: int, bit: int) -> Int:
        if rows is None:
            assert isinstance(self.product.addend, Int)
            return broadcast(self.product.addend, self.lanes)
        dword = self.code.load(U32, rows + at, self.lanes)
        if self.product.width == 64:
            return join(dword, self.code.load(U32, rows + at + self.row, self.lanes))
        return (dword >> bit).to(UNSIGNED[self.product.width])

    def _store(self, place: U64, bit: int, bits: Int) -> None:
        code = self.code
        if bits.width == 16:
            kept = code.load(U32, place, self.lanes) & (0xFFFF0000 >> bit)
            code.store(place, kept | (bits.to(U32) << bit))
            return
        for number, dword in enumerate(split(bits) if bits.width == 64 else [bits]):
            code.store(place + number * self.row, dword)


def _less(offsets: list[list[int]], origin: int) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(offset - origin for offset in row) for row in offsets)


def _packed_halves(slots: Sequence[Float]) -> list[U32]:
    """The dwords that the slots are the halves of, if they are plain F16s: hosts convert those in bulk."""

    def dword_under(slot: Float) -> U32 | None:
        bits = slot.view(U16) if isinstance(slot, F16) else slot
        return bits.args[0] if bits.op == "trunc" and bits.lanes == EACH_LANE else None

    dwords = []
    for low, high in zip(map(dword_under, slots[::2]), map(dword_under, slots[1::2]), strict=False):
        if low is None or high is None or high.op != "lshr" or high.args[0] is not low or high.args[1].known != 16:
            return []
        dwords.append(low)
    return dwords
