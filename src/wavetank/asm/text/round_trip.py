"""Reading a result again, since its new lines and the macro calls that were written out can change what others mean."""

from collections.abc import Sequence
from itertools import zip_longest

from wavetank.asm.text.offsets import HIDDEN_LABEL
from wavetank.asm.text.parser import read_statements
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.raw_words import DATA
from wavetank.asm.text.sections import laid_out
from wavetank.asm.text.splitter import pieces
from wavetank.asm.text.statement import LineKind, Statement
from wavetank.asm.text.terms import NAME
from wavetank.errors import InputError
from wavetank.isa import branch_target

_CAUSES = (
    "a macro has the name of an instruction, or one that a pass had to write out defines macros, "
    "switches sections or shares a numbered label with the code around it"
)


def confirm_meaning(program: AsmProgram, text: str) -> None:
    """Raise InputError unless the text assembles to the program's instructions."""
    try:
        again = _code(laid_out(read_statements(list(pieces(text)), program.setting)))
    except InputError as error:
        problem = "the result would not assemble, perhaps because"
        raise InputError(f"{program.setting.name}: {problem} {_CAUSES}. In the result:\n{error}") from None
    line = 1
    for meant, found in zip_longest(_code(program.printed()), again):
        line = (meant and meant[0].line) or line
        if not (meant and found and meant[1] == found[1] and _is_same(meant[0], found[0])):
            problem = "the result would mean other code here, perhaps because"
            raise InputError(f"{program.setting.name}:{line}: {problem} {_CAUSES}")


def _code(statements: Sequence[Statement]) -> list[tuple[Statement, list[int | None]]]:
    """Each instruction, with the positions of the labels that it names."""
    code: list[Statement] = []
    positions: dict[str, int] = {}
    for statement in statements:
        if statement.kind is LineKind.LABEL:
            positions[statement.spelling] = len(code)
        elif statement.kind is LineKind.INSTRUCTION and statement.spelling != DATA:
            code.append(statement)
    names = (
        NAME.findall(each.symbol) if each.symbol and not each.symbol.startswith(HIDDEN_LABEL) else () for each in code
    )
    return [(each, list(map(positions.get, named))) for each, named in zip(code, names, strict=True)]


def _is_same(meant: Statement, found: Statement) -> bool:
    if meant.spelling == found.spelling or meant.instruction.code == found.instruction.code:
        return True
    return meant.mnemonic == found.mnemonic and branch_target(meant.instruction) is not None
