"""Buffer loads and stores that name a format. Only formats of 32-bit channels, which need no conversion, can run."""

from functools import partial

from wavetank.errors import UnsupportedError
from wavetank.isa import Encoding, Instruction
from wavetank.semantics.memory.addressing import note_if_coherent, refuse_graphics, required
from wavetank.semantics.memory.buffers import BufferOperands
from wavetank.semantics.registry import procedure
from wavetank.semantics.values import F32, U32, Bool, lookup, select
from wavetank.semantics.wave import Access, Stop, Wave

_SELECT_ONE, _SELECT_FIRST_CHANNEL = 1, 4
_FORMAT_CODES = 128

# For one to four channels, the codes of the unsigned, signed and float formats.
_OLDER_CODES = [[layout | number << 4 for number in (4, 5, 7)] for layout in (4, 11, 13, 14)]
_NEWER_CODES = [[first, first + 1, first + 2] for first in (20, 48, 58, 61)]


class _Element:
    """The element that each lane points at."""

    def __init__(self, wave: Wave, instruction: Instruction) -> None:
        refuse_graphics(instruction)
        if instruction.modifier("lds"):
            raise UnsupportedError(f"{instruction.mnemonic} into LDS is not supported")
        self.operands = BufferOperands(wave, instruction, formatted=True)
        buffer, older = self.operands.buffer, wave.target.generation == 9
        if instruction.encoding is Encoding.MTBUF:
            self.code = U32(instruction.modifier("format"))
            self.selects = [U32(_SELECT_FIRST_CHANNEL + channel) for channel in range(4)]
        else:
            self.code = buffer.data_format | buffer.flags.field(12, 3) << 4 if older else buffer.data_format
            self.selects = [buffer.flags.field(3 * channel, 3) for channel in range(4)]
        channels, ones = [0] * _FORMAT_CODES, [1] * _FORMAT_CODES
        for count, codes in enumerate(_OLDER_CODES if older else _NEWER_CODES, 1):
            ones[codes[-1]] = F32(1.0).detail
            for code in codes:
                channels[code] = count
        self.channels, self.one = lookup(U32, channels, self.code), lookup(U32, ones, self.code)

    def accesses(self, wave: Wave, unsupported: Bool) -> list[Access]:
        """One for each channel. An element is in range or out of it as a whole."""
        wave.stop_if(self.operands.bound & (unsupported | (self.channels == 0)), Stop.BUFFER_FORMAT, self.code)
        lanes = self.operands.in_range(0, self.channels * 4)
        return [self.operands.access(4 * channel, 4, lanes & (self.channels > channel)) for channel in range(4)]


def load(wave: Wave, instruction: Instruction, *, count: int) -> None:
    note_if_coherent(wave, instruction)
    element = _Element(wave, instruction)
    channels = [wave.load(access)[0] for access in element.accesses(wave, unsupported=Bool(False))]
    for number, wanted in enumerate(element.selects[:count]):
        value = select((wanted == _SELECT_ONE) & element.operands.bound, element.one, 0)
        for code, channel in enumerate(channels, _SELECT_FIRST_CHANNEL):
            value = select(wanted == code, channel, value)
        wave.set_register(required(instruction, "dst"), value, number)


def store(wave: Wave, instruction: Instruction, *, count: int) -> None:
    """The registers must supply every channel, in order."""
    element = _Element(wave, instruction)
    unsupported = element.channels > count
    for channel, wanted in enumerate(element.selects):
        unsupported |= (element.channels > channel) & (wanted != _SELECT_FIRST_CHANNEL + channel)
    for number, access in enumerate(element.accesses(wave, unsupported)[:count]):
        wave.store(access, [wave.register(required(instruction, "data"), number)])


for _count in (1, 2, 3, 4):
    procedure(f"{{,t}}buffer_load_format_{'xyzw'[:_count]}")(partial(load, count=_count))
    procedure(f"{{,t}}buffer_store_format_{'xyzw'[:_count]}")(partial(store, count=_count))
