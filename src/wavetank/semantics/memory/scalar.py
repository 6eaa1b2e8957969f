"""Scalar loads."""

from functools import partial

from wavetank.isa import Instruction
from wavetank.semantics.memory.addressing import note_if_coherent
from wavetank.semantics.memory.buffers import Descriptor
from wavetank.semantics.memory.transfers import required
from wavetank.semantics.operands import read
from wavetank.semantics.registry import procedure
from wavetank.semantics.values import I32, U32, U64
from wavetank.semantics.wave import Wave


def _locate(wave: Wave, instruction: Instruction, size: int) -> tuple[U64, U32 | None]:
    """The address and, for a buffer, how many bytes from there are in range. Misaligning bits are ignored."""
    sbase, soffset = required(instruction, "sbase"), instruction.operand("soffset")
    aligned = -min(size, 4)
    offset = (wave.offset().to(U64) & aligned) + ((read(wave, soffset, U32) & aligned).to(U64) if soffset else 0)
    if not instruction.mnemonic.startswith("s_buffer"):
        return (read(wave, sbase, U64) & aligned) + offset, None
    buffer = Descriptor(wave, sbase)
    left = (buffer.stride.max(1).to(U64) * buffer.records.to(U64)).saturating_sub(offset)
    return (buffer.base & aligned) + offset, left.min(size).to(U32) & aligned


def load(wave: Wave, instruction: Instruction, *, size: int, signed: bool = False) -> None:
    note_if_coherent(wave, instruction)
    address, in_range = _locate(wave, instruction, size)
    for number, dword in enumerate(wave.load_scalar(address, size, in_range)):
        value = dword.view(I32).field(0, 8 * size).view(U32) if signed else dword
        wave.set_register(required(instruction, "dst"), value, number)


for _dwords in (1, 2, 3, 4, 8, 16):
    _older = "dword" if _dwords == 1 else f"dwordx{_dwords}"
    procedure(f"s_{{,buffer_}}load_{{{_older},b{32 * _dwords}}}")(partial(load, size=4 * _dwords))
for _type in ("u8", "i8", "u16", "i16"):
    procedure(f"s_{{,buffer_}}load_{_type}")(partial(load, size=int(_type[1:]) // 8, signed=_type[0] == "i"))
