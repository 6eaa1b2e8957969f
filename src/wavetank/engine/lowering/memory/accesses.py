"""Lower an instruction's memory accesses to calls of the shared routines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from wavetank.engine.lowering.lanewise import RowWrite, evaluate_lanes
from wavetank.engine.lowering.memory.adjacent import Transfer
from wavetank.engine.lowering.memory.bulk import transfer_routine
from wavetank.engine.lowering.memory.copy_queue import data_of, queue_copy
from wavetank.engine.lowering.memory.per_lane import (
    DROPPED,
    FAULT,
    NO_LANE,
    find_region,
    lane_address,
    load_ragged,
    locate,
    locate_ragged,
    report,
)
from wavetank.engine.lowering.registers import Registers
from wavetank.engine.state import AccessFault, Status
from wavetank.jit.builder import Variable, fetch
from wavetank.jit.host import host
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import portion
from wavetank.semantics.lanes import ballot, lanes_of
from wavetank.semantics.values import EACH_LANE, U32, U64, UNSIGNED, Bool, Int, dwords_of, join, select, split
from wavetank.semantics.wave import Access, Space


@dataclass(frozen=True)
class Ready:
    """An access whose addresses are in memory, and the first of the instruction's dwords that it moves."""

    access: Access
    offsets: U64
    highs: U64
    mask: Int
    first_dword: int
    essential: U64 | None  # a row, where the access has such bits


class Ragged(NamedTuple):
    """A lane's dword that sticks out of its array, by bits that are not essential."""

    lane: U64
    address: U64
    memory: U64
    held: U32  # the bits that are in bounds; 0 if the dword is not ragged


