"""Generation 12's expert scheduling mode, in which memory and vector instructions no longer wait for each other.

The manuals do not describe it, so this follows LLVM. Each counter is taken to fall in issue order, which asks no more
than any version of LLVM does; a remedy waits for zero, which is safe in any order.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavetank.asm.counters import waits_of
from wavetank.asm.hazards.rule import Basis, alu_wait
from wavetank.asm.hazards.trackers import Report, Step, Tracker
from wavetank.asm.hazards.views import Is, View
from wavetank.isa import File, Instruction
from wavetank.isa.hardware_registers import SCHED_MODE, hardware_field
from wavetank.isa.immediate_text import DEPENDENCY_COUNTERS
from wavetank.isa.masks import VECTORS, register_names

_MODE_BITS = 3
_VECTOR, _MEMORY = int(Is.VALU | Is.MATRIX), int(Is.VMEM | Is.LDS)
_RESULTS, _SOURCES = "va_vdst", "vm_vsrc"
_FIELDS = {name: DEPENDENCY_COUNTERS[f"depctr_{name}"] for name in (_RESULTS, _SOURCES)}
_MESSAGES = {
    _RESULTS: "a memory instruction uses {} before a vector instruction has written it",
    _SOURCES: "{} is overwritten before a memory instruction has read it",
}

_Pending = Mapping[str, Mapping[Step, int]]  # by counter, each with the number of later ones


class _State(NamedTuple):
    is_on: bool
    pending: _Pending


def sets_expert_mode(instruction: Instruction) -> bool | None:
    """None if it leaves the mode alone. A value from a register may turn it on."""
    if not instruction.mnemonic.startswith("s_setreg"):
        return None
    register, offset, bits = hardware_field(instruction)
    if register != SCHED_MODE or not bits & _MODE_BITS:
        return None
    value = instruction.sources[1]
    return value.file is not File.LITERAL or bool(value.index << offset & bits & _MODE_BITS)


def _held(counter: str, view: View) -> int:
    return (view.writes if counter == _RESULTS else view.reads) & VECTORS


def _younger(ages: Mapping[Step, int], value: int) -> dict[Step, int]:
    return {step: age for step, age in ages.items() if age < value}


class ExpertMode(Tracker[_State]):
    start = _State(False, {counter: {} for counter in _FIELDS})

    def join(self, one: _State, other: _State) -> _State:
        merged = {counter: dict(ages) for counter, ages in one.pending.items()}
        for counter, known in merged.items():
            known |= {step: min(age, known.get(step, age)) for step, age in other.pending[counter].items()}
        return _State(one.is_on or other.is_on, merged)

    def run(self, state: _State, steps: Sequence[Step], report: Report) -> _State:
        is_on, pending = state.is_on, dict(state.pending)
        for step in steps:
            view, instruction = step.view, step.instruction
            if is_on and view.kinds & (_VECTOR | _MEMORY):
                pending |= {counter: {} for counter in self._check(pending, step, report)}
                counter = _SOURCES if view.kinds & _MEMORY else _RESULTS
                weight = 2 if instruction.mnemonic.startswith("v_wmma_scale") else 1  # it is two instructions
                oldest = (1 << _FIELDS[counter].width) - 1 - weight
                aged = {earlier: age + weight for earlier, age in pending[counter].items() if age < oldest}
                pending[counter] = aged | {step: 0}
            elif instruction.mnemonic == "s_wait_alu":
                for counter, field in _FIELDS.items():
                    pending[counter] = _younger(pending[counter], field.read(instruction.sources[0].index))
            elif waits := waits_of(instruction, view.target):
                # An access that has finished has read its sources.
                for value in (value for counter, value in waits.items() if counter.name not in ("kmcnt", "xcnt")):
                    pending[_SOURCES] = _younger(pending[_SOURCES], value)
            elif (setting := sets_expert_mode(instruction)) is not None:
                is_on, pending = setting, pending if setting else dict(self.start.pending)
        return _State(is_on, pending)

    @staticmethod
    def _check(pending: _Pending, step: Step, report: Report) -> list[str]:
        view = step.view
        uses = {_RESULTS: view.reads | view.writes if view.kinds & _MEMORY else 0, _SOURCES: view.writes}
        conflicts = [
            (age, earlier.instruction.address, counter, earlier)
            for counter, ages in pending.items()
            if uses[counter]
            for earlier, age in ages.items()
            if _held(counter, earlier.view) & uses[counter]
        ]
        counters = sorted({counter for _, _, counter, _ in conflicts})
        if conflicts:
            _, _, counter, first = min(conflicts, key=lambda conflict: conflict[:2])
            message = _MESSAGES[counter].format(register_names(_held(counter, first.view) & uses[counter]))
            report(
                step, first, f"{message}, in expert scheduling mode", [alu_wait(counters, view.target)], Basis.REQUIRED
            )
        return counters
