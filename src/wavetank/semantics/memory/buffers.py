"""Buffer descriptors: their addressing and their range checks."""

from wavetank.isa import Instruction, Operand
from wavetank.semantics.lanes import lane_index
from wavetank.semantics.operands import read
from wavetank.semantics.values import U32, U64, Bool, join, select, split
from wavetank.semantics.wave import SCRATCH_WINDOW, Access, Space, Wave
from wavetank.target import Feature

# How RDNA descriptors ask to be range-checked.
_CHECK_INDEX_AND_OFFSET, _CHECK_INDEX, _CHECK_NOT_EMPTY, _CHECK_RAW = range(4)


class Descriptor:
    def __init__(self, wave: Wave, operand: Operand) -> None:
        low, high, self.records, self.flags = (wave.register(operand, dword) for dword in range(4))
        self.generation = wave.target.generation
        self.base = join(low, high & 0xFFFF)
        self.stride = high.field(16, 14)
        self.adds_lane = self.flags.bit(23)
        self.index_stride_log2 = self.flags.field(21, 2) + 3
        self.check = self.flags.field(28, 2)
        if self.generation == 9:
            self.swizzled, self.element_log2 = high.bit(31), U32(2)
            self.stride |= select(self.adds_lane, self.flags.field(15, 4) << 14, 0)
        else:
            self.swizzled, self.element_log2 = high >> 30 != 0, select(high >> 30 == 3, U32(4), 2)
        if self.generation >= 12:
            self.stride <<= U32(0x5320) >> (self.flags.field(18, 2) * 4) & 0xF

    def in_range(self, index: U32, offset: U32, size: int, scalar_offset: U32, *, indexed: bool) -> Bool:
        raw = fits(offset, size, self.records.saturating_sub(scalar_offset))
        by_index = index < self.records
        if self.generation == 9:
            return select(self.stride != 0, by_index, raw) if indexed else self.adds_lane | raw
        structured = by_index & fits(offset, size, self.stride)
        last = select(self.swizzled & (self.stride != 0), structured, raw)
        rest = select(
            self.check == _CHECK_INDEX, by_index, select(self.check == _CHECK_NOT_EMPTY, self.records != 0, last)
        )
        return select(self.check == _CHECK_INDEX_AND_OFFSET, structured, rest)

    def position(self, index: U32, offset: U32) -> U32:
        """Bytes from the base."""
        group, within = index >> self.index_stride_log2, index & ((U32(1) << self.index_stride_log2) - 1)
        byte = offset & ((U32(1) << self.element_log2) - 1)
        swizzled = (
            ((group * self.stride + offset - byte) << self.index_stride_log2) + (within << self.element_log2) + byte
        )
        return select(self.swizzled, swizzled, index * self.stride + offset)


def fits(offset: U32, size: int, limit: U32) -> Bool:
    return offset < limit.saturating_sub(size - 1)


def buffer_access(wave: Wave, instruction: Instruction, size: int, *, divisible: bool) -> Access:
    resource, vaddr, soffset = (instruction.operand(role) for role in ("resource", "vaddr", "soffset"))
    assert resource
    buffer = Descriptor(wave, resource)
    indexed = bool(instruction.modifier("idxen"))
    scalar_offset = read(wave, soffset, U32) if soffset else U32(0)
    offset = wave.offset().view(U32)
    if vaddr and instruction.modifier("offen"):
        offset = wave.register(vaddr, int(indexed)) + offset
    index = (wave.register(vaddr) if vaddr and indexed else U32(0)) + select(buffer.adds_lane, lane_index(), 0)
    base = buffer.base + scalar_offset.to(U64)

    def piece(start: int, length: int) -> Access:
        lanes = wave.active & buffer.in_range(index, offset + start, length, scalar_offset, indexed=indexed)
        return Access(Space.GLOBAL, length, lanes, base, buffer.position(index, offset + start))

    in_pieces = divisible and size > 4
    general = [piece(start, 4) for start in range(0, size, 4)] if in_pieces else [piece(0, size)]
    cases: list[tuple[Bool, list[Access]]] = []
    if not wave.target.has(Feature.ARCHITECTED_SCRATCH):
        # The scalar offset counts the bytes of all lanes.
        lane_base = (split(base)[0] >> (wave.size.bit_length() - 1)).to(U64)
        is_scratch = split(buffer.base)[1] == SCRATCH_WINDOW
        cases.append((is_scratch, [Access(Space.PRIVATE, size, wave.active, lane_base, offset)]))

    # Nearly always the buffer is plain bytes, and each lane is wholly inside it or wholly outside.
    limit = buffer.records.saturating_sub(scalar_offset)
    inside = fits(offset, size, limit)
    unusual = buffer.swizzled | buffer.adds_lane | Bool(indexed)
    if buffer.generation > 9:
        unusual |= buffer.check != _CHECK_RAW
    cases.append((unusual, general))
    if in_pieces:
        cases.append((~inside & fits(offset, 4, limit) & wave.active, general))
    return Access(Space.GLOBAL, size, wave.active & inside, base, offset, unless=cases)
