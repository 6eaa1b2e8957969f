"""StinkyTofu's .stir text: functions and blocks."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from wavetank.asm.text.llvm_listing import AsmSetting, error_at
from wavetank.asm.text.parser import read_statements
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.raw_words import DATA
from wavetank.asm.text.sections import as_written
from wavetank.asm.text.splitter import first_word, pieces
from wavetank.asm.text.statement import LineKind, Statement
from wavetank.asm.text.stir_instructions import StirSyntaxError, to_assembly, to_stir
from wavetank.isa import Encoding, Instruction, families
from wavetank.isa.properties import Flow, properties_of

_IS_STIR = re.compile(r'^[ \t]*+(st\.func\b|[^#;/"\n]*"st\.\w+"[ \t]*\()', re.MULTILINE | re.IGNORECASE)
_CODE = re.compile(r'(?:"[^"]*"|(?!//)[^#])*')
_FUNCTION = re.compile(r"\s*st\.func\s+@([\w.$]+)\s*\(\s*\)\s*\{\s*", re.IGNORECASE)
_BLOCK = re.compile(r"\s*\^([\w.$]+)\s*:\s*")
_SUCCESSORS = re.compile(r"\s*Successors\s*:\s*+(\^[\w.$]+\s*+(,\s*\^[\w.$]+\s*+)*)?", re.IGNORECASE)
# It takes no room, and stands for the edges that a block lists but that none of its instructions makes.
_EDGES = Instruction(0, b"", "s_branch", Encoding.SOPP)


def is_stir(text: str) -> bool:
    return bool(_IS_STIR.search(text))


@dataclass
class Spellings:
    """The lines that statements were read from, which serve for as long as the statements are unchanged."""

    lines: dict[Statement, str] = field(default_factory=dict)
    is_wide: bool = False


def read_stir(text: str, setting: AsmSetting, waves: int | None) -> tuple[AsmProgram, Spellings]:
    lines = text.removesuffix("\n").split("\n")
    codes = [match[0] if (match := _CODE.match(line)) else "" for line in lines]
    names = _block_names(codes, lines, setting)
    assembly = [_assembly(number, lines[number], codes[number], names[number], setting) for number in range(len(lines))]
    read = read_statements(list(pieces("\n".join(assembly) + "\n")), replace(setting, shown=tuple(lines)))
    for number, statement in enumerate(read, 1):
        if statement.group or "\n" in statement.text or statement.spelling == DATA:
            message = "a line must be one instruction, or one directive that gives no data"
            raise error_at(setting.name, number, 1, message, lines[number - 1])

    statements: list[Statement] = []
    spellings = Spellings()
    for number, (line, code) in enumerate(zip(lines, codes, strict=True), 1):
        if function := _FUNCTION.fullmatch(code):
            declaration = f".type {function[1]},@function"
            statements.append(Statement(LineKind.DIRECTIVE, f"\t{declaration}", number, listed=declaration))
            spellings.lines[statements[-1]] = ""
            statement = Statement(LineKind.LABEL, f"{function[1]}:", number, spelling=function[1])
        elif block := _BLOCK.fullmatch(code):
            name = names[number - 1][block[1]]
            statement = Statement(LineKind.LABEL, f"{name}:", number, spelling=name)
        elif code.strip() == "}" or _SUCCESSORS.fullmatch(code):
            statement = _edges(number, codes, lines, names[number - 1], statements[-1:], setting)
        elif "asm_directive" in code.lower():
            statement = replace(read[number - 1], kind=LineKind.DIRECTIVE)
        else:
            statement = read[number - 1]
        statements.append(statement)
        spellings.lines[statement] = line
    program = AsmProgram(statements, setting, waves)
    spellings.is_wide = program.is_wide
    return program, spellings


def _block_names(codes: list[str], lines: list[str], setting: AsmSetting) -> list[dict[str, str]]:
    """For each line, the labels that its function's blocks get. Functions may have blocks of the same name."""
    counts = Counter(match[1] for code in codes if (match := _BLOCK.fullmatch(code) or _FUNCTION.fullmatch(code)))
    names: list[dict[str, str]] = []
    current: dict[str, str] = {}
    opening = None
    for number, code in enumerate(codes):
        problem = ""
        if _FUNCTION.fullmatch(code):
            problem, current, opening = "" if opening is None else "the function before this has no }", {}, number
        elif block := _BLOCK.fullmatch(code):
            problem = f"there are two blocks called {block[1]}" if block[1] in current else ""
            current[block[1]] = block[1] if counts[block[1]] == 1 else f"{block[1]}.{number + 1}"
        elif code.strip() == "}":
            problem, opening = "there is no function for this to close" if opening is None else "", None
        if problem:
            raise error_at(setting.name, number + 1, len(code) - len(code.lstrip()) + 1, problem, lines[number])
        names.append(current)
    if opening is not None:
        raise error_at(setting.name, opening + 1, codes[opening].index("{") + 1, "this is never closed", lines[opening])
    return names


