"""The native loop that one host thread runs: start workgroups, and give their waves turns.

A thread normally has one resident workgroup and runs it to the end. A workgroup that polls, or runs for very long,
may be waiting for another; then the thread admits more of them, up to its capacity, and goes round them all.
"""

import ctypes
from collections.abc import Callable
from functools import cache

from wavetank.engine.abi import TEMPLATE_IDS
from wavetank.engine.lowering.barriers import Barriers
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.lowering.tracer import float_control
from wavetank.engine.state import (
    BARRIERS_PER_WORKGROUP,
    SCALAR_REGISTERS,
    TILE_ROWS_PER_HEARTBEAT,
    WAVES_OFFSET,
    Barrier,
    Block,
    Group,
    Launch,
    Record,
    Status,
    WaveState,
    Worker,
)
from wavetank.isa import File
from wavetank.jit.builder import Function
from wavetank.jit.linker import Routine
from wavetank.jit.request_cache import routine_address
from wavetank.jit.structs import View
from wavetank.semantics.values import I32, U32, U64

# Instructions between two looks at what a thread is doing. Each look is also a sample for finding hot blocks.
SLICE = 4096
UNTRANSLATED_COST = 1 << 30
_PATIENCE = 4_000_000
_POLLS_IN_A_SPIN = 32


@cache
def scheduler(builder: "type[SchedulerBuilder]", wave_size: int) -> Callable[[int, int], int]:
    """(worker, instruction count at which to return) -> a Status. It may be called again to carry on."""
    address = routine_address(f"{builder.__name__} {wave_size}", lambda: builder(wave_size).build())
    return ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)(address)


