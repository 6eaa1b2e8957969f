"""Move the shadows of data through memory, and the origins of undefined values with them.

A cluster's slot is followed by shadow storage and origin storage, each laid out like itself. There is an origin for
each register and for each dword of LDS and scratch, which counts only while the shadow is not zero.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce

from wavetank.engine.events.append import append, record_access
from wavetank.engine.events.format import LANE_CONFLICT_SOURCE, MEMORY_SOURCE, NOT_HELD, ORIGIN_SHIFT, EventKind, Use
from wavetank.engine.lowering.control import launch_of
from wavetank.engine.lowering.lanewise import in_a_loop
from wavetank.engine.lowering.memory.accesses import Accesses, Ready
from wavetank.engine.lowering.memory.per_lane import DROPPED, lane_address, locate
from wavetank.engine.lowering.registers import Registers
from wavetank.engine.replay.marks import undefine_marked_bytes, undefine_marked_lanes, undefine_marked_writes
from wavetank.engine.shadow.lane_conflicts import conflicting_lanes
from wavetank.engine.state import Cluster, WaveState
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.semantics.lanes import ballot
from wavetank.semantics.values import EACH_LANE, U8, U32, U64, Bool, Int, select, split
from wavetank.semantics.wave import PRIVATE_APERTURE, SHARED_APERTURE, Access, Space


def read_here(wave: StructView, source: U32 | int) -> U32:
    """The origin of something that the current instruction is the first to read."""
    origin: U32 = (wave.site + 1) << ORIGIN_SHIFT | source
    return origin


def report_use(code: FunctionBuilder, wave: StructView, use: Use, origin: U32, lanes: U64) -> StructView:
    return append(code, wave, EventKind.UNDEFINED_USE, use=use, origin=origin.to(U64), lanes=lanes)


class ShadowAccesses(Accesses):
    """The addresses are the real ones, and the data are shadows."""

    def __init__(self, registers: Registers, origin_of_stored: Callable[[], U32] = lambda: U32(0)) -> None:
        self._real = registers.state
        super().__init__(registers, StructView(registers.code, WaveState, self._real.at + self._real.to_shadow))
        self._origin_of_stored = origin_of_stored
        self.loaded_origin = self.code.variable(U32(0))  # stays zero if all that was loaded is defined
        self.sticks_out = self.code.variable(Bool(False))  # whether a scalar load did

    def _undefined_lanes(self, ready: Ready, rows: U64) -> U64:
        dwords = (fetch(U32, rows + dword * self.row, EACH_LANE) for dword in range(ready.access.dwords))
        used = (1 << 8 * min(ready.access.size, 4)) - 1
        return (in_a_loop(self.code, ballot(reduce(U32.__or__, dwords) & used != 0, self.size)) & ready.mask).to(U64)

    def store_checking_lanes(self, access: Access, dwords: Sequence[U32], shadows: Sequence[U32]) -> None:
        """Store the shadows. What lanes with one address and different `dwords` write is undefined too."""
        data, rows = self._in_rows(dwords), self._in_rows(shadows)
        for ready in self._each_case([access]):
            first = ready.first_dword * self.row
            self._transfer(ready, rows + first, writing=True)
            if ready.access.space is not Space.PRIVATE:
                self._undefine_conflicts(ready, data + first)

    def _undefine_conflicts(self, ready: Ready, data: U64) -> None:
        code, access, spaces = self.code, ready.access, self._real.conflict_spaces
        addresses, space, size = (access.base, ready.offsets, ready.highs), U64(access.space.value), U64(access.size)
        with code.when(spaces != 0 if access.space is Space.FLAT else spaces.bit(access.space.value)):
            is_gross = code.scratch(4)
            found = code.call(conflicting_lanes(self.size), *addresses, ready.mask.to(U64), data, size, is_gross)
            with code.when(found != 0, likely=False), code.block() as noted:
                with code.when(code.load(U32, is_gross) != 0):
                    code.call(_undefine_lanes(self.size), self._real.at, *addresses, found, space, size)
                    code.go_to(noted)
                what = U64(0), U64(EventKind.SLIGHT_CONFLICT), size, U64(NOT_HELD)
                code.call(record_access(access.space, self.size), self._real.at, *addresses, found, *what)
        if access.space is not Space.GLOBAL:
            with code.when(launch_of(code, self._real).marks != 0, likely=False):
                code.call(undefine_marked_writes(), self._real.at, *addresses, ready.mask.to(U64), space, size)

    def _transfer(self, ready: Ready, rows: U64, *, writing: bool) -> None:
        code, access = self.code, ready.access
        if not writing:
            self._move(ready, rows, writing=False)
        lanes = self._undefined_lanes(ready, rows)
        request = (access.base, ready.offsets, ready.highs, lanes, rows, U64(access.space.value), U64(access.size))
        with code.when(lanes != 0, likely=False):
            if writing:
                code.call(_store_origins(self.size), self._real.at, *request, self._origin_of_stored().to(U64))
            else:
                self.loaded_origin.set(code.call(_load_origin(self.size), self._real.at, *request).to(U32))
        if writing:
            self._move(ready, rows, writing=True)
        elif access.space is not Space.PRIVATE:
            addresses = access.base, ready.offsets, ready.highs, ready.mask.to(U64)
            what = U64(access.space.value), U64(access.size)
            self._undefine_marked(undefine_marked_bytes(), *addresses, *what, rows, U64(self.row))

    def _undefine_marked(self, routine: Routine, *request: U64) -> None:
        with self.code.when(launch_of(self.code, self._real).marks != 0, likely=False):
            origin = self.code.call(routine, self._real.at, *request).to(U32)
            self.loaded_origin.set(select(origin != 0, origin, self.loaded_origin.get()))

    def _clear_lanes(self, rows: U64, count: int, mask: Int) -> None:
        """Those that an access leaves out."""
        super()._clear_lanes(rows, count, mask)
        self._undefine_marked(undefine_marked_lanes(), mask.to(U64), rows, U64(count * self.row), U64(self.row))

    def load_scalar(self, address: U64, size: int, wanted: U32 | None, *, padded: bool = False) -> list[U32]:
        code, shadows = self.code, super().load_scalar(address, size, wanted, padded=padded)
        no_offset, marked = code.scratch(4), code.scratch(4 * len(shadows))
        code.store(no_offset, U32(0))
        code.clear(marked, U64(4 * len(shadows)))
        what = U64(Space.GLOBAL.value), U64(size)
        self._undefine_marked(undefine_marked_bytes(), address, no_offset, U64(0), U64(1), *what, marked, U64(4))
        return [shadow | code.load(U32, marked + 4 * number) for number, shadow in enumerate(shadows)]

    def _move(self, ready: Ready, rows: U64, *, writing: bool) -> None:
        with self.code.block() as done:
            if ready.access.space is Space.GLOBAL:
                with self.code.when(self.wave.global_shadows == 0):
                    if not writing:
                        super()._clear_lanes(rows, ready.access.dwords, self.code.variable(ready.mask).get())
                    self.code.go_to(done)
            super()._transfer(ready, rows, writing=writing)

    def _fill_missing(self, copy: U64, length: U64) -> None:
        with self.code.when(launch_of(self.code, self._real).marks == 0):
            self.code.fill(copy, length, 0xFF)
        self.sticks_out.set(Bool(True))


def _real_space(space: U64, address: U64) -> U64:
    high = split(address)[1]
    private_or_global = select(high == PRIVATE_APERTURE, U64(Space.PRIVATE.value), Space.GLOBAL.value)
    resolved = select(high == SHARED_APERTURE, U64(Space.LDS.value), private_or_global)
    return select(space == Space.FLAT.value, resolved, space)


def _origin_cell(code: FunctionBuilder, wave: StructView, wave_size: int, space: U64, address: U64, lane: U64) -> U64:
    return code.call(locate(wave_size), wave.at + 2 * wave.to_shadow, space, address & ~3, U64(4), lane, U64(False))


@cache
def _load_origin(wave_size: int) -> Routine:
    """(wave, base, offsets, highs, undefined lanes, rows, space, size) -> the origin of the first undefined dword."""
    code = FunctionBuilder(8)
    state, base, offsets, highs, lanes, rows, space, size = code.parameters
    wave, lane = StructView(code, WaveState, state), lanes.trailing_zeros()
    address = lane_address(code, base, offsets, highs, lane)
    with code.repeat((size + 3) & ~3, 4) as at, code.when(code.load(U32, rows + at * wave_size + lane * 4) != 0):
        cell = _origin_cell(code, wave, wave_size, space, address + at, lane)
        with code.when(cell != DROPPED), code.when(code.load(U32, cell) != 0):
            code.leave(code.load(U32, cell).to(U64))
    code.leave(read_here(wave, _real_space(space, address).to(U32) + MEMORY_SOURCE).to(U64))
    return code.finish()


@cache
def _undefine_lanes(wave_size: int) -> Routine:
    """(wave, base, offsets, highs, lanes that conflict, space, size)

    LDS matters only if it is used, since kernels aim spare lanes at a slot that nothing reads.
    """
    code = FunctionBuilder(7)
    state, base, offsets, highs, lanes, space, size = code.parameters
    wave, escaping = StructView(code, WaveState, state), code.variable(U64(0))
    origin = read_here(wave, LANE_CONFLICT_SOURCE)
    StructView(code, Cluster, wave.cluster).has_undefined_lds = 1
    with code.each_set_bit(lanes) as lane:
        address = lane_address(code, base, offsets, highs, lane)
        real_space, offset = _real_space(space, address), split(address)[0].to(U64)
        with code.when(wave.conflict_spaces.bit(real_space)):
            escaping.set(escaping.get() | (real_space == Space.GLOBAL.value).to(U64) << lane)
            is_in_lds = (real_space == Space.LDS.value) & (offset + size <= wave.lds_size.to(U64))
            with code.when(is_in_lds), code.repeat(size) as at:
                code.store(wave.lds + wave.to_shadow + offset + at, U8(-1))
                code.store(wave.lds + 2 * wave.to_shadow + (offset + at & ~3), origin)
    with code.when(escaping.get() != 0):
        report_use(code, wave, Use.STORE, origin, escaping.get())
    code.leave()
    return code.finish()


@cache
def _store_origins(wave_size: int) -> Routine:
    """(wave, base, offsets, highs, undefined lanes, rows, space, size, origin)

    What goes to global memory is reported, and counts as defined from then on: one fault makes one finding.
    """
    code = FunctionBuilder(9)
    state, base, offsets, highs, lanes, rows, space, size, origin = code.parameters
    wave, escaping = StructView(code, WaveState, state), code.variable(U64(0))
    with code.when(space != Space.PRIVATE.value):
        StructView(code, Cluster, wave.cluster).has_undefined_lds = 1
    code.call(_list_undefined_bytes(wave_size), *code.parameters[:8])
    with code.each_set_bit(lanes) as lane, code.repeat((size + 3) & ~3, 4) as at:
        address, shadow = lane_address(code, base, offsets, highs, lane), rows + at * wave_size + lane * 4
        with code.when(_real_space(space, address) == Space.GLOBAL.value):
            escaping.set(escaping.get() | U64(1) << lane)
            code.store(shadow, U32(0))
        with code.when(code.load(U32, shadow) != 0):
            cell = _origin_cell(code, wave, wave_size, space, address + at, lane)
            with code.when(cell != DROPPED):
                code.store(cell, origin.to(U32))
    with code.when(escaping.get() != 0):
        report_use(code, wave, Use.STORE, origin.to(U32), escaping.get()).lists_bytes = 1
    code.leave()
    return code.finish()


@cache
def _list_undefined_bytes(wave_size: int) -> Routine:
    """(wave, base, offsets, highs, undefined lanes, rows, space, size)

    Each event has neighbouring bytes of a store to global memory, and the lanes in which they are undefined.
    """
    code = FunctionBuilder(8)
    state, base, offsets, highs, lanes, rows, space, size = code.parameters
    start, so_far, here = (code.variable(U64(0)) for _ in range(3))
    with code.repeat(size + 1) as at:
        here.set(U64(0))
        with code.each_set_bit(select(at < size, lanes, U64(0))) as lane:
            is_global = _real_space(space, lane_address(code, base, offsets, highs, lane)) == Space.GLOBAL.value
            shadow = code.load(U8, rows + (at & ~3) * wave_size + lane * 4 + (at & 3))
            here.set(here.get() | (is_global & (shadow != 0)).to(U64) << lane)
        with code.when(here.get() != so_far.get()):
            addresses = base + start.get(), offsets, highs, so_far.get()
            what = U64(0), U64(EventKind.UNDEFINED_BYTES), at - start.get(), U64(NOT_HELD)
            code.call(record_access(Space.GLOBAL, wave_size), state, *addresses, *what)
            start.set(at)
            so_far.set(here.get())
    code.leave()
    return code.finish()