class Accesses:
    def __init__(self, registers: Registers, wave: StructView | None = None) -> None:
        self.registers, self.code, self.wave = registers, registers.code, wave or registers.state
        self.size, self.row = registers.size, 4 * registers.size
        self.chunk = 2 * host().lanes
        self._note_instruction()

    def _note_instruction(self) -> None:
        """For faults, and the history of addresses."""
        self.wave.instruction = self.registers.record.address

    def load(self, access: Access) -> list[U32]:
        rows = self.code.scratch(access.dwords * self.row)
        self.load_rows(rows, [access], Bool(True))
        return [fetch(U32, rows + dword * self.row, EACH_LANE) for dword in range(access.dwords)]

    def load_rows(self, rows: U64, accesses: Sequence[Access], changing: Bool) -> None:
        """The `changing` lanes get what they load, or zero if an access leaves them out."""
        code = self.code
        for ready in self._each_case(accesses):
            target = rows + ready.first_dword * self.row
            self._transfer(ready, target, writing=False)
            if ready.access.lanes is not changing:
                # The variable hides how the mask was made: its lanes must not be worked out again from an address
                # register, which the load may have overwritten.
                left_out = code.variable(ballot(changing, self.size) & ~ready.mask).get()
                with code.when(left_out != 0, likely=False):
                    self._clear_lanes(target, ready.access.dwords, left_out)

    def _clear_lanes(self, rows: U64, count: int, mask: Int) -> None:
        with self.code.in_chunks(self.chunk):
            for row in (rows + dword * self.row for dword in range(count)):
                self.code.store_row(row, select(lanes_of(mask), U32(0), fetch(U32, row, EACH_LANE)))

    def store(self, access: Access, dwords: Sequence[U32]) -> None:
        rows = self._in_rows(dwords)
        for ready in self._each_case([access]):
            self._transfer(ready, rows + ready.first_dword * self.row, writing=True)

    def store_later(self, access: Access, dwords: Sequence[U32]) -> None:
        code, wave, mask = self.code, self.wave, ballot(access.lanes, self.size)
        copy = queue_copy(code, wave, U64((1 + len(dwords)) * self.row))
        offsets = data_of(copy)
        rows = [RowWrite(offsets + n * self.row, value) for n, value in enumerate([access.offsets, *dwords])]
        evaluate_lanes(code, self.chunk, rows, [mask])
        routine = transfer_routine(Transfer(Space.LDS, access.size, True, self.size, is_quick=code.is_quick))
        arguments = wave.at, access.base, offsets, U64(0), mask.to(U64), offsets + self.row
        copy.wave, copy.target, _, _, copy.mask, copy.rows = arguments
        copy.transfer = code.address_of(routine, len(arguments))
        # The only fault that such a store can have is reported now.
        with code.when(wave.lds_size == 0, likely=False), code.when(code.call(routine, *arguments) != 0):
            code.leave(Status.BAD_ACCESS)

    def atomic(self, access: Access, update: Callable[..., Int], data: Sequence[Int]) -> Int:
        code, kind = self.code, UNSIGNED[8 * access.size]
        dwords = [dword for value in data for dword in dwords_of(value)]
        given = self._in_rows(dwords) if dwords else U64(0)
        returned = code.scratch(access.dwords * self.row)
        code.clear(returned, U64(access.dwords * self.row))
        for ready in self._each_case([access]):
            with code.each_set_bit(ready.mask.to(U64)) as lane, code.block() as done:
                memory, held = self._locate_aligned(ready, lane)
                code.go_if(memory == DROPPED, done, likely=False)
                parts = iter([code.load(U32, given + lane * 4 + n * self.row) for n in range(len(dwords))])
                operands = [
                    (join(next(parts), next(parts)) if v.width == 64 else next(parts)).view(type(v)) for v in data
                ]
                seen = code.variable(code.load(kind, memory))
                if access.space is Space.LDS:  # one thread runs the whole workgroup
                    code.store(memory, update(seen.get() & held, *operands).view(kind) & held | seen.get() & ~held)
                else:
                    with code.forever() as exchanged:
                        expected = seen.get()
                        new = update(expected & held, *operands).view(kind) & held | expected & ~held
                        seen.set(code.compare_exchange(memory, expected, new))
                        code.go_if(seen.get() == expected, exchanged, likely=True)
                for number, dword in enumerate(split(seen.get()) if access.size == 8 else [seen.get() & held]):
                    code.store(returned + lane * 4 + number * self.row, dword)
        low, high = (fetch(U32, returned + number * self.row, EACH_LANE) for number in (0, 1))
        return join(low, high) if access.size == 8 else low

    def load_scalar(self, address: U64, size: int, wanted: U32 | None, *, padded: bool = False) -> list[U32]:
        code = self.code
        length = U64(size) if wanted is None else wanted.min(size).to(U64)
        source = code.variable(U64(0))
        with code.block() as found:
            with code.block() as ragged:
                region = find_region(code, self.wave, address, ragged)
                source.set(address + region.to_host)
                code.go_if((address + size <= region.end) & (length == size), found, likely=True)
            copy = code.scratch(size)
            code.clear(copy, U64(size))
            if not padded:
                self._fill_missing(copy, length)
            with code.when(code.call(load_ragged(), self.wave.at, address, length, copy) != 0, likely=False):
                report(self.wave, AccessFault.READ, address, U64(size), U64(NO_LANE))
                self.code.leave(Status.BAD_ACCESS)
            source.set(copy)
        memory = source.get()
        if size in (8, 16):  # it may be one value that another thread is storing
            whole = code.load_whole(U32, memory, size // 4)
            loaded = [U32.node("named", detail=code.name(portion(whole, n, 1))) for n in range(size // 4)]
        else:
            loaded = [code.load(UNSIGNED[8 * min(size, 4)], memory + at).to(U32) for at in range(0, size, 4)]
        code.fence("acquire")
        return loaded

    def _fill_missing(self, copy: U64, length: U64) -> None:
        """Say what a scalar load finds outside its buffer, if that is not zero."""

    def _locate_aligned(self, ready: Ready, lane: U64) -> tuple[U64, Int]:
        """The host address of a lane's atomic, and which of the bits there are in bounds."""
        code, access = self.code, ready.access
        address = lane_address(code, access.base, ready.offsets, ready.highs, lane)
        request = (U64(access.space.value), address, U64(access.size), lane, U64(True))
        found = code.variable(code.call(locate(self.size), self.wave.at, *request))
        held = code.variable(UNSIGNED[8 * access.size](-1))
        if ready.essential is not None:
            with code.when((found.get() <= FAULT) | self._may_be_ragged_in_lds(access), likely=False):
                ragged = self._ragged(ready, lane)
                with code.when(ragged.held != 0):
                    found.set(ragged.memory)
                    held.set(ragged.held)
        memory = found.get()
        with code.when(memory == FAULT, likely=False):
            self.code.leave(Status.BAD_ACCESS)
        with code.when((address | memory) & (access.size - 1) != 0, likely=False):
            report(self.wave, AccessFault.MISALIGNED, address, U64(access.size), lane)
            self.code.leave(Status.BAD_ACCESS)
        return memory, held.get()

    def _may_be_ragged_in_lds(self, access: Access) -> Bool:
        """There the allocation is rounded up, so `locate` finds the whole dword."""
        return Bool(False) if access.space is Space.GLOBAL else self.wave.lds_asked & 3 != 0

    def _ragged(self, ready: Ready, lane: U64) -> Ragged:
        code, access, found = self.code, ready.access, self.code.scratch(8)
        assert ready.essential is not None
        address = lane_address(code, access.base, ready.offsets, ready.highs, lane)
        essential = code.load(U32, ready.essential + lane * 4).to(U64)
        held = code.call(locate_ragged(access.space), self.wave.at, address, essential, found)
        return Ragged(lane, address, code.load(U64, found), held.to(U32))

    @contextmanager
    def _each_ragged(self, ready: Ready, lanes: Variable[U64]) -> Iterator[Ragged]:
        """Each is taken out of `lanes`."""
        with self.code.each_set_bit(lanes.get()) as lane:
            ragged = self._ragged(ready, lane)
            with self.code.when(ragged.held != 0, likely=False):
                lanes.set(lanes.get() & ~(U64(1) << lane))
                yield ragged

    def _each_case(self, accesses: Sequence[Access]) -> Iterator[Ready]:
        """Yields each access from within the branch that performs it."""
        code = self.code
        cases = [
            (ballot(condition, self.size) != 0, instead) for each in accesses for condition, instead in each.unless
        ]
        with code.block() as done:
            usual = self._prepare(accesses, [applies for applies, _ in cases])
            for applies, instead in cases:
                with code.when(applies, likely=False):
                    yield from self._prepare(instead)
                    code.go_to(done)
            yield from usual

    def _prepare(self, accesses: Sequence[Access], also: Sequence[Bool] = ()) -> list[Ready]:
        writes: list[RowWrite] = []
        row_by_value: dict[int, U64] = {}

        def row_of(value: U32) -> U64:
            if id(value) not in row_by_value:
                # With several accesses, the first may overwrite the register that holds the others' addresses.
                row = self.registers.rows_holding([value]) if len(accesses) == 1 else None
                if row is None:
                    row = self.code.scratch(self.row)
                    writes.append(RowWrite(row, value))
                row_by_value[id(value)] = row
            return row_by_value[id(value)]

        prepared, first_dword = [], 0
        for access in accesses:
            highs = U64(0) if access.high is None else row_of(access.high)
            essential = None if access.essential is None or access.space is Space.PRIVATE else row_of(access.essential)
            mask = ballot(access.lanes, self.size)
            prepared.append(Ready(access, row_of(access.offsets), highs, mask, first_dword, essential))
            first_dword += access.dwords
        evaluate_lanes(self.code, self.chunk, writes, [*also, *(ready.mask for ready in prepared)])
        return prepared

    def _in_rows(self, dwords: Sequence[U32]) -> U64:
        rows = self.registers.rows_holding(dwords)
        if rows is None:
            rows = self.code.scratch(len(dwords) * self.row)
            evaluate_lanes(self.code, self.chunk, [RowWrite(rows + n * self.row, d) for n, d in enumerate(dwords)])
        return rows

    def _transfer(self, ready: Ready, rows: U64, *, writing: bool) -> None:
        code, access, mask = self.code, ready.access, ready.mask.to(U64)
        if ready.essential is not None:
            lanes = code.variable(mask)
            with self._each_ragged(ready, lanes) as (lane, _, memory, held):
                register, old = rows + lane * 4, code.load(U32, memory)
                if writing:  # only shadows, on one thread
                    code.store(memory, code.load(U32, register) & held | old & ~held)
                else:
                    code.store(register, old & held)
            mask = lanes.get()
        routine = transfer_routine(self._kind_of(access, writing=writing))
        faulted = code.call(routine, self.wave.at, access.base, ready.offsets, ready.highs, mask, rows)
        with code.when(faulted != 0, likely=False):
            code.leave(Status.BAD_ACCESS)

    def _kind_of(self, access: Access, *, writing: bool) -> Transfer:
        return Transfer(access.space, access.size, writing, self.size, is_quick=self.code.is_quick)
