"""How a handler starts, and how it passes control on."""

from ctypes import sizeof

from wavetank.engine.state import HandlerRecord, Launch, LinkedBlock, Status, WaveState, Worker, block_bucket
from wavetank.isa import File
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.structs import StructView
from wavetank.semantics.values import U32, U64, UNIFORM


def new_handler(lanes: int = UNIFORM) -> tuple[FunctionBuilder, StructView, StructView]:
    """An empty handler, with its wave and its record."""
    code = FunctionBuilder(2, lanes)
    return code, StructView(code, WaveState, code.parameters[0]), StructView(code, HandlerRecord, code.parameters[1])


def launch_of(code: FunctionBuilder, wave: StructView) -> StructView:
    return StructView(code, Launch, StructView(code, Worker, wave.worker).launch)


def bytes_in_use(code: FunctionBuilder, wave: StructView, file: File) -> U64:
    """Of the wave's VGPRs or AGPRs: those that its kernel declares, and any more that its code has named."""
    launch, is_accumulator = launch_of(code, wave), file is File.ACCUMULATOR
    declared = launch.accumulator_bytes if is_accumulator else launch.register_bytes
    return code.load(U32, wave.undeclared_ends + 4 * is_accumulator).to(U64).max(declared)


def run_next_record(code: FunctionBuilder, wave: StructView, record: StructView) -> None:
    following = StructView(code, HandlerRecord, record.at + sizeof(HandlerRecord))
    code.tail_call(following.handler, wave.at, following.at)


def yield_wave(wave: StructView) -> None:
    """Return to the scheduler at the end of the block."""
    wave.set_aside, wave.budget = wave.set_aside + wave.budget, 0


def time_of(wave: StructView) -> U64:
    """The running wave's, at the end of its block."""
    time: U64 = wave.clock - (wave.budget + wave.set_aside).to(U64)
    return time


def first_record(code: FunctionBuilder, block: U64) -> StructView:
    return StructView(code, HandlerRecord, StructView(code, LinkedBlock, block).first)


def note_entry(code: FunctionBuilder, wave: StructView, block: U64) -> None:
    """For a way into a block from the scheduler, or from code that says which registers it writes.

    It must come before the block's first record is read, since another thread may be fusing the block.
    """
    wave.dirty = wave.dirty | StructView(code, LinkedBlock, block).tracks_writes - 1
    code.fence("acquire")


def enter_block(code: FunctionBuilder, wave: StructView, block: U64) -> None:
    """Run a block if the wave's budget covers it. An untranslated block costs more than any budget."""
    record = first_record(code, block)
    left = wave.budget - record.count
    with code.when(left < 0, likely=False):
        wave.block = block
        code.leave(Status.OUT_OF_BUDGET)
    wave.budget = left
    code.tail_call(record.handler, wave.at, record.at)


def find_and_enter_block(code: FunctionBuilder, wave: StructView, address: U64, mode: U64) -> None:
    candidate = code.variable(code.load(U64, wave.blocks + block_bucket(address) * 8))
    with code.forever():
        block = StructView(code, LinkedBlock, candidate.get())
        with code.when(block.at == 0, likely=False):
            wave.address, wave.mode = address, mode
            code.leave(Status.UNKNOWN_BLOCK)
        with code.when((block.address == address) & (block.mode == mode), likely=True):
            enter_block(code, wave, block.at)
        candidate.set(block.chain)
