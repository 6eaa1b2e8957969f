"""What each value was computed from, as a hash that takes the place of its shadow.

A value that owes nothing to global memory has 0. A load gives a hash of its address, and a result has the sum of its
operands' hashes, so the order in which terms were added makes no difference. With a salt, the sum also takes in the
operations and the bits of all the inputs, so that equal hashes mean the same computation but for its order.

A union stands for the set of loaded elements alone, however often and in whatever way each went in. It tells the lanes
of one wave apart, so scalar loads have no part in it.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple
from zlib import crc32

from wavetank import isa
from wavetank.engine.events.format import Log
from wavetank.engine.lowering.control import launch_of
from wavetank.engine.lowering.instrumentation_tracer import PlaneTracer
from wavetank.engine.lowering.memory.accesses import Accesses, Ready
from wavetank.engine.lowering.memory.per_lane import lane_address
from wavetank.engine.lowering.memory.tensor_dma import copy_tile
from wavetank.engine.lowering.registers import Registers
from wavetank.engine.lowering.tracer import HandlerSetting
from wavetank.engine.memory.host_arrays import LAUNCH_DATA
from wavetank.engine.replay.marks import Hashing, MarkIndex, note_marked_writes
from wavetank.engine.state import WaveState
from wavetank.isa import File, Instruction, Operand
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.expressions import bottom_up
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import any_lane
from wavetank.semantics.lanes import ballot, lane_index, pull, push, rearrange
from wavetank.semantics.values import F64, U32, U64, UNIFORM, UNSIGNED, Bool, Int, Value, join, select, split
from wavetank.semantics.wave import PRIVATE_APERTURE, SHARED_APERTURE, Access, Mma, Space, Tile

_ORDERED = ("sub", "fsub", "fdiv")
_LOST = 0xFFFFFFFF  # with no salt, the hash of a packed value and of all that comes from one


def _hashed(bits: U32) -> U32:
    mixed = (bits + 1) * 0x9E3779B1
    return (mixed ^ mixed >> 15) * 0x85EBCA77


def _sum(left: U32, right: U32) -> U32:
    """In ones' complement, where no amount of doubling loses a term, and only zeros add up to zero."""
    total = left + right
    return select(left.max(right) == _LOST, U32(_LOST), total + (total < left).to(U32))


def _union(left: U32, right: U32) -> U32:
    """Two MinHash sketches, so that an element which two sets share seldom hides how they differ."""
    return left.max(right) & 0xFFFF0000 | (left & 0xFFFF).max(right & 0xFFFF)


def _hashes_by(code: FunctionBuilder, wave: StructView, hashing: Hashing) -> Bool:
    is_so: Bool = StructView(code, MarkIndex, launch_of(code, wave).marks).hashing == hashing.value
    return is_so


def _salt(code: FunctionBuilder, wave: StructView) -> U32:
    return select(_hashes_by(code, wave, Hashing.SALTED_SUM), U32(-1), 0)


class _Term(NamedTuple):
    value: Value
    provenance: U32
    is_second: bool = False  # of a difference or a quotient


_Terms = dict[int, _Term]


