"""From device addresses to host memory, one lane at a time: the path that handles every case."""

from functools import cache
from itertools import product

from wavetank.engine.state import AccessFault, Region, WaveState, region_bucket
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.jit.vectors import concatenate, portion
from wavetank.semantics.values import U8, U32, U64, UNSIGNED, Bool, select, split
from wavetank.semantics.wave import PRIVATE_APERTURE, SHARED_APERTURE, Space

# What locate() gives instead of a host address.
DROPPED = 0
FAULT = 1
WHOLE_DWORD = 0xFFFFFFFF
NO_LANE = 64


def find_region(code: FunctionBuilder, wave: StructView, address: U64, missing: str) -> StructView:
    """The region that holds an address; without one, control goes to `missing`."""
    candidate = code.variable(code.load(U64, wave.regions + region_bucket(split(address)[1]).to(U64) * 8))
    with code.forever() as found:
        region = StructView(code, Region, candidate.get())
        code.go_if(region.at == 0, missing, likely=False)
        code.go_if((address >= region.start) & (address < region.end), found, likely=True)
        candidate.set(region.chain)
    return StructView(code, Region, candidate.get())


def lane_address(code: FunctionBuilder, base: U64, offsets: U64, highs: U64, lane: U64) -> U64:
    high = code.variable(U32(0))
    with code.when(highs != 0):
        high.set(code.load(U32, highs + lane * 4))
    return base + code.load(U32, offsets + lane * 4).to(U64) + (high.get().to(U64) << 32)


def report(wave: StructView, fault: AccessFault | U32, address: U64, size: U64, lane: U64) -> None:
    wave.reason, wave.address, wave.size, wave.lane = fault, address, size.to(U32), lane.to(U32)


@cache
def locate(wave_size: int) -> Routine:
    """(wave, space, address, size, lane, writing) -> a host address, DROPPED or FAULT."""
    code = FunctionBuilder(6)
    state, space, address, size, lane, writing = code.parameters
    wave = StructView(code, WaveState, state)
    low, high = split(address)
    offset = low.to(U64)

    def fail(fault: AccessFault | U32, at: U64) -> None:
        report(wave, fault, at, size, lane)
        code.leave(select(wave.tolerant != 0, U64(DROPPED), FAULT))

    def is_in(wanted: Space, aperture: int) -> Bool:
        return (space == wanted.value) | ((space == Space.FLAT.value) & (high == aperture))

    with code.when(is_in(Space.LDS, SHARED_APERTURE)):
        with code.when(wave.lds_size == 0):
            fail(AccessFault.NO_LDS, offset)
        code.leave(select(offset + size <= wave.lds_size.to(U64), wave.lds + offset, DROPPED))
    with code.when(is_in(Space.PRIVATE, PRIVATE_APERTURE)):
        with code.when((offset + size > wave.scratch_size.to(U64)) | ((offset & 3) + size > 4)):
            fail(AccessFault.PRIVATE, offset)
        cleared = wave.scratch_cleared.to(U64)
        with code.when(offset >= cleared, likely=False):
            end = (2 * offset + 16 & ~15).min(wave.scratch_size.to(U64))
            code.clear(wave.scratch + cleared * wave_size, (end - cleared) * wave_size)
            wave.scratch_cleared = end.to(U32)
        code.leave(wave.scratch + (offset & ~3) * wave_size + lane * 4 + (offset & 3))
    with code.block() as out_of_bounds:
        region = find_region(code, wave, address, out_of_bounds)
        code.go_if(address + size > select(writing != 0, region.writable_end, region.end), out_of_bounds)
        code.leave(address + region.to_host)
    fail(select(writing != 0, U32(AccessFault.WRITE), AccessFault.READ), address)
    return code.finish()


@cache
def locate_ragged(space: Space) -> Routine:
    """(wave, address, essential bits, where to put a host address) -> the bits of a dword that are in bounds.

    It gives 0 unless the dword is ragged: partly in writable memory, with all of its essential bits there.
    """
    code = FunctionBuilder(4)
    state, address, essential, found = code.parameters
    wave = StructView(code, WaveState, state)
    low, high = split(address)

    def consider(at: U64, start: U64, end: U64, memory: U64) -> None:
        below_start, below_end = ((U64(1) << 8 * edge.saturating_sub(at).min(4)) - 1 for edge in (start, end))
        held = below_end & ~below_start
        with code.when(held == WHOLE_DWORD, likely=True):
            code.leave(0)
        with code.when((held != 0) & (essential & ~held == 0) & ((at | memory) & 3 == 0)):
            code.store(found, memory)
            code.leave(held)

    if space is not Space.GLOBAL:
        with code.when(high == SHARED_APERTURE if space is Space.FLAT else Bool(True)):
            consider(low.to(U64), U64(0), wave.lds_asked.to(U64), wave.lds + low.to(U64))
            code.leave(0)
    with code.repeat(4) as byte, code.block() as outside:
        region = find_region(code, wave, address + byte, outside)
        consider(address, region.start, region.writable_end, address + region.to_host)
    code.leave(0)
    return code.finish()


