"""Buffer descriptors with a 45-bit size. Their sizes count bytes, and their offsets do not wrap at 32 bits."""

from wavetank.isa import Instruction, Operand
from wavetank.semantics.memory.buffers import scaled_stride
from wavetank.semantics.operands import read
from wavetank.semantics.values import U32, U64, Bool, join, select, split
from wavetank.semantics.wave import Access, Clipping, Space, Wave

_OFFSET_MASK = (1 << 45) - 1
# A swizzled buffer interleaves elements of 16 bytes from 32 records.
_ELEMENT, _GROUP = 16, 32


class LargeDescriptor:
    def __init__(self, wave: Wave, operand: Operand) -> None:
        low, high, size, flags = (wave.register(operand, dword) for dword in range(4))
        self.base = join(low, high.field(0, 25))
        self.records = join(size, flags.field(0, 6)) << 7 | (high >> 25).to(U64)
        self.unscaled_stride = flags.field(12, 14)
        self.stride = scaled_stride(self.unscaled_stride, flags.field(26, 2)).to(U64)
        self.swizzled, self.checks_stride, self.is_buffer = flags.bit(28), flags.bit(29), flags >> 30 == 0


def large_buffer_access(wave: Wave, instruction: Instruction, size: int, *, divisible: bool) -> Access:
    resource, vaddr, soffset = (instruction.operand(role) for role in ("resource", "vaddr", "soffset"))
    assert resource
    buffer, indexed = LargeDescriptor(wave, resource), bool(instruction.modifier("idxen"))
    index = (wave.register(vaddr) if vaddr and indexed else U32(0)).to(U64)
    lane_offset = wave.register(vaddr, int(indexed)) if vaddr and instruction.modifier("offen") else U32(0)
    shared_offset = wave.offset().to(U64) + (read(wave, soffset, U32).to(U64) if soffset else 0)
    piece = 4 if divisible and size > 4 else size

    def any_piece(start: int) -> Access:
        offset = lane_offset.to(U64) + shared_offset & _OFFSET_MASK
        linear = (index * buffer.stride + offset & _OFFSET_MASK) + start
        byte, within_group = offset & (_ELEMENT - 1), index & (_GROUP - 1)
        interleaved = (index - within_group) * buffer.stride + (offset - byte) * _GROUP + within_group * _ELEMENT + byte
        fits = (linear + piece <= buffer.records) & (~buffer.checks_stride | (offset + start + piece <= buffer.stride))
        lanes = wave.active & buffer.is_buffer & (buffer.swizzled | fits)
        position = select(buffer.swizzled, interleaved + start, linear)
        return Access(Space.GLOBAL, piece, lanes, buffer.base, *split(position))

    def fits_plainly(count: int) -> Bool:
        remaining = buffer.records.saturating_sub(shared_offset)
        return (remaining >= count) & (lane_offset <= (remaining - count).min(0xFFFFFFFF).to(U32))

    # Nearly always the buffer is plain bytes, and each lane is wholly inside it or wholly outside.
    inside = fits_plainly(size)
    unusual = buffer.swizzled | buffer.checks_stride | ~buffer.is_buffer | (wave.offset() < 0) | Bool(indexed)
    clipping = Clipping(wave.active & ~inside & ~unusual, buffer.base, buffer.records, lane_offset, shared_offset)
    if piece < size:
        unusual |= ~inside & fits_plainly(piece) & wave.active
    cases = [(unusual, [any_piece(start) for start in range(0, size, piece)])]
    base = buffer.base + shared_offset
    return Access(Space.GLOBAL, size, wave.active & inside, base, lane_offset, unless=cases, clipping=clipping)
