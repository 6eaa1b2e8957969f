"""Keeping the operands true that count bytes of code, when instructions come and go between their two ends."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from wavetank.asm.graph import Flow, flow_of
from wavetank.asm.text.flow import GET_PC, NAME
from wavetank.asm.text.statement import Kind, Statement
from wavetank.isa import branch_target

_ADDEND = re.compile(r"(.*?)([+-]\d+)?")


def _counted_branches(code: Sequence[Statement]) -> dict[int, int]:
    """Where the branches that give a distance, and not a label, go. Both ends are positions in `code`."""
    distances = {
        position: distance
        for position, statement in enumerate(code)
        if not statement.symbol and (distance := branch_target(statement.instruction)) is not None
    }
    starts = list(accumulate((len(each.instruction.code) for each in code), initial=0)) if distances else []
    positions = {start: position for position, start in enumerate(starts)}
    ends = {position: starts[position] + distance for position, distance in distances.items()}
    return {position: positions[end] for position, end in ends.items() if end in positions}


def label_branches(statements: list[Statement]) -> list[Statement]:
    """Give a label to each branch that counts words. It is printed only if the count stops being true."""
    code = [statement for statement in statements if statement.kind is Kind.INSTRUCTION]
    marks: dict[Statement | None, Statement] = {}
    for position, place in _counted_branches(code).items():
        destination = code[place] if place < len(code) else None
        mark = marks.setdefault(destination, Statement(Kind.LABEL, "", spelling=f".Lwavetank.place{place}"))
        code[position].symbol = mark.spelling
    if not marks:
        return statements
    return [each for statement in (*statements, None) for each in (marks.get(statement), statement) if each]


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
        if statement.kind is Kind.INSTRUCTION:
            address += len(statement.instruction.code)
            branches += [(statement, address)] if statement.symbol.startswith(".Lwavetank.place") else []
        elif statement.kind is Kind.LABEL:
            places[statement.spelling] = address
    for statement, end in branches:
        words = (places[statement.symbol] - end) // 4
        if words & 0xFFFF != statement.instruction.sources[-1].index:
            changed[statement] = _respelled(statement, f"{statement.spelling.rpartition(' ')[0]} {words}")
    return [changed.get(each, each) for each in statements if each.text or each.kind is not Kind.LABEL]


def _respelled(statement: Statement, spelling: str) -> Statement:
    return replace(statement, text=f"\t{spelling}", spelling=spelling, group=None)
