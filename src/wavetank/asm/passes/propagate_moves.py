"""propagate-moves"""

import re
from collections.abc import Sequence

from wavetank.asm.analysis.liveness import DefUse, Role, find_def_uses
from wavetank.asm.passes.dead_code import remove_unused
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text import high_vgprs
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.isa import FLAT_SCRATCH, Encoding, File, Operand, families
from wavetank.isa.register_sets import EXEC_MASK, VECTORS, operand_mask, register_names
from wavetank.isa.vgpr_msb import BANK_SIZE

MOVES = ("v_mov_b32", "s_mov_b32", "s_mov_b64")
_MOST_REMEMBERED = 64
_RESTRICTED = (families.NAMES_16_BITS, families.NAMES_8_BIT_FLOATS, families.TIED_REGISTERS, families.BUFFER_ATOMIC)

Value = tuple[File, int, int]  # a register range or a constant: its file, index and dwords


def _value(operand: Operand) -> Value:
    return operand.file, operand.index, operand.dwords


def _mask(value: Value) -> int:
    return operand_mask(Operand("", *value))


@register_pass("propagate-moves", "AsmMovePropagationPass", "RedundantMovEliminationPass", invalidates_waits=True)
def propagate_moves(program: AsmProgram) -> None:
    """Within a block, read a copy's source in its place. Remove the moves that change nothing or are then unused."""
    def_uses = find_def_uses(program)
    dropped: list[Statement] = []
    rewritten: dict[Statement, str] = {}
    for _, statements in program.code:
        copies: dict[Value, tuple[Value, int]] = {}  # what each holds, and the registers that the fact depends on
        watched = 0
        for statement in statements:
            def_use = def_uses[statement]
            swaps = _swaps(statement, def_use, copies) if def_use.reads & watched else {}
            move = _move(statement, def_use)
            if move:
                move = move[0], swaps.get(move[1], move[1])
                if move[0] == move[1] or (move[0] in copies and copies[move[0]][0] == move[1]):
                    dropped.append(statement)
                    continue
            if swaps:
                rewritten[statement] = _respelled(statement, swaps)
            if def_use.writes & watched:
                copies = {copy: fact for copy, fact in copies.items() if not fact[1] & def_use.writes}
            if move:
                involved = _mask(move[0]) | _mask(move[1])
                involved |= EXEC_MASK if involved & VECTORS else 0
                copies[move[0]], watched = (move[1], involved), watched | involved
                if len(copies) > _MOST_REMEMBERED:
                    del copies[next(iter(copies))]
    replaced = program.rewritten(rewritten)
    program.edit({**dict.fromkeys(dropped, ()), **{old: [new] for old, new in replaced.items()}})
    remove_unused(program, lambda statement: statement.mnemonic in MOVES)


def _is_ordinary(operand: Operand) -> bool:
    if operand.file is File.SCALAR:
        return operand.index + operand.dwords <= FLAT_SCRATCH
    return operand.file in (File.VECTOR, File.INLINE, File.LITERAL) and not (operand.neg or operand.abs)


def _move(statement: Statement, def_use: DefUse) -> tuple[Value, Value] | None:
    instruction = statement.instruction
    if statement.mnemonic not in MOVES or instruction.modifiers or statement.symbol or def_use.role is Role.CONTROLS:
        return None
    result, source = instruction.destinations[0], instruction.sources[0]
    return (_value(result), _value(source)) if _is_ordinary(result) and _is_ordinary(source) else None


def _swaps(statement: Statement, def_use: DefUse, copies: dict[Value, tuple[Value, int]]) -> dict[Value, Value]:
    instruction = statement.instruction
    if def_use.role is Role.CONTROLS or def_use.crosses_lanes or instruction.dual or statement.symbol:
        return {}
    if instruction.encoding is Encoding.SOPK or any(statement.mnemonic in family for family in _RESTRICTED):
        return {}
    # A wide result may be written before the last source is read.
    overlaps = sum(operand_mask(each) for each in instruction.destinations if each.dwords > 1 or each.role != "dst")
    swaps: dict[Value, Value] = {}
    for value in map(_value, instruction.sources):
        source = copies[value][0] if value in copies else None
        if source and source[0] is value[0] and source[1] // BANK_SIZE == value[1] // BANK_SIZE:
            swaps |= {} if _mask(source) & overlaps else {value: source}
    return swaps


def _respelled(statement: Statement, swaps: dict[Value, Value]) -> str:
    text = high_vgprs.raised(statement.spelling, statement.instruction) or statement.spelling
    for old, new in swaps.items():
        results: Sequence[Value] = [_value(each) for each in statement.instruction.destinations]
        pattern = rf"(?<![\w.]){re.escape(register_names(_mask(old)))}(?![\w.\[])"
        for match in reversed(list(re.finditer(pattern, text))[results.count(old) :]):
            text = text[: match.start()] + register_names(_mask(new)) + text[match.end() :]
    return text
