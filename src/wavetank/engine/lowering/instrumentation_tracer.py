"""Instrumentation handlers run an instruction's semantics just before it does, and change nothing that it can see."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

from wavetank.engine.lowering import control
from wavetank.engine.lowering.tracer import HandlerSetting, Tracer
from wavetank.isa import File
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.linker import Routine
from wavetank.semantics.values import I32, U32, U64, Bool, Value
from wavetank.semantics.wave import Access, Stop


class InstrumentationTracer(Tracer):
    """Subclasses say what becomes of memory accesses, MMAs and written registers."""

    def __init__(
        self, setting: HandlerSetting, code: FunctionBuilder | None = None, *, all_active: bool = False
    ) -> None:
        super().__init__(code or FunctionBuilder(2, setting.wave_size), setting, all_active=all_active)
        self.exact_numerics = False
        self.is_needed = False

    def handler(self) -> Routine | None:
        """After `trace`. None if there turned out to be nothing to do."""
        if not self.is_needed:
            return None
        control.run_next_record(self.code, self.state, self.record)
        return self.code.finish()

    def stop_if(self, condition: Bool, reason: Stop, code: U32) -> None:
        with self.code.when(condition, likely=False):
            control.run_next_record(self.code, self.state, self.record)

    def store_later(self, access: Access, dwords: Sequence[U32]) -> None:
        """Observers learn of a copy as it is issued."""
        self.store(access, dwords)

    def clock(self) -> U64:
        return self.cycles()

    def signal_barrier(self, number: I32, members: U32 | None = None) -> Bool:
        return Bool(False)

    def leave_barrier(self) -> Bool:
        return Bool(False)

    def _ignore(self, *arguments: object, **keywords: object) -> None:
        """Tracer leaves jumps, waits and ends to an exit that is never emitted here. The few below act at once."""

    round_as = sleep = note_polling = initialise_barrier = join_barrier = _ignore


class Companions(Protocol):
    """Gives each value of an expression graph another, which goes wherever it does."""

    def declare(self, value: Value, companion: U32, /) -> None: ...

    def of(self, value: Value, /) -> U32: ...


class PlaneTracer(InstrumentationTracer):
    """Keeps the companions of registers in a plane: a copy of the cluster's slot, with the same layout."""

    plane: ClassVar[int]  # it lies this many times `to_shadow` after the data
    follows_scc: ClassVar[bool] = False

    def __init__(self, setting: HandlerSetting, companions: Companions) -> None:
        self._companions = companions
        super().__init__(setting)

    def beside(self, address: U64) -> U64:
        return address + fetch(U64, self.state.address_of("to_shadow")) * self.plane

    def _fetch(self, address: U64, lanes: int) -> U32:
        value = fetch(U32, address, lanes)
        self._companions.declare(value, fetch(U32, self.beside(address), lanes))
        return value

    def _loaded(self, values: list[U32], companions: Sequence[U32]) -> list[U32]:
        self.is_needed = True
        for value, companion in zip(values, companions, strict=True):
            self._companions.declare(value, companion)
        return values

    def handler(self) -> Routine | None:
        written = self.pending_writes()[: -1 if self._scc_written and not self.follows_scc else None]
        writes = [(file, self.beside(address), self._companions.of(value)) for file, address, value in written]
        self.is_needed |= bool(writes)
        for _, address, companion in writes:
            self.code.evaluate(address)
            self.code.evaluate(companion)
        for file, address, companion in writes:
            (self.code.store if file is File.SCALAR else self.code.store_row)(address, companion)
        return super().handler()