def move_lane(code: FunctionBuilder, memory: U64, register: U64, row: int, size: int, *, writing: bool) -> None:
    """In one access of the host's, since a lane's bytes may be an atomic value that another thread shares."""
    registers = range(0, (size + 3) // 4 * row, row)
    if size <= 4 and writing:
        code.store(memory, code.load(UNSIGNED[8 * size], register))
    elif size <= 4:
        code.store(register, code.load(UNSIGNED[8 * size], memory).to(U32))
    elif writing:
        code.store_whole(memory, concatenate([code.load(U32, register + at) for at in registers]))
    else:
        dwords = code.load_whole(U32, memory, len(registers))
        for number, at in enumerate(registers):
            code.store(register + at, portion(dwords, number, 1))


@cache
def lane_by_lane(wave_size: int) -> Routine:
    """(wave, base, offsets, highs, mask, rows, space, size, writing) -> whether it faulted."""
    code = FunctionBuilder(9)
    state, base, offsets, highs, mask, rows, space, size, writing = code.parameters
    may_be_global = (space == Space.GLOBAL.value) | (space == Space.FLAT.value)
    with code.each_set_bit(mask) as lane, code.block() as moved:
        address = lane_address(code, base, offsets, highs, lane)
        with code.when(may_be_global & ((size == 2) | (size >= 8))), code.block() as in_parts:
            region = find_region(code, StructView(code, WaveState, state), address, in_parts)
            code.go_if(address + size > select(writing != 0, region.writable_end, region.end), in_parts)
            for whole, writes in product((2, 8, 16), (False, True)):
                with code.when((size == whole) & (writing == int(writes))):
                    move_lane(code, address + region.to_host, rows + lane * 4, 4 * wave_size, whole, writing=writes)
                    code.go_to(moved)
        with code.when((writing == 0) & (size < 4)):
            code.store(rows + lane * 4, U32(0))
        for kind, applies in ((U32, (address | size) & 3 == 0), (U8, (address | size) & 3 != 0)):
            step = kind.width // 8
            with code.when(applies), code.repeat(size, step) as byte, code.block() as done:
                register = rows + (byte & ~3) * wave_size + lane * 4 + (byte & 3)
                memory = code.call(locate(wave_size), state, space, address + byte, U64(step), lane, writing)
                with code.when(memory == FAULT, likely=False):
                    wave = StructView(code, WaveState, state)
                    wave.address, wave.size = wave.address - byte, size.to(U32)
                    code.leave(True)
                with code.when(writing != 0):
                    with code.when(memory != DROPPED):
                        code.store(memory, code.load(kind, register))
                    code.go_to(done)
                code.store(register, kind(0))
                with code.when(memory != DROPPED):
                    code.store(register, code.load(kind, memory))
    code.leave(False)
    return code.finish()


@cache
def load_ragged() -> Routine:
    """(wave, address, size, copy) -> whether it faulted.

    Compilers widen scalar loads, so one may stick out of its buffer. It faults only if it misses altogether.
    """
    code = FunctionBuilder(4)
    state, address, size, copy = code.parameters
    wave = StructView(code, WaveState, state)
    touched = code.variable(Bool(False))
    with code.when(size != 0), code.repeat(size) as byte, code.block() as outside:
        region = find_region(code, wave, address + byte, outside)
        code.store(copy + byte, code.load(U8, address + byte + region.to_host))
        touched.set(Bool(True))
    code.leave((~touched.get() & (size != 0) & (wave.tolerant == 0)).to(U64))
    return code.finish()


@cache
def copy_scalars(size: int) -> Routine:
    """(wave, address, copy) -> whether it faulted."""
    code = FunctionBuilder(3)
    state, address, copy = code.parameters
    wave = StructView(code, WaveState, state)
    with code.block() as ragged:
        region = find_region(code, wave, address, ragged)
        code.go_if(address + size > region.end, ragged, likely=False)
        code.store(copy, code.load(U32, address + region.to_host, size // 4))
        code.fence("acquire")
        code.leave(False)
    code.clear(copy, U64(size))
    faulted = code.call(load_ragged(), state, address, U64(size), copy)
    with code.when(faulted != 0):
        report(wave, AccessFault.READ, address, U64(size), U64(NO_LANE))
    code.leave(faulted)
    return code.finish()
