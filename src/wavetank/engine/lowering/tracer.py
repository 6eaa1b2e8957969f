"""The wave that semantics are run against: it turns what they ask for into native code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wavetank.engine.clock import EPOCH
from wavetank.engine.lowering import control
from wavetank.engine.lowering.barriers import Barriers
from wavetank.engine.lowering.memory.accesses import Accesses
from wavetank.engine.lowering.memory.tensor_dma import copy_tile
from wavetank.engine.lowering.mma.exact import multiply_in_steps
from wavetank.engine.lowering.mma.fast import MmaEmitter
from wavetank.engine.lowering.registers import Registers
from wavetank.engine.state import FOLLOWING_OFFSET, TAKEN_OFFSET, TILE_ROWS_PER_HEARTBEAT, Cluster, Status, Worker
from wavetank.isa import Instruction, Operand
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.host import host
from wavetank.jit.structs import StructView
from wavetank.semantics import SEMANTICS
from wavetank.semantics.mode import Mode, Rounding
from wavetank.semantics.values import I32, U32, U64, Bool, Float, Int, Value
from wavetank.semantics.wave import Access, Mma, Stop, Tile
from wavetank.target import Target

_X86_ROUNDING = {Rounding.NEAREST_EVEN: 0, Rounding.DOWN: 1, Rounding.UP: 2, Rounding.TOWARD_ZERO: 3}


def float_control(rounding: Rounding = Rounding.NEAREST_EVEN) -> U64:
    """The host's settings for IEEE arithmetic with denormals and no traps."""
    return U64(0x1F80 | _X86_ROUNDING[rounding] << 13 if host().is_x86 else rounding << 22)


@dataclass(frozen=True)
class HandlerSetting:
    """What the meaning of code depends on, besides its bytes."""

    target: Target
    wave_size: int
    mode: Mode
    exact_numerics: bool = False


