"""Statements in the order that they have in memory, which sections and subsections make other than that of the text."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from wavetank.asm.text.raw_words import SECTION, SECTION_DIRECTIVES
from wavetank.asm.text.statement import LineKind, Statement

_TEXT = ".text"
_NAMED = re.compile(r'\.section\s+("[^"]*"|[^\s,]+)(?:,"(\w*)")?')


def _switched(location: tuple[str, int], listed: str) -> tuple[str, int]:
    """A section is known by the line that LLVM lists for it, which is always spelled the same."""
    for line in listed.split("\n"):
        word, number, *_ = *line.split(), "", ""
        if word == ".subsection":
            location = location[0], int(number)
        elif word == ".section":
            location = line, 0
        elif word in SECTION_DIRECTIVES:
            location = word, int(number or 0)
    return location


def _name(section: str) -> str:
    return named[1].strip('"') if (named := _NAMED.match(section)) else section


def laid_out(statements: list[Statement]) -> list[Statement]:
    """Each switch of section moves with the statements that follow it. Only one that starts a section stays a SECTION.

    Sections come as the linker joins them: in the order that they are first named, with those of `.text` together.
    """
    location = _TEXT, 0
    parts: list[tuple[tuple[str, int], list[Statement]]] = [(location, [])]
    for statement in statements:
        if statement.spelling == SECTION and statement.kind is LineKind.DIRECTIVE:
            location, statement.part = _switched(location, statement.listed), len(parts)
            parts.append((location, []))
        parts[-1][1].append(statement)
    sections = dict.fromkeys(section for (section, _), _ in parts)
    ranks = {each: (not f"{_name(each)}.".startswith(f"{_TEXT}."), rank) for rank, each in enumerate(sections)}
    parts.sort(key=lambda part: (ranks[part[0][0]], part[0][1]))
    for ((previous, _), _), ((section, _), part) in pairwise(parts):
        part[0].spelling, part[0].listed = SECTION if section != previous else "", section
    return [statement for _, part in parts for statement in part]


def as_written(statements: Iterable[Statement]) -> list[Statement]:
    """The reverse of `laid_out`."""
    parts: dict[int, list[Statement]] = {}
    current = parts[0] = []
    for statement in statements:
        if statement.part:
            current = parts[statement.part] = []
        current.append(statement)
    return [statement for number in sorted(parts) for statement in parts[number]]


def loaded(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Those of laid-out statements that a kernel can see, which leaves out debug information."""
    is_loaded = True
    for statement in statements:
        if statement.part:
            named = _NAMED.match(statement.listed)
            is_loaded = not named or "a" in (named[2] or "")
        if is_loaded:
            yield statement