def _assembly(number: int, line: str, code: str, names: dict[str, str], setting: AsmSetting) -> str:
    comment = line[len(code) :].lstrip("#/")
    if not code.strip():
        return f";{comment}" if line.strip() else ""
    if code.strip() == "}" or any(pattern.fullmatch(code) for pattern in (_FUNCTION, _BLOCK, _SUCCESSORS)):
        return ""
    try:
        text = to_assembly(code, setting.target)
    except StirSyntaxError as error:
        raise error_at(setting.name, number + 1, error.column, error.message, line) from None
    if first_word(text) in families.DIRECT_BRANCH:
        mnemonic, _, label = text.partition(" ")
        text = f"{mnemonic} {names.get(label, label)}"
    return f"{text} ;{comment}" if comment else text


def _edges(
    number: int, codes: list[str], lines: list[str], names: dict[str, str], before: list[Statement], setting: AsmSetting
) -> Statement:
    """For a list of successors, or the end of a function."""
    listed = []
    for match in re.finditer(r"\^([\w.$]+)", codes[number - 1]):
        if match[1] not in names:
            raise error_at(setting.name, number, match.start() + 1, f"there is no block {match[1]}", lines[number - 1])
        listed.append(names[match[1]])
    last = before[0].instruction if before and before[0].kind is LineKind.INSTRUCTION else None
    successors = tuple(name for name in listed if not (last and name == before[0].symbol))
    following = next(filter(None, (codes[later].strip() for later in range(number, len(codes)))), "")
    falls_through = (block := _BLOCK.fullmatch(following)) and successors == (names.get(block[1]),)
    if falls_through or (last and properties_of(last).flow in (Flow.JUMP, Flow.END)):
        return Statement(LineKind.DIRECTIVE, "", number, successors=successors)
    text = f"\ts_branch {successors[0]}" if len(successors) == 1 else f"\t; to {', '.join(successors) or 'the end'}"
    return Statement(LineKind.INSTRUCTION, text, number, _EDGES, successors=successors)


def stir_text(program: AsmProgram, spellings: Spellings | None) -> str:
    """`spellings` is None for a program that was read from assembly."""
    lines = _converted(program) if spellings is None else _respelled(program, spellings)
    return "".join(f"{line}\n" for line in lines)


def _instruction(program: AsmProgram, statement: Statement) -> str:
    if statement.spelling == DATA:
        raise program.error(statement, "an instruction that is given as data cannot be written as .stir")
    return to_stir(statement, program.is_wide, program.target, program.wave_size)


def _respelled(program: AsmProgram, spellings: Spellings) -> Iterator[str]:
    read = (
        line for each, line in spellings.lines.items() if each.kind is LineKind.INSTRUCTION and each.instruction.code
    )
    indent = re.split(r"\S", next(read, "  "))[0]
    for statement in as_written(program.printed()):
        line = spellings.lines.get(statement)
        is_renumbered = spellings.is_wide != program.is_wide and program.names_high_vgprs(statement)
        if line is None or is_renumbered:
            yield indent + _instruction(program, statement)
        elif line or statement.kind is LineKind.NOTE:
            yield line


def _converted(program: AsmProgram) -> Iterator[str]:
    """Directives have no place in .stir, so they become comments."""
    is_open = False
    for statement in program.printed():
        is_function = statement.kind is LineKind.LABEL and statement.spelling in program.functions
        if is_function or (not is_open and statement.kind in (LineKind.LABEL, LineKind.INSTRUCTION)):
            yield from ["}"] if is_open else []
            yield f"st.func @{statement.spelling if is_function else 'main'}() {{"
            yield from ["^entry:"] if is_function or statement.kind is LineKind.INSTRUCTION else []
            is_open = True
        if statement.kind is LineKind.INSTRUCTION:
            yield f"  {_instruction(program, statement)}"
        elif statement.kind is not LineKind.LABEL:
            yield from (f"# {line.strip().lstrip(';/ ')}" for line in statement.text.split("\n") if line.strip())
        elif not is_function:
            yield f"^{statement.spelling}:"
    yield from ["}"] if is_open else []