class Tracer(Registers):
    """Implements semantics.wave.Wave."""

    def __init__(self, code: FunctionBuilder, setting: HandlerSetting, *, all_active: bool) -> None:
        super().__init__(code, setting.wave_size, all_active=all_active)
        self.target, self.mode, self.exact_numerics = setting.target, setting.mode, setting.exact_numerics
        self.is_pure = True
        self._rounding = Rounding.NEAREST_EVEN
        self._instruction_size = 0
        self._exit_values: list[Value] = []
        self._exit: Callable[[], None] = lambda: control.run_next_record(code, self.state, self.record)

    def trace(self, instruction: Instruction) -> None:
        semantics = SEMANTICS[instruction.mnemonic]
        self._instruction_size = len(instruction.code)
        self.begin_instruction()
        if semantics.ends_block:
            self.branch(Bool(False))
        if semantics.behaviour:
            semantics.behaviour(self, instruction)

    def finish(self, chunk: int) -> None:
        if self._rounding:
            self.code.set_float_control(float_control(self._rounding))
        self.commit(chunk, self._exit_values)
        if self._rounding:
            self.code.set_float_control(float_control())
        self._exit()

    def _impure(self) -> None:
        """The instruction does more than compute registers from registers."""
        self.is_pure = False

    def _moved(self, operand: Operand, dword: int, by: U32, *, writing: bool) -> U64:
        self._impure()
        return super()._moved(operand, dword, by, writing=writing)

    def offset(self, name: str = "offset") -> I32:
        self._impure()
        return self.record_field(int(name == "offset1")).view(I32)

    def from_inactive_lanes(self, value: U32, lanes: Bool) -> U32:
        return value

    def computed(self, result: Float, inputs: Sequence[object]) -> Float:
        return result

    def round_as(self, rounding: Rounding) -> None:
        if rounding:
            self._impure()
        self._rounding = rounding

    @property
    def next_address(self) -> U64:
        self._impure()
        address: U64 = self.state.image + self.record.address.to(U64) + self._instruction_size
        return address

    @property
    def number_in_workgroup(self) -> U32:
        return fetch(U32, self.state.address_of("number"))

    @property
    def in_cluster(self) -> Bool:
        return fetch(U32, self.state.address_of("in_cluster")) != 0

    @property
    def workgroup_in_cluster(self) -> U32:
        return fetch(U32, self.state.address_of("workgroup_in_cluster"))

    @property
    def lds_size(self) -> U32:
        return fetch(U32, self.state.address_of("lds_size"))

    def cycles(self) -> U64:
        self._impure()
        spent = StructView(self.code, Worker, self.state.worker).budget - self.state.budget - self.state.set_aside
        ticks: U64 = self.state.ticks + spent.to(U64)
        return ticks

    def clock(self) -> U64:
        own, code = self.cycles(), self.code
        counter = control.launch_of(code, self.state).clock
        with code.when(own < EPOCH):  # a wave starts later than those that have ended
            code.fetch_and_add(counter, U64(1))
        reading = own.max(code.fetch_and_max(counter, own))
        self.state.ticks = self.state.ticks + (reading - own)
        return reading

    # Control

    def _successor(self, offset: int) -> U64:
        return fetch(U64, self.record.at + offset)

    def _enter(self, offset: int) -> None:
        control.enter_block(self.code, self.state, self._successor(offset))

    def branch(self, condition: Bool) -> None:
        def leave() -> None:
            if condition.known is None:
                # Two exits predict better on the host than one with a computed target.
                with self.code.when(condition):
                    self._enter(TAKEN_OFFSET)
            self._enter(TAKEN_OFFSET if condition.known else FOLLOWING_OFFSET)

        self._exit_values, self._exit = [condition], leave

    def jump(self, address: U64, mode: U64 | None = None) -> None:
        self._impure()
        mode = U64(self.mode.bits) if mode is None else mode
        self._exit_values = [address, mode]
        self._exit = lambda: control.find_and_enter_block(self.code, self.state, address, mode)

    def end(self) -> None:
        self._exit = lambda: self.code.leave(Status.ENDED)

    def _pause(self, status: Status = Status.PAUSED) -> None:
        self.state.block = self._successor(FOLLOWING_OFFSET)
        self.code.leave(status)

    def interrupt(self) -> None:
        self._impure()
        self._exit = lambda: self._pause(Status.INTERRUPT)

    def sleep(self) -> None:
        self._impure()
        StructView(self.code, Cluster, self.state.cluster).time_slice = 0
        self._exit = self._pause

    def wait_for_grid(self, members: U64, own_address: U64) -> None:
        """Other threads' waves arrive too, so this one polls: it runs the instruction again until they all have."""
        self._impure()
        code, state = self.code, self.state

        def leave() -> None:
            arrivals = control.launch_of(code, state).address_of("grid_arrivals")
            count = members.max(1)
            code.fence("seq_cst")
            with code.when(state.grid_goal == 0):
                state.grid_goal = (code.fetch_and_add(arrivals, U64(1)) // count + 1) * count
            with code.when(code.fetch_and_add(arrivals, U64(0)) >= state.grid_goal):
                code.fence("seq_cst")
                state.grid_goal = 0
                self._enter(FOLLOWING_OFFSET)
            StructView(code, Cluster, state.cluster).time_slice = 0
            control.yield_wave(state)
            control.find_and_enter_block(code, state, own_address, U64(self.mode.bits))

        self._exit_values, self._exit = [members, own_address], leave

    def _barriers(self) -> Barriers:
        self._impure()
        return Barriers(self.code, self.state)

    def wait_at_barrier(self, number: int) -> None:
        barriers = self._barriers()

        def leave() -> None:
            with self.code.when(barriers.start_waiting(number)):
                self._pause()
            self._enter(FOLLOWING_OFFSET)

        self._exit = leave

    def signal_barrier(self, number: I32, members: U32 | None = None) -> Bool:
        return self._barriers().signal(number, members)

    def initialise_barrier(self, number: I32, members: U32) -> None:
        self._barriers().initialise(number, members)

    def join_barrier(self, number: I32) -> None:
        self._barriers().join(number)

    def leave_barrier(self) -> Bool:
        return self._barriers().leave()

    def barrier_counts(self, number: I32) -> tuple[U32, U32, U32]:
        return self._barriers().counts(number)

    def stop_if(self, condition: Bool, reason: Stop, code: U32) -> None:
        self._impure()
        with self.code.when(condition, likely=False):
            self.state.instruction, self.state.reason, self.state.size = self.record.address, reason, code
            self.code.leave(Status.STOPPED)

    def note_polling(self, *, fenced: bool = False) -> None:
        if fenced:
            self.code.fence("seq_cst")
        self._count_poll()

    def _count_poll(self) -> None:
        self._impure()
        self.state.polls = self.state.polls + 1

    # Memory and matrices

    def _accesses(self) -> Accesses:
        self._impure()
        return Accesses(self)

    def load(self, access: Access) -> list[U32]:
        return self._accesses().load(access)

    def load_into(self, destination: Operand, *accesses: Access) -> None:
        self._accesses().load_rows(self.address(destination.file, destination.index), accesses, self.active)

    def store(self, access: Access, dwords: Sequence[U32]) -> None:
        self._accesses().store(access, dwords)

    def store_later(self, access: Access, dwords: Sequence[U32]) -> None:
        self._accesses().store_later(access, dwords)

    def atomic(self, access: Access, update: Callable[..., Int], *data: Int) -> Int:
        return self._accesses().atomic(access, update, data)

    def load_scalar(self, address: U64, size: int, wanted: U32 | None = None, *, padded: bool = False) -> list[U32]:
        return self._accesses().load_scalar(address, size, wanted)

    def copy_tile(self, tile: Tile, *, to_lds: bool) -> None:
        self._impure()
        self.state.instruction = self.record.address
        copy_tile(self.code, self.state, self.size, tile, to_lds=to_lds, lands_later=to_lds)
        worker = StructView(self.code, Worker, self.state.worker)
        worker.tile_rows = worker.tile_rows + tile.rows.to(U64)
        with self.code.when(worker.tile_rows > TILE_ROWS_PER_HEARTBEAT, likely=False):
            control.yield_wave(self.state)

    def multiply(self, mma: Mma) -> None:
        self._impure()
        if mma.steps:
            multiply_in_steps(self, mma, mma.steps)
        else:
            MmaEmitter(self, mma, is_optimised=not self.code.is_quick).emit()
