"""The tracer for instructions that share a function, with their registers and constants known as it is built."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from wavetank import isa
from wavetank.engine.lowering.barriers import Barriers
from wavetank.engine.lowering.forms import offset_of
from wavetank.engine.lowering.fused_builder import FusedBuilder
from wavetank.engine.lowering.memory.accesses import Accesses, Ready
from wavetank.engine.lowering.memory.adjacent import Transfer, move_if_adjacent
from wavetank.engine.lowering.memory.bulk import pair_loader
from wavetank.engine.lowering.memory.per_lane import copy_scalars
from wavetank.engine.lowering.tracer import HandlerSetting, Tracer
from wavetank.engine.memory.host_arrays import LAUNCH_DATA
from wavetank.engine.state import HandlerRecord, Status
from wavetank.isa import File, Instruction, Operand
from wavetank.jit.builder import fetch
from wavetank.jit.expressions import reachable
from wavetank.jit.host import host
from wavetank.jit.structs import StructView
from wavetank.semantics.lanes import ballot, lanes_of
from wavetank.semantics.values import EACH_LANE, I32, U32, U64, Bool, Int, V, Value
from wavetank.semantics.wave import Access, Space

_LONGEST_PASS, _LONGEST_UNROLLED = 200, 16  # in instructions
_SHORTEST_TO_SKIP, _SKIPPED_LANES = 8, 16
_MOST_TRANSFERS = 2  # in one
_LARGEST_INLINE_ACCESS = 4  # for a lane. Wider ones move enough to be worth a call.


class NotFusable(Exception):
    """The instruction needs its own handler."""


class Traits(NamedTuple):
    """What fusing needs to know of an instruction before it is traced."""

    uses_exec: bool
    writes_exec: bool
    moves_rows: bool  # between memory and vector registers, which must be up to date
    has_other_cases: bool  # rare ones, which are left to its own handler
    acts_at_once: bool  # so it cannot be traced a second time
    only_loads: bool  # whole registers, with no rare cases
    widens_halves: bool


class Surroundings:
    """The function that fused instructions are part of. This one, for a trial, emits nothing."""

    is_doubled = False  # instructions that use EXEC have a second copy for when it is full, which needs no blends
    inlines_moves = False  # narrow accesses whose lanes are adjacent make no call
    holds_over_loads = False  # writes may wait past a load, so registers are out of date if it faults

    def enter(self, record: U64, successor: int, /) -> None:
        """Go on to the block whose address is at that offset in the record."""

    def call(self, record: U64, /) -> None:
        """Run the record's own handler."""


class _ScalarLoad(NamedTuple):
    first: int  # register
    source: U64
    dwords: list[U32]


