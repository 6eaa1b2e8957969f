"""Move a whole wave's data at once, after one check of its addresses. What does not fit goes lane by lane."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, reduce

from wavetank.engine.lowering.lanewise import any_exceeds, in_a_loop, in_any_lane
from wavetank.engine.lowering.memory.adjacent import Transfer, move_if_adjacent
from wavetank.engine.lowering.memory.matrix_rows import load_if_along_rows, load_if_in_rows, may_be_in_rows
from wavetank.engine.lowering.memory.per_lane import find_region, lane_by_lane, move_lane
from wavetank.engine.lowering.memory.prefetch import LINE, note_stride, prefetch_lanes, want_tile
from wavetank.engine.lowering.memory.repeats import load_if_repeated
from wavetank.engine.lowering.memory.transposes import gather, load_adjacent, scatter
from wavetank.engine.state import WaveState
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.host import host
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import any_lane, concatenate
from wavetank.semantics.lanes import ballot, lanes_of
from wavetank.semantics.values import EACH_LANE, I32, I64, U32, U64, UNSIGNED, Bool, select
from wavetank.semantics.wave import PRIVATE_APERTURE, SHARED_APERTURE, Space

_LARGEST_OFFSET = 0xFFFFFFFF
_RUN_DISTANCES = 16, 32


@cache
def transfer_routine(transfer: Transfer) -> Routine:
    """(wave, base, offsets, highs or 0, mask, rows) -> whether it faulted. A load changes only the mask's lanes."""
    return _Builder(transfer).build()


@cache
def pair_loader(size: int, wave_size: int) -> Routine:
    """(wave, base, other base, offsets, rows) -> whether it did both of a full wave's loads from LDS.

    They share one check and one reading of the offsets. Bases are under 2**31. Adjacent lanes have a quicker way.
    """
    code, lanes, row = FunctionBuilder(5, wave_size), min(host().lanes, 8), 4 * wave_size
    state, *bases, offsets, rows = code.parameters
    wave = StructView(code, WaveState, state)
    end, lds_size = bases[0].max(bases[1]).to(U32) + size, wave.lds_size
    is_adjacent = code.load(U32, offsets + row - 4) - code.load(U32, offsets) == size * (wave_size - 1)
    is_outside = (end > lds_size) | any_exceeds(code, fetch(U32, offsets, EACH_LANE), lds_size - end)
    with code.when(is_adjacent | is_outside):
        code.leave(False)
    origins = [wave.lds + base for base in bases]
    with code.repeat(row, 4 * lanes) as at:
        own = [code.load(U32, offsets + at + 4 * lane).to(U64) for lane in range(lanes)]
        loaded = [gather(code, [origin + each for each in own], size) for origin in origins]
        for number, dword in enumerate(loaded[0] + loaded[1]):
            code.store(rows + at + number * row, dword)
    code.leave(True)
    return code.finish()


