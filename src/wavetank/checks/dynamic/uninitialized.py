"""Uses of undefined values. The engine follows those values, and reports each use as an event."""

from wavetank.checks.dynamic.messages import SPACES, Wording, Words, problem
from wavetank.checks.dynamic.state import is_first_time
from wavetank.engine.events import format
from wavetank.engine.events.format import Use
from wavetank.engine.state import ACCUMULATOR_ROW, SCALAR_REGISTERS
from wavetank.isa import File, Operand
from wavetank.isa.register_sets import SCC_MASK, operand_mask, register_names
from wavetank.observers.numba_support import Array, Record, inline_jit
from wavetank.semantics.wave import Space
from wavetank.target import Feature

_USES = {
    Use.STORE: "is stored to global memory",
    Use.ADDRESS: "is used as an address",
    Use.BRANCH: "decides a branch",
    Use.EXEC: "decides which lanes access memory",
}


def _source_name(wording: Wording, source: int) -> str:
    if source >= format.MEMORY_SOURCE:
        return SPACES[Space(source - format.MEMORY_SOURCE)]
    if source < format.FIRST_ROW_SOURCE:
        return register_names(1 << source if source < SCALAR_REGISTERS else SCC_MASK)
    row = source - format.FIRST_ROW_SOURCE
    if row >= ACCUMULATOR_ROW and wording.target.has(Feature.ACCUMULATORS):
        return register_names(operand_mask(Operand("", File.ACCUMULATOR, row - ACCUMULATOR_ROW)))
    return register_names(operand_mask(Operand("", File.VECTOR, row)))


def _undefined_use(wording: Wording, site: int, fault: Record) -> Words:
    read_at, source = divmod(int(fault["address"]), 1 << format.ORIGIN_SHIFT)
    use, lanes = _USES[Use(fault["size"])], int(fault["detail"])
    lane = (lanes & -lanes).bit_length() - 1
    if source == format.PAST_THE_END_SOURCE:
        message = f"a value that a scalar load took from outside its buffer {use}"
        return Words("out-of-bounds", message, "load only what the buffer holds", read_at - 1, lane)
    name = _source_name(wording, source)
    fix = f"write {name} before {wording.address(read_at - 1)}, or mask the value off"
    return Words("uninitialized", f"a value from unwritten {name} {use}", fix, read_at - 1, lane)


UNDEFINED_USE = problem(_undefined_use)


@inline_jit
def note_use(wave: Record, event: Record, faults: Array) -> None:
    fault = faults[UNDEFINED_USE]
    if is_first_time(fault, event, wave.time):
        fault.address, fault.detail = event.address, event.lanes