class FusedTracer(Tracer):
    """Holds writes back over as many instructions as can share one pass over the lanes."""

    code: FusedBuilder

    def __init__(self, code: FusedBuilder, setting: HandlerSetting, around: Surroundings, *, all_active: bool) -> None:
        super().__init__(code, setting, all_active=all_active)
        self.around, self.all_active = around, all_active
        self.chunk = 2 * host().lanes
        self._span = max(self.chunk, _SKIPPED_LANES) if all_active else _SKIPPED_LANES
        self.expects_full_exec = all_active or not around.is_doubled
        self.inlines_moves = around.inlines_moves and self.expects_full_exec
        self.transfers = 0  # of the instruction in hand, between memory and vector registers
        self.has_other_cases = self._has_polled = self._has_loaded = self._loads_in_pass = False
        self.done = ""  # the label that follows an instruction which has other cases
        self._scalar_loads: list[_ScalarLoad] = []
        self._pass_length = 0  # in vector instructions
        self._begin_pass()
        self._exit = lambda: None

    @classmethod
    def traits_of(cls, instruction: Instruction, setting: HandlerSetting) -> Traits | None:
        """None if it cannot be fused."""
        tracer = cls(FusedBuilder(setting.wave_size), setting, Surroundings(), all_active=False)
        try:
            tracer.trace(instruction)
        except NotFusable:
            return None
        writes_exec = any((File.SCALAR, isa.EXEC + half) in tracer._written for half in (0, 1))
        moves_rows, acts_at_once = tracer.transfers > 0, bool(tracer.code.lines)
        is_rare = tracer.has_other_cases
        widens = any(node.op == "from_half" for node in reachable(tracer._written.values()))
        only_loads = tracer._has_loaded and not is_rare
        return Traits(tracer.used_active, writes_exec, moves_rows, is_rare, acts_at_once, only_loads, widens)

    def trace(self, instruction: Instruction) -> None:
        self.instruction, self.transfers, self._has_polled = instruction, 0, False
        super().trace(instruction)
        if self._has_polled:  # last, since the instruction's own handler counts it in the rare cases
            self.state.polls = self.state.polls + 1

    def add(self, instruction: Instruction, traits: Traits, record: U64, *, joins_pass: bool = False) -> None:
        """A load that `joins_pass` is made at once, but its registers are written with the pass's others."""
        self.record, self._loads_in_pass = StructView(self.code, HandlerRecord, record), joins_pass
        if traits.moves_rows and not joins_pass:
            self.flush()
            with self.code.block() as self.done:
                stored = dict(self._stored)
                self.trace(instruction)
                self.flush()
            self._stored = stored
            self._begin_pass()
            return
        before = dict(self._written), self._scc, self._scc_written, self._active
        self.trace(instruction)
        self._pass_length += traits.uses_exec
        if not traits.acts_at_once and self._cannot_share_pass():
            self._written, self._scc, self._scc_written, self._active = before
            self.flush()
            self.trace(instruction)
        if not self._exit_values and (self._cannot_share_pass() or self._pass_length >= _LONGEST_PASS):
            self.flush()

    def _cannot_share_pass(self) -> bool:
        return self._span < self.size and self.needs_whole_wave(self._span)

    def flush(self) -> None:
        """Store what has been written. Scalars stay at hand for the next pass."""
        self.commit(self.chunk)
        stored = {key: value for key, value in self._stored.items() if key[0] is File.SCALAR}
        for key, value in self._written.items():
            stored.pop(key, None)
            if key[0] is File.SCALAR and (value.known is not None or id(value) in self.code.known):
                stored[key] = self._at_hand(value)
        if self._scc_written:
            self._scc = self._at_hand(self._scc)
        self._stored, self._written, self._scc_written = stored, {}, False
        self._begin_pass()

    def _begin_pass(self) -> None:
        mask = self.exec
        self._active, self._scalar_loads, self._pass_length = lanes_of(mask), [], 0
        self._pass_exec = mask, self._active
        self.code.free_scratch()

    def commit(self, chunk: int, uniforms: Sequence[Value] = (), only: Int | None = None) -> None:
        """Lanes that are all inactive are passed over, where there is enough work to be worth the test."""
        mask, active = self._pass_exec
        rows = [(value, self._stored.get(key)) for key, value in self._written.items() if key[0] is not File.SCALAR]
        is_masked = all(new.op == "select" and new.args[0] is active and new.args[2] is old for new, old in rows)
        if not self.all_active and is_masked and self._pass_length >= _SHORTEST_TO_SKIP:
            chunk, only = _SKIPPED_LANES, mask
        is_simple = self.all_active and self._pass_length <= _LONGEST_UNROLLED
        if is_simple and self.size == 2 * chunk:
            chunk = self.size
        elif not is_simple and host().lanes == 8:  # two of AVX2's vectors at once spill, and their masks get packed
            chunk = 8
        super().commit(chunk, uniforms, only)

    def _at_hand(self, value: V) -> V:
        """Cut off from how it was made, which may rest on registers that have since changed."""
        return value if value.known is not None else value.node("named", detail=self.code.name(value))

    def leave(self) -> None:
        """Store what has been written, and go where the last instruction leads, if that ends its block."""
        self.finish(self.chunk)

    def pending_writes(self) -> list[tuple[File, U64, U32]]:
        """What a scalar load put in registers is copied there whole, before anything that overwrote a part of it."""
        loaded = {first + n: dword for first, _, dwords in self._scalar_loads for n, dword in enumerate(dwords)}
        copies = [
            (File.SCALAR, self.address(File.SCALAR, first), fetch(U32, source, len(dwords)))
            for first, source, dwords in self._scalar_loads
        ]
        singles = super().pending_writes()
        keys = zip(self._written, singles, strict=False)
        copied = {id(each) for (file, index), each in keys if file is File.SCALAR and loaded.get(index) is each[2]}
        return copies + [each for each in singles if id(each) not in copied]

    def _impure(self) -> None:
        raise NotFusable

    def _enter(self, offset: int) -> None:
        self.around.enter(self.record.at, offset)

    def offset(self, name: str = "offset") -> I32:
        return I32(offset_of(self.instruction, name))

    def _count_poll(self) -> None:
        self._has_polled = True

    def _barriers(self) -> Barriers:
        return Barriers(self.code, self.state)

    def _accesses(self) -> Accesses:
        self.transfers += 1
        if self.transfers > _MOST_TRANSFERS:
            raise NotFusable
        return _FusedAccesses(self)

    def load_into(self, destination: Operand, *accesses: Access) -> None:
        self._has_loaded = True
        if not self._loads_in_pass:
            return super().load_into(destination, *accesses)
        count, row = sum(each.dwords for each in accesses), 4 * self.size
        rows = self.code.scratch(count * row)
        self._accesses().load_rows(rows, accesses, self.active)
        for dword in range(count):
            self.set_register(destination, fetch(U32, rows + dword * row, EACH_LANE), dword)

    def store_later(self, access: Access, dwords: Sequence[U32]) -> None:
        raise NotFusable

    def atomic(self, access: Access, update: Callable[..., Int], *data: Int) -> Int:
        raise NotFusable

    def load_scalar(self, address: U64, size: int, wanted: U32 | None = None, *, padded: bool = False) -> list[U32]:
        """Most are of the kernel's arguments, which no one writes, so they can be read where they lie."""
        code, state, destination = self.code, self.state, self.instruction.destinations[0]
        if wanted is not None or size < 4 or destination.index == isa.NULL:
            raise NotFusable
        offset = address - LAUNCH_DATA
        source = code.variable(state.launch_data + offset)
        with code.when(offset >= state.launch_data_limit, likely=False):
            state.instruction, copy = self.instruction.address, code.scratch(size)
            with code.when(code.call(copy_scalars(size), state.at, address, copy) != 0, likely=False):
                code.leave(Status.BAD_ACCESS)
            source.set(copy)
        memory = source.get()
        dwords = [fetch(U32, memory + at) for at in range(0, size, 4)]
        self._scalar_loads.append(_ScalarLoad(destination.index, memory, dwords))
        return dwords