class SchedulerBuilder:
    def __init__(self, wave_size: int) -> None:
        self.wave_size = wave_size
        self.code = code = Function(2, for_python=True)
        self.worker = View(code, Worker, code.parameters[0])
        self.launch = View(code, Launch, self.worker.launch)
        self.callers_float_control = code.float_control()

    def build(self) -> Routine:
        code, worker = self.code, self.worker
        code.set_float_control(float_control())  # some libraries leave the thread flushing denormals
        with code.forever():
            with code.when(worker.cursor >= worker.resident):
                self._admit_or_go_round()
            self._run_group(View(code, Group, code.load(U64, worker.places + worker.cursor * 8)))
        return code.finish()

    def _before_turn(self) -> None:
        """Where a return to Python disturbs nothing."""

    def _return(self, status: Status | U64) -> None:
        self.code.set_float_control(self.callers_float_control)
        self.code.leave(status)

    def _admit_or_go_round(self) -> None:
        code, worker, launch = self.code, self.worker, self.launch
        has_room = worker.resident < worker.capacity
        with code.when(has_room & (worker.claimed == worker.claimed_end)):
            first = code.fetch_and_add(launch.address_of("next_group"), launch.claim).min(launch.groups)
            worker.claimed, worker.claimed_end = first, (first + launch.claim).min(launch.groups)
        with code.block() as done:
            with code.when(has_room & (worker.claimed < worker.claimed_end)):
                place = worker.places + worker.resident * 8
                with code.when(worker.resident == worker.prepared, likely=False):
                    code.store(place, worker.arena + worker.prepared * launch.group_stride)
                    worker.prepared = worker.prepared + 1
                    self._prepare_place(code.load(U64, place))
                self._start_group(View(code, Group, code.load(U64, place)), worker.claimed)
                worker.claimed, worker.cursor, worker.resident = (
                    worker.claimed + 1,
                    worker.resident,
                    worker.resident + 1,
                )
                code.go_to(done)
            with code.when(worker.resident == 0):
                self._return(Status.DONE)
            worker.cursor = 0

    def _wave(self, group: U64, number: U64) -> View:
        return View(self.code, WaveState, group + WAVES_OFFSET + number * self.launch.wave_stride)

    def _barriers(self, group: U64, member: U64) -> U64:
        first: U64 = View(self.code, Group, group).workgroup_barriers
        return first + member * (BARRIERS_PER_WORKGROUP * ctypes.sizeof(Barrier))

    def _reset_barrier(self, address: U64, members: U64) -> None:
        barrier = View(self.code, Barrier, address)
        barrier.members, barrier.arrived, barrier.passed = members.to(U32), 0, 0

    def _prepare_place(self, group: U64) -> None:
        """Fill in what stays the same from one workgroup to the next."""
        launch = self.launch
        with self.code.repeat(launch.waves) as number:
            wave = self._wave(group, number)
            member = number // launch.waves_per_workgroup
            wave.group, wave.worker, wave.turn = group, self.worker.at, number.to(U32)
            wave.grid_goal = 0
            wave.number = (number - member * launch.waves_per_workgroup).to(U32)
            wave.set_aside = 0
            wave.in_cluster, wave.workgroup_in_cluster = (launch.workgroups > 1).to(U32), member.to(U32)
            wave.barriers, wave.named_barriers = self._barriers(group, member), launch.named_barriers.to(U32)
            wave.regions, wave.blocks, wave.image = launch.regions, launch.blocks, launch.image
            wave.lds, wave.lds_size = group + launch.lds_offset + member * launch.lds_size, launch.lds_size.to(U32)
            wave.scratch = group + launch.scratch_offset + number * launch.scratch_size * self.wave_size
            wave.scratch_size, wave.tolerant = launch.scratch_size.to(U32), launch.tolerant
            wave.lds_asked = launch.lds_asked

    def _start_group(self, group: View, index: U64) -> None:
        code, launch = self.code, self.launch
        row = index // launch.grid_x
        layer = row // launch.grid_y
        x, y, z = (index - row * launch.grid_x).to(U32), (row - layer * launch.grid_y).to(U32), layer.to(U32)
        edge = sum(
            (at.to(U64) == code.load(U64, launch.edge + 8 * axis)).to(U64) << axis for axis, at in enumerate((x, y, z))
        )
        group.x, group.y, group.z = x, y, z
        group.patience, group.turn, group.idle_turns = _PATIENCE, 0, 0
        self._reset_barrier(group.barrier, launch.workgroups)
        with code.repeat(launch.workgroups) as member, code.repeat(launch.named_barriers + 2) as number:
            address = self._barriers(group.at, member) + number * ctypes.sizeof(Barrier)
            self._reset_barrier(address, U64(0))
        # Clearing makes a kernel that reads what it never wrote give the same answer on every run.
        self._clear(group.at + launch.lds_offset, launch.lds_size * launch.workgroups)
        with code.repeat(launch.waves) as number:
            wave = self._wave(group.at, number)
            template = launch.templates + (number + launch.waves * edge) * (launch.id_bytes + 4 * TEMPLATE_IDS)
            vectors = wave.at + register_offset(File.VECTOR, 0, self.wave_size)
            code.store(wave.scalars, code.load(U32, template, SCALAR_REGISTERS))
            with code.repeat(launch.id_bytes, 4 * self.wave_size) as at:
                code.store(vectors + at, code.load(U32, template + 4 * TEMPLATE_IDS + at, self.wave_size))
            self._clear(vectors + launch.id_bytes, launch.register_bytes - launch.id_bytes)
            self._clear(wave.at + register_offset(File.ACCUMULATOR, 0, self.wave_size), launch.accumulator_bytes)
            for place, value in enumerate((x, y, z, z << 16 | y)):
                code.store(wave.at + code.load(U64, launch.id_places + 8 * place), value)
            wave.block = launch.entry
            wave.waves = View(code, Barrier, wave.barriers).members = code.load(U32, template + 4 * SCALAR_REGISTERS)
            wave.ended = (wave.number >= wave.waves).to(U32)
            wave.scc = wave.waiting_at = wave.joined = wave.signalled = wave.polls = 0
            code.store(wave.barriers_seen, U64(0))

    def _clear(self, start: U64, size: U64) -> None:
        with self.code.when(size != 0), self.code.repeat(size, 128) as at:
            self.code.store(start + at, U32.node("broadcast", U32(0), lanes=32))

    def _run_group(self, group: View) -> None:
        """A turn passes before it is played, so that a return to Python in the middle of one starves no wave."""
        code, worker = self.code, self.worker
        with code.forever() as other_group:
            self._before_turn()
            waves = self.launch.waves.to(U32)
            with code.when(group.turn == waves):
                group.turn = 0
                with code.when(group.patience <= 0, likely=False):
                    group.patience, worker.cursor = _PATIENCE, worker.cursor + 1
                    code.go_to(other_group)
            with code.when(group.idle_turns > waves, likely=False):
                self._return(Status.DEADLOCK)
            wave = self._wave(group.at, group.turn.to(U64))
            worker.wave, group.turn, group.idle_turns = wave.at, group.turn + 1, group.idle_turns + 1
            with code.block() as cannot_run:
                code.go_if(wave.ended != 0, cannot_run)
                awaited = View(code, Barrier, wave.waiting_at)
                with code.when(awaited.at != 0):
                    code.go_if(awaited.passed == wave.waiting_since, cannot_run)
                    wave.waiting_at = 0
                group.idle_turns = 0
                self._run_wave(group, wave)
                with code.when(View(code, Barrier, group.barrier).members == 0):
                    self._retire(group)
                    code.go_to(other_group)

    def _retire(self, group: View) -> None:
        code, worker = self.code, self.worker
        worker.resident = worker.resident - 1
        last = worker.places + worker.resident * 8
        code.store(worker.places + worker.cursor * 8, code.load(U64, last))
        code.store(last, group.at)

    def _run_wave(self, group: View, wave: View) -> None:
        code, worker = self.code, self.worker
        before = wave.budget = worker.slice
        status = code.variable(U64(Status.OUT_OF_BUDGET))
        record = View(code, Record, View(code, Block, wave.block).first)
        with code.when(record.count <= before, likely=True):
            wave.budget = before - record.count
            status.set(code.call(record.handler, wave.at, record.at))
        outcome = status.get()
        set_aside = wave.set_aside
        left = wave.budget + set_aside
        spent = before - left
        wave.set_aside, worker.slice, worker.executed = 0, left, worker.executed + spent.to(U64)
        group.patience = group.patience - spent
        with code.block() as done:
            with code.when(outcome == Status.ENDED, likely=True):
                wave.ended = 1
                Barriers(code, wave).stop_expecting_wave()
                code.go_to(done)
            with code.when(outcome > Status.PAUSED, likely=False):
                self._return(outcome)
            with code.when(worker.tile_rows > TILE_ROWS_PER_HEARTBEAT, likely=False):
                worker.tile_rows = 0
                self._return(Status.HEARTBEAT)
            with code.when(wave.polls >= _POLLS_IN_A_SPIN):
                wave.polls, group.patience = 0, 0
            with code.when((outcome == Status.OUT_OF_BUDGET) & (set_aside == 0)):
                self._new_slice(group, wave)

    def _new_slice(self, group: View, wave: View) -> None:
        code, worker = self.code, self.worker
        block = View(code, Block, wave.block)
        with code.when(View(code, Record, block.first).count == UNTRANSLATED_COST):
            group.turn = wave.turn  # so that the order of waves does not depend on what was translated before
            self._return(Status.UNTRANSLATED)
        # Varying the length keeps the samples from falling in step with a loop.
        worker.slice = ((worker.executed.to(U32) * 0x9E3779B1 >> 24) + (SLICE - 128)).view(I32)
        block.samples_until_hot = block.samples_until_hot - 1
        with code.when(block.samples_until_hot == 0):
            self._return(Status.HOT)
        with code.when(worker.executed >= code.parameters[1]):
            self._return(Status.HEARTBEAT)
