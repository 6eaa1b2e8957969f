"""Turn what the compiled checks noted into findings."""

from collections.abc import Iterable
from typing import NamedTuple

from wavetank.asm.counters import Counter, operation, queues, wait_text
from wavetank.checks.dynamic.order import IN_FLIGHT
from wavetank.checks.dynamic.reading import MOST_STRAYS
from wavetank.checks.dynamic.state import GLOBAL, LDS, READ, UPDATE, WRITE, Problem
from wavetank.checks.findings import Finding, Site
from wavetank.engine import faults
from wavetank.engine.addresses import Buffer
from wavetank.engine.observed import events
from wavetank.engine.observed.compiled import Record
from wavetank.engine.observed.events import ObservedLaunch, Use
from wavetank.engine.state import ACCUMULATOR_ROW, SCALAR_REGISTERS
from wavetank.isa import File, Operand, format_instruction
from wavetank.isa.effects import effects
from wavetank.isa.masks import SCC_MASK, operand_mask, register_names, whole
from wavetank.semantics.wave import Space
from wavetank.target import Feature

_NOUNS = {READ: "read", WRITE: "write", UPDATE: "atomic"}
_VERBS = {READ: "read", WRITE: "overwritten", UPDATE: "updated"}
_USES = {
    Use.STORE: "is stored to global memory",
    Use.ADDRESS: "is used as an address",
    Use.BRANCH: "decides a branch",
    Use.EXEC: "decides which lanes access memory",
}
_SPACES = {Space.GLOBAL: "device memory", Space.LDS: "LDS", Space.PRIVATE: "scratch"}


class _Words(NamedTuple):
    kind: str
    message: str
    fix: str | None = None
    other_site: int | None = None  # if it is not the fault's own
    lane: int | None = None