class _FusedAccesses(Accesses):
    registers: FusedTracer

    def _note_instruction(self) -> None:
        self.wave.instruction = self.registers.instruction.address

    def _each_case(self, accesses: Sequence[Access]) -> Iterator[Ready]:
        """The rare cases are left to the instruction's own handler."""
        tracer = self.registers
        cases = [ballot(condition, self.size) != 0 for each in accesses for condition, _ in each.unless]
        usual = self._prepare(accesses, cases)
        if cases:
            tracer.has_other_cases = True
            with self.code.when(reduce(Bool.__or__, cases), likely=False):
                tracer.around.call(tracer.record.at)
                self.code.go_to(tracer.done)
        yield from usual

    def load_rows(self, rows: U64, accesses: Sequence[Access], changing: Bool) -> None:
        code, first, last = self.code, accesses[0], accesses[-1]
        is_pair = len(accesses) == 2 and first.space is Space.LDS and first.offsets is last.offsets
        is_plain = all(not each.unless and each.essential is None and each.lanes is changing for each in accesses)
        with code.block() as done:
            if is_pair and is_plain and first.size == last.size and self.registers.expects_full_exec:
                (ready,) = self._prepare([first])
                with code.when(ready.mask == -1):
                    arguments = self.wave.at, first.base, last.base, ready.offsets, rows
                    code.go_if(code.call(pair_loader(first.size, self.size), *arguments) != 0, done)
            super().load_rows(rows, accesses, changing)

    def _transfer(self, ready: Ready, rows: U64, *, writing: bool) -> None:
        code, access = self.code, ready.access
        is_simple = access.space in (Space.GLOBAL, Space.LDS) and ready.essential is None
        with code.block() as done:
            if self.registers.inlines_moves and is_simple and access.size <= _LARGEST_INLINE_ACCESS:
                with code.block() as no:
                    code.go_if(ready.mask != -1, no, likely=False)
                    transfer = self._kind_of(access, writing=writing)
                    move_if_adjacent(code, self.wave, transfer, access.base, ready.offsets, ready.highs, rows, no)
                    code.go_to(done)
            super()._transfer(ready, rows, writing=writing)

    def _kind_of(self, access: Access, *, writing: bool) -> Transfer:
        finds_runs = access.size == 8 and not writing and access.space in (Space.GLOBAL, Space.LDS)
        return Transfer(access.space, access.size, writing, self.size, finds_runs)
