"""Turn what the compiled checks noted into findings."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from wavetank.asm.waitcnt.counters import Counter, queues, wait_text
from wavetank.checks.dynamic.state import READ, UPDATE, WRITE
from wavetank.checks.findings import Finding, Site
from wavetank.engine import faults
from wavetank.engine.events.format import ObservedLaunch
from wavetank.engine.memory.host_arrays import Buffer
from wavetank.isa import format_instruction
from wavetank.observers.numba_support import Record
from wavetank.semantics.wave import Space

VERBS = {READ: "read", WRITE: "overwritten", UPDATE: "updated"}
SPACES = {Space.GLOBAL: "device memory", Space.LDS: "LDS", Space.PRIVATE: "scratch"}


class Words(NamedTuple):
    kind: str
    message: str
    fix: str | None = None
    other_site: int | None = None  # if it is not the fault's own
    lane: int | None = None


Explanation = Callable[["Wording", int, Record], Words]
PROBLEMS: list[Explanation] = []


def problem(explain: Explanation) -> int:
    """Declare something that a check can find. Returns its column in the table of faults."""
    PROBLEMS.append(explain)
    return len(PROBLEMS) - 1


class Wording:
    def __init__(self, launch: ObservedLaunch, freed: Iterable[Buffer]) -> None:
        self.launch, self.freed, self.target = launch, freed, launch.code_object.target

    def finding(self, problem: int, site: int, fault: Record) -> Finding:
        words = PROBLEMS[problem](self, site, fault)
        other = int(fault["other_site"]) if words.other_site is None else words.other_site
        lane = int(fault["lane"]) if words.lane is None else words.lane
        first = self.wave(fault["workgroup"], fault["wave"])
        if lane >= 0 and self.launch.sites[site].mnemonic.split("_")[0] not in ("s", "tensor"):
            first += f", lane {lane}"
        return self._finding(words, site, other, int(fault["count"]), first)

    def deadlock(self, deadlock: faults.Deadlock) -> Finding:
        lines = [f"{each.who} waits at {self.address(each.site)} for {each.barrier}" for each in deadlock.waiting]
        fix = "make every member of a barrier signal it before any waits for it"
        words = Words("barrier", "\n    ".join(["deadlock: no wave can go on", *lines]), fix)
        return self._finding(words, deadlock.waiting[0].site, -1, None, None)

    def _finding(self, words: Words, site: int, other: int, count: int | None, first: str | None) -> Finding:
        here, there = self._site(site), self._site(other) if other >= 0 and other != site else None
        place = here.address, here.instruction, here.source
        return Finding(words.kind, words.message, *place, self.launch.kernel.name, there, words.fix, count, first)

    def _site(self, site: int) -> Site:
        instruction = self.launch.sites[site]
        line = self.launch.code_object.source_line(instruction.address)
        text = format_instruction(instruction, self.target, self.launch.wave_size)
        return Site(instruction.address, text, str(line) if line else None)

    def address(self, site: int) -> str:
        return f"{self.launch.sites[site].address:#x}"

    def wave(self, workgroup: int, wave: int) -> str:
        width, height, depth = self.launch.shape.grid
        number = int(workgroup)
        place = (number % width, number // width % height, number // (width * height))
        return f"workgroup {place[: 2 + (depth > 1)] if height * depth > 1 else number}, wave {wave}"

    def wait_before(self, site: int, fault: Record) -> str:
        waits: dict[Counter, int] = {}
        for queue in queues(self.target):
            if (count := int(fault["needed"][queue.number])) >= 0:
                waits[queue.counter] = min(count, waits.get(queue.counter, count))
        return f"{' and '.join(wait_text(waits, self.target))} before {self.address(site)}"
