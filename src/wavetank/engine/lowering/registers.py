"""Registers as semantics see them: writes are held back as values, and stored together at the end."""

from collections.abc import Sequence

from wavetank import isa
from wavetank.engine.lowering.control import bytes_in_use
from wavetank.engine.lowering.forms import hole_of, register_offset
from wavetank.engine.lowering.lanewise import RowWrite, evaluate_lanes
from wavetank.engine.state import REGISTER_BYTES, SCALAR_REGISTERS, HandlerRecord, WaveState
from wavetank.isa import File, Operand
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.structs import StructView
from wavetank.semantics.lanes import lanes_of
from wavetank.semantics.values import EACH_LANE, U32, U64, UNIFORM, Bool, Int, Value, join, select

_Key = tuple[File, int]


class Registers:
    def __init__(self, code: FunctionBuilder, wave_size: int, *, all_active: bool) -> None:
        self.code, self.size = code, wave_size
        self.state = StructView(code, WaveState, code.parameters[0])
        self.record = StructView(code, HandlerRecord, code.parameters[1])
        self._fields: dict[int, U32] = {}
        self._operands: dict[int, U64] = {}  # their addresses, by their fields
        self._stored: dict[_Key, U32] = {}  # what memory holds
        self._written: dict[_Key, U32] = {}  # in the order of their last writes
        self._indexed: list[tuple[File, U64, U32]] = []
        self._scc = self._fetch(self.state.address_of("scc"), UNIFORM) & 1 != 0
        self._scc_written = False
        self.uses_record = False
        if all_active:
            self._stored |= {(File.SCALAR, isa.EXEC + half): U32(-1) for half in range(wave_size // 32)}
        self.first_active = self._active = lanes_of(self.exec)
        self.used_active = False

    def begin_instruction(self) -> None:
        if any((File.SCALAR, isa.EXEC + half) in self._written for half in (0, 1)):
            self._active = lanes_of(self.exec)
        self.used_active = False

    @property
    def exec(self) -> Int:
        low = self._current((File.SCALAR, isa.EXEC))
        return low if self.size == 32 else join(low, self._current((File.SCALAR, isa.EXEC + 1)))

    @property
    def active(self) -> Bool:
        self.used_active = True
        return self._active

    @property
    def scc(self) -> Bool:
        return self._scc

    def set_scc(self, value: Bool) -> None:
        self._scc, self._scc_written = value, True

    def record_field(self, number: int) -> U32:
        self.uses_record = True
        if number not in self._fields:
            self._fields[number] = fetch(U32, self.record.fields + 4 * number)
        return self._fields[number]

    def field(self, operand: Operand, dword: int = 0) -> U32:
        hole = hole_of(operand.index)
        return U32(operand.index >> 32 * dword) if hole is None else self.record_field(hole[0] + dword)

    def address(self, file: File, index: int) -> U64:
        """Of a scalar register, or of a vector register's row."""
        hole = hole_of(index)
        if hole is None:
            return self.state.at + register_offset(file, index, self.size)
        if hole[0] not in self._operands:
            self._operands[hole[0]] = self.state.at + self.record_field(hole[0]).to(U64)
        return self._operands[hole[0]] + hole[1] * self._stride(file)

    def _stride(self, file: File) -> int:
        return 4 if file is File.SCALAR else 4 * self.size

    def _moved(self, operand: Operand, dword: int, by: U32, *, writing: bool) -> U64:
        """Out of range, a read gives register 0 and a write is dropped."""
        file = operand.file
        first = self.address(file, 0)
        end = first + (4 * SCALAR_REGISTERS if file is File.SCALAR else bytes_in_use(self.code, self.state, file))
        address = self.address(file, operand.index + dword) + by.to(U64) * self._stride(file)
        nowhere = end if file is File.SCALAR else self.address(File.VECTOR, 0) + REGISTER_BYTES
        return select(address < end, address, nowhere if writing else first)

    def _fetch(self, address: U64, lanes: int) -> U32:
        return fetch(U32, address, lanes)

    def _current(self, key: _Key) -> U32:
        if key in self._written:
            return self._written[key]
        if key not in self._stored:
            self._stored[key] = self._fetch(self.address(*key), _lanes_in(key[0]))
        return self._stored[key]

    def register(
        self, operand: Operand, dword: int = 0, *, inactive_too: bool = False, index: U32 | None = None
    ) -> U32:
        if _is_null(operand):
            return U32(0)
        if index is not None:
            return self._fetch(self._moved(operand, dword, index, writing=False), _lanes_in(operand.file))
        value = self._current((operand.file, operand.index + dword))
        if not inactive_too and value.op == "select" and value.args[0] is self._active:
            return U32.of(value.args[1])
        return value

    def set_register(
        self, operand: Operand, value: U32, dword: int = 0, *, lanes: Bool | None = None, index: U32 | None = None
    ) -> None:
        if _is_null(operand):
            return
        value = U32.of(value)
        key = (operand.file, operand.index + dword)
        if operand.file is File.SCALAR:
            assert value.lanes == UNIFORM, "a scalar register holds one value"
        else:
            changing = self.active if lanes is None else lanes
            old = self.register(operand, dword, inactive_too=True, index=index)
            if old.op == "select" and old.args[0] is changing:
                old = old.args[2]
            value = select(changing, value, old)
        if index is not None:
            self._indexed.append((operand.file, self._moved(operand, dword, index, writing=True), value))
        else:
            self._written.pop(key, None)
            self._written[key] = value

    def needs_whole_wave(self, chunk: int) -> bool:
        """Whether the writes so far cannot be done in one pass over the lanes, a chunk at a time."""
        scalars = [self._scc, *(value for key, value in self._written.items() if key[0] is File.SCALAR)]
        vectors = [value for key, value in self._written.items() if key[0] is not File.SCALAR]
        too_late = any(value.stage > 1 for value in scalars) or any(value.stage for value in vectors)
        return too_late or any(value.span > chunk for value in (*scalars, *vectors))

    def pending_writes(self) -> list[tuple[File, U64, U32]]:
        pending = [(key[0], self.address(*key), value) for key, value in self._written.items()] + self._indexed
        scc = [(File.SCALAR, self.state.address_of("scc"), self._scc.to(U32))] if self._scc_written else []
        return pending + scc

    def commit(self, chunk: int, uniforms: Sequence[Value] = (), only: Int | None = None) -> None:
        """Store everything written, and evaluate `uniforms` before any of it changes. See `evaluate_lanes`."""
        pending = self.pending_writes()
        scalars = [(address, value) for file, address, value in pending if file is File.SCALAR]
        if self.uses_record or self._indexed:
            # Any two operands may turn out to be the same register.
            values = [value for file, _, value in pending if file is not File.SCALAR]
            rows = [RowWrite(address, value, values) for file, address, value in pending if file is not File.SCALAR]
        else:
            rows = [
                RowWrite(self.address(*key), value, [self._stored[key]] if key in self._stored else [])
                for key, value in self._written.items()
                if key[0] is not File.SCALAR
            ]
        evaluate_lanes(self.code, chunk, rows, [*uniforms, *(each for pair in scalars for each in pair)], only)
        for address, value in scalars:
            self.code.store(address, value)

    def copy_of(self, operand: Operand) -> U64:
        """The address of a copy of the operand's rows."""
        code, size = self.code, operand.dwords * 4 * self.size
        rows, copy = self.address(operand.file, operand.index), code.scratch(size)
        with code.repeat(size, 64) as at:
            code.store(copy + at, code.load(U32, rows + at, 16))
        return copy

    def rows_holding(self, values: Sequence[U32]) -> U64 | None:
        """Where the values already lie as consecutive rows, if they are untouched registers."""
        for (file, index), stored in self._stored.items():
            if stored is values[0] and file is not File.SCALAR:
                in_order = all(self._stored.get((file, index + n)) is value for n, value in enumerate(values))
                return self.address(file, index) if in_order else None
        return None


def _is_null(operand: Operand) -> bool:
    return operand.file is File.SCALAR and operand.index == isa.NULL


def _lanes_in(file: File) -> int:
    return UNIFORM if file is File.SCALAR else EACH_LANE
