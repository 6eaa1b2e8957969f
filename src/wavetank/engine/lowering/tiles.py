"""Copy a tile between global memory and LDS, a row at a time."""

from wavetank.engine.lowering.accesses import NO_LANE
from wavetank.engine.lowering.lookup import FAULT, locate, report
from wavetank.engine.lowering.registers import Registers
from wavetank.engine.state import AccessFault, Status
from wavetank.semantics.values import U64, select
from wavetank.semantics.wave import Space, Tile


def copy_tile(registers: Registers, tile: Tile, *, to_lds: bool) -> None:
    code, wave = registers.code, registers.state
    wave.instruction = registers.record.address
    row_size, lds_size = tile.row_size.to(U64), wave.lds_size.to(U64)
    interval = U64(1) << tile.interval_log2
    if not to_lds:
        code.fence("release")
    with code.when((tile.rows != 0) & (row_size != 0)):
        with code.when(lds_size == 0, likely=False):
            report(wave, AccessFault.NO_LDS, U64(0), row_size, U64(NO_LANE))
            code.leave(Status.BAD_ACCESS)
        for value in (tile.lds, tile.padding, interval):
            code.evaluate(value)
        with code.repeat(tile.rows.to(U64)) as number:
            start, address, existing = tile.row(number.to(type(tile.rows)))
            size, memory = existing.to(U64), code.variable(U64(0))
            with code.when(size != 0, likely=True):
                request = (U64(Space.GLOBAL.value), address, size, U64(NO_LANE), U64(not to_lds))
                memory.set(code.call(locate(registers.size), wave.at, *request))
                with code.when(memory.get() == FAULT, likely=False):
                    code.leave(Status.BAD_ACCESS)
            progress = code.variable(U64(0))
            with code.forever() as row_done:
                done = progress.get()
                offset = start + done
                until_gap = select(tile.padding != 0, interval - (offset & (interval - 1)), row_size)
                length = (row_size - done).min(until_gap)
                place = tile.lds.to(U64) + offset + (offset >> tile.interval_log2) * tile.padding.to(U64)
                in_lds, in_memory = lds_size.saturating_sub(place).min(length), size.saturating_sub(done).min(length)
                both = in_lds.min(in_memory)
                sides = [(wave.lds + place, in_lds), (memory.get() + done, in_memory)]
                (target, room), (source, _) = sides if to_lds else reversed(sides)
                with code.when(both != 0, likely=True):
                    code.copy(target, source, both)
                with code.when(room != both, likely=False):
                    code.clear(target + both, room - both)
                progress.set(done + length)
                code.go_if(done + length == row_size, row_done, likely=True)
    if to_lds:
        code.fence("acquire")
