"""A second opinion on a launch's hand-offs, for the mutation study: whole vector clocks, and every pair of accesses.

It is told which array holds the flags, where the checks must guess, and it keeps every event, where they summarise.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import wavetank as wt
from wavetank.asm.waitcnt.counters import Queue, operation, waits_of
from wavetank.binary.descriptor import Descriptor
from wavetank.checks.dynamic.race.spin_loops import polling_loop
from wavetank.isa import Instruction
from wavetank.isa.cache_policy import levels_passed
from wavetank.isa.properties import properties_of
from wavetank.target import Level, Target

WaveId = tuple[int, int]  # workgroup and wave
Clock = dict[WaveId, int]


@dataclass(eq=False)
class Step:
    """One execution of an instruction."""

    wave: WaveId
    time: int
    instruction: Instruction
    clock: Clock
    kind: str = ""  # of its access to global memory
    queue: Queue | None = None
    ended_by: "Step | None" = None  # the wait that proved it complete
    next_signal: "Step | None" = None
    acquires: Clock = field(default_factory=dict)  # once it is complete

    def precedes(self, other: "Step") -> bool:
        return self.time <= other.clock.get(self.wave, -1)


def _joined(first: Clock, second: Clock) -> Clock:
    return first | {wave: time for wave, time in second.items() if time > first.get(wave, -1)}


class HandOffTrace(wt.Plugin):
    def __init__(self, code: dict[int, Instruction], target: Target, descriptor: Descriptor, flags: int) -> None:
        """`flags` is the number of the argument that holds them."""
        self._code, self._target, self._wave_size, self._flags_argument = code, target, descriptor.wave_size, flags
        self._is_split = descriptor.split_workgroups or (descriptor.wgp_mode and target.cus_per_wgp > 1)
        self.reached: set[int] = set()
        self.needed: set[int] = set()  # the instructions that serve some hand-off
        self._steps: dict[WaveId, list[Step]] = defaultdict(list)
        self._clocks: dict[WaveId, Clock] = defaultdict(dict)
        self._phases: dict[tuple[int, int], Clock] = defaultdict(dict)
        self._awaited: dict[WaveId, tuple[int, int]] = {}
        self._released: dict[int, Clock] = defaultdict(dict)
        self._accesses: dict[int, list[Step]] = defaultdict(list)  # by dword

    def begin(self, dispatch: Any) -> None:
        self._sites, name = dispatch.sites, f"argument {self._flags_argument}"
        (self._flags,) = (each for key, each in dispatch.buffers.items() if key.split(" (")[0] == name)

    def observe(self, batch: Any) -> None:
        tables = (batch.instructions, self._execute), (batch.memory, self._access), (batch.barriers, self._meet)
        events = [(event, handle) for table, handle in tables for event in table]
        for event, handle in sorted(events, key=lambda each: each[0]["time"]):
            handle((int(event["workgroup"]), int(event["wave"])), event)

    def _execute(self, wave: WaveId, event: Any) -> None:
        instruction, time = self._code[self._sites[event["site"]].address], int(event["time"])
        clock = self._clocks[wave] | {wave: time}
        if wave in self._awaited:
            clock = _joined(clock, self._phases[self._awaited.pop(wave)])
        step, flight = Step(wave, time, instruction, clock), operation(instruction, self._target, self._wave_size)
        for counter, count in waits_of(instruction, self._target).items():
            younger: dict[Queue, int] = defaultdict(int)
            for each in reversed(self._steps[wave]):
                if each.queue and each.queue.counter == counter and not each.ended_by:
                    if younger[each.queue] >= count:
                        each.ended_by, step.clock = step, _joined(step.clock, each.acquires)
                    younger[each.queue] += each.queue.ordered
        step.queue, self._clocks[wave] = flight.queues[0] if flight else None, step.clock
        self.reached.add(instruction.address)
        if flight:
            self._steps[wave].append(step)
        self._latest = step

    def _access(self, wave: WaveId, event: Any) -> None:
        if event["space"] != "global":
            return
        step = self._latest
        step.kind, lanes = str(event["kind"]), int(event["lanes"])
        starts = {at for lane, at in enumerate(event["addresses"].tolist()) if lanes >> lane & 1}
        for dword in {at + byte for at in starts for byte in range(0, int(event["size"]), 4)}:
            self._accesses[dword].append(step)
            if dword in self._flags:
                earlier = {} if step.kind == "write" else self._released[dword]
                step.acquires = _joined(step.acquires, earlier) if step.instruction.destinations else {}
                self._released[dword] = earlier if step.kind == "read" else _joined(earlier, step.clock)

    def _meet(self, wave: WaveId, event: Any) -> None:
        phase = wave[0], int(event["phase"])
        if event["kind"] == "wait":
            self._awaited[wave] = phase
            return
        self._phases[phase] = _joined(self._phases[phase], self._latest.clock)
        for each in self._steps[wave]:
            each.next_signal = each.next_signal or self._latest

    def is_sound(self) -> bool:
        """Whether every flag is seen, and all data is complete, written back and read afresh."""
        pairs = {
            (first, second, dword in self._flags)
            for dword, steps in self._accesses.items()
            for number, second in enumerate(steps)
            for first in steps[:number]
            if first.wave != second.wave and (first.kind, second.kind) != ("read", "read")
        }
        verdicts = [(self._is_seen if is_flag else self._is_handed_over)(*pair) for *pair, is_flag in pairs]
        return all(verdicts)

    def _levels_between(self, first: Step, second: Step) -> Level:
        if first.wave[0] != second.wave[0]:
            return self._target.caches.levels
        return Level.INNER if self._is_split else Level.NONE

    def _passed(self, step: Step) -> Level:
        return levels_passed(step.instruction, self._target)

    def _is_seen(self, first: Step, second: Step) -> bool:
        if first.kind == "read" or second.kind == "write":
            return True
        levels, passed = self._levels_between(first, second), self._passed(second)
        for each in polling_loop(second.instruction, self._code.get, self._target, self._wave_size):
            passed |= levels_passed(each, self._target) if properties_of(each).invalidates else Level.NONE
        self.needed.update(each.instruction.address for each in (first, second) if levels)
        return not levels & ~(passed & self._passed(first))

    def _controls(self, workgroup: int, level: Level, *, write_backs: bool) -> list[Step]:
        steps = (step for wave, steps in self._steps.items() if wave[0] == workgroup for step in steps)
        name = "writes_back" if write_backs else "invalidates"
        return [
            each for each in steps if getattr(properties_of(each.instruction), name) and level in self._passed(each)
        ]

    def _is_handed_over(self, first: Step, second: Step) -> bool:
        levels = self._levels_between(first, second)
        # Behind one cache, clang takes a barrier to put an access before whatever the other waves wait for.
        ends = [first.ended_by, None if self._is_split else first.next_signal, None if levels else first]
        done = [each for each in ends if each and each.precedes(second)]
        self.needed.update(each.instruction.address for each in (first, second, *done) if levels)
        if done and first.kind != "read" and Level.OUTER in levels & ~self._passed(first):
            covering = filter(first.precedes, self._controls(first.wave[0], Level.OUTER, write_backs=True))
            waited = {each: each.ended_by for each in covering if each.ended_by and each.ended_by.precedes(second)}
            done = list(waited.values())
            self.needed.update(each.instruction.address for each in (*waited, *done))
        if first.kind == "read" or second.kind == "write":
            return bool(done)
        for level in levels & ~self._passed(second):
            is_own = level is Level.INNER and self._is_split
            refreshing = [
                each.instruction.address
                for each in self._controls(second.wave[0], level, write_backs=False)
                if (each.wave == second.wave or not is_own)
                and each.precedes(second)
                and any(end.precedes(each) for end in done)
            ]
            self.needed.update(refreshing)
            if not refreshing:
                return False
        return bool(done)
