"""Moving values between lanes, between register files, and between registers that M0 picks."""

from wavetank.errors import UnsupportedError
from wavetank.isa import Instruction, Operand
from wavetank.semantics.lanes import lane_index, pull, push, rearrange
from wavetank.semantics.operands import M0, read, write
from wavetank.semantics.registry import no_effect, procedure
from wavetank.semantics.scalar.frame import suffix_kind
from wavetank.semantics.values import U16, U32, Bool, select, split
from wavetank.semantics.vector import frame
from wavetank.semantics.vector.parts import replace_part
from wavetank.semantics.wave import Wave
from wavetank.target import Feature

IS_SHUFFLE = "is_shuffle"  # a modifier that no encoding has: the engine adds it to v_readlane_b32
_FETCH_INACTIVE, _ZERO_IF_INACTIVE = 1, 2  # in the op_sel of a v_permlane
_QUAD_SWIZZLES, _ROTATIONS, _FFT_SWIZZLES = 0x8000, 0xC000, 0xE000  # the first offset of each kind

no_effect("v_{nop,pipeflush,clrexcp}")


def _refuse_extras(wave: Wave, instruction: Instruction) -> None:
    for name in ("dpp", "dpp8", "sdwa", "gds"):
        if instruction.modifier(name):
            raise UnsupportedError(f"{instruction.mnemonic} with {name} is not supported")
    if wave.mode.indexed_slots and instruction.mnemonic.startswith("v_"):
        raise UnsupportedError(f"{instruction.mnemonic} is not supported while s_set_gpr_idx_on is in force")


def _every_lane(wave: Wave, operand: Operand) -> U32:
    return read(wave, operand, U32, inactive_too=True)


def _shuffled(wave: Wave, offered: U32, lane: U32) -> U32:
    """What each lane takes from the one that it names. Source languages promise nothing if that one is inactive."""
    value = pull(offered, lane)
    if wave.active.known is not None:
        return value
    low, high = split(wave.exec) if wave.size == 64 else [wave.exec.view(U32)] * 2
    return wave.from_inactive_lanes(value, ~select(lane.bit(5), high, low).bit(lane))


@procedure("v_readlane_b32")
def read_lane(wave: Wave, instruction: Instruction) -> None:
    _refuse_extras(wave, instruction)
    source, lane = instruction.sources
    every, number = _every_lane(wave, source), read(wave, lane, U32)
    value = _shuffled(wave, every, number) if instruction.modifier(IS_SHUFFLE) else pull(every, number)
    write(wave, instruction.destinations[0], value)


@procedure("v_readfirstlane_b32")
def read_first_lane(wave: Wave, instruction: Instruction) -> None:
    """With no lane active the count is the wave's size, which wraps to lane 0 as the hardware wants."""
    _refuse_extras(wave, instruction)
    first = wave.exec.trailing_zeros().to(U32)
    write(wave, instruction.destinations[0], pull(_every_lane(wave, instruction.sources[0]), first))


@procedure("v_writelane_b32")
def write_lane(wave: Wave, instruction: Instruction) -> None:
    _refuse_extras(wave, instruction)
    value, lane = (read(wave, source, U32) for source in instruction.sources)
    write(wave, instruction.destinations[0], value, lanes=lane_index() == lane & (wave.size - 1))


@frame.instruction("v_mbcnt_lo_u32_b32")
def count_lower_lanes_below(mask: U32, addend: U32) -> U32:
    lane = lane_index()
    return (mask & select(lane < 32, (U32(1) << lane) - 1, -1)).count_ones() + addend


@frame.instruction("v_mbcnt_hi_u32_b32")
def count_upper_lanes_below(mask: U32, addend: U32) -> U32:
    lane = lane_index()
    return (mask & select(lane >= 32, (U32(1) << lane) - 1, 0)).count_ones() + addend


@procedure("v_accvgpr_{read,write,mov}_b32")
def move_between_files(wave: Wave, instruction: Instruction) -> None:
    _refuse_extras(wave, instruction)
    write(wave, instruction.destinations[0], read(wave, instruction.sources[0], U32))


def _separate_indices(wave: Wave) -> tuple[U32, U32]:
    """The source's index and the destination's, where M0 holds both."""
    both = read(wave, M0, U32)
    return both.field(0, 10), both.field(16, 10)


