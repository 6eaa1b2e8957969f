"""The hazards of generations 11 and 12 that are a matter of distance."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from wavetank.asm.hazards.rule import (
    TRANS_DISTANCE,
    UNTIL_TRANS_LANDS,
    VECTOR_SLOTS,
    WAIT_STATES,
    WORKING_SLOTS,
    Basis,
    Rule,
    hardware_register,
    named,
    used,
    vector_writes,
    writes,
)
from wavetank.asm.hazards.views import Is, View
from wavetank.isa.hardware_registers import MODE, STATE_PRIV, STATUS
from wavetank.isa.register_sets import EXEC_MASK, VECTORS
from wavetank.target import Feature, Target

_FP6, _FP4 = 2, 4  # in matrix_a_fmt and matrix_b_fmt
_STATE_CHANGED = {"s_sethalt": 1 << STATUS | 1 << STATE_PRIV, "s_setprio": 1 << STATE_PRIV}
_WMMA_FACTOR = "{} is a factor too soon after a WMMA writes it"

_rule = partial(Rule, clock=VECTOR_SLOTS)


def _factors(view: View) -> int:
    """With a sparse product's index."""
    index = view.operand("src2") if view.instruction.mnemonic.startswith("v_swmmac") else 0
    return view.operand("src0") | view.operand("src1") | index


def _matrix_sources(view: View) -> int:
    return _factors(view) | view.operand("src2") & VECTORS


def _overlap_slots(wmma: View, *, on_first_stepping: bool) -> int:
    """How many vector instructions can issue while a WMMA is still at work. It follows LLVM's latencies."""
    mnemonic, modifier = wmma.instruction.mnemonic, wmma.instruction.modifier
    if mnemonic.endswith("_f32"):
        return 0
    is_sparse, is_integer = mnemonic.startswith("v_swmmac"), mnemonic.endswith("iu8")
    formats = (modifier("matrix_a_fmt"), modifier("matrix_b_fmt"))
    is_all_fp4 = formats == (_FP4, _FP4)
    if wmma.target.has(Feature.HALF_RATE_WMMA):
        is_deep = "x128" in mnemonic and not (is_sparse or is_all_fp4)
        return 16 if is_integer or is_deep else 8
    if is_sparse:
        return 4 if is_integer else 2
    if is_integer or (on_first_stepping and mnemonic.endswith("f8f6f4") and min(formats) < _FP6):
        return 8
    return 1 if ("16x16x64" in mnemonic or is_all_fp4) and not on_first_stepping else 4


def _state_changed(view: View) -> int:
    return _STATE_CHANGED[view.instruction.mnemonic]


def rules(target: Target) -> Iterator[Rule]:
    message = "lanes are permuted too soon after a comparison writes {}"
    yield Rule(message, Is.VALU_TO_SCALAR, writes, Is.PERMLANE, lambda _: EXEC_MASK, 1, WORKING_SLOTS)
    trans_result = "{} is read too soon after a transcendental instruction writes it"
    if target.has(Feature.TRANS_USE_HAZARD):
        yield Rule(trans_result, Is.TRANS, vector_writes, Is.VALU | Is.MATRIX, named, TRANS_DISTANCE, UNTIL_TRANS_LANDS)
    if target.generation >= 12:
        message = "a hardware register is read too soon after it is set"
        yield Rule(message, Is.SETS_STATE, _state_changed, Is.GETREG, hardware_register, 1, WAIT_STATES)
    if target.has(Feature.VGPR_BANKS):
        message = "the VGPR banks are set too soon after MODE is"
        yield Rule(message, Is.SETREG, hardware_register, Is.SETS_BANKS, lambda _: 1 << MODE, 1, WAIT_STATES)

    if not target.has(Feature.COEXECUTION):
        yield _rule(_WMMA_FACTOR, Is.MATRIX, writes, Is.MATRIX, _factors, 1)
        return
    yield _rule(trans_result, Is.TRANS, writes, Is.NOT_TRANS, named, 1)
    yield _rule(
        "{} is overwritten before a transcendental instruction has read it", Is.TRANS, named, Is.NOT_TRANS, writes, 1
    )
    yield from _coexecution_rules(target, on_first_stepping=False)
    if target.has(Feature.FIRST_STEPPING):
        for rule in _coexecution_rules(target, on_first_stepping=True):
            yield replace(rule, message=f"on stepping A0, {rule.message}", basis=Basis.PRECAUTION)


def _coexecution_rules(target: Target, *, on_first_stepping: bool) -> Iterator[Rule]:
    def slots(first: View, _: View) -> int:
        return _overlap_slots(first, on_first_stepping=on_first_stepping)

    def until_factor(first: View, second: View) -> int:
        return 1 if second.instruction.mnemonic.endswith("_f32") else 1 + slots(first, second)

    def ordinary(registers: int, view: View) -> int:
        return 0 if view.kinds & Is.TRANS else registers

    most = 16 if target.has(Feature.HALF_RATE_WMMA) else 8
    yield _rule(_WMMA_FACTOR, Is.MATRIX, writes, Is.MATRIX, _factors, most + 1, exactly=until_factor)
    during = partial(_rule, first=Is.MATRIX, second=Is.VALU, distance=most, exactly=slots)
    result, source = "{} is used too soon after a WMMA writes it", "{} is overwritten before a WMMA has read it"
    yield during(result, risks=writes, uses=lambda view: ordinary(used(view), view))
    yield during(source, risks=_matrix_sources, uses=lambda view: ordinary(view.writes, view))
    yield during(result, risks=writes, uses=used, basis=Basis.PRECAUTION)
    yield during(source, risks=named, uses=writes, basis=Basis.PRECAUTION)
