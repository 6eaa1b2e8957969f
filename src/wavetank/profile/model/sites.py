"""What the timing model needs to know about each instruction that has run, as tables."""

import threading
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from wavetank.asm.waitcnt.counters import Access, Operation, operation, queues, waits_of
from wavetank.isa import Encoding, Instruction
from wavetank.isa.effects import effects
from wavetank.isa.properties import ExecutionUnit
from wavetank.isa.register_sets import MODE_MASK, VECTORS, halves, runs, whole
from wavetank.observers.numba_support import grown
from wavetank.profile.model.alu_latency import alu_cost
from wavetank.profile.model.policies import policy_of
from wavetank.profile.model.stall_reasons import Cause, Port
from wavetank.target import Target
from wavetank.target.timing_parameters import Machine

MOST_QUEUES = 8
_SLEEP_CYCLES = 64
_ALU_UNITS = (ExecutionUnit.SCALAR, ExecutionUnit.VECTOR, ExecutionUnit.TRANSCENDENTAL, ExecutionUnit.MATRIX)
_FREE_HINTS = ("s_delay_alu", "s_set_vgpr_msb")  # the manuals say that they can take no cycle


class Path(IntEnum):
    """Where an instruction goes once it issues."""

    NOWHERE = 0
    ALU = 1
    LDS = 2
    SCALAR_MEMORY = 3
    PIPE = 4
    MOVER = 5


SITE = np.dtype(
    [
        ("address", "<i4"),
        ("end", "<i4"),
        ("path", "i1"),
        ("port", "i1"),
        ("queue", "i1"),  # -1 if no counter follows it
        ("lds_queue", "i1"),  # -1 but for a flat access
        ("cause", "i1"),  # of a wait for it
        ("clause", "i1"),  # the instructions that follow with no other wave in between
        ("bypasses", "i1"),
        ("streams", "i1"),
        ("is_wait", "?"),
        ("waits", "i1", MOST_QUEUES),  # -1 where it does not wait
        ("issue", "<i4"),
        ("idle", "<i4"),
        ("busy", "<i4"),
        ("also_vector", "<i4"),
        ("latency", "<i4"),
        ("read_delay", "<i4"),
        ("first_read", "<i4"),  # three places in the list of registers
        ("first_write", "<i4"),
        ("registers_end", "<i4"),
    ],
    align=True,
)


