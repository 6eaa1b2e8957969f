"""What the checks need to know about each instruction that has run, as tables."""

import threading

import numpy as np

from wavetank.asm.waitcnt.counters import Access, Operation, awaited_registers, operation, queues, waits_of
from wavetank.checks.dynamic.race.spin_loops import is_polling
from wavetank.engine.events.format import ObservedLaunch
from wavetank.isa import Instruction
from wavetank.isa.effects import crosses_lanes, effects
from wavetank.isa.properties import ExecutionUnit
from wavetank.isa.register_sets import REGISTER_IDS
from wavetank.observers.numba_support import grown
from wavetank.semantics.memory.addressing import COHERENCE_BITS, STARTS_SWAP_LOOP

MOST_QUEUES = 8
REGISTER_WORDS = -(-REGISTER_IDS // 64)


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
MEETS_GRID = 512  # it runs again and again until the whole grid has come to it
STARTS_SWAPS = 1024  # it only loads a compare-and-swap's first guess

SITE = np.dtype(
    [
        ("traits", "<i4"),
        ("lds_traits", "<i4"),  # LDS has no cache, so coherence bits on a flat access to it only mean `volatile`
        ("first_word", "<i4"),  # its part of the table of register words
        ("words", "<i4"),
        ("queue", "i1"),  # -1 if no counter follows it
        ("lds_queue", "i1"),  # the same, but for a flat access
        ("overwrites_in_order", "?"),
        ("is_wait", "?"),
        ("waits", "i1", MOST_QUEUES),  # -1 where it does not wait
    ]
)
# 64 register ids: those that an instruction reads, those that it writes, and those that it leaves in flight.
WORD = np.dtype([("number", "<u4"), ("reads", "<i8"), ("writes", "<i8"), ("loads", "<i8")], align=True)


class Sites:
    """It lasts as long as the translated code, and catches up with it before each batch."""

    def __init__(self) -> None:
        self.table, self.words = np.zeros(64, SITE), np.zeros(64, WORD)
        self._count = self._word_count = 0
        self._lock = threading.Lock()

    def catch_up(self, launch: ObservedLaunch) -> None:
        with self._lock:
            self._add_new_sites(launch)

    def _add_new_sites(self, launch: ObservedLaunch) -> None:
        target, wave_size = launch.code_object.target, launch.wave_size
        for instruction in launch.sites[self._count :]:
            found, flight = effects(instruction, target, wave_size), operation(instruction, target, wave_size)
            masks = (*awaited_registers(instruction, target, wave_size), flight.registers if flight else 0)
            words = np.frombuffer(b"".join(mask.to_bytes(8 * REGISTER_WORDS, "little") for mask in masks), "<i8")
            rows = [(number, *row) for number, row in enumerate(words.reshape(3, -1).T.tolist()) if any(row)]
            self.table = grown(self.table, self._count + 1)
            self.words = grown(self.words, self._word_count + len(rows))
            self.words[self._word_count : self._word_count + len(rows)] = rows
            waits, joined = waits_of(instruction, target), flight.queues if flight else ()
            counts = [waits.get(queue.counter, -1) for queue in queues(target)]
            self.table[self._count] = (
                *(_traits(instruction, found.unit, flight, launch, in_lds=in_lds) for in_lds in (False, True)),
                self._word_count,
                len(rows),
                joined[0].number if joined else -1,
                joined[-1].number if joined else -1,
                len(joined) == 1 and joined[0].writes_in_order,
                bool(waits),
                counts + [-1] * (MOST_QUEUES - len(counts)),
            )
            self._count, self._word_count = self._count + 1, self._word_count + len(rows)


def _traits(
    instruction: Instruction, unit: ExecutionUnit, flight: Operation | None, launch: ObservedLaunch, *, in_lds: bool
) -> int:
    mnemonic, modifier = instruction.mnemonic, instruction.modifier
    traits = SCALAR_MEMORY if unit is ExecutionUnit.SCALAR_MEMORY else 0
    if crosses_lanes(instruction):
        traits |= CROSSES_LANES
    if modifier(STARTS_SWAP_LOOP):
        traits |= STARTS_SWAPS
    if mnemonic == "ds_gws_barrier":
        return MEETS_GRID
    if flight is None:
        return traits
    if "_async_" in mnemonic or mnemonic.startswith("tensor"):
        return traits | COPIES | DETACHED
    if flight.access in (Access.READS_GLOBAL | Access.WRITES_LDS, Access.READS_LDS | Access.WRITES_GLOBAL):
        return traits | COPIES
    reads = flight.access & (Access.READS_LDS | Access.READS_GLOBAL)
    writes = flight.access & (Access.WRITES_LDS | Access.WRITES_GLOBAL)
    if reads and writes:
        traits |= ATOMIC | (ACQUIRES if instruction.destinations else 0)
        traits |= COMPARES_AND_SWAPS if "cmp" in mnemonic else 0
        is_lock = any(part in mnemonic for part in ("cmp", "swap", "xchg"))
        return traits | READS_FLAGS if is_lock or is_polling(instruction, launch) else traits
    is_streaming = modifier("slc") or modifier("nt")
    is_coherent = any(map(modifier, COHERENCE_BITS)) and not (is_streaming or in_lds)
    traits |= POLLS if reads and is_polling(instruction, launch) else 0
    if reads and (is_coherent or traits & POLLS):
        return traits | ATOMIC | ACQUIRES | READS_FLAGS
    return traits | ATOMIC if is_coherent else traits
