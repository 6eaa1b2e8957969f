"""Instructions that are given as data, as in `.long 0xbf800000`. A run of them is one opaque instruction."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from wavetank.asm.text.statement import OPAQUE, LineKind, Statement
from wavetank.isa import decode_all
from wavetank.isa.properties import Flow, properties_of
from wavetank.target import Target

# What a directive's spelling can be.
DATA, ALIGNMENT, SECTION = ".long", ".p2align", ".section"
SECTION_DIRECTIVES = (".text", ".section", ".subsection", ".rodata", ".data", ".bss")
BEYOND_BRANCHES = 1 << 18  # bytes

_SIZES = {".byte": 1, ".short": 2, ".long": 4, ".quad": 8}
_ALIGNMENTS = (".p2align", ".balign", ".org")
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_NUMBER = re.compile(r"-?\d{1,20}|0x[0-9a-f]{1,16}", re.ASCII)


def _number(text: str, otherwise: int = 0) -> int:
    """`otherwise` stands for an expression that only the layout decides."""
    return int(text, 0) if _NUMBER.fullmatch(text) else otherwise


def _word(text: str, size: int) -> bytes:
    return (_number(text) % (1 << 8 * size)).to_bytes(size, "little")


def _data(name: str, rest: str) -> bytes:
    """Of one line of the listing. A long fill is cut off where no branch can reach across it."""
    first, second, third, *_ = *(each.strip() for each in rest.partition(";")[0].split(",")), "", ""
    if name in _SIZES:
        return _word(first, _SIZES[name])
    if name in (".fill", ".zero"):
        word = _word(third, _number(second)) if name == ".fill" else _word(second, 1)
        return word * min(_number(first, BEYOND_BRANCHES), BEYOND_BRANCHES)
    if name in (".ascii", ".asciz") and (string := _STRING.match(rest)):
        return string[1].encode().decode("unicode_escape").encode("latin-1") + (b"\0" if name == ".asciz" else b"")
    return b""


def directive(text: str, line: int, listed: Iterable[str]) -> Statement:
    """Its spelling says what its listing does to the layout, if anything, and its instruction has any data."""
    data, spelling, lines = bytearray(), "", [each.strip() for each in listed]
    for each in lines:
        name, rest, *_ = *each.split(maxsplit=1), "", ""
        if part := _data(name, rest):
            data += part
            spelling = SECTION if spelling == SECTION else DATA
        elif name in SECTION_DIRECTIVES:
            spelling = SECTION
        elif name.startswith(_ALIGNMENTS):
            spelling = spelling or ALIGNMENT
    instruction = replace(OPAQUE, code=bytes(data)) if data else OPAQUE
    return Statement(LineKind.DIRECTIVE, text, line, instruction, spelling, listed="\n".join(lines))


def with_raw_instructions(statements: list[Statement], functions: Collection[str]) -> list[Statement]:
    """Data is code wherever control can arrive at it."""
    if not any(statement.spelling == DATA for statement in statements):
        return statements
    result, absorbed = [], set()
    for first, *rest in _runs(statements, functions):
        result.append(first)
        if rest:
            words = (each.instruction.code for each in (first, *rest) if each.kind is LineKind.INSTRUCTION)
            first.instruction = replace(OPAQUE, code=b"".join(words))
            first.text = "\n".join(each.text for each in (first, *rest))
            first.listed = "\n".join(each.listed for each in (first, *rest))
            absorbed.update(rest)
    for group in {each.group for each in absorbed if each.group}:
        group.members = [each for each in group.members if each not in absorbed]
    return result


def _runs(statements: list[Statement], functions: Collection[str]) -> Iterator[list[Statement]]:
    """Words of code that have only notes between them come together, and every other statement alone."""
    entries = {
        *functions,
        *(each.symbol for each in statements if each.symbol and each.properties.flow is not Flow.NEXT),
    }
    run: list[Statement] = []
    notes: list[Statement] = []
    is_running, leading = False, set(_leading_words(statements))
    for statement in statements:
        if statement.kind is LineKind.NOTE:
            notes.append(statement)
            continue
        is_running |= statement in leading
        is_word = statement.kind is LineKind.DIRECTIVE and statement.spelling == DATA and is_running
        if is_word and run and run[0].is_opaque and run[0].spelling == DATA and run[0].group is statement.group:
            run += [*notes, statement]
        else:
            yield from filter(None, [run, *([note] for note in notes)])
            run = [statement]
        notes = []
        if is_word:
            statement.kind = LineKind.INSTRUCTION
        elif statement.kind is LineKind.INSTRUCTION:
            is_running = statement.properties.flow not in (Flow.JUMP, Flow.END)
        elif statement.kind is LineKind.LABEL:
            is_running |= statement.spelling in entries
        elif statement.spelling == SECTION:
            is_running = False
    yield from filter(None, [run, *([note] for note in notes)])


def _leading_words(statements: list[Statement]) -> Iterator[Statement]:
    """Data that starts the text or follows a label, and runs straight into an instruction, is the way in to that."""
    first, is_entry = None, True
    for statement in statements:
        if statement.kind is LineKind.INSTRUCTION:
            yield from [first] if first else ()
            first, is_entry = None, False
        elif statement.kind is LineKind.LABEL:
            first, is_entry = None, True
        elif statement.spelling == DATA:
            first, is_entry = statement if is_entry else first, False
        elif statement.spelling and first:
            first = None


def hides_a_branch(statement: Statement, target: Target, wave_size: int) -> bool:
    hidden = decode_all(statement.instruction.code, 0, target, wave_size)
    return any(properties_of(instruction).flow not in (Flow.NEXT, Flow.END) for instruction in hidden)
