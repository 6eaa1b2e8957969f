"""Move a whole wave's data at once, after one check of its addresses. What does not fit goes lane by lane."""

from dataclasses import dataclass
from functools import cache

from wavetank.engine.lowering.control import yield_wave
from wavetank.engine.lowering.memory.per_lane import find_region, lane_by_lane
from wavetank.engine.lowering.memory.prefetch import LINE, note_stride, prefetch_run, want_tile
from wavetank.engine.lowering.memory.transposes import gather, load_adjacent, scatter, store_adjacent
from wavetank.engine.state import WaveState
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.host import host
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import any_lane, concatenate
from wavetank.semantics.lanes import lane_index, lanes_of
from wavetank.semantics.values import EACH_LANE, I32, I64, U32, U64, UNSIGNED, select
from wavetank.semantics.wave import PRIVATE_APERTURE, SHARED_APERTURE, Space

_LARGEST_OFFSET = 0xFFFFFFFF


@dataclass(frozen=True)
class Transfer:
    space: Space
    size: int
    writing: bool
    wave_size: int


@cache
def transfer_routine(transfer: Transfer) -> Routine:
    """(wave, base, offsets, highs or 0, mask, rows) -> whether it faulted. A load changes only the mask's lanes."""
    return _Builder(transfer).build()


