"""Source text to statements."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from wavetank.asm.text import high_vgprs
from wavetank.asm.text.llvm_listing import UNKNOWN, AsmSetting, error_at, listings
from wavetank.asm.text.raw_words import SECTION, directive
from wavetank.asm.text.splitter import LABELS, Piece, first_word
from wavetank.asm.text.statement import (
    NO_TOKENS,
    TOKENS_COMMENT,
    Expansion,
    LineKind,
    Statement,
    Tokens,
    tokens_comment,
)
from wavetank.isa import Encoding, Instruction, decode, families
from wavetank.isa.vgpr_msb import BANK_SIZE
from wavetank.target import Target

_ENCODING = "; encoding: ["
_MNEMONIC = re.compile(r"\t[a-z]")
_FIXUP = re.compile(r";\s+fixup A - offset: \d+, value: (.*), kind: ")
_TOKEN_LIST = re.compile(r"\s*\d{1,9}(\s*,\s*\d{1,9})*\s*", re.ASCII)
_NOTES = ("", ".loc")


@lru_cache(maxsize=1 << 16)
def _decoded(encoding: str, target: Target, wave_size: int) -> Instruction:
    """Bytes that wait on a fixup are listed as A."""
    code = bytes(int(byte, 16) if byte.startswith("0x") else 0 for byte in encoding.split(","))
    instruction = decode(code, 0, 0, target, wave_size)
    return instruction if instruction.code == code else Instruction(0, code, ".long", Encoding.UNKNOWN)


def _as_instruction(code: str, words: Sequence[str]) -> str:
    """The line that would list a dual instruction which reached the assembler as data."""
    return f"\t{code.strip()} {_ENCODING}{','.join(map(hex, directive(code, 0, words).instruction.code))}]"


def read_statements(
    pieces: Sequence[Piece], setting: AsmSetting, probes: Counter[str] | None = None
) -> list[Statement]:
    listed, reader = listings(pieces, setting, Counter() if probes is None else probes), _Reader(setting)
    return [each for position, piece in enumerate(pieces) for each in reader.read(piece, listed.get(position, ()))]


class _Reader:
    def __init__(self, setting: AsmSetting) -> None:
        self._name, self._target, self._wave_size = setting.name, setting.target, setting.wave_size
        self._widened: dict[tuple[object, ...], tuple[Instruction, str]] = {}

    def read(self, piece: Piece, listing: Sequence[str]) -> list[Statement]:
        word = first_word(piece.code)
        if word in families.DUAL and "::" in piece.code and listing and listing[0].startswith("\t.long"):
            listing = [_as_instruction(piece.code, listing)]
        found = list(self._listed(piece, listing)) if listing and word != ".amdgpu_metadata" else []
        layout = {statement.spelling for statement, _ in found} - {""}
        fills_sections = SECTION in layout and len(layout) > 1  # each part then has an address of its own
        if all(statement.kind is LineKind.DIRECTIVE for statement, _ in found) and not fills_sections:
            if word in _NOTES and not LABELS.match(piece.code):
                return [Statement(LineKind.NOTE, piece.text, piece.line)]
            return [directive(piece.text, piece.line, (statement.text for statement, _ in found))]
        last, numbers = found[-1]
        is_plain = last.kind is LineKind.INSTRUCTION and (last.is_opaque or last.spelling.startswith(word[:2]))
        if len(found) == 1 and (is_plain or not word):
            self._respell(last, piece.text, piece.code, numbers)
            return [last]
        labels = LABELS.match(piece.code)
        if labels and is_plain and sum(statement.kind is not LineKind.LABEL for statement, _ in found) == 1:
            self._respell(last, "\t" + piece.text[labels.end() :], "\t" + piece.code[labels.end() :], numbers)
            for (label, _), name in zip(found[:-1], labels[0].split(":"), strict=False):
                label.text = f"{name.strip()}:"
        group = Expansion(piece.text, [statement for statement, _ in found])
        for statement in group.members:
            statement.group = group
        return group.members

    @staticmethod
    def _respell(statement: Statement, text: str, code: str, numbers: list[int]) -> None:
        """Give it the user's own text, unless that is a macro call which hides the registers to rewrite."""
        if not statement.wide_text:
            statement.text = text
        elif statement.spelling.startswith(first_word(code)):
            statement.text, statement.wide_text = high_vgprs.lowered(text, code, numbers), text
        else:
            statement.wide_text = text

    def _listed(self, piece: Piece, listing: Sequence[str]) -> Iterator[tuple[Statement, list[int]]]:
        """Each statement in LLVM's spelling, with the VGPR numbers that were probed for it."""
        numbers: list[int] = []
        begun = ""  # an included file's comments come before the encoding, and can push it to a later line
        for position, line in enumerate(listing):
            if begun or _MNEMONIC.match(line):
                before, is_complete, encoding = (begun := begun + line).rpartition(_ENCODING)
                if is_complete:
                    fixup = _FIXUP.search(listing[position + 1]) if "A" in encoding else None
                    yield self._instruction(piece, before, encoding.partition("]")[0], fixup, numbers), numbers
                    numbers, begun = [], ""
            elif not (line := line.strip()) or line.startswith((";", ".no_dead_strip")):
                continue
            elif line.startswith(f".set {high_vgprs.PROBE},"):
                number = line.rpartition(" ")[2]
                numbers.append(int(number) if number.isdecimal() else -1)
            elif line == UNKNOWN:
                if "\n" not in piece.code:
                    line = piece.text
                yield Statement(LineKind.INSTRUCTION, f"\t{line}", piece.line), []
            elif LABELS.fullmatch(label := line.partition(";")[0].rstrip()):
                yield Statement(LineKind.LABEL, label, piece.line, spelling=label[:-1]), []
            else:
                yield directive(f"\t{line}", piece.line, [line]), []

    def _instruction(
        self, piece: Piece, listed: str, encoding: str, fixup: re.Match[str] | None, numbers: list[int]
    ) -> Statement:
        instruction = _decoded(encoding, self._target, self._wave_size)
        spelling = listed.partition(";")[0].strip()
        tokens = self._tokens(listed, piece) or (NO_TOKENS if "\n" in piece.code else self._tokens(piece.text, piece))
        comment = tokens_comment(tokens)
        statement = Statement(LineKind.INSTRUCTION, f"\t{spelling}{comment}", piece.line, instruction, spelling)
        statement.symbol, statement.tokens = fixup[1] if fixup else "", tokens
        if numbers and not 0 <= min(numbers) <= max(numbers) < self._target.vgprs_per_wave:
            message = f"a wave has {self._target.vgprs_per_wave:,} VGPRs"
            raise error_at(self._name, piece.line, 1, message, piece.text.partition("\n")[0])
        if numbers and max(numbers) >= BANK_SIZE:
            key = spelling, *numbers
            if key not in self._widened:
                widened = high_vgprs.widened(instruction, numbers)
                self._widened[key] = widened, high_vgprs.respelled(spelling, widened)
            statement.instruction, text = self._widened[key]
            statement.wide_text = f"\t{text}{comment}"
        return statement

    def _tokens(self, text: str, piece: Piece) -> Tokens:
        match = TOKENS_COMMENT.search(text) if ";" in text or "//" in text else None
        if match is None:
            return NO_TOKENS
        if not _TOKEN_LIST.fullmatch(match[1]):
            message = "tokens are whole numbers with commas between them, as in `; tokens: 0,2`"
            raise error_at(self._name, piece.line, match.start(1) + 1, message, text)
        return frozenset(map(int, match[1].split(",")))
