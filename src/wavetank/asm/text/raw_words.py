"""Instructions that are given as data, as in `.long 0xbf800000`. A run of them is one opaque instruction."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from wavetank.asm.graph import Flow, flow_of
from wavetank.asm.text.statement import OPAQUE, Kind, Statement
from wavetank.isa import decode_all
from wavetank.target import Target

_SIZES = {".byte": 1, ".short": 2, ".long": 4, ".quad": 8}
_SECTIONS = (".text", ".section", ".rodata", ".data", ".bss")


def directive(text: str, line: int, listed: Iterable[str]) -> Statement:
    """Its spelling says whether its listing has data or a change of section, and its instruction has the data."""
    data, spelling = b"", ""
    for each in listed:
        name, *values = each.split(maxsplit=2)
        if name in _SIZES:
            number = int(values[0]) if values[0].removeprefix("-").isdecimal() else 0
            data, spelling = data + (number % 256 ** _SIZES[name]).to_bytes(_SIZES[name], "little"), spelling or ".long"
        elif name in _SECTIONS:
            spelling = ".section"
    return Statement(Kind.DIRECTIVE, text, line, replace(OPAQUE, code=data) if data else OPAQUE, spelling)


def with_raw_instructions(statements: list[Statement], functions: Collection[str]) -> list[Statement]:
    """Data is code wherever control can arrive at it."""
    if not any(statement.spelling == ".long" for statement in statements):
        return statements
    entries = {
        *functions,
        *(each.symbol for each in statements if each.symbol and flow_of(each.instruction) is not Flow.NEXT),
    }
    result: list[Statement] = []
    is_running, start = False, None  # of the run that the next word would belong to
    for statement in statements:
        if statement.kind is Kind.DIRECTIVE and statement.spelling == ".long" and is_running:
            statement.kind = Kind.INSTRUCTION
            if start is None or result[start].group is not statement.group:
                start = len(result)
            else:
                _absorb(result[start], [*result[start + 1 :], statement])
                del result[start + 1 :]
                continue
        elif statement.kind is not Kind.NOTE:
            start = None
            if statement.kind is Kind.INSTRUCTION:
                is_running = flow_of(statement.instruction) not in (Flow.JUMP, Flow.END)
            elif statement.kind is Kind.LABEL:
                is_running |= statement.spelling in entries
            elif statement.spelling == ".section":
                is_running = False
        result.append(statement)
    return result


def _absorb(first: Statement, rest: list[Statement]) -> None:
    first.text = "\n".join(each.text for each in (first, *rest))
    first.instruction = replace(OPAQUE, code=first.instruction.code + rest[-1].instruction.code)
    if first.group:
        first.group.members = [each for each in first.group.members if each not in rest]


def hides_a_branch(statement: Statement, target: Target, wave_size: int) -> bool:
    hidden = decode_all(statement.instruction.code, 0, target, wave_size) if statement.spelling == ".long" else ()
    return any(flow_of(instruction) not in (Flow.NEXT, Flow.END) for instruction in hidden)
