"""Which bytes a vector memory instruction touches."""

from wavetank.errors import UnsupportedError
from wavetank.isa import NULL, Encoding, Instruction, Operand
from wavetank.isa.cache_policy import Scope, cache_policy
from wavetank.semantics.lanes import lane_index
from wavetank.semantics.memory.buffers import buffer_access
from wavetank.semantics.memory.large_buffers import large_buffer_access
from wavetank.semantics.operands import M0, flat_scratch_window, read
from wavetank.semantics.values import I32, U32, U64, select, split
from wavetank.semantics.wave import PRIVATE_APERTURE, Access, Space, Wave
from wavetank.target import BufferDescriptor, Feature

STARTS_SWAP_LOOP = "starts_swap_loop"  # a modifier that no encoding has: the engine adds it to loads
_SIGN = 1 << 31
_SCRATCH_LANE_SHIFT = 20  # in the upper dword of a flat address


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
        describe = large_buffer_access if wave.target.buffer_descriptor is BufferDescriptor.GFX1250 else buffer_access
        return describe(wave, instruction, size, divisible=divisible)
    offset, vaddr, saddr = wave.offset().to(U64), instruction.operand("vaddr"), instruction.operand("saddr")
    if saddr and saddr.index == NULL:
        saddr = None
    offsets = read(wave, vaddr, U32) if vaddr else U32(0)
    scale = size if instruction.modifier("scale_offset") else 1
    if "addtid" in instruction.mnemonic:
        offsets, scale = lane_index() * 4, 1
    if instruction.encoding is Encoding.DS:
        m0_bits = 20 if wave.target.has(Feature.WIDE_LDS_BASE) else 16
        start = U32(0) if vaddr else read(wave, M0, U32).field(0, m0_bits)
        return Access(Space.LDS, size, wave.active, offset + start.to(U64), offsets)
    if instruction.encoding is Encoding.SCRATCH:
        start = read(wave, saddr, U32) if saddr else U32(0)
        return Access(Space.PRIVATE, size, wave.active, offset + start.to(U64), offsets * scale)
    if instruction.encoding is Encoding.FLAT and wave.target.has(Feature.GLOBAL_SCRATCH):
        start64 = read(wave, saddr or required(instruction, "vaddr"), U64) + offset
        return _flat_access(wave, size, start64 + offsets.view(I32).to(U64) * scale if saddr else start64)
    if saddr and wave.target.has(Feature.SIGNED_LANE_OFFSETS):
        return _signed_access(wave, size, read(wave, saddr, U64) + offset, offsets, scale)
    if saddr:
        return Access(Space.GLOBAL, size, wave.active, read(wave, saddr, U64) + offset, offsets)
    space = Space.FLAT if instruction.encoding is Encoding.FLAT else Space.GLOBAL
    return Access(space, size, wave.active, offset, offsets, wave.register(vaddr, 1) if vaddr else U32(0))


def _signed_access(wave: Wave, size: int, base: U64, offsets: U32, scale: int) -> Access:
    if scale == 1:
        return Access(Space.GLOBAL, size, wave.active, base - _SIGN, offsets ^ _SIGN)
    far = Access(Space.GLOBAL, size, wave.active, base, *split(offsets.view(I32).to(U64) * scale))
    is_far = wave.active & (offsets >= (1 << 32) // scale)
    return Access(Space.GLOBAL, size, wave.active, base, offsets * scale, unless=[(is_far, [far])])


def _flat_access(wave: Wave, size: int, address: U64) -> Access:
    """A flat address of scratch names a wave and a lane. Only the lane's own is mapped, so any other faults."""
    low, high = split(address)
    is_own_scratch = high == flat_scratch_window(wave) + (lane_index() << _SCRATCH_LANE_SHIFT)
    return Access(Space.FLAT, size, wave.active, U64(0), low, select(is_own_scratch, U32(PRIVATE_APERTURE), high))


def paired_accesses(wave: Wave, instruction: Instruction, size: int) -> list[Access]:
    """The two accesses of an LDS instruction with two offsets."""
    whole = access_of(wave, instruction, size)
    unit = size * (64 if "st64" in instruction.mnemonic or "stride64" in instruction.mnemonic else 1)
    bases = (wave.offset(name).to(U64) * unit for name in ("offset0", "offset1"))
    return [Access(Space.LDS, size, whole.lanes, base, whole.offsets) for base in bases]


def note_if_coherent(wave: Wave, instruction: Instruction) -> None:
    """A load that bypasses caches is how a kernel waits for a flag.

    A wait puts such a load after the wave's stores, as Dekker's lock needs, but even an x86 host lets it pass them.
    """
    policy = cache_policy(instruction, wave.target)
    if policy.scope is not Scope.CU:
        wave.note_polling(fenced=policy.is_coherent and policy.scope >= Scope.DEVICE)