class Sites:
    """It lasts as long as the translated code, and catches up with it before each batch."""

    def __init__(self, target: Target, wave_size: int, machine: Machine) -> None:
        self._target, self._wave_size, self._machine = target, wave_size, machine
        self.table, self.registers = np.zeros(64, SITE), np.zeros(64, np.int16)
        self.numbers: dict[int, int] = {}  # by register id; dense, to keep each wave's scoreboard small
        self._count = self._listed = 0
        self._lock = threading.Lock()

    def catch_up(self, instructions: Sequence[Instruction]) -> None:
        with self._lock:
            for instruction in instructions[self._count :]:
                fields = self._describe(instruction)
                self.table = grown(self.table, self._count + 1)
                self.table[self._count] = tuple(fields.get(name, 0) for name in SITE.names or ())
                self._count += 1

    def _describe(self, instruction: Instruction) -> dict[str, object]:
        target, machine, mnemonic = self._target, self._machine, instruction.mnemonic
        found, flight = effects(instruction, target, self._wave_size), operation(instruction, target, self._wave_size)
        waits, joined = waits_of(instruction, target), flight.queues if flight else ()
        counts = [waits.get(queue.counter, -1) for queue in queues(target)]
        count = instruction.sources[0].index if mnemonic in ("s_nop", "s_sleep", "s_clause") else 0
        fields: dict[str, object] = {
            "address": instruction.address,
            "end": instruction.end,
            "queue": joined[0].number if joined else -1,
            "lds_queue": joined[1].number if len(joined) > 1 else -1,
            "is_wait": bool(waits),
            "waits": counts + [-1] * (MOST_QUEUES - len(counts)),
            "issue": 0 if mnemonic in _FREE_HINTS else machine.issue_cycles,
            "idle": {"s_nop": (count & 15) * machine.issue_cycles, "s_sleep": (count & 127) * _SLEEP_CYCLES}.get(
                mnemonic, 0
            ),
            "clause": (count & 63) + 1 if mnemonic == "s_clause" else 0,
            "cause": Cause.SCALAR_LOAD,
        }
        reads, writes = found.reads & ~MODE_MASK, 0
        if found.unit in _ALU_UNITS:
            cost = alu_cost(instruction, found.unit, target, self._wave_size, machine)
            fields |= cost._asdict() | {"path": Path.ALU}
            writes = found.writes & ~MODE_MASK if cost.latency > machine.issue_cycles else 0
        elif flight and found.unit is not ExecutionUnit.CONTROL:
            fields |= self._memory_fields(instruction, found.unit, flight)
            reads &= VECTORS if fields["read_delay"] else -1
        fields["first_read"] = self._listed
        fields["first_write"] = self._list(_register_ids(reads, ends_only=True))
        fields["registers_end"] = self._list(_register_ids(writes, ends_only=False))
        return fields

    def _memory_fields(self, instruction: Instruction, unit: ExecutionUnit, flight: Operation) -> dict[str, object]:
        machine, access = self._machine, flight.access
        is_load, is_store = bool(access & Access.READS_GLOBAL), bool(access & Access.WRITES_GLOBAL)
        bypasses, streams = policy_of(
            instruction, self._target, machine, is_load=is_load, is_atomic=is_load and is_store
        )
        fields: dict[str, object] = {"bypasses": bypasses, "streams": streams, "read_delay": 0}
        if unit is ExecutionUnit.SCALAR_MEMORY:
            return fields | {"path": Path.SCALAR_MEMORY}
        fields |= {"read_delay": machine.vector_to_memory_cycles}
        returned = 4 * self._wave_size * sum(operand.dwords for operand in instruction.destinations)
        sent = 4 * self._wave_size * sum(each.dwords for each in instruction.sources if each.role in ("data", "data1"))
        if unit is ExecutionUnit.LDS:
            # Addresses share the way in with data.
            moved = max(returned, sent + 4 * self._wave_size)
            return fields | {"path": Path.LDS, "cause": Cause.LDS, "busy": -(-moved // machine.lds_bus_bytes)}
        if instruction.encoding is Encoding.TENSOR:
            return fields | {"path": Path.MOVER, "port": Port.MOVER, "cause": Cause.TRANSFER}
        cause = Cause.LOAD if instruction.destinations else Cause.STORE
        if instruction.encoding is not Encoding.FLAT and access & (Access.READS_LDS | Access.WRITES_LDS):
            cause = Cause.TRANSFER
        busy = max(round(max(returned, sent) / machine.l1_bytes_per_cycle), machine.issue_cycles)
        return fields | {"path": Path.PIPE, "port": Port.PIPE, "cause": cause, "busy": busy}

    def _list(self, ids: list[int]) -> int:
        end = self._listed + len(ids)
        self.registers = grown(self.registers, end)
        self.registers[self._listed : end] = [self.numbers.setdefault(each, len(self.numbers)) for each in ids]
        self._listed = end
        return end


def _register_ids(mask: int, *, ends_only: bool) -> list[int]:
    """One id for each register. A long range is written by one instruction as a rule, so its ends stand for it."""
    ids = [first + n for first, count in runs(mask & ~VECTORS) for n in range(count)]
    for first, count in runs(whole(mask & VECTORS)):
        lower = [each for each, _ in runs(halves((1 << count) - 1 << first, high=False))]
        ids += [lower[0], lower[-1]] if ends_only and len(lower) > 8 else lower
    return ids
