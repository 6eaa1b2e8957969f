"""Conditional assembly. Passes see only the branches that were taken, so their result must offer no others."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from wavetank.asm.text.splitter import LABELS, Piece, defined_symbols, first_word, without_comments

# Probes, which the listing shows each time that the assembler passes them, with the number of their line.
TESTED, TAKEN = ".set .Lwavetank.tested, ", ".set .Lwavetank.taken, "

_OPENER = re.compile(r"\.if(n?(def|b|c)|notdef|eqs?|nes?|[gl][et])?")
_ALTERNATIVES = (".elseif", ".else")
_FAILURES = (".error", ".err", ".abort")
_SWITCH = re.compile(r"^[ \t]*\.if(?:n|not)?def[ \t]+([A-Za-z_][\w.$]*)[ \t]*$", re.MULTILINE | re.IGNORECASE)
_DEFAULT = r"\.ifn(?:ot)?def[ \t]+{0}\s+(?:\.(?:set|equ|equiv)[ \t]+)?{0}\b"


class _Line(NamedTuple):
    numbers: range  # a comment may continue it
    code: str
    word: str


@dataclass
class Resolution:
    """What becomes of the conditionals whose outcome was always the same."""

    lines: dict[int, str] = field(default_factory=dict)  # what is left of each line that goes: its labels, if any

    def applied(self, text: str, first: int) -> list[str]:
        """The lines of a text that starts at the line `first`."""
        lines = enumerate(text.split("\n"), first)
        return [self.lines.get(number, line) for number, line in lines if self.lines.get(number) != ""]


def probed(code: str, number: int, lines: list[str]) -> list[str]:
    """`lines` stand for the code, which is at the line `number`."""
    word = first_word(code).lower()
    if _OPENER.fullmatch(word):
        return [f"{TESTED}{number}", *lines, f"{TAKEN}{number}"]
    return [*lines, f"{TAKEN}{number}"] if word in _ALTERNATIVES else lines


def resolved(pieces: Sequence[Piece], probes: Counter[str]) -> Resolution:
    resolution = Resolution()
    lines = list(_lines(pieces)) if probes else []
    enclosing: list[list[int]] = []
    for position, line in enumerate(lines):
        if _OPENER.fullmatch(line.word):
            enclosing.append([position])
        elif enclosing and line.word in (*_ALTERNATIVES, ".endif"):
            enclosing[-1].append(position)
            if line.word == ".endif":
                bounds = enclosing.pop()
                branches = [lines[start:end] for start, end in pairwise(bounds)]
                _resolve(branches, line, probes, resolution)
    return resolution


def _lines(pieces: Iterable[Piece]) -> Iterator[_Line]:
    for piece in pieces:
        if first_word(piece.code) != ".amdgpu_metadata":
            for number, text, code in piece.lines():
                yield _Line(range(number, number + text.count("\n") + 1), code, first_word(code).lower())


def _resolve(branches: list[list[_Line]], end: _Line, probes: Counter[str], resolution: Resolution) -> None:
    heads = [branch[0] for branch in branches]
    tests = probes[f"{TESTED}{heads[0].numbers[0]}"]
    counts = [probes[f"{TAKEN}{head.numbers[0]}"] for head in heads]
    # What a macro's arguments or a loop's counter decide is the same whenever the text is assembled.
    tests_arguments = any("\\" in head.code and not head.word.endswith("def") for head in heads)
    if not tests or tests_arguments or set(counts) - {0, tests}:
        return
    untaken = [branch for branch, count in zip(branches, counts, strict=True) if not count]
    is_complete = heads[-1].word == ".else" or not any(counts)
    if is_complete and all(any(line.word in _FAILURES for line in branch[1:2]) for branch in untaken):
        return  # an assertion
    for line in (*heads, end, *(line for branch in untaken for line in branch)):
        resolution.lines |= dict.fromkeys(line.numbers, "")
    if labels := LABELS.match(heads[0].code):
        resolution.lines[heads[0].numbers[0]] = labels[0]


def outside_switch(text: str, included: Sequence[str]) -> str | None:
    """A symbol that an included file tests for, and leaves to whoever assembles the text. A guard is not one."""
    codes = [without_comments(each) for each in included]
    whole = "\n".join([without_comments(text), *codes]) if codes else ""
    for name in dict.fromkeys(name for code in codes for name in _SWITCH.findall(code)):
        rest, defaults = re.subn(_DEFAULT.format(re.escape(name)), "", whole)
        is_used = not defaults or re.search(rf"(?<![\w.$]){re.escape(name)}(?![\w.$])", rest)
        if is_used and name not in defined_symbols(rest):
            return str(name)
    return None
