"""Generation 12's expert scheduling mode, in which memory and vector instructions no longer wait for each other.

The manuals do not describe it, so this follows LLVM. What is required takes each counter to fall in issue order, and
to stall the wave when it is full, which asks no more than any version of LLVM does. LLVM's precaution takes neither
for granted. A remedy waits for zero, which is safe in any order.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavetank.asm.hazards.rule import Basis, alu_wait
from wavetank.asm.hazards.trackers import HazardStep, Report, Tracker
from wavetank.asm.hazards.views import HazardView, Is
from wavetank.asm.waitcnt.counters import waits_of
from wavetank.isa import Encoding, Instruction, families
from wavetank.isa.hardware_registers import SCHED_MODE, setreg_write
from wavetank.isa.immediate_text import DEPENDENCY_COUNTERS
from wavetank.isa.register_sets import VECTORS, register_names

_MODE_BITS = 3
_VECTOR, _MEMORY = int(Is.VALU | Is.MATRIX), int(Is.VMEM | Is.LDS)
_RESULTS, _SOURCES = "va_vdst", "vm_vsrc"
_FIELDS = {name: DEPENDENCY_COUNTERS[f"depctr_{name}"] for name in (_RESULTS, _SOURCES)}


class _Queue(NamedTuple):
    ages: Mapping[HazardStep, int]  # what a counter follows, each with the number of later ones
    pipes: frozenset[str]  # those that it has followed since it was last zero


class _State(NamedTuple):
    is_on: bool
    queues: Mapping[str, _Queue]


def sets_expert_mode(instruction: Instruction) -> bool | None:
    """None if it leaves the mode alone. A value from a register may turn it on."""
    written, ones = setreg_write(instruction, SCHED_MODE)
    return bool(ones & _MODE_BITS) if written & _MODE_BITS else None


def _conflict(counter: str, earlier: HazardView, later: HazardView) -> str | None:
    if counter == _SOURCES:
        registers, message = earlier.reads & later.writes, "{} is overwritten before a memory instruction has read it"
    elif registers := earlier.writes & (later.reads | later.writes) & VECTORS:
        message = "a memory instruction uses {} before a vector instruction has written it"
    else:
        registers = earlier.reads & later.writes
        message = "a load overwrites {} before a vector instruction has read it"
    return message.format(register_names(registers & VECTORS)) if registers & VECTORS else None


def _pipe(view: HazardView) -> str:
    """Only instructions of one pipe are known to finish in order."""
    if view.kinds & _MEMORY:
        is_flat = view.instruction.encoding in (Encoding.FLAT, Encoding.GLOBAL, Encoding.SCRATCH)
        return "lds" if view.kinds & Is.LDS else "flat" if is_flat else "buffer"
    if view.kinds & Is.MATRIX:
        return "matrix"
    return "transcendental" if view.kinds & Is.TRANS else "double" if view.kinds & Is.F64 else "ordinary"


class _Counter:
    """A queue while a block runs. Issue times spare ageing every entry at every instruction."""

    def __init__(self, name: str, queue: _Queue, is_cautious: bool) -> None:
        self.name, self._is_cautious, self._now = name, is_cautious, 0
        self._oldest = (1 << _FIELDS[name].width) - 2
        self._times, self._pipes = {step: -age for step, age in queue.ages.items()}, queue.pipes

    def issue(self, step: HazardStep) -> None:
        self._now += 2 if step.instruction.mnemonic in families.SCALED_WMMA else 1  # it is two instructions
        self._times[step], self._pipes = self._now, self._pipes | {_pipe(step.view)}
        if not self._is_cautious:
            self.wait(self._oldest + 1)

    def wait(self, value: int) -> None:
        if self._is_cautious and value and (len(self._pipes) > 1 or value > self._oldest):
            return
        self._times = {step: time for step, time in self._times.items() if self._now - time < value}
        self._pipes = self._pipes if value else frozenset()

    def conflicts(self, later: HazardView) -> Iterator[tuple[int, HazardStep, str]]:
        used = (later.writes | later.reads if self.name == _RESULTS else later.writes) & VECTORS
        for step, time in self._times.items():
            if (step.view.reads | step.view.writes) & used and (message := _conflict(self.name, step.view, later)):
                yield self._now - time, step, message

    def frozen(self) -> _Queue:
        return _Queue({step: min(self._now - time, self._oldest) for step, time in self._times.items()}, self._pipes)


class ExpertMode(Tracker[_State]):
    start = _State(False, dict.fromkeys(_FIELDS, _Queue({}, frozenset())))

    def __init__(self, *, is_cautious: bool) -> None:
        self._is_cautious = is_cautious

    def join(self, one: _State, other: _State) -> _State:
        def merged(first: _Queue, second: _Queue) -> _Queue:
            ages = {step: min(age, first.ages.get(step, age)) for step, age in second.ages.items()}
            return _Queue({**first.ages, **ages}, first.pipes | second.pipes)

        return _State(
            one.is_on or other.is_on, {name: merged(one.queues[name], other.queues[name]) for name in _FIELDS}
        )

    def run(self, state: _State, steps: Sequence[HazardStep], report: Report) -> _State:
        is_on = state.is_on
        results, sources = counters = [_Counter(name, state.queues[name], self._is_cautious) for name in _FIELDS]
        for step in steps:
            view, instruction = step.view, step.instruction
            if is_on and view.kinds & (_VECTOR | _MEMORY):
                self._check(counters if view.kinds & _MEMORY else [sources], step, report)
                (sources if view.kinds & _MEMORY else results).issue(step)
            elif instruction.mnemonic == "s_wait_alu":
                for counter in counters:
                    counter.wait(_FIELDS[counter.name].read(instruction.sources[0].index))
            elif not self._is_cautious and (waits := waits_of(instruction, view.target)):
                # An access that has finished has read its sources, which LLVM 23 does not rely on.
                for value in (value for counter, value in waits.items() if counter.name not in ("kmcnt", "xcnt")):
                    sources.wait(value)
            elif (setting := sets_expert_mode(instruction)) is not None:
                is_on = setting
                for counter in () if setting else counters:
                    counter.wait(0)
        return _State(is_on, {counter.name: counter.frozen() for counter in counters})

    def _check(self, counters: list[_Counter], step: HazardStep, report: Report) -> None:
        found = {counter: conflicts for counter in counters if (conflicts := list(counter.conflicts(step.view)))}
        if found:
            conflicts = [each for some in found.values() for each in some]
            _, first, message = min(conflicts, key=lambda each: (each[0], each[1].instruction.address))
            remedy = alu_wait([counter.name for counter in found], step.view.target)
            basis = Basis.PRECAUTION if self._is_cautious else Basis.REQUIRED
            report(step, first, f"{message}, in expert scheduling mode", [remedy], basis)
        for counter in found:
            counter.wait(0)
