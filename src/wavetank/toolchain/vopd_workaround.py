"""RDNA4 lets both halves of a dual instruction read one VGPR. Triton's LLVM emits that, and ours cannot assemble it."""

import re
import struct
from collections.abc import Callable

from wavetank.binary.elf import Elf
from wavetank.support.byte_range import ByteRange

_HALF = rb"v_dual_\w+[ \t]+v\d+(?:,[ \t]*(?:[sv]\d+|ttmp\d+|(?:vcc|exec)_(?:lo|hi)|m0|null|-?\d[\w.]*))+"
_PAIR = re.compile(rb"^([ \t]*)(%s)[ \t]*::[ \t]*(%s)(?=[ \t]*(?:[;\r]|//|$))" % (_HALF, _HALF), re.MULTILINE)
_SOURCE_BITS = {1: 1 << 0, 2: 1 << 9}  # the lowest of each source of the second half, in the second word
_SLOT = 16  # bytes


def _stand_in(first: bytes, second: bytes) -> tuple[bytes, int]:
    """The pair with the second half reading the next VGPR instead, and the bits in which that differs."""
    ours, theirs = ([operand.strip() for operand in half.split(b",")] for half in (first, second))
    flipped = 0
    for position, bit in _SOURCE_BITS.items():
        if (
            position < min(len(ours), len(theirs))
            and ours[position] == theirs[position]
            and re.fullmatch(rb"v\d+", ours[position])
        ):
            theirs[position], flipped = b"v%d" % (int(ours[position][1:]) ^ 1), flipped | bit
    return first + b" :: " + b", ".join(theirs), flipped


def with_shared_sources_encoded(text: bytes, assemble: Callable[[bytes], bytes]) -> bytes:
    """Each such pair becomes data, on its own line. `assemble` makes an object of a text."""
    stand_ins = {(match[2], match[3]): _stand_in(match[2], match[3]) for match in _PAIR.finditer(text)}
    shared = {pair: stand_in for pair, stand_in in stand_ins.items() if stand_in[1]}
    if not shared:
        return text
    # Each takes one slot, which ends with its size.
    slots = (b"0: %s\n1: .org 0b + %d\n.long 1b - 0b\n" % (line, _SLOT - 4) for line, _ in shared.values())
    file = Elf(ByteRange.of(assemble(b"".join(slots))))
    code = file.read(file.sections_named(".text")[0], "the code")
    data = {}
    for (pair, (_, flipped)), (*words, size) in zip(shared.items(), struct.iter_unpack("<4I", code), strict=True):
        words[1] ^= flipped
        data[pair] = b".long " + b", ".join(b"%#x" % word for word in words[: size // 4])
    return _PAIR.sub(
        lambda match: match[1] + data[match[2], match[3]] if (match[2], match[3]) in data else match[0], text
    )
