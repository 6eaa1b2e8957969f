"""What each piece of source means, by LLVM's own account: its listing has macros, symbols and conditions resolved."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wavetank.asm.text import conditionals, high_vgprs
from wavetank.asm.text.splitter import LABELS, Piece, first_word, without_comments
from wavetank.asm.text.statement import TOKENS_COMMENT
from wavetank.errors import InputError
from wavetank.isa import families
from wavetank.target import Feature, Target, target_named
from wavetank.toolchain.assembler import assemble
from wavetank.toolchain.tools import bundled_tool, work_directory

UNKNOWN = ".set .Lwavetank.unknown, 0"  # stands in for an instruction that the assembler does not know
DEFINES = ".set .Lwavetank.defines, 0"  # shows where the macros change, which a listing leaves out
_DEFINING = re.compile(r"\.(macro|purgem|altmacro|noaltmacro|macros_on|macros_off|include)\b", re.IGNORECASE)
_MARKER = ".Lwavetank.piece"
_PROBE = re.compile(rf"\n((?:{re.escape(conditionals.TESTED)}|{re.escape(conditionals.TAKEN)})\d+).*")
_COPY = "wavetank-input.s"
_LISTING_FLAGS = ["-g0", "-w", *(f"-Xclangas={flag}" for flag in ("-filetype", "asm", "-show-encoding"))]
_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(\d+): (error|note): (.*)\n(.*)", re.MULTILINE)
_NOT_KNOWN = ("invalid instruction", "instruction not supported on this GPU")
_MOST_ERRORS = 10


@dataclass(frozen=True)
class AsmSetting:
    """All that the meaning of a text depends on."""

    target_id: str  # perhaps with settings, as in gfx90a:xnack-
    wave_size: int
    name: str = "<assembly>"
    folder: Path | None = None  # where .include looks
    allow_unknown: bool = False
    shown: tuple[str, ...] = ()  # the user's lines, for errors, if the text was translated from them
    options: tuple[str, ...] = ()  # the user's flags for clang

    @property
    def target(self) -> Target:
        return target_named(self.target_id)

    @property
    def flags(self) -> list[str]:
        includes = [f"-I{self.folder}"] if self.folder else []
        size = [] if self.wave_size == self.target.wave_sizes[0] else [f"-mwavefrontsize{self.wave_size}"]
        return [*includes, *size, *self.options]


def error_at(name: str, line: int, column: int, message: str, text: str) -> InputError:
    caret = re.sub(r"[^\t]", " ", text[: column - 1]) + "^"
    if strange := re.search(r"[^\t -~]", without_comments(text)):
        message += f"; the line has the character U+{ord(strange[0]):04X}, which is not plain ASCII text"
    return InputError(f"{name}:{line}:{column}: {message}\n{text}\n{caret}")


def listings(pieces: Sequence[Piece], setting: AsmSetting, probes: Counter[str]) -> dict[int, list[str]]:
    """The lines that each piece gives, by its position. Those that a condition leaves out have no entry.

    `probes` gains those of `conditionals` that the assembler passed.
    """
    unknown: set[str] = set()
    while True:
        lines, origins = _marked(pieces, unknown, setting)
        try:
            output = _run("\n".join(lines) + "\n", setting)
        except InputError as error:
            found = _unknown_mnemonics(str(error)) - unknown
            if not (setting.allow_unknown and found):
                raise _located(error, lines, origins, pieces, setting) from None
            unknown |= found
        else:
            probes.update(_PROBE.findall(output))
            parts = (part.partition(":") for part in _PROBE.sub("", output).split(f"\n{_MARKER}")[1:])
            return {int(position): body.split("\n")[1:] for position, _, body in parts}


def _run(text: str, setting: AsmSetting) -> str:
    flags = [*_LISTING_FLAGS, *setting.flags]
    with work_directory() as directory:
        source = text.encode(errors="replace")
        output = assemble(source, directory / _COPY, bundled_tool("clang"), setting.target_id, flags)
    return "\n" + output.decode(errors="replace")


def _marked(pieces: Sequence[Piece], unknown: set[str], setting: AsmSetting) -> tuple[list[str], list[int]]:
    """The text to assemble, and the source line that each of its lines comes from."""
    has_banks = setting.target.has(Feature.VGPR_BANKS)
    lines: list[str] = []
    origins: list[int] = []
    for position, piece in enumerate(pieces):
        if not piece.code or piece.code.isspace():
            continue
        lines.append(f"{_MARKER}{position}:")
        origins.append(piece.line)
        for number, code in _block_lines(piece) if "\n" in piece.code else ((piece.line, piece.code),):
            made = _substitutes(code, unknown, has_banks) if has_banks or unknown else [code]
            if "\n" in piece.code and number > piece.line and _DEFINING.match(code.lstrip()):
                made = [DEFINES, *made]
            if (".if" in code or ".else" in code) and first_word(piece.code) != ".amdgpu_metadata":
                made = conditionals.probed(code, number, made)
            lines += made
            origins += [number] * len(made)
    return lines, origins


def _block_lines(piece: Piece) -> Iterator[tuple[int, str]]:
    """Only the listing can show which instructions have tokens. Any other comment could be mistaken for part of it."""
    for number, text, padded in piece.lines():
        code = padded.rstrip(" \t")
        tokens = TOKENS_COMMENT.search(text, len(code)) if code else None
        yield number, code + (tokens[0] if tokens else "")


def _substitutes(code: str, unknown: set[str], has_banks: bool) -> list[str]:
    word = first_word(code)
    if word in unknown:
        labels = LABELS.match(code)
        return [(labels[0] if labels else "") + UNKNOWN]
    is_vector = has_banks and word in families.MAY_NAME_VGPRS
    return high_vgprs.probed(code) if is_vector else [code]


def _unknown_mnemonics(report: str) -> set[str]:
    return {first_word(match[6]) for match in _DIAGNOSTIC.finditer(report) if match[5].startswith(_NOT_KNOWN)} - {""}


def _located(
    error: InputError, lines: list[str], origins: list[int], pieces: Sequence[Piece], setting: AsmSetting
) -> InputError:
    """The assembler's errors, at their lines in the user's file."""
    source = setting.shown or "\n".join(piece.text for piece in pieces).split("\n")

    def reports() -> Iterator[str]:
        for match in _DIAGNOSTIC.finditer(str(error)):
            name, line, column, message, text = match[1], int(match[2]), int(match[3]), match[5], match[6]
            if message.startswith(_NOT_KNOWN):
                _, _, guess = message.partition(", ")
                message = f"{setting.target.name} has no instruction {first_word(text)}" + (guess and f"; {guess}")
            if name == _COPY:
                index = min(line, len(origins)) - 1
                name, line = setting.name, origins[index]
                text, column = source[line - 1], _true_column(lines[index], column, source[line - 1])
            elif name == "<instantiation>":
                yield f"in a macro: {message}\n{text}"
                continue
            yield str(error_at(name, line, column, message, text))

    found = list(reports())
    more = ["... and more"] if len(found) > _MOST_ERRORS else []
    return InputError("\n".join(found[:_MOST_ERRORS] + more) or f"{setting.name}: {error}")


def _true_column(assembled: str, column: int, text: str) -> int:
    """Where the assembler saw a rewritten line, the column in the user's of the word or operand at fault."""
    if len(text) == len(assembled) and text[column - 1 : column + 2] == assembled[column - 1 : column + 2]:
        return min(column, len(text) + 1)
    word = re.match(r"[\w.]+(\[[\w:]*\])?", assembled[column - 1 :])
    if word and word[0] != "v" and word[0] in text:
        return text.index(word[0]) + 1
    starts = [match.end() for match in re.finditer(r"^\s*\S+\s+|,\s*", text)]
    return starts[min(assembled[: column - 1].count(","), len(starts) - 1)] + 1 if starts else 1
