"""Keeping the operands true that count bytes of code, when instructions come and go between their two ends."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from typing import NamedTuple

from wavetank.asm.text.raw_words import ALIGNMENT, BEYOND_BRANCHES, DATA, SECTION
from wavetank.asm.text.statement import LineKind, Statement
from wavetank.asm.text.terms import NAME, SPECIFIER
from wavetank.binary.code_object import PRELOAD_PROLOGUE
from wavetank.isa import branch_target, families
from wavetank.isa.properties import Flow, properties_of

_ADDEND = re.compile(r"(.*?)([+-]\d+)?")
HIDDEN_LABEL = ".Lwavetank.place"
_PROLOGUE_ALIGNMENT = re.compile(r"\.p2align[lw]?\s+8\b")


class Span(NamedTuple):
    """Code whose size something depends on."""

    first: Statement
    last: Statement
    sizes: range  # the bytes that there may be from the start of one to the start of the other
    what: str


def size_of(statement: Statement) -> int:
    """Padding depends on all that comes before it, so it is given a size that no branch can count across."""
    if statement.kind is LineKind.DIRECTIVE and statement.spelling in (ALIGNMENT, SECTION):
        return BEYOND_BRANCHES
    is_data = statement.kind is LineKind.DIRECTIVE and statement.spelling == DATA
    return len(statement.instruction.code) if is_data or statement.kind is LineKind.INSTRUCTION else 0


def starts_of(statements: Sequence[Statement]) -> dict[Statement, int]:
    return dict(zip(statements, accumulate(map(size_of, statements), initial=0), strict=False))


def label_branches(statements: list[Statement]) -> list[Statement]:
    """Give a label to each branch that counts words. It is printed only if the count stops being true."""
    code = {position: each for position, each in enumerate(statements) if each.kind is LineKind.INSTRUCTION}
    distances = {
        position: distance
        for position, statement in code.items()
        if not statement.symbol and (distance := branch_target(statement.instruction)) is not None
    }
    if not distances:
        return statements
    starts = list(accumulate(map(size_of, statements), initial=0))
    located = {starts[position]: position for position in (*code, max(code) + 1)}
    marks: dict[int, Statement] = {}
    for position, distance in distances.items():
        if (at := located.get(starts[position] + distance)) is not None:
            mark = marks.setdefault(at, Statement(LineKind.LABEL, "", spelling=f"{HIDDEN_LABEL}{at}"))
            statements[position].symbol = mark.spelling
    return [each for at, old in enumerate((*statements, None)) for each in (marks.get(at), old) if each]


def distances_from_pc(statements: Sequence[Statement]) -> Iterator[tuple[Statement, int]]:
    """Each instruction whose operand is relative to itself but meant for an s_getpc, with the bytes between them."""
    distance = None
    for statement in statements:
        if statement.kind is not LineKind.INSTRUCTION:
            continue
        if statement.mnemonic in families.GET_PC:
            distance = 0
        elif distance is not None and statement.properties.flow is not Flow.NEXT:
            distance = None
        elif distance is not None:
            if statement.symbol and is_relative(statement.symbol):
                yield statement, distance
            distance += len(statement.instruction.code)


def is_relative(symbol: str) -> bool:
    """Whether the assembler counts such an operand from its own address."""
    return "@abs" not in symbol and len(NAME.findall(SPECIFIER.sub("", symbol))) == 1


def preload_prologue(statements: list[Statement], kernel: str) -> Span | None:
    """The code that hardware skips when it preloads arguments. Where that ends gains a label, which is not printed."""
    start = next(
        (at for at, each in enumerate(statements) if each.kind is LineKind.LABEL and each.spelling == kernel), None
    )
    if start is None:
        return None
    size, what = 0, f"the {PRELOAD_PROLOGUE} bytes that hardware skips when it preloads this kernel's arguments"
    for position in range(start, len(statements)):
        statement = statements[position]
        is_padded = size and statement.spelling == ALIGNMENT and _PROLOGUE_ALIGNMENT.match(statement.listed)
        if size == PRELOAD_PROLOGUE or is_padded:
            statements.insert(position, Statement(LineKind.LABEL, "", spelling=f"{HIDDEN_LABEL}.{kernel}"))
            least = 1 if is_padded else PRELOAD_PROLOGUE
            return Span(statements[start], statements[position], range(least, PRELOAD_PROLOGUE + 1), what)
        if statement.spelling == SECTION:
            return None
        size += 0 if statement.spelling == ALIGNMENT and not size else size_of(statement)
        if size > PRELOAD_PROLOGUE:  # where it ends cannot be told
            return Span(statements[start], statement, range(0), what)
    return None


def without_spare_nops(statements: list[Statement], spans: Sequence[Span]) -> list[Statement]:
    """A span that has grown takes the room of the nops at its end, where those never run."""
    starts, spare = starts_of(statements), set()
    for first, last, sizes, _ in (span for span in spans if span.first in starts and span.last in starts):
        code = [
            each
            for each in statements[statements.index(first) : statements.index(last)]
            if each.kind is not LineKind.NOTE
        ]
        nops = list(takewhile(lambda each: each.mnemonic == "s_nop", reversed(code)))
        excess = starts[last] - starts[first] - (sizes.stop - 1)
        if nops and excess > 0 and properties_of(code[-len(nops) - 1].instruction).flow in (Flow.JUMP, Flow.END):
            spare.update(nops[: excess // size_of(nops[0])])
    return [each for each in statements if each not in spare]


def corrected(statements: list[Statement], first_distances: dict[Statement, int]) -> list[Statement]:
    """The statements as they must be printed."""
    changed: dict[Statement, Statement] = {}
    for statement, distance in distances_from_pc(statements) if first_distances else ():
        if growth := distance - first_distances.get(statement, distance):
            match = _ADDEND.fullmatch(statement.symbol)
            assert match
            symbol = f"{match[1]}{int(match[2] or 0) + growth:+}"
            changed[statement] = _respelled(statement, statement.spelling.replace(statement.symbol, symbol))

    address, located, branches = 0, {}, []
    for statement in statements:
        address += size_of(statement)
        if statement.symbol.startswith(HIDDEN_LABEL):
            branches.append((statement, address))
        elif statement.kind is LineKind.LABEL:
            located[statement.spelling] = address
    for statement, end in branches:
        words = (located[statement.symbol] - end) // 4
        if words & 0xFFFF != statement.instruction.sources[-1].index:
            changed[statement] = _respelled(statement, f"{statement.spelling.rpartition(' ')[0]} {words}")
    return [changed.get(each, each) for each in statements if each.text or each.kind is not LineKind.LABEL]


def _respelled(statement: Statement, spelling: str) -> Statement:
    return replace(statement, text=f"\t{spelling}", spelling=spelling, group=None)
