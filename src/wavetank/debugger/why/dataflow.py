"""An instruction's expression graph over the registers that it reads and the dwords that it loads.

A register is named by its offset in a WaveState. The graph comes from the instruction's semantics.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

from wavetank import isa
from wavetank.engine.debug.code import Site
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.state import WaveState
from wavetank.isa import File, Operand
from wavetank.semantics import SEMANTICS
from wavetank.semantics.lanes import lanes_of
from wavetank.semantics.values import EACH_LANE, I32, U32, U64, UNIFORM, Bool, Float, Int, Value, join
from wavetank.semantics.wave import Access, Mma, Tile, Wave, load_update_store

SCC = WaveState.scc.offset
EXEC = 4 * isa.EXEC


class Write(NamedTuple):
    value: U32
    lanes: Bool | None = None  # None for the active ones
    moved_by: U32 | None = None  # an index that is added to the register's number


class Moved(NamedTuple):
    """One of the dwords that an access moves."""

    addressing: Sequence[Value]
    lanes: Bool
    value: U32 | None = None  # if it is stored


class Dataflow:
    """Implements semantics.wave.Wave. Its leaves are `register`, `loaded` and `unknown` nodes."""

    def __init__(self, site: Site) -> None:
        setting, self._instruction = site.setting, site.instruction
        self.target, self.size, self.mode, self.exact_numerics = setting.target, setting.wave_size, setting.mode, False
        self.writes: dict[int, Write] = {}
        self.loads: list[Moved] = []
        self.stores: list[Moved] = []
        self.mma: Mma | None = None
        self.is_tile_copy = False
        self.condition: Bool | None = None  # of a branch
        self._leaves: dict[int, U32] = {}
        self.active = lanes_of(self.exec)
        if behaviour := SEMANTICS[site.instruction.mnemonic].behaviour:
            behaviour(cast(Wave, self), site.instruction)

    def leaf(self, register: int, lanes: int) -> U32:
        return self._leaves.setdefault(register, U32.node("register", detail=register, lanes=lanes))

    def offset_of(self, operand: Operand, dword: int = 0) -> int:
        return register_offset(operand.file, operand.index + dword, self.size)

    def register(
        self, operand: Operand, dword: int = 0, *, inactive_too: bool = False, index: U32 | None = None
    ) -> U32:
        is_scalar, register = operand.file is File.SCALAR, self.offset_of(operand, dword)
        if is_scalar and operand.index == isa.NULL:
            return U32(0)
        if index is not None:
            return U32.node("register", index, detail=register, lanes=UNIFORM if is_scalar else EACH_LANE)
        if is_scalar and register in self.writes:
            return self.writes[register].value
        return self.leaf(register, UNIFORM if is_scalar else EACH_LANE)

    def set_register(
        self, operand: Operand, value: U32, dword: int = 0, *, lanes: Bool | None = None, index: U32 | None = None
    ) -> None:
        if not (operand.file is File.SCALAR and operand.index == isa.NULL):
            self.writes[self.offset_of(operand, dword)] = Write(U32.of(value), lanes, index)

    @property
    def exec(self) -> Int:
        low, high = (self.register(Operand("", File.SCALAR, isa.EXEC), dword) for dword in (0, 1))
        return low if self.size == 32 else join(low, high)

    @property
    def scc(self) -> Bool:
        return self.leaf(SCC, UNIFORM) & 1 != 0

    def set_scc(self, value: Bool) -> None:
        self.writes[SCC] = Write(value.to(U32))

    def field(self, operand: Operand, dword: int = 0) -> U32:
        is_register = operand.file in (File.VECTOR, File.SCALAR, File.ACCUMULATOR)
        return U32(self.offset_of(operand) if is_register else operand.index >> 32 * dword)

    def offset(self, name: str = "offset") -> I32:
        first = self._instruction.modifier("offset") or self._instruction.modifier("offset0")
        return I32(self._instruction.modifier(name) if name == "offset1" else first)

    def from_inactive_lanes(self, value: U32, lanes: Bool) -> U32:
        return value

    def computed(self, result: Float, inputs: Sequence[object]) -> Float:
        return result

    def branch(self, condition: Bool) -> None:
        self.condition = condition

    next_address, in_cluster = U64.node("unknown"), Bool.node("unknown")
    number_in_workgroup = workgroup_in_cluster = lds_size = U32.node("unknown")

    def clock(self) -> U64:
        return self.next_address

    cycles = clock

    def signal_barrier(self, *_: object) -> Bool:
        return self.in_cluster

    def barrier_counts(self, number: I32) -> tuple[U32, U32, U32]:
        return self.lds_size, self.lds_size, self.lds_size

    def _ignore(self, *arguments: object, **keywords: object) -> None:
        pass

    leave_barrier = signal_barrier
    round_as = jump = end = sleep = interrupt = wait_for_grid = wait_at_barrier = _ignore
    stop_if = initialise_barrier = join_barrier = note_polling = _ignore

    def _loaded(self, addressing: Sequence[Value], lanes: Bool, dwords: int, each: int) -> list[U32]:
        first = len(self.loads)
        self.loads += [Moved(addressing, lanes)] * dwords
        return [U32.node("loaded", detail=first + dword, lanes=each) for dword in range(dwords)]

    def load(self, access: Access) -> list[U32]:
        return self._loaded(_addressing(access), access.lanes, access.dwords, EACH_LANE)

    def load_into(self, destination: Operand, *accesses: Access) -> None:
        for number, dword in enumerate([dword for access in accesses for dword in self.load(access)]):
            self.set_register(destination, dword, number)

    def load_scalar(self, address: U64, size: int, wanted: U32 | None = None, *, padded: bool = False) -> list[U32]:
        return self._loaded([address], Bool(True) if wanted is None else wanted != 0, (size + 3) // 4, UNIFORM)

    def store(self, access: Access, dwords: Sequence[U32]) -> None:
        addressing = _addressing(access)
        self.stores += [Moved(addressing, access.lanes, dword) for dword in dwords[: access.dwords]]

    store_later = store

    def atomic(self, access: Access, update: Callable[..., Int], *data: Int) -> Int:
        return load_update_store(self, access, update, data)

    def copy_tile(self, tile: Tile, *, to_lds: bool) -> None:
        """Its descriptors steer all of it."""
        self.is_tile_copy, moved = True, Moved(list(self._leaves.values())[self.size // 32 :], Bool(True))
        self.loads.insert(0, moved)
        self.stores.insert(0, moved)

    def multiply(self, mma: Mma) -> None:
        self.mma = mma


def _addressing(access: Access) -> list[Value]:
    return [access.base, access.offsets, *([] if access.high is None else [access.high])]


_dataflows: WeakKeyDictionary[Site, Dataflow] = WeakKeyDictionary()


def dataflow_of(site: Site) -> Dataflow:
    return _dataflows.get(site) or _dataflows.setdefault(site, Dataflow(site))
