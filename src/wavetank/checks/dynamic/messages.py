"""Turn what the compiled checks noted into findings."""

from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from typing import NamedTuple

from wavetank.asm.waitcnt.counters import Counter, queues, wait_text
from wavetank.checks.advice import Advice, Language, instruction_fix, language_of
from wavetank.checks.dynamic.state import Fault
from wavetank.checks.findings import Finding, Site, site_in
from wavetank.engine import faults
from wavetank.engine.events.format import ObservedLaunch
from wavetank.engine.memory.host_arrays import Buffer
from wavetank.isa import Encoding, format_instruction
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.observers.accesses import LDS, READ, UPDATE, WRITE
from wavetank.semantics.wave import Space
from wavetank.support.records import Array2

VERBS = {READ: "read", WRITE: "overwritten", UPDATE: "updated"}
NOUNS = {READ: "read", WRITE: "write", UPDATE: "atomic"}
SPACES = {Space.GLOBAL: "device memory", Space.LDS: "LDS", Space.PRIVATE: "scratch"}
AWAIT_COPY = "wait for the copy with Gluon's async_copy.wait_group(0) or tdm.async_wait(0)"
USE_ATOMIC = Advice(*(f"use an atomic{call}" for call in ("", " such as atomicAdd", " such as tl.atomic_add")))
_SCALAR_UNITS = (ExecutionUnit.SCALAR, ExecutionUnit.SCALAR_MEMORY, ExecutionUnit.CONTROL)


def as_statement(*instructions: str) -> str:
    """In HIP."""
    return " and ".join(f'asm volatile("{each}" ::: "memory")' for each in instructions)


class Words(NamedTuple):
    kind: str
    message: str
    fix: str | None = None
    other_site: int | None = None  # if it is not the fault's own
    is_symmetric: bool = False  # the same two instructions in the other order are the same fault


Explanation = Callable[["Wording", int, Fault], Words | None]  # given the site; None if it is not worth a finding


class Wording:
    def __init__(
        self, launch: ObservedLaunch, freed: Iterable[Buffer], counted: Array2[Fault], shared_stores: Set[int]
    ) -> None:
        self.launch, self.freed, self.faults, self.target = launch, freed, counted, launch.code_object.target
        self.shared_stores = shared_stores  # sites at which several waves write the same bytes, in no order

    @property
    def language(self) -> Language:
        return language_of(self.launch.code_object, self.launch.kernel)

    def advise(self, *steps: Advice) -> str:
        return "; and ".join(step.in_language(self.language) for step in steps)

    def finding(self, words: Words, site: int, fault: Fault) -> Finding:
        other = fault.other_site if words.other_site is None else words.other_site
        first, instruction = self.wave(fault.workgroup, fault.wave), self.launch.sites[site]
        is_scalar = properties_of(instruction).unit in _SCALAR_UNITS or instruction.encoding is Encoding.TENSOR
        if fault.lane >= 0 and not is_scalar:
            first += f", lane {fault.lane}"
        return replace(self.at(words, site, other, fault.count, first), time=int(fault.first_time) - 1)

    def deadlock(self, deadlock: faults.Deadlock) -> Finding:
        lines = [f"{each.who} waits at {self.address(each.site)} for {each.barrier}" for each in deadlock.waiting]
        fix = "make every member of a barrier signal it before any waits for it"
        words = Words("barrier", "\n    ".join(["deadlock: no wave can go on", *lines]), fix)
        return self.at(words, deadlock.waiting[0].site, -1, None, None)

    def at(self, words: Words, site: int, other: int, count: int | None, first: str | None) -> Finding:
        here, there = self._site(site), self._site(other) if other >= 0 and other != site else None
        name, fix = self.launch.kernel.name, words.fix
        return Finding.at(here, words.kind, words.message, kernel=name, other=there, fix=fix, count=count, first=first)

    def _site(self, site: int) -> Site:
        instruction = self.launch.sites[site]
        text = format_instruction(instruction, self.target, self.launch.wave_size)
        return site_in(self.launch.code_object, instruction.address, text)

    def address(self, site: int) -> str:
        return f"{self.launch.sites[site].address:#x}"

    def wave(self, workgroup: int, wave: int) -> str:
        width, height, depth = self.launch.shape.grid
        index = (workgroup % width, workgroup // width % height, workgroup // (width * height))
        return f"workgroup {index[: 2 + (depth > 1)] if height * depth > 1 else workgroup}, wave {wave}"

    def place(self, fault: Fault) -> str:
        if fault.space == LDS:
            return f"LDS at {fault.address:#x}"
        holder = next(each for each in self.launch.buffers if each.start <= fault.address < each.end)
        return f"byte {fault.address - holder.start:,} of {holder.name}"

    def other_access(self, fault: Fault) -> str:
        is_near = fault.workgroup == fault.other_workgroup
        who = f"wave {fault.other_wave}" if is_near else self.wave(fault.other_workgroup, fault.other_wave)
        return f"the {NOUNS[fault.other_kind]} by {who}"

    def wait_before(self, site: int, fault: Fault) -> str:
        waits: dict[Counter, int] = {}
        for queue in queues(self.target):
            if (count := int(fault.needed[queue.number])) >= 0:
                waits[queue.counter] = min(count, waits.get(queue.counter, count))
        lines = wait_text(waits, self.target)
        fix = f"{' and '.join(lines)} before {self.address(site)}"
        if not self.is_copy(fault.other_site):
            return instruction_fix("missing-wait", fix, self.language)
        return self.advise(Advice(fix, f"{fix}: put {as_statement(*lines)} there", f"{fix}: {AWAIT_COPY} first"))

    def is_copy(self, site: int) -> bool:
        """Whether it moves data between global memory and LDS."""
        memory = properties_of(self.launch.sites[site]).memory
        return bool(memory and (memory.is_copy or memory.is_async))
