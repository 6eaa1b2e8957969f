"""insert-vgpr-msb"""

from dataclasses import dataclass

from wavetank.asm.passes.raise_vgpr_msb import raise_vgpr_msb
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.isa import File, families
from wavetank.isa.hardware_registers import MODE, banks_in_mode, hardware_field
from wavetank.isa.properties import Flow, properties_of
from wavetank.isa.vgpr_msb import banks_needed

_EVERY_SLOT = 0xFF


@dataclass
class _BankSetting:
    before: Statement | None  # None for the one in force when a block starts
    value: int
    fixed: int  # the bits that some instruction depends on


@register_pass("insert-vgpr-msb", "InsertVgprMsbPass")
def insert_vgpr_msb(program: AsmProgram) -> None:
    """Set the VGPR banks for instructions that name v256 to v1023, and write those with the numbers' low bytes."""
    raise_vgpr_msb(program)
    if not program.is_wide:
        return
    changes: dict[Statement, list[Statement | str]] = {}
    for _, statements in program.code:
        # Every block starts and ends in the first banks, as LLVM's do, so the setting never depends on the path.
        settings = [_BankSetting(None, 0, _EVERY_SLOT)]
        for statement in statements:
            value, fixed = _needed(program, statement)
            last = settings[-1]
            if (last.value ^ value) & last.fixed & fixed:
                settings.append(_BankSetting(statement, value, fixed))
            else:
                last.value, last.fixed = last.value | value, last.fixed | fixed
        previous = 0
        for setting in settings:
            if setting.before:
                changes[setting.before] = [_text(setting.value, previous), setting.before]
            previous = setting.value
        if previous and statements[-1].properties.flow is Flow.NEXT:
            changes.setdefault(statements[-1], [statements[-1]]).append(_text(0, previous))
    program.edit(changes)
    program.is_wide = False


def _text(value: int, previous: int) -> str:
    """The upper byte records the setting that this one replaces."""
    return f"s_set_vgpr_msb {previous << 8 | value:#x}"


def _needed(program: AsmProgram, statement: Statement) -> tuple[int, int]:
    instruction = statement.instruction
    touches_mode = statement.mnemonic in families.HARDWARE_REGISTER and hardware_field(instruction).register == MODE
    is_literal = touches_mode and instruction.sources[-1].file is File.LITERAL
    if is_literal and banks_in_mode(instruction.sources[-1].index << hardware_field(instruction).offset):
        raise program.error(statement, "the VGPR banks cannot be placed afresh while this value for MODE has some set")
    if touches_mode or statement.is_opaque or properties_of(instruction).flow not in (Flow.NEXT, Flow.END):
        return 0, _EVERY_SLOT
    needed = banks_needed(instruction)
    if needed is None:
        raise program.error(statement, "no setting of the VGPR banks reaches all of these registers at once")
    return needed
