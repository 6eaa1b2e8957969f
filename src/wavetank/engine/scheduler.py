"""The native loop that one host thread runs: start workgroups, and run their waves round robin.

A thread normally has one resident workgroup and runs it to the end. A workgroup that polls, or runs for very long,
may be waiting for another; then the thread admits more of them, up to its capacity, and goes round them all.

A wave that has got ahead of the others pauses at a checkpoint, and is passed over until they have caught up.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from wavetank.engine.abi import TEMPLATE_IDS
from wavetank.engine.lowering.barriers import Barriers
from wavetank.engine.lowering.control import first_record, note_entry
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.lowering.memory.copy_queue import land_all, land_copies
from wavetank.engine.lowering.memory.per_lane import find_region
from wavetank.engine.lowering.tracer import float_control
from wavetank.engine.memory.host_arrays import LAUNCH_DATA
from wavetank.engine.state import (
    ACCESS_HISTORY,
    ALL_DIRTY,
    BARRIERS_PER_WORKGROUP,
    DIRTY_ROWS,
    FOREVER,
    PACE_SLACK,
    SCALAR_REGISTERS,
    TILE_ROWS_PER_HEARTBEAT,
    UNTRACKED_SGPRS,
    WAVES_OFFSET,
    Barrier,
    Cluster,
    HandlerRecord,
    Launch,
    LinkedBlock,
    Stage,
    Status,
    WaveState,
    Worker,
)
from wavetank.isa import File
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.linker import Routine, load_cached
from wavetank.jit.request_cache import routine_name
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import broadcast
from wavetank.semantics.values import I32, U32, U64, Bool, select

if TYPE_CHECKING:
    from wavetank.engine.instrumentation import Instrumentation

# Instructions between two looks at what a thread is doing. Each look is also a sample for finding hot blocks.
SAMPLE_INTERVAL = 4096
UNTRANSLATED_COST = 1 << 30
_TIME_SLICE = 4_000_000
_LONGEST_TURN = 250_000  # of a wave in a timeless launch, since it may be spinning
_POLLS_IN_A_SPIN = 32
_WIDEST_SCALAR_LOAD = 64
_SCRATCH_CLEARED_AT_ONCE = 128  # bytes for each lane. Most of a large stack is never used.
_TEMPLATE_SCALARS = (0, UNTRACKED_SGPRS.start), (UNTRACKED_SGPRS.stop, SCALAR_REGISTERS - UNTRACKED_SGPRS.stop)
_MOST_INTERLEAVED = 8  # clusters, in a shuffled launch


@cache
def scheduler(
    wave_size: int,
    instrumentation: "Instrumentation | None" = None,
    *,
    is_shuffled: bool = False,
    is_timeless: bool = False,
) -> Callable[[int, int], int]:
    """(worker, instruction count at which to return) -> a Status. It may be called again to carry on."""
    builder = _ShuffledBuilder if is_shuffled else _TimelessBuilder if is_timeless else _SchedulerBuilder
    request = f"scheduler {wave_size} {instrumentation} {builder.__name__}"
    name = routine_name(request, lambda: builder(wave_size, instrumentation).build())
    return ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)(load_cached(name))


class _SchedulerBuilder:
    keeps_time = True

    def __init__(self, wave_size: int, instrumentation: "Instrumentation | None") -> None:
        self.wave_size, self.instrumentation = wave_size, instrumentation
        self.code = code = FunctionBuilder(2, for_python=True)
        self.worker = StructView(code, Worker, code.parameters[0])
        self.launch = StructView(code, Launch, self.worker.launch)
        self.callers_float_control = code.float_control()

    def build(self) -> Routine:
        code, worker = self.code, self.worker
        code.set_float_control(float_control())  # some libraries leave the thread flushing denormals
        with code.forever():
            with code.when(worker.cursor >= worker.resident):
                self._admit_or_go_round()
            self._run_cluster(StructView(code, Cluster, code.load(U64, worker.slots + worker.cursor * 8)))
        return code.finish()

    def _return(self, status: Status | U64) -> None:
        self.code.set_float_control(self.callers_float_control)
        self.code.leave(status)

    def _admit_or_go_round(self) -> None:
        code, worker, launch = self.code, self.worker, self.launch
        has_capacity = worker.resident < worker.capacity
        with code.when(has_capacity & (worker.claimed == worker.claimed_end)):
            claim = launch.claim.min(worker.capacity - worker.resident)
            first = code.fetch_and_add(launch.address_of("next_cluster"), claim).min(launch.clusters)
            worker.claimed, worker.claimed_end = first, (first + claim).min(launch.clusters)
        with code.block() as done:
            with code.when(has_capacity & (worker.claimed < worker.claimed_end)):
                slot = worker.slots + worker.resident * 8
                with code.when(worker.resident == worker.prepared, likely=False):
                    code.store(slot, worker.arena + worker.prepared * launch.slot_stride)
                    worker.prepared = worker.prepared + 1
                    self._prepare_slot(code.load(U64, slot))
                self._start_cluster(code.load(U64, slot), self._in_order(worker.claimed) * launch.cluster_step)
                worker.cursor, worker.admitted_at = worker.resident, worker.executed
                worker.claimed, worker.resident = worker.claimed + 1, worker.resident + 1
                code.go_to(done)
            with code.when(worker.resident == 0):
                self._return(Status.DONE)
            worker.cursor = 0
            with code.when(worker.stage != Stage.FREE):
                self._return(Status.STAGE_OVER)
            with code.when(worker.executed - worker.admitted_at > launch.patience, likely=False):
                worker.capacity = launch.capacity

    def _in_order(self, number: U64) -> U64:
        return number

    def _wave(self, cluster: U64, number: U64) -> StructView:
        return StructView(self.code, WaveState, cluster + WAVES_OFFSET + number * self.launch.wave_stride)

    def _barriers(self, cluster: U64, member: U64) -> U64:
        first: U64 = StructView(self.code, Cluster, cluster).workgroup_barriers
        return first + member * (BARRIERS_PER_WORKGROUP * ctypes.sizeof(Barrier))

    def _reset_barrier(self, address: U64, members: U64) -> None:
        barrier = StructView(self.code, Barrier, address)
        barrier.members, barrier.arrived, barrier.passed = members.to(U32), 0, 0
        barrier.last_arrival = barrier.opened_at = 0

    def _prepare_slot(self, cluster: U64) -> None:
        """Fill in what stays the same from one workgroup to the next."""
        launch = self.launch
        StructView(self.code, Cluster, cluster).worker = self.worker.at
        with self.code.repeat(launch.waves) as number:
            wave = self._wave(cluster, number)
            member = number // launch.waves_per_workgroup
            wave.cluster, wave.worker, wave.index_in_cluster = cluster, self.worker.at, number.to(U32)
            wave.grid_goal, wave.dirty = 0, ALL_DIRTY
            self._clear(wave.last_addresses, U64(4 * ACCESS_HISTORY))  # an earlier launch's could make the wave yield
            wave.number = (number - member * launch.waves_per_workgroup).to(U32)
            wave.in_cluster, wave.workgroup_in_cluster = (launch.workgroups > 1).to(U32), member.to(U32)
            wave.barriers, wave.named_barriers = self._barriers(cluster, member), launch.named_barriers.to(U32)
            wave.regions, wave.blocks, wave.image = launch.regions, launch.blocks, launch.image
            self._find_launch_data(wave)
            wave.lds, wave.lds_size = cluster + launch.lds_offset + member * launch.lds_size, launch.lds_size.to(U32)
            wave.scratch = cluster + launch.scratch_offset + number * launch.scratch_size * self.wave_size
            wave.scratch_size = wave.scratch_cleared = launch.scratch_size.to(U32)  # copies for shadows keep this
            wave.tolerant, wave.lds_asked = launch.tolerant, launch.lds_asked
            if self.instrumentation:
                self.instrumentation.prepare_wave(self.code, launch, self.worker, wave)

    def _find_launch_data(self, wave: StructView) -> None:
        wave.launch_data_limit = 0
        with self.code.block() as missing:
            region = find_region(self.code, wave, U64(LAUNCH_DATA), missing)
            wave.launch_data = region.to_host + LAUNCH_DATA
            wave.launch_data_limit = region.end.saturating_sub(LAUNCH_DATA + _WIDEST_SCALAR_LOAD - 1)

    def _start_cluster(self, slot: U64, index: U64) -> None:
        code, launch, cluster = self.code, self.launch, StructView(self.code, Cluster, slot)
        row = index // launch.grid_x
        layer = row // launch.grid_y
        x, y, z = (index - row * launch.grid_x).to(U32), (row - layer * launch.grid_y).to(U32), layer.to(U32)
        edge = sum((at.to(U64) == code.load(U64, launch.edge + 8 * n)).to(U64) << n for n, at in enumerate((x, y, z)))
        cluster.x, cluster.y, cluster.z = x, y, z
        cluster.time_slice, cluster.next_wave, cluster.skipped_waves = _TIME_SLICE, 0, 0
        cluster.horizon, cluster.may_hold = launch.horizon, (self.worker.stage != Stage.FREE).to(U32)
        cluster.stop_at = cluster.hold_at = launch.hold_at
        cluster.next_landing = cluster.first_store = FOREVER
        cluster.last_landing = cluster.queue_start = cluster.queue_end = 0
        self._reset_barrier(cluster.barrier, launch.workgroups)
        with code.repeat(launch.workgroups) as member, code.repeat(launch.named_barriers + 2) as number:
            self._reset_barrier(self._barriers(slot, member) + number * ctypes.sizeof(Barrier), U64(0))
        # Clearing makes a kernel that reads what it never wrote give the same answer on every run.
        self._clear(cluster.at + launch.lds_offset, launch.lds_size * launch.workgroups)
        with code.when(launch.scratch_size != 0), code.repeat(launch.waves) as number:
            wave, size = self._wave(cluster.at, number), launch.scratch_size.min(_SCRATCH_CLEARED_AT_ONCE)
            self._clear(wave.scratch, size * self.wave_size)
            wave.scratch_cleared = size.to(U32)
        waves, id_bytes, entry = launch.waves, launch.id_bytes, launch.entry
        template_size = id_bytes + 4 * TEMPLATE_IDS
        templates = launch.templates + waves * edge * template_size
        ids = [(code.load(U64, launch.id_offsets + 8 * n), value) for n, value in enumerate((x, y, z, z << 16 | y))]
        first, end = (size // (4 * self.wave_size) for size in (id_bytes, launch.register_bytes))
        rows = (U64(1) << end.min(DIRTY_ROWS)) - (U64(1) << first)
        for each in (templates, rows, ids[-1][1]):
            code.evaluate(each)
        with code.repeat(waves) as number:
            wave, template = self._wave(cluster.at, number), templates + number * template_size
            self._reset_registers(wave, template, id_bytes, rows)
            for offset, value in ids:
                code.store(wave.at + offset, value)
            code.clear(wave.address_of("scc"), U64(WaveState.waves.offset - WaveState.scc.offset))
            members = code.load(U32, template + 4 * SCALAR_REGISTERS)
            wave.block, wave.waves, wave.ended = entry, members, (wave.number >= members).to(U32)
            StructView(code, Barrier, wave.barriers).members = members
            if self.instrumentation:
                self.instrumentation.start_wave(code, launch, cluster, wave, self.wave_size)

    def _reset_registers(self, wave: StructView, template: U64, id_bytes: U64, rows: U64) -> None:
        """`rows` has a bit for each VGPR that starts as zeros, of those that `dirty` has bits for."""
        code, launch, row, dirty = self.code, self.launch, 4 * self.wave_size, wave.dirty
        vectors = wave.at + register_offset(File.VECTOR, 0, self.wave_size)
        for first, count in _TEMPLATE_SCALARS:
            code.store(wave.scalars + 4 * first, code.load(U32, template + 4 * first, count))
        with code.repeat(id_bytes, row) as at:
            code.store(vectors + at, code.load(U32, template + 4 * TEMPLATE_IDS + at, self.wave_size))
        with code.block() as done:
            with code.when(dirty < ALL_DIRTY):
                with code.each_set_bit(dirty & rows) as number:
                    code.store(vectors + number * row, broadcast(U32(0), self.wave_size))
                code.go_to(done)
            code.clear(wave.scalars + 4 * UNTRACKED_SGPRS.start, U64(4 * len(UNTRACKED_SGPRS)))
            self._clear(vectors + id_bytes, launch.register_bytes - id_bytes)
            self._clear(wave.at + register_offset(File.ACCUMULATOR, 0, self.wave_size), launch.accumulator_bytes)

    def _clear(self, start: U64, size: U64) -> None:
        with self.code.when(size != 0), self.code.repeat(size, 128) as at:
            self.code.store(start + at, broadcast(U32(0), 32))

    def _run_cluster(self, cluster: StructView) -> None:
        """The round-robin index moves on before a wave runs, so that a return to Python starves no other wave."""
        code, worker = self.code, self.worker
        with code.forever() as other_cluster:
            if self.instrumentation:
                with code.when(self.instrumentation.is_batch_due(code, worker), likely=False):
                    self._return(Status.BATCH_DUE)
            self._choose_next(cluster, other_cluster)
            waves = self.launch.waves.to(U32)
            with code.when(cluster.next_wave == waves):
                cluster.next_wave = 0
                with code.when(cluster.time_slice <= 0, likely=False):
                    # A wave that polls must not hold back the one that it waits for.
                    cluster.time_slice, cluster.horizon, cluster.skipped_waves = _TIME_SLICE, FOREVER, 0
                    self._turn_to(cluster, worker.cursor + 1, other_cluster)
            with code.when(cluster.skipped_waves >= waves, likely=False):
                self._move_horizon(cluster)
            wave = self._next_wave(cluster)
            with code.block() as cannot_run:
                code.go_if(wave.ended != 0, cannot_run)
                awaited = StructView(code, Barrier, wave.waiting_at)
                with code.when(awaited.at != 0):
                    code.go_if(awaited.passed == wave.waiting_since, cannot_run)
                    wave.waiting_at = 0
                    Barriers(code, wave).set_off_from(awaited, wave.clock)
                with code.when(wave.checkpoint != 0):
                    self._pass_checkpoint(cluster, wave, cannot_run, other_cluster)
                self._run_wave(cluster, wave)
                with code.when(StructView(code, Barrier, cluster.barrier).members == 0):
                    self._retire(cluster)
                    code.go_to(other_cluster)

    def _next_wave(self, cluster: StructView) -> StructView:
        """Pass over those that plainly cannot run, up to where the round or the horizon has to move on."""
        code, start, skipped = self.code, cluster.next_wave, cluster.skipped_waves
        end = self.launch.waves.to(U32) - skipped.saturating_sub(start)
        horizon, stride = cluster.horizon, self.launch.wave_stride
        following, at = code.variable(start), code.variable(self._wave(cluster.at, start.to(U64)).at)
        code.evaluate(end)
        with code.forever() as found:
            wave, number = StructView(code, WaveState, at.get()), following.get() + 1
            following.set(number)
            code.go_if(number == end, found)
            with code.when(wave.ended == 0), code.block() as waits:
                awaited = StructView(code, Barrier, wave.waiting_at)
                with code.when(awaited.at != 0):
                    code.go_if(awaited.passed == wave.waiting_since, waits)
                    code.go_to(found)
                code.go_if((wave.checkpoint == 0) | (wave.due <= horizon) | Bool(not self.keeps_time), found)
            at.set(wave.at + stride)
        wave, number = StructView(code, WaveState, at.get()), following.get()
        cluster.next_wave, cluster.skipped_waves, self.worker.wave = number, skipped + (number - start), wave.at
        return wave

    def _turn_to(self, cluster: StructView, cursor: U64, other_cluster: str) -> None:
        land_all(self.code, cluster)
        self.worker.cursor = cursor
        self.code.go_to(other_cluster)

    def _move_horizon(self, cluster: StructView) -> None:
        """No wave can run, so let the earliest. One that is alone need not stop again before a barrier."""
        code = self.code
        earliest, first, paused = code.variable(U64(FOREVER)), code.variable(U64(0)), code.variable(U64(0))
        stride, waves = self.launch.wave_stride, cluster.at + WAVES_OFFSET
        with code.repeat(self.launch.waves) as number:
            wave = StructView(code, WaveState, waves + number * stride)
            is_paused = wave.checkpoint != 0
            due, before = select(is_paused, wave.due, FOREVER), earliest.get()
            first.set(select(due < before, number, first.get()))
            earliest.set(before.min(due))
            paused.set(paused.get() + is_paused.to(U64))
        with code.when(paused.get() == 0, likely=False):
            self._return(Status.DEADLOCK)
        cluster.next_wave, cluster.skipped_waves = first.get().to(U32), 0
        cluster.horizon = select(paused.get() == 1, U64(FOREVER), earliest.get() + PACE_SLACK)

    def _pass_checkpoint(self, cluster: StructView, wave: StructView, cannot_run: str, other_cluster: str) -> None:
        code, worker = self.code, self.worker
        code.go_if(wave.due > cluster.horizon, cannot_run)
        with code.when(wave.time >= cluster.next_landing, likely=False):
            # Landing is a write, for which the other waves must have got as far.
            code.call(land_copies(), cluster.at, wave.time.min(cluster.horizon))
            with code.when(wave.time >= cluster.next_landing):
                wave.due = cluster.next_landing
                code.go_to(cannot_run)
        with code.when((wave.time >= cluster.hold_at) | (wave.is_accumulating != 0), likely=False):
            is_opened = (worker.stage == Stage.OPENING) & (cluster.next_landing == FOREVER)
            with code.when(is_opened | (wave.is_accumulating != 0) & (worker.stage != Stage.FREE)):
                cluster.next_wave, cluster.skipped_waves = wave.index_in_cluster, 0
                self._turn_to(cluster, worker.cursor + 1, other_cluster)
            with code.when(worker.stage != Stage.OPENING):
                cluster.hold_at, cluster.stop_at = FOREVER, cluster.next_landing
                wave.is_accumulating, cluster.may_hold = 0, (worker.stage != Stage.FREE).to(U32)

    def _end_turn(self, cluster: StructView) -> None:
        pass

    def _choose_next(self, cluster: StructView, other_cluster: str) -> None:
        """The round-robin index has already moved on."""

    def _retire(self, cluster: StructView) -> None:
        code, worker = self.code, self.worker
        if self.instrumentation:
            with code.repeat(self.launch.waves, self.launch.waves_per_workgroup) as number:
                self.instrumentation.end_workgroup(code, self._wave(cluster.at, number))
        worker.resident = worker.resident - 1
        own, later = worker.slots + worker.cursor * 8, (worker.resident - worker.cursor) * 8
        with code.when(later != 0, likely=False), code.repeat(later, 8) as at:  # the others keep their order
            code.store(own + at, code.load(U64, own + at + 8))
        code.store(own + later, cluster.at)

    def _run_wave(self, cluster: StructView, wave: StructView) -> None:
        code, worker = self.code, self.worker
        before = wave.budget = worker.budget
        status = code.variable(U64(Status.OUT_OF_BUDGET))
        # The rest of a block that paused at a checkpoint has been paid for.
        block, checkpoint = wave.block, wave.checkpoint
        note_entry(code, wave, block)
        first = first_record(code, block)
        resumed = select(checkpoint != 0, checkpoint + ctypes.sizeof(HandlerRecord), first.at)
        record, count = StructView(code, HandlerRecord, resumed), select(checkpoint != 0, I32(0), first.count)
        wave.checkpoint, wave.clock = 0, wave.clock + before.to(U64)
        with code.when(count <= before, likely=True):
            wave.budget = before - count
            status.set(code.call(record.handler, wave.at, record.at))
        outcome = status.get()
        set_aside = wave.set_aside
        left = wave.budget + set_aside
        spent = before - left
        wave.clock, wave.ticks = wave.clock - left.to(U64), wave.ticks + spent.to(U64)
        wave.set_aside, worker.budget, worker.executed = 0, left, worker.executed + spent.to(U64)
        cluster.time_slice = cluster.time_slice - spent
        with code.block() as done:
            with code.when(outcome == Status.ENDED, likely=True):
                self._end_turn(cluster)
                wave.ended = 1
                Barriers(code, wave).stop_expecting_wave()
                code.go_to(done)
            # A wave that has stopped to wait counts as skipped, which saves going round again to find that all have.
            is_waiting = (wave.checkpoint | wave.waiting_at) != 0
            with code.when(
                is_waiting & (wave.polls < _POLLS_IN_A_SPIN) & (worker.tile_rows <= TILE_ROWS_PER_HEARTBEAT)
            ):
                self._end_turn(cluster)
                code.go_to(done)
            cluster.skipped_waves = 0
            is_spent = (outcome == Status.OUT_OF_BUDGET) & (set_aside == 0)
            is_unknown = (outcome == Status.UNKNOWN_BLOCK) & (set_aside == 0)
            is_untranslated = first_record(code, wave.block).count == UNTRANSLATED_COST
            with code.when(is_unknown | is_spent & is_untranslated, likely=False):
                # The wave goes on next, so that the schedule does not depend on what was translated before.
                cluster.next_wave = wave.index_in_cluster
                self._return(select(is_unknown, outcome, Status.UNTRANSLATED))
            self._end_turn(cluster)
            with code.when(wave.polls >= _POLLS_IN_A_SPIN):
                wave.polls, cluster.time_slice = 0, 0
            with code.when(worker.tile_rows > TILE_ROWS_PER_HEARTBEAT, likely=False):
                worker.tile_rows = 0
                self._return(select(outcome > Status.PAUSED, outcome, Status.HEARTBEAT))
            with code.when(outcome > Status.PAUSED, likely=False):
                self._return(outcome)
            with code.when(is_spent):
                self._take_sample(wave)

    def _take_sample(self, wave: StructView) -> None:
        code, worker = self.code, self.worker
        block = StructView(code, LinkedBlock, wave.block)
        # Varying the length keeps the samples from falling in step with a loop.
        worker.budget = ((worker.executed.to(U32) * 0x9E3779B1 >> 24) + (SAMPLE_INTERVAL - 128)).view(I32)
        block.samples_until_hot = block.samples_until_hot - 1
        with code.when(block.samples_until_hot == 0):
            self._return(Status.HOT)
        with code.when(worker.executed >= code.parameters[1]):
            self._return(Status.HEARTBEAT)


class _TimelessBuilder(_SchedulerBuilder):
    """A wave keeps its turn past a sample, so that the order of atomics does not depend on counts of instructions."""

    def _next_wave(self, cluster: StructView) -> StructView:
        worker, last = self.worker, self.worker.wave
        self.code.evaluate(last)
        wave = super()._next_wave(cluster)
        worker.turn_started = select(wave.at == last, worker.turn_started, worker.executed)
        return wave

    def _take_sample(self, wave: StructView) -> None:
        with self.code.when(self.worker.executed - self.worker.turn_started < _LONGEST_TURN):
            StructView(self.code, Cluster, wave.cluster).next_wave = wave.index_in_cluster
        super()._take_sample(wave)


class _ShuffledBuilder(_SchedulerBuilder):
    """Every checkpoint returns to this one, which takes no notice of time.

    Each cluster draws how often its waves change and its copies land, so that both fine and coarse orders turn up.
    """

    keeps_time = False

    def _random(self) -> U32:
        state = self.worker.random = self.worker.random * 0x5851F42D4C957F2D + 0x14057B7EF767814F  # Knuth's MMIX
        bits: U32 = (state >> 33).to(U32)
        return bits

    def _below(self, limit: U64) -> U64:
        return self._random().to(U64) * limit >> 31

    def _happens(self, rarity: U32) -> Bool:
        """Once in 1, 4, 16 or 64 times, by the two low bits."""
        return self._random() >> 31 - 2 * (rarity & 3) == 0

    def _in_order(self, number: U64) -> U64:
        launch = self.launch
        start = number // launch.window * launch.window
        is_left_over = start + launch.window > launch.clusters
        entry = number - start + select(is_left_over, launch.window, 0)
        index: U64 = start + self.code.load(U32, launch.order + 4 * entry).to(U64)
        return index

    def _start_cluster(self, slot: U64, index: U64) -> None:
        super()._start_cluster(slot, index)
        cluster = StructView(self.code, Cluster, slot)
        cluster.has_had_turn = 0
        cluster.rarities, cluster.next_wave = self._random() >> 16, self._below(self.launch.waves).to(U32)

    def _pass_checkpoint(self, cluster: StructView, wave: StructView, cannot_run: str, other_cluster: str) -> None:
        """A copy that no wave waits for still lands in the end."""
        until = select(self._happens(cluster.rarities >> 2), U64(FOREVER), wave.awaited)
        with self.code.when(until >= cluster.next_landing):
            self.code.call(land_copies(), cluster.at, until)

    def _end_turn(self, cluster: StructView) -> None:
        cluster.has_had_turn, cluster.skipped_waves = 1, 0

    def _choose_next(self, cluster: StructView, other_cluster: str) -> None:
        """A cluster that polls goes round robin to the end of its slice, so that what it waits for gets to run."""
        code, worker = self.code, self.worker
        has_had_turn, cluster.has_had_turn = cluster.has_had_turn, 0
        with code.when((has_had_turn != 0) & (cluster.time_slice > 0)):
            other = self._below(self.launch.waves).to(U32)
            cluster.next_wave = select(self._happens(cluster.rarities), other, cluster.next_wave - 1)
            may_turn = (worker.resident <= _MOST_INTERLEAVED) & (cluster.next_landing == FOREVER)
            with code.when(may_turn & self._happens(cluster.rarities >> 4)):
                self._turn_to(cluster, self._below((worker.resident + 1).min(_MOST_INTERLEAVED)), other_cluster)