class _Provenances:
    """An operand counts once, however often the instruction's graph uses it."""

    def __init__(self) -> None:
        self.salt, self.is_union, self.operation = U32(0), Bool(False), 0
        self.overwritten: set[int] = set()  # the ids of what the instruction's destinations held
        self._terms: dict[int, tuple[Value, _Terms]] = {}  # holding the value keeps its id unique
        self._totals: dict[Hashable, tuple[_Terms, U32]] = {}  # so that equal sums are emitted once

    def declare(self, value: Value, provenance: U32 | None) -> None:
        self._terms[id(value)] = value, {} if provenance is None else {id(value): _Term(value, provenance)}

    def of(self, value: Value) -> U32:
        terms = self._terms_of(value)
        while value.op == "view":
            value = value.args[0]
        return terms[id(value)].provenance if id(value) in terms else self._total(terms)

    def _total(self, terms: _Terms) -> U32:
        key = tuple((id(each.value), id(each.provenance), each.is_second) for each in terms.values())
        if key not in self._totals:
            self._totals[key] = terms, self._add_up(terms)
        return self._totals[key][1]

    def _add_up(self, terms: _Terms) -> U32:
        from_data = [each.provenance for each in terms.values() if each.provenance.known != 0]
        if not from_data:
            return U32(0)
        total = self.salt & self.operation
        for each in terms.values():
            part = select(each.provenance != 0, each.provenance, self._salted(each.value))
            total = _sum(total, part << 1 | part >> 31 if each.is_second else part)
        return select(self.is_union, reduce(_union, from_data), select(reduce(U32.__or__, from_data) != 0, total, 0))

    def _salted(self, value: Value) -> U32:
        if value.width == 64:
            return _hashed(U32.__add__(*map(_hashed, split(value)))) & self.salt
        bits: Any = value if isinstance(value, Bool) else value.view(UNSIGNED[value.width])
        return _hashed(bits.to(U32)) & self.salt

    def _terms_of(self, value: Value) -> _Terms:
        known = self._terms
        for node, arguments in bottom_up(value, known):
            if not arguments:
                self.declare(node, None if node.op == "constant" else U32(0))
            elif (provenance := self._moved(node)) is not None:
                self.declare(node, provenance)
            else:
                terms: _Terms = {}
                for number, argument in enumerate(arguments):
                    for key, term in known[id(argument)][1].items():
                        terms.setdefault(key, term._replace(is_second=True) if number and node.op in _ORDERED else term)
                known[id(node)] = node, terms
        return known[id(value)][1]

    def _moved(self, node: Value) -> U32 | None:
        """For a node that moves or chooses a value, rather than computes one."""
        first = node.args[0]
        if node.op == "select":
            return self._chosen(*node.args)
        if node.op == "high" and isinstance(first, F64):
            return U32(0)  # or each step of a sum would count the earlier terms twice
        if node.op == "or" and isinstance(node, Int) and node.lanes != UNIFORM:
            return self._packed(node)
        if node.op not in ("rearrange", "pull", "push", "ballot", "lanes_of"):
            return None
        source = self.of(first)
        if source.known == 0:
            return source
        if node.op in ("ballot", "lanes_of"):
            return select(any_lane(source != 0) & ~self.is_union, self._salted(node) | 1, 0)
        if node.op == "rearrange":
            return rearrange(source, node.detail)
        return pull(source, node.args[1]) if node.op == "pull" else push(source, *node.args[1:])

    def _packed(self, node: Int) -> U32 | None:
        """Neither part's provenance is kept if both are data, or if data may only be left over in the destination."""
        left, right = map(self._terms_of, node.args)
        if not left or not right or left.keys() == right.keys():
            return None
        is_lost = (self._total(left) != 0) & (self._total(right) != 0)
        for part in (left, right):
            if part.keys() <= self.overwritten:
                is_lost |= (self._total(part) != 0) & (self.salt == 0)
        return select(is_lost & ~self.is_union, self._salted(node) | 1 | ~self.salt, self._total(left | right))

    def _chosen(self, condition: Bool, if_true: Value, if_false: Value) -> U32 | None:
        deciding = {key for key, term in self._terms_of(condition).items() if term.value.op != "lanes_of"}
        if deciding & (self._terms_of(if_true).keys() | self._terms_of(if_false).keys()):
            return None  # such as a maximum, or the flushing of a denormal
        one, other, chooser = self.of(if_true), self.of(if_false), self.of(condition)
        if one.known == other.known == 0:
            return one
        chosen = select(condition, one, other)
        if 0 in (one.known, other.known, chooser.known):
            return chosen
        # Two replicas of a maximum may break a tie in opposite ways.
        return select((chooser != 0) & (one != 0) & (other != 0) & (self.salt == 0), _sum(one, other), chosen)


@cache
def _name_inputs() -> Routine:
    """(wave, base, offsets, highs, mask, dwords, provenances, data, bytes between their dwords)"""
    code = FunctionBuilder(9)
    state, base, offsets, highs, mask, dwords, rows, data, pitch = code.parameters
    salt = _salt(code, StructView(code, WaveState, state))
    with code.each_set_bit(mask) as lane, code.repeat(dwords) as dword:
        low, high = split(lane_address(code, base, offsets, highs, lane) + dword * 4)
        with code.when((high != SHARED_APERTURE) & (high != PRIVATE_APERTURE)):
            at = dword * pitch + lane * 4
            name = _hashed(_hashed(low) + high + (_hashed(code.load(U32, data + at)) & salt)).max(1)
            code.store(rows + at, select(high == LAUNCH_DATA >> 32, U32(0), name))  # arguments are like constants
    code.leave()
    return code.finish()


class _Accesses(Accesses):
    """The addresses are the real ones, and the data are provenances. Narrow values lose theirs in LDS and scratch."""

    def __init__(self, registers: Registers, steering: tuple[U64, U64] | None = None) -> None:
        """`steering` is a store's steered lanes, and the row with its addresses' provenances."""
        self._real, self._steering = Accesses(registers), steering
        super().__init__(
            registers, StructView(registers.code, WaveState, registers.state.at + registers.state.to_shadow)
        )

    def _transfer(self, ready: Ready, rows: U64, *, writing: bool) -> None:
        code, access, state = self.code, ready.access, self.registers.state.at
        lanes, pitch = (access.base, ready.offsets, ready.highs, ready.mask.to(U64)), U64(self.row)
        if self._steering and access.space is not Space.PRIVATE:
            what = U64(access.space.value), U64(access.size)
            code.call(note_marked_writes(), state, *lanes, *what, rows, pitch, *self._steering)
        if access.size < 4:
            rows = code.scratch(self.row) if writing else rows
            self._clear_lanes(rows, 1, code.variable(ready.mask).get())
        if access.space is not Space.GLOBAL and (writing or access.size >= 4):
            super()._transfer(ready, rows, writing=writing)
        if not writing and access.space in (Space.GLOBAL, Space.FLAT):
            data = code.scratch(access.dwords * self.row)
            self._real._transfer(ready, data, writing=False)
            code.call(_name_inputs(), state, *lanes, U64(access.dwords), rows, data, pitch)
        if not writing and access.space is Space.LDS and access.size < 4:
            with code.when(_hashes_by(code, self.registers.state, Hashing.UNION)):  # there it is an element afresh
                code.call(_name_inputs(), state, *lanes, U64(1), rows, rows, pitch)