class _Builder:
    def __init__(self, transfer: Transfer) -> None:
        self.transfer = transfer
        self.size, self.dwords, self.row = transfer.size, (transfer.size + 3) // 4, 4 * transfer.wave_size
        self.code = code = FunctionBuilder(6, transfer.wave_size)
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
        if transfer.writing and transfer.space is Space.GLOBAL:
            code.fence("release")
        with code.scope():
            paths = {Space.GLOBAL: self._global, Space.FLAT: self._flat, Space.LDS: self._lds}
            paths.get(transfer.space, self._private)()
        code.put_label(self.slow)
        if transfer.writing and transfer.space is Space.LDS:
            # Triton masks a store by aiming it outside LDS, often in every lane.
            last = fetch(U32, self.offsets, EACH_LANE) + self.base.to(U32) + (self.size - 1)
            reaches = any_lane(self.lanes & (last < self.wave.lds_size + (self.size - 1)))
            with code.when(~reaches & (self.wave.lds_size != 0)):
                self._finish()
        request = (U64(transfer.space.value), U64(self.size), U64(transfer.writing))
        self._finish(code.call(lane_by_lane(transfer.wave_size), *code.parameters, *request))
        return code.finish()

    def _finish(self, faulted: U64 | bool = False) -> None:
        if not self.transfer.writing and self.transfer.space is Space.GLOBAL:
            self.code.fence("acquire")
        self.code.leave(faulted)

    def _common(self, row: U64) -> U32:
        """The value that all lanes of the mask have in a row; if they differ, control goes to the slow path."""
        code = self.code
        first = code.load(U32, row + self.first_lane * 4)
        with code.when(any_lane(fetch(U32, row, EACH_LANE) != first), likely=False):
            code.go_if(any_lane((fetch(U32, row, EACH_LANE) != first) & self.lanes), self.slow)
        return first

    def _flat(self) -> None:
        code, transfer = self.code, self.transfer
        high = self._common(self.highs)
        for space, aperture in ((Space.LDS, SHARED_APERTURE), (Space.PRIVATE, PRIVATE_APERTURE)):
            with code.when(high == aperture):
                self._delegate(Transfer(space, self.size, transfer.writing, transfer.wave_size), self.base)
        base = self.base + (high.to(U64) << 32)
        self._delegate(Transfer(Space.GLOBAL, self.size, transfer.writing, transfer.wave_size), base)

    def _delegate(self, transfer: Transfer, base: U64) -> None:
        self.code.tail_call(transfer_routine(transfer), self.wave.at, base, self.offsets, U64(0), self.mask, self.rows)

    def _private(self) -> None:
        """When all lanes use one offset, as spills do, scratch is just more register rows."""
        if self.size % 4:
            return
        code = self.code
        offset = (self.base.to(U32) + self._common(self.offsets)).to(U64)
        code.go_if((offset & 3 != 0) | (offset + self.size > self.wave.scratch_size.to(U64)), self.slow, likely=False)
        memory = self.wave.scratch + offset * self.transfer.wave_size
        self._copy_rows(*((memory, self.rows) if self.transfer.writing else (self.rows, memory)))
        self._finish()

    def _copy_rows(self, target: U64, source: U64) -> None:
        code = self.code
        with code.in_chunks(2 * host().lanes):
            for at in range(0, self.dwords * self.row, self.row):
                new, old = fetch(U32, source + at, EACH_LANE), fetch(U32, target + at, EACH_LANE)
                code.store_row(target + at, select(self.lanes, new, old))

    def _lds(self) -> None:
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
        first = code.load(U32, self.offsets + self.first_lane * 4)
        region = find_region(code, self.wave, base + first.to(U64), self.slow)
        end = region.writable_end if self.transfer.writing else region.end
        lowest = (region.start - base).view(I64).max(0)
        highest = (end - base - self.size).view(I64).min(_LARGEST_OFFSET)
        code.go_if(highest < lowest, self.slow, likely=False)
        self._move(base + region.to_host, lowest.to(U32), (highest - lowest).to(U32))

    def _move(self, origin: U64, lowest: U32, slack: U32) -> None:
        """Lanes are at origin + offset, if their offsets are from `lowest` to `lowest + slack`."""
        code, wave_size = self.code, self.transfer.wave_size

        def address(offset: U32) -> U64:
            return origin + (offset.view(I32) if self.transfer.space is Space.LDS else offset).to(U64)

        offsets = fetch(U32, self.offsets, EACH_LANE)
        first = code.load(U32, self.offsets + self.first_lane * 4)
        last = code.load(U32, self.offsets + 4 * (wave_size - 1))
        span = self.size * (wave_size - 1)
        ends_fit = (first - lowest).to(U64) + span <= slack.to(U64)
        is_candidate = self.is_full & (last - first == span) & ends_fit
        with code.when(is_candidate), code.when(~any_lane(offsets - lane_index() * self.size != first), likely=True):
            if self.transfer.space is Space.GLOBAL:
                self._follow_stream(address(first), first)
            self._move_adjacent(address(first))
            self._finish()

        chosen, rows = code.variable(self.offsets), code.variable(self.rows)
        with code.when(~self.is_full, likely=False):
            # Idle lanes borrow a working lane's address, so that they pass the check and can be loaded harmlessly.
            copy = code.scratch(self.row)
            code.store_row(copy, select(self.lanes, offsets, first))
            chosen.set(copy)
            rows.set(self.rows if self.transfer.writing else code.scratch(self.dwords * self.row))
        offset_row, data = chosen.get(), rows.get()
        code.go_if(any_lane(fetch(U32, offset_row, EACH_LANE) - lowest > slack), self.slow, likely=False)

        if self.transfer.writing:
            with code.when(~self.is_full):
                with code.each_set_bit(self.mask) as lane:
                    self._store_lane(address(code.load(U32, offset_row + lane * 4)), lane)
                self._finish()
        if self.transfer.space is Space.GLOBAL and self.size == 16 and not self.transfer.writing:
            stride = note_stride(code, self.wave, self.base.to(U32) + first)
            with code.when(abs(stride) >= LINE):
                want_tile(code, self.wave, origin + stride.to(U64), offset_row)
        lanes = host().lanes
        with code.repeat(self.row, 4 * lanes) as at, code.block() as loaded:
            if self.transfer.space is Space.LDS and self.size <= 2 and not self.transfer.writing:
                # Transposing a matrix operand takes narrow loads, in which each 16 lanes read along one row.
                chunk, start = code.load(U32, offset_row + at, lanes), code.load(U32, offset_row + at)
                for step in (self.size, 2 * self.size):
                    steps = concatenate([U32(lane * step) for lane in range(lanes)])
                    fits = (start - lowest).to(U64) + (lanes * step - self.size) <= slack.to(U64)
                    with code.when(fits & ~any_lane(chunk - steps != start)):
                        (wide,) = load_adjacent(code, address(start), step, lanes)
                        self._write_rows(data + at, [wide & (1 << 8 * self.size) - 1])
                        code.go_to(loaded)
            addresses = [address(code.load(U32, offset_row + at + 4 * lane)) for lane in range(lanes)]
            if not self.transfer.writing:
                self._write_rows(data + at, gather(code, addresses, self.size))
            else:
                scatter(code, addresses, self.size, self._read_rows(at))
        if not self.transfer.writing:
            with code.when(~self.is_full, likely=False):
                self._copy_rows(self.rows, data)
        self._finish()

    def _follow_stream(self, address: U64, offset: U32) -> None:
        code, wave, span = self.code, self.wave, self.size * self.transfer.wave_size
        stride = note_stride(code, wave, self.base.to(U32) + offset)
        prefetch_run(code, address, span, stride)
        # If the other waves fill the gaps that this one leaves, letting them keep step walks memory in order.
        with code.when((stride > span) & (stride.view(U32) == wave.waves * span)):
            yield_wave(wave)

    def _move_adjacent(self, start: U64) -> None:
        code, lanes = self.code, host().lanes
        unrolled = self.transfer.wave_size if self.size <= 4 else lanes
        with code.repeat(self.transfer.wave_size, unrolled) as first:
            for lane in (first + step for step in range(0, unrolled, lanes)):
                if self.transfer.writing:
                    store_adjacent(code, start + lane * self.size, self.size, self._read_rows(lane * 4))
                else:
                    self._write_rows(
                        self.rows + lane * 4, load_adjacent(code, start + lane * self.size, self.size, lanes)
                    )

    def _store_lane(self, address: U64, lane: U64) -> None:
        kind = UNSIGNED[8 * min(self.size, 4)]
        for dword in range(self.dwords):
            self.code.store(address + 4 * dword, self.code.load(kind, self.rows + lane * 4 + dword * self.row))

    def _read_rows(self, at: U64) -> list[U32]:
        return [self.code.load(U32, self.rows + at + dword * self.row, host().lanes) for dword in range(self.dwords)]

    def _write_rows(self, address: U64, dwords: list[U32]) -> None:
        for number, dword in enumerate(dwords):
            self.code.store(address + number * self.row, dword)