class _Builder:
    def __init__(self, transfer: Transfer) -> None:
        self.transfer = transfer
        self.size, self.dwords, self.row = transfer.size, transfer.dwords, transfer.row
        self.code = code = FunctionBuilder(6, transfer.wave_size, is_quick=transfer.is_quick)
        state, self.base, self.offsets, self.highs, self.mask, self.rows = code.parameters
        self.wave = StructView(code, WaveState, state)
        self.is_full = self.mask == (1 << transfer.wave_size) - 1
        self.first_lane = self.mask.trailing_zeros()
        self.lanes = lanes_of(self.mask.to(UNSIGNED[transfer.wave_size]))
        self.slow = code.label()

    def build(self) -> Routine:
        code, transfer = self.code, self.transfer
        with code.when(self.mask == 0, likely=False):
            code.leave(False)
        # GPU code orders its accesses with waits, which cost nothing here. These fences are free on x86.
        # The one that is not, from a store to a later load, comes only before coherent loads.
        if transfer.writing and transfer.space is Space.GLOBAL:
            code.fence("release")
        with code.scope():
            paths = {Space.GLOBAL: self._global, Space.FLAT: self._flat, Space.LDS: self._lds}
            paths.get(transfer.space, self._private)()
        code.put_label(self.slow)
        if transfer.writing and transfer.space is Space.FLAT:
            code.fence("release")
        if transfer.writing and transfer.space is Space.LDS:
            # Triton masks a store by aiming it outside LDS, often in every lane.
            last = fetch(U32, self.offsets, EACH_LANE) + self.base.to(U32) + (self.size - 1)
            reaches = in_any_lane(code, self.lanes & (last < self.wave.lds_size + (self.size - 1)))
            with code.when(~reaches & (self.wave.lds_size != 0)):
                self._finish()
        request = (U64(transfer.space.value), U64(self.size), U64(transfer.writing))
        self._finish(code.call(lane_by_lane(transfer.wave_size), *code.parameters, *request))
        return code.finish()

    def _finish(self, faulted: U64 | bool = False) -> None:
        if not self.transfer.writing and self.transfer.space in (Space.GLOBAL, Space.FLAT):
            self.code.fence("acquire")
        self.code.leave(faulted)

    def _common(self, row: U64) -> U32:
        """The value that all lanes of the mask have in a row; if they differ, control goes to the slow path."""
        code = self.code
        first = code.load(U32, row + self.first_lane * 4)
        self._require_at_most(fetch(U32, row, EACH_LANE) ^ first, U32(0))
        return first

    def _require_at_most(self, value: U32, limit: U32) -> None:
        """In each lane of the mask, or control goes to the slow path."""
        code = self.code
        with code.block() as holds:
            if not code.is_quick:
                with code.when(self.is_full, likely=True):
                    code.go_if(any_exceeds(code, value, limit), self.slow, likely=False)
                    code.go_to(holds)
            wrong = in_a_loop(code, ballot(value > limit, self.transfer.wave_size)).to(U64)
            code.go_if(wrong & self.mask != 0, self.slow, likely=False)

    def _flat(self) -> None:
        code, transfer = self.code, self.transfer
        high = self._common(self.highs)
        for space, aperture in ((Space.LDS, SHARED_APERTURE), (Space.PRIVATE, PRIVATE_APERTURE)):
            with code.when(high == aperture):
                self._delegate(replace(transfer, space=space), self.base)
        base = self.base + (high.to(U64) << 32)
        self._delegate(replace(transfer, space=Space.GLOBAL), base)

    def _delegate(self, transfer: Transfer, base: U64) -> None:
        self.code.tail_call(transfer_routine(transfer), self.wave.at, base, self.offsets, U64(0), self.mask, self.rows)

    def _private(self) -> None:
        """When all lanes use one offset, as spills do, scratch is just more register rows."""
        if self.size % 4:
            return
        code = self.code
        offset = (self.base.to(U32) + self._common(self.offsets)).to(U64)
        is_ready = (offset & 3 == 0) & (offset + self.size <= self.wave.scratch_cleared.to(U64))
        code.go_if(~is_ready, self.slow, likely=False)
        memory = self.wave.scratch + offset * self.transfer.wave_size
        self._copy_rows(*((memory, self.rows) if self.transfer.writing else (self.rows, memory)))
        self._finish()

    def _copy_rows(self, target: U64, source: U64) -> None:
        code = self.code
        with code.in_chunks(2 * host().lanes):
            for at in range(0, self.dwords * self.row, self.row):
                new, old = fetch(U32, source + at, EACH_LANE), fetch(U32, target + at, EACH_LANE)
                code.store_row(target + at, select(self.lanes, new, old))

    def _try_adjacent(self, base: U64) -> None:
        code = self.code
        with code.when(self.is_full), code.block() as no:
            move_if_adjacent(code, self.wave, self.transfer, base, self.offsets, U64(0), self.rows, no)
            self._finish()

    def _lds(self) -> None:
        code, transfer = self.code, self.transfer
        if self.size <= 2 and not transfer.writing and not code.is_quick:
            with code.when(self.is_full, likely=True), code.block() as no:
                load_if_along_rows(code, self.wave, transfer, self.base, self.offsets, self.rows, no)
                self._finish()
        else:
            self._try_adjacent(self.base)
        size = self.wave.lds_size
        base = self.base.to(U32)
        # With a small base, adding it to an offset as signed numbers agrees with wrapping at 32 bits.
        self.code.go_if((size < self.size) | (base + (1 << 30) >= 1 << 31), self.slow, likely=False)
        self._move(self.wave.lds + base.view(I32).to(U64), -base, size - self.size)

    def _global(self) -> None:
        code = self.code
        high = code.variable(U32(0))
        with code.when(self.highs != 0):
            high.set(self._common(self.highs))
        base = self.base + (high.get().to(U64) << 32)
        self._try_adjacent(base)
        if may_be_in_rows(self.transfer) and not code.is_quick:
            with code.when(self.is_full), code.block() as no:
                load_if_in_rows(code, self.wave, self.transfer, base, self.offsets, self.rows, no)
                self._finish()
        first = code.load(U32, self.offsets + self.first_lane * 4)
        region = find_region(code, self.wave, base + first.to(U64), self.slow)
        end = region.writable_end if self.transfer.writing else region.end
        lowest = (region.start - base).view(I64).max(0)
        highest = (end - base - self.size).view(I64).min(_LARGEST_OFFSET)
        code.go_if(highest < lowest, self.slow, likely=False)
        self._move(base + region.to_host, lowest.to(U32), (highest - lowest).to(U32))

    def _move(self, origin: U64, lowest: U32, slack: U32) -> None:
        """Lanes are at origin + offset, if their offsets are from `lowest` to `lowest + slack`."""
        code, transfer, lanes = self.code, self.transfer, host().lanes

        def address(offset_at: U64) -> U64:
            return origin + code.load(I32 if transfer.space is Space.LDS else U32, offset_at).to(U64)

        self._require_at_most(fetch(U32, self.offsets, EACH_LANE) - lowest, slack)
        if transfer.space is Space.GLOBAL and not transfer.writing:
            self._look_ahead(origin)
        with code.when(~self.is_full):
            self._move_some(address)
            self._finish()
        if transfer.finds_repeats:
            with code.block() as no:
                load_if_repeated(code, transfer, address, self.offsets, self.rows, no)
                self._finish()
        for distance in _RUN_DISTANCES if transfer.finds_runs else ():
            self._try_runs(address, distance)
        with code.repeat(self.row, 4 * lanes) as at, code.block() as loaded:
            if transfer.space is Space.LDS and self.size <= 2 and not transfer.writing and not code.is_quick:
                # Transposing a matrix operand takes narrow loads, in which each 16 lanes read along one row.
                chunk, start = code.load(U32, self.offsets + at, lanes), code.load(U32, self.offsets + at)
                for step in (self.size, 2 * self.size):
                    steps = concatenate([U32(lane * step) for lane in range(lanes)])
                    fits = (start - lowest).to(U64) + (lanes * step - self.size) <= slack.to(U64)
                    with code.when(fits & ~any_lane(chunk - steps != start)):
                        (wide,) = load_adjacent(code, address(self.offsets + at), step, lanes)
                        self._write_rows(at, [wide & (1 << 8 * self.size) - 1])
                        code.go_to(loaded)
            addresses = [address(self.offsets + at + 4 * lane) for lane in range(lanes)]
            if transfer.writing and transfer.space is Space.GLOBAL and self.size == 16 and not code.is_quick:
                for each in addresses:  # stores miss one at a time
                    code.prefetch(each, level=1)
            if transfer.writing:
                scatter(code, addresses, self.size, self._read_rows(at))
            else:
                self._write_rows(at, gather(code, addresses, self.size))
        self._finish()

    def _try_runs(self, address: Callable[[U64], U64], distance: int) -> None:
        """In an MMA's operand, each lane goes on where the one `distance` before it ends, so it takes fewer loads."""
        code, lanes, parts = self.code, host().lanes, self.transfer.wave_size // distance
        if self.size * parts < 16:
            return

        def is_apart(lane: int, count: int) -> Bool:
            earlier, later = (code.load(U32, self.offsets + 4 * each, count) for each in (lane, lane + distance))
            return later.saturating_sub(earlier) != self.size

        with code.when(~is_apart(0, 1)), code.block() as no:
            strays = [is_apart(lane, lanes) for lane in range(0, self.transfer.wave_size - distance, lanes)]
            code.go_if(any_lane(reduce(Bool.__or__, strays)), no, likely=False)
            with code.repeat(4 * distance, 4 * lanes) as at:
                starts = [address(self.offsets + at + 4 * lane) for lane in range(lanes)]
                for piece in range(0, self.size * parts, 16):
                    for number, dword in enumerate(gather(code, [each + piece for each in starts], 16), piece // 4):
                        part, register = divmod(number, self.dwords)
                        code.store(self.rows + at + 4 * distance * part + register * self.row, dword)
            self._finish()

    def _look_ahead(self, origin: U64) -> None:
        """Prefetch what this instruction will load next, if it keeps to its stride."""
        code, first = self.code, self.code.load(U32, self.offsets + self.first_lane * 4)
        stride = note_stride(code, self.wave, self.base.to(U32) + first, is_gather=self.size < 16)
        with code.when(abs(stride) >= LINE):
            if self.size == 16:
                want_tile(code, self.wave, origin, self.offsets, stride)
            else:
                prefetch_lanes(code, origin, self.offsets, self.mask, stride)

    def _move_some(self, address: Callable[[U64], U64]) -> None:
        """For a mask that is not full."""
        code, lanes = self.code, host().lanes
        if self.transfer.writing or code.is_quick:
            with code.each_set_bit(self.mask) as lane:
                memory = address(self.offsets + lane * 4)
                move_lane(code, memory, self.rows + lane * 4, self.row, self.size, writing=self.transfer.writing)
            return
        first, borrowed = code.load(U32, self.offsets + self.first_lane * 4), code.scratch(4 * lanes)
        with code.in_chunks(lanes) as lane, code.when(self.mask >> lane & (1 << lanes) - 1 != 0):
            # Idle lanes borrow a working lane's address, so that they can be loaded harmlessly.
            code.store(borrowed, select(self.lanes, fetch(U32, self.offsets, EACH_LANE), first))
            loaded = gather(code, [address(borrowed + 4 * each) for each in range(lanes)], self.size)
            for number, new in enumerate(loaded):
                row = self.rows + number * self.row
                code.store_row(row, select(self.lanes, new, fetch(U32, row, EACH_LANE)))

    def _read_rows(self, at: U64) -> list[U32]:
        return [self.code.load(U32, self.rows + at + dword * self.row, host().lanes) for dword in range(self.dwords)]

    def _write_rows(self, at: U64, dwords: Sequence[U32]) -> None:
        for number, dword in enumerate(dwords):
            self.code.store(self.rows + at + number * self.row, dword)
