"""Translation with extra handlers before each instruction's own."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, cast

from wavetank.engine.events.append import record_instruction
from wavetank.engine.events.probes import Reporter
from wavetank.engine.lowering.handlers import Handlers, generalised
from wavetank.engine.lowering.mma.reuse_plan import product_plans
from wavetank.engine.observed.rehearsal import Rehearsal
from wavetank.engine.shadow.registers import Tracker
from wavetank.engine.translator import Image, Program, Step, Variant
from wavetank.isa import Instruction
from wavetank.jit.linker import Routine
from wavetank.jit.request_cache import remembered_number, routine_address

_built: dict[tuple[type[Rehearsal], Handlers, Hashable], int] = {}


class ObservedProgram(Program):
    def __init__(self, image: Image, variant: Variant) -> None:
        super().__init__(image, variant)
        self.sites: list[Instruction] = []
        self.site_tables: dict[object, Any] = {}
        self._site_numbers: dict[Hashable, int] = {}
        self._rehearsals = (Reporter, Tracker) if variant.tracks_definedness else (Reporter,)

    def _hot_steps(self, block: Sequence[tuple[Instruction, Handlers]]) -> list[Step]:
        """Nothing is fused, since observers see each instruction."""
        plans = product_plans(block)
        return [step for place, pair in enumerate(block) for step in self._steps_for(*pair, plans.get(place, ()))]

    def _steps_for(self, instruction: Instruction, handlers: Handlers, plan: Sequence[int] = ()) -> list[Step]:
        own = super()._steps_for(instruction, handlers, plan)
        form, fields = handlers.form(instruction)
        site = self._site_numbers.setdefault((instruction.address, *fields), len(self.sites))
        if site == len(self.sites):
            self.sites.append(instruction)
        steps = [Step(instruction, record_instruction(self.wave_size), [site])]
        for kind in self._rehearsals if own else ():
            if handler := _rehearsal_handler(kind, handlers, form, instruction):
                steps.append(Step(instruction, handler, fields))
        return steps + own


def _rehearsal_handler(kind: type[Rehearsal], handlers: Handlers, form: Hashable, instruction: Instruction) -> int:
    """Zero if there is nothing for it to do."""
    if (kind, handlers, form) not in _built:

        @cache
        def build() -> Routine | None:
            rehearsal = kind(handlers.setting)
            rehearsal.trace(generalised(instruction))
            return rehearsal.handler()

        request = f"{kind.__name__} {handlers.name} {form}"
        is_needed = remembered_number(f"needs {request}", lambda: build() is not None)
        _built[kind, handlers, form] = routine_address(request, cast(Callable[[], Routine], build)) if is_needed else 0
    return _built[kind, handlers, form]