@procedure("v_movrel{s,d,sd,sd_2}_b32", "s_movrel{s,d}_b{32,64}", "s_movrelsd_2_b32")
def move_indexed(wave: Wave, instruction: Instruction) -> None:
    _refuse_extras(wave, instruction)
    m0 = read(wave, M0, U32)
    by_form = {"s": (m0, None), "d": (None, m0), "sd": (m0, m0), "sd_2": _separate_indices(wave)}
    source_index, destination_index = by_form[instruction.mnemonic[len("v_movrel") : -len("_b32")]]
    value = read(wave, instruction.sources[0], suffix_kind(instruction), index=source_index)
    write(wave, instruction.destinations[0], value, index=destination_index)


@procedure("v_swap{,rel}_b32")
def swap(wave: Wave, instruction: Instruction) -> None:
    _refuse_extras(wave, instruction)
    source, destination = instruction.sources[0], instruction.destinations[0]
    source_index, destination_index = _separate_indices(wave) if "rel" in instruction.mnemonic else (None, None)
    arriving, leaving = wave.register(source, index=source_index), wave.register(destination, index=destination_index)
    write(wave, destination, arriving, index=destination_index)
    write(wave, source, leaving, index=source_index)


def _is_one_register(wave: Wave, first: Operand, second: Operand) -> Bool:
    return wave.field(first) == wave.field(second)


@procedure("v_swap_b16")
def swap_halves(wave: Wave, instruction: Instruction) -> None:
    source, destination = instruction.sources[0], instruction.destinations[0]
    arriving, leaving = read(wave, source, U16), read(wave, destination, U16)
    first_result = replace_part(wave.register(destination), 16 * destination.high, arriving)
    rest = select(_is_one_register(wave, source, destination), first_result, wave.register(source))
    write(wave, destination, first_result)
    write(wave, source, replace_part(rest, 16 * source.high, leaving))


def _gather_from_row(wave: Wave, instruction: Instruction, position: U32) -> None:
    """Each lane takes a value from its own row of 16 lanes or, in the x16 forms, from the row paired with it."""
    row = lane_index() & ~15
    lane = (row ^ 16 if "x16" in instruction.mnemonic else row) | (position & 15)
    source, options = instruction.sources[0], instruction.modifier("op_sel")
    written: Bool | None = None
    if options & _FETCH_INACTIVE:
        value = pull(_every_lane(wave, source), lane)
    elif options & _ZERO_IF_INACTIVE:
        value = pull(_active_or_zero(wave, source), lane)
    else:
        value = pull(wave.register(source), lane)
        if wave.active.known is None:
            written = wave.active & (pull(wave.active.to(U32), lane) != 0)
    write(wave, instruction.destinations[0], value, lanes=written)


def _active_or_zero(wave: Wave, operand: Operand) -> U32:
    return select(wave.active, wave.register(operand), 0)


@procedure("v_permlane{,x}16_b32")
def permute_rows_alike(wave: Wave, instruction: Instruction) -> None:
    first_eight, last_eight = (read(wave, source, U32) for source in instruction.sources[1:])
    lane = lane_index()
    _gather_from_row(wave, instruction, select(lane.bit(3), last_eight, first_eight) >> (lane << 2))


@procedure("v_permlane{,x}16_var_b32")
def permute_rows_freely(wave: Wave, instruction: Instruction) -> None:
    _gather_from_row(wave, instruction, read(wave, instruction.sources[1], U32))


@procedure("v_permlane_{bcast,up,down,xor}_b32")
def shuffle_in_groups(wave: Wave, instruction: Instruction) -> None:
    """A lane whose source would lie past its group's end, or before its start in a shift, keeps its own value."""
    amount, width = (read(wave, source, U32) for source in instruction.sources[1:])
    lane = lane_index()
    position, first = lane & (width - 1), lane & -width
    source_lane = {
        "v_permlane_bcast_b32": first | (amount & (width - 1)),
        "v_permlane_up_b32": select(amount <= position, lane - amount, lane),
        "v_permlane_down_b32": select(amount < width - position, lane + amount, lane),
        "v_permlane_xor_b32": select((lane ^ amount) < (first + width).min(wave.size), lane ^ amount, lane),
    }[instruction.mnemonic]
    write(wave, instruction.destinations[0], _shuffled(wave, _every_lane(wave, instruction.sources[0]), source_lane))


