"""Native code for a launch that is being screened, and so may yet be undone."""

from collections.abc import Sequence
from functools import cache

from wavetank.engine.events.append import append
from wavetank.engine.events.format import EventKind
from wavetank.engine.events.probes import EventProbe, ProbeAccesses
from wavetank.engine.lowering.control import new_handler, run_next_record
from wavetank.engine.lowering.forms import offset_of
from wavetank.engine.lowering.memory.accesses import Ready
from wavetank.engine.lowering.memory.per_lane import find_region
from wavetank.engine.lowering.tracer import HandlerSetting
from wavetank.engine.replay.journal import touch_lanes
from wavetank.engine.shadow.lane_conflicts import conflicting_lanes
from wavetank.engine.state import Cluster, Status, WaveState
from wavetank.isa import Instruction
from wavetank.isa.cache_policy import cache_policy
from wavetank.isa.properties import Direction, properties_of
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import any_lane
from wavetank.semantics.lanes import lane_index
from wavetank.semantics.values import EACH_LANE, I32, U32, U64, Bool, join
from wavetank.semantics.wave import Access, Space, Stop
from wavetank.target import Target


def may_signal(instruction: Instruction, target: Target) -> bool:
    """Whether another workgroup, or the host, may act on it at once, so that it could not be taken back."""
    found = properties_of(instruction)
    if found.writes_back or instruction.mnemonic == "ds_gws_barrier":
        return True
    if found.memory is None or found.memory.direction is Direction.LOAD:
        return False
    return found.memory.is_atomic or cache_policy(instruction, target).is_coherent


@cache
def stop_if_screened() -> str:
    """The handler that comes before such an instruction."""
    code, wave, record = new_handler()
    with code.when(wave.is_screened != 0, likely=False):
        wave.instruction, wave.reason = record.address, Stop.HALT
        code.leave(Status.STOPPED)
    run_next_record(code, wave, record)
    return code.finish().load()


class InlineProbe(EventProbe):
    """Reports one instruction's events from within a larger function, given that its registers are defined.

    It also finds out whether the instruction `needs_shadows` all the same.
    """

    def __init__(self, code: FunctionBuilder, setting: HandlerSetting, *, all_active: bool) -> None:
        super().__init__(setting, code, all_active=all_active)
        self.needs_shadows, self.has_loaded = code.variable(Bool(False)), False

    def trace(self, instruction: Instruction) -> None:
        self._instruction = instruction
        with self.code.block() as self._end:
            super().trace(instruction)

    def offset(self, name: str = "offset") -> I32:
        return I32(offset_of(self._instruction, name))

    def stop_if(self, condition: Bool, reason: Stop, code: U32) -> None:
        self.code.go_if(condition, self._end, likely=False)

    def note_polling(self, *arguments: object, **keywords: object) -> None:
        pass

    def need_shadows_if(self, condition: Bool) -> None:
        self.needs_shadows.set(self.needs_shadows.get() | condition)

    def _accesses(self) -> ProbeAccesses:
        return _Accesses(self)

    def load_scalar(self, address: U64, size: int, wanted: U32 | None = None, *, padded: bool = False) -> list[U32]:
        """What it takes from outside its buffer is undefined."""
        code, is_inside = self.code, self.code.variable(Bool(False))
        with code.block() as outside:
            shadow = StructView(code, WaveState, self.state.at + self.state.to_shadow)
            is_inside.set(address + size <= find_region(code, shadow, address, outside).end)
        self.need_shadows_if(~is_inside.get())
        return super().load_scalar(address, size, wanted)


class _Accesses(ProbeAccesses):
    registers: InlineProbe

    def _record(self, ready: Ready, kind: EventKind, changed: object, found: U64 | None = None) -> None:
        with self.code.block() as recorded:
            if ready.access.space is Space.GLOBAL and ready.access.size <= 4 and ready.essential is None:
                self._record_if_adjacent(ready, kind, recorded)
            super()._record(ready, kind, U64(0))
        if ready.access.space is Space.LDS:
            self.registers.need_shadows_if(StructView(self.code, Cluster, self.wave.cluster).has_undefined_lds != 0)
        elif ready.access.space is not Space.GLOBAL:
            self.registers.need_shadows_if(Bool(True))

    def _record_if_adjacent(self, ready: Ready, kind: EventKind, recorded: str) -> None:
        """The commonest access needs no call."""
        code, size = self.code, ready.access.size
        first, high = code.load(U32, ready.offsets), U32(0) if ready.highs.known == 0 else code.load(U32, ready.highs)
        strays = fetch(U32, ready.offsets, EACH_LANE) - lane_index() * size ^ first
        strays |= U32(0) if ready.highs.known == 0 else fetch(U32, ready.highs, EACH_LANE) ^ high
        with code.when((ready.mask == -1) & ~any_lane(strays != 0) & (first + size * self.size > first), likely=True):
            address = ready.access.base + join(first, high)
            if kind is EventKind.WRITE:
                touch_lanes(code, self.wave, ready, writing=True)
            space, lanes = Space.GLOBAL.value, ready.mask.to(U64)
            append(code, self.wave, kind, space=space, lanes=lanes, address=address, size=size, stride=size)
            code.go_to(recorded)

    def load(self, access: Access) -> list[U32]:
        self.registers.has_loaded = True
        return super().load(access)

    def _clear_lanes(self, *arguments: object) -> None:
        pass

    def _transfer(self, ready: Ready, rows: U64, *, writing: bool) -> None:
        code, access = self.code, ready.access
        self._record(ready, EventKind.WRITE if writing else EventKind.READ, None)
        if not writing or access.space not in (Space.GLOBAL, Space.LDS):
            return
        with code.when(self.wave.conflict_spaces.bit(access.space.value)):
            if self.registers.has_loaded:  # a copy, whose data are not at hand
                self.registers.need_shadows_if(Bool(True))
                return
            request: Sequence[U64] = access.base, ready.offsets, ready.highs, ready.mask.to(U64), rows, U64(access.size)
            self.registers.need_shadows_if(code.call(conflicting_lanes(self.size), *request, code.scratch(4)) != 0)
