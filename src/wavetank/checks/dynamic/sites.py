"""What the checks need to know about each instruction that has run, as tables."""

import struct

from wavetank.asm.waitcnt.counters import awaited_registers, operation
from wavetank.checks.dynamic.increments import Increment, increment_from
from wavetank.checks.dynamic.lds_sites import LdsFacts
from wavetank.checks.dynamic.race.spin_loops import polling_loop, polls_after_sleep
from wavetank.engine.events.format import ObservedLaunch
from wavetank.engine.swap_loops import SwapLoops
from wavetank.isa import Instruction
from wavetank.isa.cache_policy import cache_policy, is_narrow, levels_passed
from wavetank.isa.effects import crosses_lanes
from wavetank.isa.properties import Direction, ExecutionUnit, Flow, MemoryAccess, properties_of
from wavetank.isa.register_sets import REGISTER_IDS
from wavetank.observers.compiled import grown
from wavetank.observers.site_table import CounterFacts, SiteTable
from wavetank.semantics.memory.addressing import STARTS_SWAP_LOOP
from wavetank.support.records import I32, I64, U32, Record, as_numpy, zeros

REGISTER_WORDS = -(-REGISTER_IDS // 64)
_unpack_words = struct.Struct(f"<{REGISTER_WORDS}q").unpack

# An instruction's traits. They are plain numbers, since compiled code has no flags.
SCALAR_MEMORY = 1
CROSSES_LANES = 2  # it may read lanes outside EXEC
COPIES = 4  # between LDS and global memory, out of step with the wave's other accesses to LDS
DETACHED = 8  # and with those to global memory
ATOMIC = 16  # as a read-modify-write, or by its cache bits
ACQUIRES = 32  # the wave may act on what it reads
READS_FLAGS = 64  # it may be waiting for a plain store, which is all that some targets use to set a flag
POLLS = 128
COMPARES_AND_SWAPS = 256
COUNTS = 512  # the load or the store of `*p += 1`, which is no atomic even if each of them is
STARTS_SWAPS = 1024  # it only loads a compare-and-swap's first guess
RETRIES = 2048  # a compare-and-swap in a loop, which stands for some other atomic
NEVER_SWAPS = 4096  # a plain load after which no compare-and-swap can run; known once some instruction RETRIES
NARROW = 1 << 13  # it is coherent, but only within a workgroup or cluster
PASSES_INNER, PASSES_OUTER = 1 << 14, 1 << 15  # the levels of cache that it goes past, writes back or invalidates
PASSES_BOTH = PASSES_INNER | PASSES_OUTER
WRITES_BACK, INVALIDATES = 1 << 16, 1 << 17
ENDS_BLOCK = 1 << 18
ASKS_IF_FIRST, AWAITS_BARRIER = 1 << 19, 1 << 20
MEETS_GRID = 1 << 21  # it runs again and again until the whole grid has come to it
INCREMENTS = 1 << 22  # the store of `*p += n`
ADDS_ELEMENT = 1 << 23  # where each lane has loaded its `n`
_BARRIER_TRAITS = {"s_barrier_signal_isfirst": ASKS_IF_FIRST, "s_barrier_wait": AWAITS_BARRIER}


class SiteFacts(Record):
    traits: I32
    lds_traits: I32  # LDS has no cache, so coherence bits on a flat access to it only mean `volatile`
    first_word: I32  # its part of the table of register words
    words_end: I32
    counters: CounterFacts
    lds: LdsFacts


class RegisterWord(Record):
    """An instruction's use of 64 register ids."""

    number: U32
    reads: I64
    writes: I64
    loads: I64  # those that it leaves in flight


class Sites(SiteTable[SiteFacts]):
    def __init__(self, launch: ObservedLaunch) -> None:
        super().__init__(SiteFacts)
        self._target, self._wave_size, self._fetch = launch.code_object.target, launch.wave_size, launch.instruction_at
        self._code = launch.code_object
        self.words, self._word_count = zeros(RegisterWord, 64), 0
        self._by_end, self._increments = dict[int, Instruction](), dict[int, Increment]()
        self._swap_loops, self._has_retries = SwapLoops(self._fetch, self._target, self._wave_size), False
        self._plain_loads: list[tuple[int, Instruction]] = []  # sites that NEVER_SWAPS may be due to

    def _describe(self, site: SiteFacts, instruction: Instruction) -> None:
        target, wave_size = self._target, self._wave_size
        site.counters.describe(instruction, target, wave_size)
        site.lds.describe(instruction, self._code)
        found, traits = properties_of(instruction), self._traits(instruction, in_lds=False)
        site.lds_traits = self._traits(instruction, in_lds=True) if found.memory else traits
        traits |= self._cache_traits(instruction) | _BARRIER_TRAITS.get(instruction.mnemonic, 0)
        site.traits = traits if found.flow is Flow.NEXT else traits | ENDS_BLOCK
        flight = operation(instruction, target, wave_size)
        rows = _register_words(*awaited_registers(instruction, target, wave_size), flight.registers if flight else 0)
        first, end = self._word_count, self._word_count + len(rows)
        self.words, self._word_count, site.first_word, site.words_end = grown(self.words, end), end, first, end
        as_numpy(self.words)[first:end] = rows
        if (memory := found.memory) and not (memory.is_async or memory.is_copy):
            self._note_increment(site, instruction, memory)
            self._note_swap_loops(site, instruction, memory)
        self._by_end[instruction.end] = instruction

    def _note_increment(self, site: SiteFacts, access: Instruction, memory: MemoryAccess) -> None:
        """The load shows whether a count is volatile: most targets give the store no coherence bits."""
        if memory.direction is Direction.LOAD:
            if found := increment_from(access, self._by_end, self._fetch, self._target, self._wave_size):
                is_count = found.is_count and site.traits & (ATOMIC | POLLS) == ATOMIC
                found = self._increments[found.store] = found._replace(is_count=is_count)
        elif found := self._increments.get(access.address):
            site.traits |= INCREMENTS | ADDS_ELEMENT * found.adds_element
        if found and found.is_count:
            site.traits = site.traits & ~ACQUIRES | COUNTS

    def _note_swap_loops(self, site: SiteFacts, access: Instruction, memory: MemoryAccess) -> None:
        """A load of less than a dword may want the neighbour of what a loop updates."""
        if memory.is_compare_swap and self._swap_loops.retries(access):
            site.traits, site.lds_traits, self._has_retries = site.traits | RETRIES, site.lds_traits | RETRIES, True
        elif memory.direction is Direction.LOAD and memory.lane_bytes >= 4:
            self._plain_loads.append((self._count, access))
        while self._has_retries and self._plain_loads:
            number, load = self._plain_loads.pop()
            if not self._swap_loops.may_swap_after(load):
                self.table[number].traits |= NEVER_SWAPS
                self.table[number].lds_traits |= NEVER_SWAPS

    def _cache_traits(self, instruction: Instruction) -> int:
        found, target = properties_of(instruction), self._target
        if not (found.memory or found.writes_back or found.invalidates):
            return 0
        traits = PASSES_INNER * int(levels_passed(instruction, target))
        if found.memory:
            return traits | (NARROW if is_narrow(instruction, target) else 0)
        writes_back = found.writes_back and target.caches.write_back and traits & PASSES_OUTER
        return traits | (WRITES_BACK if writes_back else 0) | (INVALIDATES if found.invalidates and traits else 0)

    def _traits(self, instruction: Instruction, *, in_lds: bool) -> int:
        if instruction.mnemonic == "ds_gws_barrier":
            return MEETS_GRID
        found = properties_of(instruction)
        traits = SCALAR_MEMORY if found.unit is ExecutionUnit.SCALAR_MEMORY else 0
        traits |= CROSSES_LANES if crosses_lanes(instruction) else 0
        traits |= STARTS_SWAPS if instruction.modifier(STARTS_SWAP_LOOP) else 0
        if (memory := found.memory) is None:
            return traits
        if memory.is_async or memory.is_copy:
            return traits | COPIES | (DETACHED if memory.is_async else 0)
        polls = bool(polling_loop(instruction, self._fetch, self._target, self._wave_size))
        polls = polls or (in_lds and polls_after_sleep(instruction, self._fetch, self._target, self._wave_size))
        if memory.is_atomic:
            traits |= ATOMIC | (ACQUIRES if instruction.destinations else 0)
            traits |= COMPARES_AND_SWAPS if memory.is_compare_swap else 0
            return traits | READS_FLAGS if memory.is_swap or polls else traits
        is_coherent = not in_lds and cache_policy(instruction, self._target).is_coherent
        if memory.direction is Direction.LOAD and (is_coherent or polls):
            return traits | ATOMIC | ACQUIRES | READS_FLAGS | (POLLS if polls else 0)
        return traits | ATOMIC if is_coherent else traits


def _register_words(*masks: int) -> list[tuple[int, ...]]:
    """As RegisterWords, for those in which any of the masks has a bit."""
    words = [_unpack_words(mask.to_bytes(8 * REGISTER_WORDS, "little")) for mask in masks]
    return [row for row in zip(range(REGISTER_WORDS), *words, strict=True) if row[1] or row[2] or row[3]]


def sites_of(launch: ObservedLaunch) -> Sites:
    found: Sites = launch.site_tables.get(Sites) or launch.site_tables.setdefault(Sites, Sites(launch))
    return found