@frame.instruction("v_permlane_idx_gen_b32")
def address_in_group(position: U32, width: U32) -> U32:
    return ((lane_index() & -width) + (position & 63 & (width - 1))) << 2


def _from_partner(wave: Wave, value: U32, distance: int) -> U32:
    pattern = [lane ^ distance for lane in range(2 * distance)]
    return wave.from_inactive_lanes(rearrange(value, pattern), ~rearrange(wave.active, pattern))


@procedure("v_permlane64_b32")
def exchange_wave_halves(wave: Wave, instruction: Instruction) -> None:
    if wave.size == 64:
        write(wave, instruction.destinations[0], _from_partner(wave, _every_lane(wave, instruction.sources[0]), 32))


@procedure("v_permlane{16,32}_swap_b32")
def swap_rows(wave: Wave, instruction: Instruction) -> None:
    """In each pair of rows, the destination's second row is swapped with the source's first."""
    _refuse_extras(wave, instruction)
    row_size = 16 if "lane16" in instruction.mnemonic else 32
    source, destination = instruction.sources[0], instruction.destinations[0]
    arriving, leaving = _every_lane(wave, source), _every_lane(wave, destination)
    in_second_row = lane_index() & row_size != 0
    first_result = select(in_second_row, _from_partner(wave, arriving, row_size), leaving)
    rest = select(_is_one_register(wave, source, destination), first_result, arriving)
    write(wave, destination, first_result)
    write(wave, source, select(in_second_row, rest, _from_partner(wave, leaving, row_size)))


def _swizzled_lane(offset: U32) -> U32:
    """The source lane, in the low five bits."""
    lane, mask, middle = lane_index() & 31, offset & 31, offset.field(5, 5)
    by_masks = ((lane & mask) | middle) ^ offset.field(10, 5)
    in_quad = (lane & ~3) | ((offset >> ((lane & 3) << 1)) & 3)
    rotated = (lane & mask) | ((lane + select(offset.bit(10), -middle, middle)) & ~mask)
    for_fft = (lane & mask) | (lane.reverse_bits() >> 27 >> mask.count_ones())
    special = select(offset < _FFT_SWIZZLES, rotated, for_fft)
    return select(offset < _QUAD_SWIZZLES, by_masks, select(offset < _ROTATIONS, in_quad, special))


def _within_half(lane: U32) -> U32:
    return (lane & 31) | (lane_index() & 32)


@procedure("ds_swizzle_b32")
def swizzle(wave: Wave, instruction: Instruction) -> None:
    _refuse_extras(wave, instruction)
    lane = _within_half(_swizzled_lane(wave.offset().view(U32)))
    write(wave, instruction.destinations[0], _shuffled(wave, _active_or_zero(wave, instruction.sources[0]), lane))


def _addressed_lane(wave: Wave, instruction: Instruction) -> U32:
    lane = (wave.register(instruction.sources[0]) + wave.offset().view(U32)) >> 2
    if wave.size == 64 and wave.target.has(Feature.HALF_WAVE_PERMUTE):
        return _within_half(lane)
    return lane & (wave.size - 1)


@procedure("ds_bpermute{,_fi}_b32")
def pull_from_lanes(wave: Wave, instruction: Instruction) -> None:
    source, lane = instruction.sources[1], _addressed_lane(wave, instruction)
    if "_fi_" in instruction.mnemonic:
        value = pull(_every_lane(wave, source), lane)
    else:
        value = _shuffled(wave, _active_or_zero(wave, source), lane)
    write(wave, instruction.destinations[0], value)


@procedure("ds_permute_b32")
def push_to_lanes(wave: Wave, instruction: Instruction) -> None:
    """A lane to which nothing is sent gets zero. If some lanes are inactive, one of them may have been its sender."""
    lane = _addressed_lane(wave, instruction)
    value = push(wave.register(instruction.sources[1]), lane, wave.active)
    lacks_sender = (push(U32(1), lane, wave.active) == 0) & (wave.exec != -1)
    write(wave, instruction.destinations[0], wave.from_inactive_lanes(value, lacks_sender))
