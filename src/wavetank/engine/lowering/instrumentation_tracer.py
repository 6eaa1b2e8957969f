"""Instrumentation handlers run an instruction's semantics just before it does, and change nothing that it can see."""

from collections.abc import Sequence

from wavetank.engine.lowering import control
from wavetank.engine.lowering.tracer import HandlerSetting, Tracer
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.linker import Routine
from wavetank.semantics.values import I32, U32, Bool
from wavetank.semantics.wave import Access, Stop


class InstrumentationTracer(Tracer):
    """Subclasses say what becomes of memory accesses, MMAs and written registers."""

    def __init__(self, setting: HandlerSetting) -> None:
        super().__init__(FunctionBuilder(2, setting.wave_size), setting, all_active=False, fused=False)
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

    def signal_barrier(self, number: I32, members: U32 | None = None) -> Bool:
        return Bool(False)

    def leave_barrier(self) -> Bool:
        return Bool(False)

    def _ignore(self, *arguments: object, **keywords: object) -> None:
        """Tracer leaves jumps, waits and ends to an exit that is never emitted here. The few below act at once."""

    round_as = sleep = note_polling = initialise_barrier = join_barrier = _ignore
