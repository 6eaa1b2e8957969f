"""dead-code"""

from collections.abc import Callable

from wavetank.asm.analysis.liveness import Role, Touch, liveness, touches
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.isa import FLAT_SCRATCH
from wavetank.isa.register_sets import SCC_MASK, SGPRS, VCC_MASK, VECTORS, span
from wavetank.target import Feature


@register_pass("dead-code", "DeadCodeEliminationPass", disturbs=True)
def dead_code(program: AsmProgram) -> None:
    """Remove arithmetic whose results no path uses. Loads stay, since one may be there to warm a cache."""
    remove_unused(program, lambda _: True)


def remove_unused(program: AsmProgram, is_candidate: Callable[[Statement], bool]) -> None:
    touched = touches(program)
    # Hardware reads the other registers without naming them.
    sgprs = span(0, FLAT_SCRATCH) if program.target.has(Feature.FLAT_SCRATCH_SGPRS) else SGPRS
    ordinary = sgprs | VCC_MASK | SCC_MASK | VECTORS

    def is_plain(touch: Touch) -> bool:
        return touch.role is Role.COMPUTES and not touch.writes & ~ordinary

    removable = {each for each, touch in touched.items() if is_plain(touch) and is_candidate(each)}
    after = liveness(program, touched, removable.__contains__)
    program.remove(each for each in removable if not after[each].needs(touched[each]))