class ProvenanceTracker(PlaneTracer):
    plane, follows_scc = 1, True

    def __init__(self, setting: HandlerSetting) -> None:
        self._provenances = _Provenances()
        super().__init__(setting, self._provenances)
        self._provenances.salt = _salt(self.code, self.state)
        self._provenances.is_union = _hashes_by(self.code, self.state, Hashing.UNION)
        self._provenances.declare(self.first_active, None)

    def trace(self, instruction: Instruction) -> None:
        self._provenances.operation = crc32(instruction.mnemonic.encode())
        super().trace(instruction)

    def set_register(
        self, operand: Operand, value: U32, dword: int = 0, *, lanes: Bool | None = None, index: U32 | None = None
    ) -> None:
        """A handler's operands are all distinct, so only what preserves a part of the destination reads this one."""
        self._provenances.overwritten.add(id(self.register(operand, dword, inactive_too=True)))
        super().set_register(operand, value, dword, lanes=lanes, index=index)

    def branch(self, condition: Bool) -> None:
        """A wave that data has sent one way is steered, as are lanes that data has switched on."""
        if (provenance := self._provenances.of(condition)).known != 0:
            self.is_needed = True
            with self.code.when(any_lane(provenance != 0)):
                self.code.store(self.beside(self.address(File.SCALAR, isa.EXEC)), U32(1))

    def load(self, access: Access) -> list[U32]:
        return self._loaded(super().load(access), _Accesses(self).load(access))

    def load_into(self, destination: Operand, *accesses: Access) -> None:
        self.is_needed = True
        rows = self.beside(self.address(destination.file, destination.index))
        _Accesses(self).load_rows(rows, accesses, self.active)

    def store(self, access: Access, dwords: Sequence[U32]) -> None:
        self.is_needed = True
        address = (access.base, access.offsets, *([] if access.high is None else [access.high]))
        steering, of_address = (self.exec, access.lanes, *address), self.code.scratch(4 * self.size)
        self.code.store_row(of_address, reduce(_union, map(self._provenances.of, address)))
        provenances = [self._provenances.of(dword) for dword in dwords]
        # One replica may be packed and another not, as registers allow. Equal bits are enough there too.
        is_lost = reduce(U32.max, provenances) == _LOST
        steered = ballot((reduce(U32.__or__, map(self._provenances.of, steering)) != 0) | is_lost, self.size).to(U64)
        self.code.evaluate(steered)
        _Accesses(self, (steered, of_address)).store(access, provenances)

    def atomic(self, access: Access, update: Callable[..., Int], *data: Int) -> Int:
        dwords = self.load(access)
        _Accesses(self).store(access, [U32(0)] * access.dwords)
        return join(*dwords) if access.size == 8 else dwords[0]

    def load_scalar(self, address: U64, size: int, wanted: U32 | None = None, *, padded: bool = False) -> list[U32]:
        code, values = self.code, super().load_scalar(address, size, wanted)
        no_offset, data, names = code.scratch(4), code.scratch(4 * len(values)), code.scratch(4 * len(values))
        code.store(no_offset, U32(0))
        for number, value in enumerate(values):
            code.store(data + 4 * number, value)
        code.call(
            _name_inputs(), self.state.at, address, no_offset, U64(0), U64(1), U64(len(values)), names, data, U64(4)
        )
        kept = select(self._provenances.is_union, U32(0), -1)
        return self._loaded(values, [code.load(U32, names + 4 * number) & kept for number in range(len(values))])

    def copy_tile(self, tile: Tile, *, to_lds: bool) -> None:
        if to_lds:  # no global memory lies beside the wave's, so the tile gets zeros
            self.is_needed = True
            beside = StructView(self.code, WaveState, self.beside(self.state.at))
            copy_tile(self.code, beside, self.size, tile, to_lds=True)

    def multiply(self, mma: Mma) -> None:
        self.is_needed = True
        code, result, row = self.code, mma.result, 4 * self.size
        rows = self.beside(self.address(result.file, result.index))
        code.clear(rows, U64(row * result.dwords))
        with code.when(self._provenances.is_union), code.repeat(row * result.dwords, row) as at:  # elements afresh
            now = _hashed(StructView(code, Log, self.state.log).time.to(U32))
            code.store_row(rows + at, _hashed(now + at.to(U32) + lane_index()))