class Wording:
    def __init__(self, launch: ObservedLaunch, freed: Iterable[Buffer]) -> None:
        self._launch, self._freed, self._target = launch, freed, launch.code_object.target

    def finding(self, problem: Problem, site: int, fault: Record) -> Finding:
        words: _Words = getattr(self, "_" + problem.name.lower())(site, fault)
        other = int(fault["other_site"]) if words.other_site is None else words.other_site
        lane = int(fault["lane"]) if words.lane is None else words.lane
        first = self._wave(fault["workgroup"], fault["wave"])
        if lane >= 0 and self._launch.sites[site].mnemonic.split("_")[0] not in ("s", "tensor"):
            first += f", lane {lane}"
        return self._finding(words, site, other, int(fault["count"]), first)

    def deadlock(self, deadlock: faults.Deadlock) -> Finding:
        lines = [f"{each.who} waits at {self._address(each.site)} for {each.barrier}" for each in deadlock.waiting]
        fix = "make every member of a barrier signal it before any waits for it"
        words = _Words("barrier", "\n    ".join(["deadlock: no wave can go on", *lines]), fix)
        return self._finding(words, deadlock.waiting[0].site, -1, None, None)

    def _finding(self, words: _Words, site: int, other: int, count: int | None, first: str | None) -> Finding:
        here, there = self._site(site), self._site(other) if other >= 0 and other != site else None
        place = here.address, here.instruction, here.source
        return Finding(words.kind, words.message, *place, self._launch.kernel.name, there, words.fix, count, first)

    def _site(self, site: int) -> Site:
        instruction = self._launch.sites[site]
        line = self._launch.code_object.source_line(instruction.address)
        text = format_instruction(instruction, self._target, self._launch.wave_size)
        return Site(instruction.address, text, str(line) if line else None)

    def _address(self, site: int) -> str:
        return f"{self._launch.sites[site].address:#x}"

    def _wave(self, workgroup: int, wave: int) -> str:
        width, height, depth = self._launch.shape.grid
        number = int(workgroup)
        place = (number % width, number // width % height, number // (width * height))
        return f"workgroup {place[: 2 + (depth > 1)] if height * depth > 1 else number}, wave {wave}"

    def _bytes(self, fault: Record) -> str:
        address = int(fault["address"])
        if fault["space"] == LDS:
            return f"LDS at {address:#x}"
        holder = next(each for each in self._launch.buffers if each.start <= address < each.end)
        return f"byte {address - holder.start:,} of {holder.name}"

    def _wait_before(self, site: int, fault: Record) -> str:
        waits: dict[Counter, int] = {}
        for queue in queues(self._target):
            if (count := int(fault["needed"][queue.number])) >= 0:
                waits[queue.counter] = min(count, waits.get(queue.counter, count))
        return f"{' and '.join(wait_text(waits, self._target))} before {self._address(site)}"

    # One for each Problem.

    def _stray_access(self, site: int, fault: Record) -> _Words:
        address, size, writing = int(fault["address"]) % (1 << 64), int(fault["size"]), fault["kind"] != READ
        access = faults.access_in_words(size, writing=writing)
        fix = "keep the address in range, or switch the lane off"
        if fault["space"] != GLOBAL:
            descriptor, is_lds = self._launch.kernel.descriptor, fault["space"] == LDS
            limit = self._launch.lds_size if is_lds else descriptor.scratch_size
            offset = address - (1 << 32) * (address >> 31)
            message = (
                f"{access} at offset {offset:,} is outside the {limit:,} bytes of {_SPACES[Space(fault['space'])]}"
            )
            fix = "give the dynamic bytes as lds=" if is_lds and not self._launch.lds_size else fix
        else:
            message = faults.stray_access(address, size, self._launch.buffers, self._freed, writing=writing)
            if faults.freed_buffer_at(address, self._freed):
                fix = "free it only after the kernel has finished with it"
        if fault["count"] > MOST_STRAYS:
            message += f"; a launch is stopped once a wave has made {MOST_STRAYS:,} such accesses"
        return _Words("out-of-bounds", message, fix)

    def _register_in_flight(self, site: int, fault: Record) -> _Words:
        user, loader = (self._launch.sites[number] for number in (site, fault["other_site"]))
        used, loaded = (effects(each, self._target, self._launch.wave_size) for each in (user, loader))
        shared = loaded.writes & (used.reads if fault["kind"] == READ else used.writes)
        name = register_names(shared or whole(1 << int(fault["detail"])))
        message = f"{name} is {_VERBS[fault['kind']]} while a load into it may be in flight"
        return _Words("missing-wait", message, self._wait_before(site, fault))

    def _memory_in_flight(self, site: int, fault: Record) -> _Words:
        earlier = f"the wave's own {_NOUNS[fault['other_kind']]} of it"
        message = f"{self._bytes(fault)} is {_VERBS[fault['kind']]} while {earlier} may be in flight"
        return _Words("missing-wait", message, self._wait_before(site, fault))

    def _race(self, kind: str, fault: Record) -> _Words:
        is_near, earlier = fault["workgroup"] == fault["other_workgroup"], int(fault["other_site"])
        who = f"wave {fault['other_wave']}" if is_near else self._wave(fault["other_workgroup"], fault["other_wave"])
        what = f"{self._bytes(fault)} is {_VERBS[fault['kind']]}"
        other = f"the {_NOUNS[fault['other_kind']]} by {who}"
        if fault["detail"] != IN_FLIGHT:
            fix = "put a barrier between the two" if is_near else "use atomics, or hand the data over with a flag"
            return _Words(kind, f"{what} with nothing to order it after {other}", fix)
        flight = operation(self._launch.sites[earlier], self._target, self._launch.wave_size)
        assert flight is not None
        (wait,) = wait_text({flight.queues[-1 if fault["space"] == LDS else 0].counter: 0}, self._target)
        fix = f"{wait} after {self._address(earlier)}, before the {'barrier or ' * bool(is_near)}flag"
        return _Words(kind, f"{what} while {other} may be in flight", fix)

    def _lds_race(self, site: int, fault: Record) -> _Words:
        return self._race("lds-race", fault)

    def _global_race(self, site: int, fault: Record) -> _Words:
        return self._race("global-race", fault)

    def _skipped_barrier(self, site: int, fault: Record) -> _Words:
        message = f"wave {fault['other_wave']} goes round a barrier that wave {fault['wave']} waits at"
        message += f", and runs {self._address(fault['other_site'])}, which comes after it"
        return _Words("barrier", message, "move the barrier to where every wave reaches it equally often")

    def _signalled_twice(self, site: int, fault: Record) -> _Words:
        message = "a wave signals the workgroup's barrier twice in one phase, and so stands in for another"
        return _Words("barrier", message, "s_barrier_wait -1 between the two")

    def _undefined_use(self, site: int, fault: Record) -> _Words:
        read_at, source = divmod(int(fault["address"]), 1 << events.ORIGIN_SHIFT)
        use, lanes = _USES[Use(fault["size"])], int(fault["detail"])
        lane = (lanes & -lanes).bit_length() - 1
        if source == events.PAST_THE_END_SOURCE:
            message = f"a value that a scalar load took from outside its buffer {use}"
            return _Words("out-of-bounds", message, "load only what the buffer holds", read_at - 1, lane)
        name = self._source_name(source)
        fix = f"write {name} before {self._address(read_at - 1)}, or mask the value off"
        return _Words("uninitialized", f"a value from unwritten {name} {use}", fix, read_at - 1, lane)

    def _source_name(self, source: int) -> str:
        if source >= events.MEMORY_SOURCE:
            return _SPACES[Space(source - events.MEMORY_SOURCE)]
        if source < events.FIRST_ROW_SOURCE:
            return register_names(1 << source if source < SCALAR_REGISTERS else SCC_MASK)
        row = source - events.FIRST_ROW_SOURCE
        if row >= ACCUMULATOR_ROW and self._target.has(Feature.ACCUMULATORS):
            return register_names(operand_mask(Operand("", File.ACCUMULATOR, row - ACCUMULATOR_ROW)))
        return register_names(operand_mask(Operand("", File.VECTOR, row)))
