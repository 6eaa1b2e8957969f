"""Keeping the operands true that count bytes of code, when instructions come and go between their two ends."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from wavetank.asm.graph import Flow, flow_of
from wavetank.asm.text.flow import GET_PC, NAME
from wavetank.asm.text.raw_words import ALIGNMENT, BEYOND_BRANCHES, DATA, SECTION
from wavetank.asm.text.statement import Kind, Statement
from wavetank.isa import File, branch_target

_ADDEND = re.compile(r"(.*?)([+-]\d+)?")
_PLACE = ".Lwavetank.place"


def _size(statement: Statement) -> int:
    """Padding depends on all that comes before it, so it is given a size that no branch can count across."""
    if statement.kind is Kind.DIRECTIVE and statement.spelling in (ALIGNMENT, SECTION):
        return BEYOND_BRANCHES
    has_bytes = statement.kind is Kind.INSTRUCTION or (statement.kind is Kind.DIRECTIVE and statement.spelling == DATA)
    return len(statement.instruction.code) if has_bytes else 0


def label_branches(statements: list[Statement]) -> list[Statement]:
    """Give a label to each branch that counts words. It is printed only if the count stops being true."""
    code = {position: each for position, each in enumerate(statements) if each.kind is Kind.INSTRUCTION}
    distances = {
        position: distance
        for position, statement in code.items()
        if not statement.symbol and (distance := branch_target(statement.instruction)) is not None
    }
    if not distances:
        return statements
    starts = list(accumulate(map(_size, statements), initial=0))
    places = {starts[position]: position for position in (*code, max(code) + 1)}
    marks: dict[int, Statement] = {}
    for position, distance in distances.items():
        if (place := places.get(starts[position] + distance)) is not None:
            mark = marks.setdefault(place, Statement(Kind.LABEL, "", spelling=f"{_PLACE}{place}"))
            statements[position].symbol = mark.spelling
    return [each for place, old in enumerate((*statements, None)) for each in (marks.get(place), old) if each]


def distances_from_pc(statements: Sequence[Statement]) -> Iterator[tuple[Statement, int]]:
    """Each instruction whose operand is relative to itself but meant for an s_getpc, with the bytes between them."""
    distance = None
    for statement in statements:
        if statement.kind is not Kind.INSTRUCTION:
            continue
        if statement.mnemonic in GET_PC:
            distance = 0
        elif distance is not None and flow_of(statement.instruction) is not Flow.NEXT:
            distance = None
        elif distance is not None:
            symbol = statement.symbol
            if symbol and "@abs" not in symbol and len(NAME.findall(re.sub(r"@\w+", "", symbol))) == 1:
                yield statement, distance
            distance += len(statement.instruction.code)


def counted_from_pc(code: Iterable[Statement]) -> Statement | None:
    """An instruction that adds a plain number to the program counter, as disassembled code does. Its aim is unknown."""
    held: set[tuple[File, int]] = set()  # the registers with its low half
    for statement in code:
        instruction = statement.instruction
        if held:
            reads_pc = any((each.file, each.index) in held for each in instruction.sources)
            if reads_pc and statement.mnemonic.startswith(("s_add", "s_sub")) and _has_number(statement):
                return statement
            held -= {(each.file, each.index + n) for each in instruction.destinations for n in range(each.dwords)}
        if statement.mnemonic in GET_PC:
            held.add((File.SCALAR, instruction.destinations[0].index))
        elif statement.mnemonic.startswith("s_add_pc") and _has_number(statement):
            return statement
    return None


def _has_number(statement: Statement) -> bool:
    files = (each.file for each in statement.instruction.sources)
    return not statement.symbol and any(file in (File.INLINE, File.LITERAL) for file in files)


def corrected(statements: list[Statement], first_distances: dict[Statement, int]) -> list[Statement]:
    """The statements as they must be printed."""
    changed: dict[Statement, Statement] = {}
    for statement, distance in distances_from_pc(statements) if first_distances else ():
        if growth := distance - first_distances.get(statement, distance):
            match = _ADDEND.fullmatch(statement.symbol)
            assert match
            symbol = f"{match[1]}{int(match[2] or 0) + growth:+}"
            changed[statement] = _respelled(statement, statement.spelling.replace(statement.symbol, symbol))

    address, places, branches = 0, {}, []
    for statement in statements:
        address += _size(statement)
        if statement.symbol.startswith(_PLACE):
            branches.append((statement, address))
        elif statement.kind is Kind.LABEL:
            places[statement.spelling] = address
    for statement, end in branches:
        words = (places[statement.symbol] - end) // 4
        if words & 0xFFFF != statement.instruction.sources[-1].index:
            changed[statement] = _respelled(statement, f"{statement.spelling.rpartition(' ')[0]} {words}")
    return [changed.get(each, each) for each in statements if each.text or each.kind is not Kind.LABEL]


def _respelled(statement: Statement, spelling: str) -> Statement:
    return replace(statement, text=f"\t{spelling}", spelling=spelling, group=None)
