"""The instrumentation handler that follows undefined values: a second lowering of the same semantics."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

from wavetank import isa
from wavetank.engine.events.format import (
    FIRST_ROW_SOURCE,
    INACTIVE_LANE_SOURCE,
    MEMORY_SOURCE,
    PAST_THE_END_SOURCE,
    Use,
)
from wavetank.engine.lowering.control import launch_of
from wavetank.engine.lowering.instrumentation_tracer import InstrumentationTracer
from wavetank.engine.lowering.memory.tensor_dma import copy_tile, each_piece, each_row
from wavetank.engine.lowering.tracer import HandlerSetting
from wavetank.engine.shadow.memory import ShadowAccesses, read_here, report_use
from wavetank.engine.shadow.mma import write_result_shadows
from wavetank.engine.shadow.propagation import Shadows, any_bit, is_defined
from wavetank.engine.state import VECTOR_OFFSET, WaveState
from wavetank.isa import File, Operand
from wavetank.jit.builder import fetch
from wavetank.jit.expressions import reachable
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import any_lane
from wavetank.semantics.lanes import ballot, lanes_of
from wavetank.semantics.values import (
    EACH_LANE,
    U8,
    U32,
    U64,
    UNSIGNED,
    Bool,
    Int,
    Value,
    dwords_of,
    join,
    select,
)
from wavetank.semantics.wave import Access, Mma, Space, Tile


class _Source(NamedTuple):
    """Somewhere that an undefined value may come from."""

    shadow: U32
    origin: Callable[[], U32]


class ShadowTracker(InstrumentationTracer):
    def __init__(self, setting: HandlerSetting) -> None:
        self._shadows = Shadows()
        self._sources: list[_Source] = []
        self._changes: list[tuple[U64, U32, Bool]] = []  # a register, what is put in it, and in which lanes
        super().__init__(setting)
        # EXEC is seldom undefined, so what that does to a vector instruction is added afterwards, off the usual path.
        self._shadows.declare(self.first_active, Bool(False))

    # Registers

    @cached_property
    def _to_shadow(self) -> U64:
        return fetch(U64, self.state.address_of("to_shadow"))

    def _shadow_address(self, address: U64) -> U64:
        return address + self._to_shadow

    def _origin_address(self, address: U64) -> U64:
        return address + self._to_shadow * 2

    def _fetch(self, address: U64, lanes: int) -> U32:
        value, shadow = fetch(U32, address, lanes), fetch(U32, self._shadow_address(address), lanes)
        self._shadows.declare(value, shadow)
        self._sources.append(_Source(shadow, lambda: self._register_origin(address)))
        return value

    def _register_origin(self, address: U64) -> U32:
        offset = (address - self.state.at).to(U32)
        row = (offset - VECTOR_OFFSET) // (4 * self.size)
        source = select(offset < VECTOR_OFFSET, offset >> 2, row + FIRST_ROW_SOURCE)
        earlier = self.code.load(U32, self._origin_address(address))
        return select(earlier != 0, earlier, read_here(self.state, source))

    def _origin(self, lanes: Bool, *shadows: Value) -> U32:
        """Of the first source that is undefined in those lanes, or failing that in any."""
        involved = {id(node) for node in reachable(shadows)}
        sources = [(any_bit(each.shadow), each.origin()) for each in self._sources if id(each.shadow) in involved]
        origin = U32(0)
        for among in (Bool(True), lanes):
            for undefined, candidate in reversed(sources):
                origin = select(any_lane(undefined & among), candidate, origin)
        return origin

    def _report_if(self, undefined: Bool, use: Use) -> None:
        if not is_defined(undefined):
            self.is_needed = True
            with self.code.when(any_lane(undefined), likely=False):
                lanes = ballot(undefined, self.size).to(U64)
                report_use(self.code, self.state, use, self._origin(undefined, undefined), lanes)
                self._settle_exec()

    def set_register(
        self, operand: Operand, value: U32, dword: int = 0, *, lanes: Bool | None = None, index: U32 | None = None
    ) -> None:
        super().set_register(operand, value, dword, lanes=lanes, index=index)
        if index is not None and self._indexed:  # a write to NULL leaves none
            address = self._indexed[-1][1]
        elif (operand.file, operand.index + dword) in self._written:
            address = self.address(operand.file, operand.index + dword)
        else:
            return
        changing = Bool(True) if operand.file is File.SCALAR else self.active if lanes is None else lanes
        self._changes.append((address, U32.of(value), changing))
        if operand.file is File.SCALAR and dword == 0:
            self._rejoin(address, value)

    def _rejoin(self, address: U64, value: Value) -> None:
        """An OR into EXEC ends an `if`. A lane that is undefined on both sides was on one of them, so it is on now."""
        while value.op in ("low", "view"):
            value = value.args[0]
        if value.op == "or" and isinstance(value, Int):
            left, right = map(self._shadows.of, value.args)
            rejoined = select(address == self.address(File.SCALAR, isa.EXEC), left & right & value.view(type(left)), 0)
            self._shadows.declare(value, self._shadows.of(value) & ~rejoined)

    def from_inactive_lanes(self, value: U32, lanes: Bool) -> U32:
        lanes &= launch_of(self.code, self.state).marks == 0  # a replay follows only its marks
        marked, missing = value.node("broadcast", value, lanes=value.lanes), select(lanes, U32(-1), 0)
        self._shadows.declare(marked, self._shadows.of(value) | missing)
        # It comes first, since whatever the inactive lanes' registers hold is beside the point.
        self._sources.insert(0, _Source(missing, lambda: read_here(self.state, INACTIVE_LANE_SOURCE)))
        return marked

    def handler(self) -> Routine | None:
        code, writes = self.code, self.pending_writes()
        if self._scc_written:
            self._changes.append((self.state.address_of("scc"), self._scc.to(U32), Bool(True)))
        self.is_needed |= bool(writes)
        shadows = [(file, self._shadow_address(address), self._shadows.of(value)) for file, address, value in writes]
        for _, address, shadow in shadows:
            code.evaluate(address)
            code.evaluate(shadow)
        undefined = [self._shadows.undefined(value) & lanes for _, value, lanes in self._changes]
        anywhere = reduce(Bool.__or__, undefined, Bool(False))
        unsure = code.load(UNSIGNED[self.size], self._exec_shadow())
        with code.when(any_lane(anywhere), likely=False):
            origin = self._origin(anywhere, anywhere)
            code.evaluate(origin)
            for (address, _, _), lanes in zip(self._changes, undefined, strict=True):
                with code.when(any_lane(lanes)):
                    code.store(self._origin_address(address), origin)
        for file, address, shadow in shadows:
            (code.store if file is File.SCALAR else code.store_row)(address, shadow)
        if rows := [address for file, address, _ in writes if file is not File.SCALAR]:
            self._undefine_lanes(rows, unsure)
        return super().handler()

    def _undefine_lanes(self, rows: Sequence[U64], unsure: Int) -> None:
        """Those whose bits in EXEC are undefined."""
        with self.code.when(unsure != 0, likely=False):
            for row in rows:
                shadows_at = self._shadow_address(row)
                self.code.store_row(shadows_at, select(lanes_of(unsure), U32(-1), fetch(U32, shadows_at, EACH_LANE)))
                self.code.store(self._origin_address(row), self._exec_origin())

    def _exec_shadow(self) -> U64:
        return self._shadow_address(self.address(File.SCALAR, isa.EXEC))

    def _exec_origin(self) -> U32:
        origins = self._origin_address(self.address(File.SCALAR, isa.EXEC))
        is_low = self.code.load(U32, self._exec_shadow()) != 0
        return self.code.load(U32, origins + select(is_low, U64(0), 4))

    def _settle_exec(self) -> None:
        """Once a wave has been reported for it, so that one fault does not make a finding of every access after it."""
        self.code.store(self._exec_shadow(), UNSIGNED[self.size](0))

    # Control

    def branch(self, condition: Bool) -> None:
        self._report_if(self._shadows.undefined(condition), Use.BRANCH)

    def jump(self, address: U64, mode: U64 | None = None) -> None:
        self._report_if(self._shadows.undefined(address), Use.BRANCH)

    # Memory

    def _checked_accesses(
        self, *accesses: Access, stored: Sequence[U32] = (), only_loads: bool = False
    ) -> ShadowAccesses:
        """In a replay, a lane that may or may not load is no fault yet: its result is undefined."""
        self.is_needed = True
        unsure = self.code.load(UNSIGNED[self.size], self._exec_shadow())
        is_excused = (launch_of(self.code, self.state).marks != 0) & Bool(only_loads)
        with self.code.when((unsure != 0) & ~is_excused, likely=False):
            report_use(self.code, self.state, Use.EXEC, self._exec_origin(), unsure.to(U64))
            self._settle_exec()
        undefined = self._undefined_addresses(accesses)
        if not is_defined(undefined):
            self._report_if(undefined & ~(lanes_of(unsure) & is_excused), Use.ADDRESS)

        def origin_of_stored() -> U32:
            return self._origin(reduce(Bool.__or__, map(any_bit, stored)) & accesses[0].lanes, *stored)

        return ShadowAccesses(self, origin_of_stored)

    def _undefined_addresses(self, accesses: Sequence[Access]) -> Bool:
        undefined, shadows = Bool(False), self._shadows
        for access in accesses:
            parts = (access.base, access.offsets, U32(0) if access.high is None else access.high)
            undefined |= shadows.undefined(*parts) & access.lanes | shadows.undefined(access.lanes)
        return undefined

    def _loaded(self, values: list[U32], shadows: Sequence[U32], origin: Callable[[], U32]) -> list[U32]:
        for value, shadow in zip(values, shadows, strict=True):
            self._shadows.declare(value, shadow)
            self._sources.append(_Source(shadow, origin))
        return values

    def load(self, access: Access, *, only_loads: bool = True) -> list[U32]:
        accesses = self._checked_accesses(access, only_loads=only_loads)
        return self._loaded(super().load(access), accesses.load(access), accesses.loaded_origin.get)

    def load_into(self, destination: Operand, *accesses: Access) -> None:
        rows, count = self.address(destination.file, destination.index), sum(access.dwords for access in accesses)
        shadow_accesses = self._checked_accesses(*accesses, only_loads=True)
        shadow_accesses.load_rows(self._shadow_address(rows), accesses, self.active)
        self._set_origins(rows, count, shadow_accesses.loaded_origin.get())
        unsure = self.code.load(UNSIGNED[self.size], self._exec_shadow())
        self._undefine_lanes([rows + row * 4 * self.size for row in range(count)], unsure)

    def _set_origins(self, rows: U64, count: int, origin: U32) -> None:
        with self.code.when(origin != 0, likely=False), self.code.repeat(count) as row:
            self.code.store(self._origin_address(rows) + row * (4 * self.size), origin)

    def store(self, access: Access, dwords: Sequence[U32]) -> None:
        shadows = [self._shadows.of(dword) for dword in dwords]
        self._checked_accesses(access, stored=shadows).store_checking_lanes(access, dwords, shadows)

    def atomic(self, access: Access, update: Callable[..., Int], *data: Int) -> Int:
        dwords = self.load(access, only_loads=False)
        old = join(*dwords) if access.size == 8 else dwords[0]
        new = update(old, *data)
        shadows = [self._shadows.of(dword) for dword in dwords_of(new)]
        lanes = reduce(Bool.__or__, map(any_bit, shadows)) & access.lanes
        ShadowAccesses(self, lambda: self._origin(lanes, *shadows)).store(access, shadows)
        return old

    def load_scalar(self, address: U64, size: int, wanted: U32 | None = None, *, padded: bool = False) -> list[U32]:
        self.is_needed = True
        self._report_if(self._shadows.undefined(address), Use.ADDRESS)
        accesses = ShadowAccesses(self)

        def origin() -> U32:
            fresh = MEMORY_SOURCE + Space.GLOBAL.value
            here = read_here(self.state, select(accesses.sticks_out.get(), U32(PAST_THE_END_SOURCE), fresh))
            marked = accesses.loaded_origin.get()
            return select(marked != 0, marked, here)

        shadows = accesses.load_scalar(address, size, wanted, padded=padded)
        return self._loaded(super().load_scalar(address, size, wanted), shadows, origin)

    def copy_tile(self, tile: Tile, *, to_lds: bool) -> None:
        self.is_needed = True
        code, shadow = self.code, StructView(self.code, WaveState, self._shadow_address(self.state.at))
        description = self._shadows.undefined(tile.lds, tile.row_size, *tile.row(U32(0))) & (tile.rows != 0)
        self._report_if(description | self._shadows.undefined(tile.rows), Use.ADDRESS)
        copy_tile(code, shadow, self.size, tile, to_lds=to_lds)
        if to_lds:
            return
        with code.block() as reported:
            for start, _, size in each_row(code, tile):
                for offset, done, length in each_piece(code, tile, start):
                    stored = size.saturating_sub(done).min(length).min(shadow.lds_size.to(U64).saturating_sub(offset))
                    with code.when(stored != 0), code.repeat(stored) as at:
                        is_undefined = code.load(U8, shadow.lds + offset + at) != 0
                        with code.when(is_undefined, likely=False):
                            earlier = code.load(U32, self._origin_address(self.state.lds) + ((offset + at) & ~3))
                            here = read_here(self.state, MEMORY_SOURCE + Space.LDS.value)
                            report_use(code, self.state, Use.STORE, select(earlier != 0, earlier, here), U64(1))
                            code.go_to(reported)

    def multiply(self, mma: Mma) -> None:
        self.is_needed = True
        code, result = self.code, mma.result
        inputs: list[Value] = [*mma.a.slots, *mma.b.slots]
        if isinstance(mma.addend, Operand):
            inputs += [self.register(mma.addend, n, inactive_too=True) for n in range(mma.addend.dwords)]
        else:
            inputs.append(mma.addend)
        involved = {id(node) for node in reachable(map(self._shadows.of, inputs))}
        sources = [each.shadow for each in self._sources if id(each.shadow) in involved]
        rows = self.address(result.file, result.index)
        with code.block() as done:
            if mma.fills_result(self.size):
                with code.when(~any_lane(any_bit(reduce(U32.__or__, sources))), likely=True):
                    if isinstance(mma.addend, Operand) and mma.addend.dwords == result.dwords:
                        code.go_if(rows == self.address(mma.addend.file, mma.addend.index), done, likely=True)
                    for dword in range(result.dwords):
                        code.store_row(self._shadow_address(rows) + 4 * self.size * dword, U32(0))
                    code.go_to(done)
            self._propagate(mma, rows, sources)

    def _propagate(self, mma: Mma, rows: U64, sources: Sequence[U32]) -> None:
        self._set_origins(rows, mma.result.dwords, self._origin(Bool(True), *sources))
        write_result_shadows(self, self._shadows, mma, self.state.to_shadow)
