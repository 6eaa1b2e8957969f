"""Which bytes a vector memory instruction touches."""

from wavetank.errors import UnsupportedError
from wavetank.isa import NULL, Encoding, Instruction, Operand
from wavetank.semantics.lanes import lane_index
from wavetank.semantics.memory.buffers import buffer_access
from wavetank.semantics.operands import M0, read
from wavetank.semantics.values import U32, U64
from wavetank.semantics.wave import Access, Space, Wave

_COHERENCE_BITS = ("glc", "sc0", "sc1", "scope")


def required(instruction: Instruction, role: str) -> Operand:
    operand = instruction.operand(role)
    assert operand, f"{instruction.mnemonic} has no {role}"
    return operand


def refuse_graphics(instruction: Instruction) -> None:
    for modifier in ("gds", "tfe"):
        if instruction.modifier(modifier):
            raise UnsupportedError(f"{instruction.mnemonic} with {modifier} is for graphics")


def access_of(wave: Wave, instruction: Instruction, size: int, *, divisible: bool = True) -> Access:
    """Unless it is `divisible`, a buffer access is in range or out of it as a whole."""
    refuse_graphics(instruction)
    if instruction.encoding is Encoding.MUBUF:
        return buffer_access(wave, instruction, size, divisible=divisible)
    offset, vaddr, saddr = wave.offset().to(U64), instruction.operand("vaddr"), instruction.operand("saddr")
    if saddr and saddr.index == NULL:
        saddr = None
    offsets = read(wave, vaddr, U32) if vaddr else U32(0)
    if "addtid" in instruction.mnemonic:
        offsets = lane_index() * 4
    if instruction.encoding is Encoding.DS:
        start = U32(0) if vaddr else read(wave, M0, U32) & 0xFFFF
        return Access(Space.LDS, size, wave.active, offset + start.to(U64), offsets)
    if instruction.encoding is Encoding.SCRATCH:
        start = read(wave, saddr, U32) if saddr else U32(0)
        return Access(Space.PRIVATE, size, wave.active, offset + start.to(U64), offsets)
    if saddr:
        return Access(Space.GLOBAL, size, wave.active, read(wave, saddr, U64) + offset, offsets)
    space = Space.FLAT if instruction.encoding is Encoding.FLAT else Space.GLOBAL
    return Access(space, size, wave.active, offset, offsets, wave.register(vaddr, 1) if vaddr else U32(0))


def paired_accesses(wave: Wave, instruction: Instruction, size: int) -> list[Access]:
    """The two accesses of an LDS instruction with two offsets."""
    whole = access_of(wave, instruction, size)
    unit = size * (64 if "st64" in instruction.mnemonic or "stride64" in instruction.mnemonic else 1)
    bases = (wave.offset(name).to(U64) * unit for name in ("offset0", "offset1"))
    return [Access(Space.LDS, size, whole.lanes, base, whole.offsets) for base in bases]


def note_if_coherent(wave: Wave, instruction: Instruction) -> None:
    """A load that bypasses caches is how a kernel waits for a flag."""
    if any(map(instruction.modifier, _COHERENCE_BITS)):
        wave.note_polling()
