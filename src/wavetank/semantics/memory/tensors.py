"""The tensor data mover (TDM): whole tiles between global memory and LDS, as a descriptor in SGPRs lays them out."""

from collections.abc import Sequence

from wavetank.isa import Instruction
from wavetank.semantics.lanes import lane_index
from wavetank.semantics.memory.asynchronous import arrive
from wavetank.semantics.registry import procedure
from wavetank.semantics.values import U32, U64, Bool, join, select
from wavetank.semantics.wave import Access, Space, Stop, TensorFault, Tile, Wave

_GROUP_DWORDS = (4, 8, 4, 4)
_IMAGE_TYPE = 2
_LARGEST_TILE = 1 << 24  # bytes: fifty times any LDS


def _bits(group: Sequence[U32], start: int, count: int) -> U64:
    dword = start // 32
    return join(group[dword], group[dword + 1] if dword + 1 < len(group) else U32(0)).field(start % 32, count)


def _word(group: Sequence[U32], start: int, count: int = 32) -> U32:
    return _bits(group, start, count).to(U32)


class _Descriptor:
    """Sizes and strides count elements."""

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        operands = [instruction.operand(f"group{number}") for number in range(4)]
        first, second, third, fourth = (
            [wave.register(operand, dword) if operand else U32(0) for dword in range(dwords)]
            for operand, dwords in zip(operands, _GROUP_DWORDS, strict=True)
        )
        self.count, self.reserved, self.type = first[0] & 3, first[0] & 0x3FFFFC1C, first[3] >> 30
        self.wide_indices, self.gathers = first[0].bit(30), first[0].bit(31)
        self.lds, self.address = first[1], _bits(first, 64, 57)

        self.workgroup_mask, self.element_log2 = second[0] & 0xFFFF, second[0].field(16, 2)
        self.signals, self.pads = second[0].bit(18), second[0].bit(20)
        self.iterates = second[0].bit(19)
        self.interval_log2, self.padding = second[0].field(22, 3) + 3, (second[0].field(25, 7) + 1) * 4
        self.barrier = _word(second, 32, 16) * 8

        # The last two groups hold further dimensions, or the steps of an iteration, or a list of rows.
        self.row_list = third + fourth
        has_third, has_more = ~self.gathers, ~self.gathers & ~self.iterates
        self.last_tile = _word(fourth, 80, 16)
        self.tile = [
            _word(second, 112, 16),
            _word(second, 128, 16),
            select(has_third, _word(second, 144, 16), 0),
            select(has_more, _word(third, 112, 16), 0),
            select(has_more, self.last_tile, 0),
        ]
        self.extents = [_word(second, 48), _word(second, 80), third[0], third[1], _word(fourth, 48)]
        self.strides = [_bits(second, 160, 48), _bits(second, 208, 48), _bits(third, 64, 48), _bits(fourth, 0, 48)]
        self.repeats = select(self.iterates, _word(third, 112, 16) + 1, 1)
        self.lds_step, self.global_step = third[1].to(U64), self.strides[2]

        self.row_size = self.tile[0] << self.element_log2
        self.rows_per_tile = select(self.gathers, self.tile[1], self.tile[1].max(1)).to(U64)
        for size in self.tile[2:]:
            self.rows_per_tile *= size.max(1).to(U64)

    def faults(self, wave: Wave, *, loading: bool) -> dict[TensorFault, Bool]:
        rows = self.rows_per_tile.min(_LARGEST_TILE + 1) * self.repeats.to(U64)
        return {
            TensorFault.TYPE: self.type != _IMAGE_TYPE,
            TensorFault.COUNT: self.count > 1,
            TensorFault.RESERVED: self.reserved != 0,
            TensorFault.WORKGROUP_MASK: Bool(loading) & (self.workgroup_mask != 0) & ~wave.in_cluster,
            TensorFault.GATHER_ROWS: self.gathers & (self.tile[1] > select(self.wide_indices, U32(8), 16)),
            TensorFault.ITERATE: self.iterates & (self.gathers | (self.last_tile != 0)),
            TensorFault.PADDED_ROW: Bool(loading) & self.pads & (self.row_size & 3 != 0),
            TensorFault.TILE_SIZE: rows * self.row_size.to(U64) > _LARGEST_TILE,
        }

    def _listed_row(self, number: U32) -> U32:
        dword = U32(0)
        for position, candidate in enumerate(self.row_list):
            dword = select(select(self.wide_indices, number, number >> 1) == position, candidate, dword)
        return select(self.wide_indices, dword, dword >> (number << 4) & 0xFFFF)

    def row(self, number: U32) -> tuple[U64, U64, U32]:
        repeat = number // self.rows_per_tile.to(U32)
        within = number - repeat * self.rows_per_tile.to(U32)
        elements, exists, rest = repeat.to(U64) * self.global_step, Bool(True), within
        for dimension in range(1, 5):
            size = self.tile[dimension].max(1)
            quotient = rest // size
            position, rest = rest - quotient * size, quotient
            if dimension == 1:
                position = select(self.gathers, self._listed_row(position), position)
            # Dimensions past the last one that has a tile size are not bounded.
            is_used = Bool(False)
            for later in self.tile[dimension:]:
                is_used |= later != 0
            exists &= ~is_used | (position < self.extents[dimension])
            elements += position.to(U64) * self.strides[dimension - 1]
        in_lds = repeat.to(U64) * self.lds_step + within.to(U64) * self.tile[0].to(U64)
        existing = select(exists, self.tile[0].min(self.extents[0]), 0)
        return (
            in_lds << self.element_log2,
            self.address + (elements << self.element_log2),
            existing << self.element_log2,
        )


@procedure("tensor_load_to_lds", "tensor_store_from_lds")
def move_tile(wave: Wave, instruction: Instruction) -> None:
    """EXEC is ignored. Multicast only merges the requests that each workgroup makes for itself."""
    loading = instruction.mnemonic == "tensor_load_to_lds"
    descriptor = _Descriptor(wave, instruction)
    is_active = descriptor.count != 0
    for fault, applies in descriptor.faults(wave, loading=loading).items():
        wave.stop_if(is_active & applies, Stop.TENSOR_DESCRIPTOR, U32(fault))
    rows = select(is_active, descriptor.rows_per_tile.to(U32) * descriptor.repeats, 0)
    padding = select(descriptor.pads & Bool(loading), descriptor.padding, 0)
    signals = is_active & descriptor.signals
    tile = Tile(descriptor.lds, rows, descriptor.row_size, descriptor.interval_log2, padding, descriptor.row, signals)
    wave.copy_tile(tile, to_lds=loading)
    one_lane = signals & (lane_index() == 0)
    wave.atomic(Access(Space.LDS, 8, one_lane, descriptor.barrier.to(U64), U32(0)), arrive, U32(1))
