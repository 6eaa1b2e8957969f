"""VGPRs above 255 in source text. An encoding holds only a number's low byte, and the assembler takes no more."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from wavetank.asm.text.splitter import is_number
from wavetank.isa import File, Instruction, Operand, families
from wavetank.isa.vgpr_msb import BANK_SIZE

PROBE = ".Lwavetank.vgpr"  # a symbol that is set to each VGPR's number in turn, so that the listing shows them
_VGPR = re.compile(r"(?<![\w.$\\])v(?:0*([0-9]{1,9})\b(\.[lh])?|\[([^\[\]:]+)(?::([^\[\]]+))?\](\.[lh])?)")


def _literal_numbers(code: str) -> list[int] | None:
    firsts = [(match[1] or match[3]).strip() for match in _VGPR.finditer(code)]
    return list(map(int, firsts)) if all(map(is_number, firsts)) else None


def probed(code: str) -> list[str]:
    """Lines that reveal the VGPRs' full numbers, and then the instruction with their low bytes."""
    numbers = _literal_numbers(code)
    if numbers is not None and max(numbers, default=0) < BANK_SIZE:
        return [code]

    def low(match: re.Match[str]) -> str:
        first = match[1] or match[3]
        start = f"({first})%{BANK_SIZE}"
        return f"v[{start}:{start}+({match[4]})-({first})]" if match[4] else f"v[{start}]{match[2] or match[5] or ''}"

    return [*(f".set {PROBE}, {match[1] or match[3]}" for match in _VGPR.finditer(code)), _VGPR.sub(low, code)]


def lowered(text: str, code: str, numbers: Sequence[int]) -> str:
    """The text as the assembler takes it. Symbols stay, and a plain number is kept in a comment as LLVM keeps it."""
    for match, number in reversed(list(zip(_VGPR.finditer(code), numbers, strict=True))):
        if base := number - number % BANK_SIZE:
            bounds = [bound.strip() for bound in (match[1], match[3], match[4]) if bound]
            half = match[2] or match[5] or ""
            if all(map(is_number, bounds)):
                inside = ":".join(str(int(bound) - base) for bound in bounds)
                name = (f"v{inside}" if match[1] else f"v[{inside}]") + f"{half} /*{match[0]}*/"
            else:
                terms = (bound if re.fullmatch(r"[\w.$+* -]+", bound) else f"({bound})" for bound in bounds)
                name = f"v[{':'.join(f'{term}-{base}' for term in terms)}]{half}"
            text = text[: match.start()] + name + text[match.end() :]
    return text


def vgpr_operands(instruction: Instruction) -> Iterator[Operand]:
    """In the order of the text."""
    for half in filter(None, (instruction, instruction.dual)):
        shown = () if half.mnemonic in families.BUFFER_ATOMIC else half.destinations
        yield from (operand for operand in shown + half.sources if operand.file is File.VECTOR)


@lru_cache(maxsize=1 << 14)
def _at(operand: Operand, index: int) -> Operand:
    return replace(operand, index=index)


def widened(instruction: Instruction, numbers: Sequence[int]) -> Instruction:
    """Give its VGPRs these numbers, which are in the order of the text."""
    remaining = iter(numbers)

    def renumbered(operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        return tuple(_at(each, next(remaining)) if each.file is File.VECTOR else each for each in operands)

    def half(old: Instruction) -> Instruction:
        if old.mnemonic in families.BUFFER_ATOMIC:
            sources = renumbered(old.sources)
            results = tuple(replace(each, index=sources[0].index) for each in old.destinations)
            return replace(old, destinations=results, sources=sources)
        return replace(old, destinations=renumbered(old.destinations), sources=renumbered(old.sources))

    first = half(instruction)
    return replace(first, dual=half(first.dual)) if first.dual else first


def raised(spelling: str, instruction: Instruction) -> str:
    """LLVM's spelling with the instruction's full VGPR numbers; empty if that changes nothing."""
    is_wide = any(operand.index >= BANK_SIZE for operand in vgpr_operands(instruction))
    return respelled(spelling, instruction) if is_wide else ""


def respelled(spelling: str, instruction: Instruction) -> str:
    remaining = vgpr_operands(instruction)

    def name(match: re.Match[str]) -> str:
        first = (operand := next(remaining)).index
        return f"v{first}{match[2] or ''}" if match[1] else f"v[{first}:{first + operand.dwords - 1}]"

    return _VGPR.sub(name, spelling)
