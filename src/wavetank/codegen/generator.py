"""From a problem and parameters to assembly."""

import re
from collections.abc import Mapping
from itertools import islice
from textwrap import wrap

from wavetank.api.optimize import optimize
from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.emit.kernel_file import Frame
from wavetank.codegen.gemm.kernel_body import build
from wavetank.codegen.gemm.problem import Gemm
from wavetank.codegen.kernel import ConvKernel, GemmKernel, GeneratedKernel
from wavetank.codegen.solution.parameters import Values, validated
from wavetank.codegen.solution.resolve import Plan
from wavetank.codegen.solution.tile_heuristic import candidates
from wavetank.errors import InputError
from wavetank.target import Feature, Target, target_named

_MOST_ATTEMPTS = 24
_BRANCH_REACH = 128 << 10  # bytes


def generate_kernel(problem: Gemm | Conv, target: str, params: Mapping[str, object] | None) -> GeneratedKernel:
    given, notes = validated(params)
    plan, frame = first_that_fits(problem, target_named(target), given)
    plan.notes[:0] = notes
    return _kernel(problem, plan, frame)


def first_that_fits(problem: Gemm | Conv, target: Target, given: Values) -> tuple[Plan, Frame]:
    """If none does, the reason is the first of the kind that stopped the most."""
    reasons: list[InputError] = []
    for values in islice(candidates(problem, target, given), _MOST_ATTEMPTS):
        try:
            plan = Plan(problem, target, values)
            frame = build(plan)
            frame.require_fit()
            _require_reach(problem, plan, frame)
        except InputError as reason:
            reasons.append(reason)
        else:
            return plan, frame
    kinds = [re.sub(r"[0-9,]+", "", str(reason)) for reason in reasons]
    raise reasons[kinds.index(max(kinds, key=kinds.count))]


def _require_reach(problem: Gemm | Conv, plan: Plan, frame: Frame) -> None:
    """An instruction takes about 8 bytes, with its waits, and under 16. Between those, the assembler is asked."""
    count = sum(not line.startswith("    ;") for line in frame.code.lines if line.startswith(" "))
    too_long = InputError(f"the kernel would have {count:,} instructions, and a branch reaches only 128 KiB")
    if count * 8 > _BRANCH_REACH:
        raise too_long
    if count * 16 > _BRANCH_REACH:
        try:
            _ = _kernel(problem, plan, frame).code_object
        except InputError as error:
            raise too_long if "branch size" in str(error) else error from None


def _kernel(problem: Gemm | Conv, plan: Plan, frame: Frame) -> GeneratedKernel:
    kind = ConvKernel if plan.lowered else GemmKernel
    return kind(problem, plan, frame, _finished(frame.text(_heading(plan)), plan))


def _finished(text: str, plan: Plan) -> str:
    """With its entry sequence, waits, nops and register banks."""
    passes = ["schedule"] * (plan.values["ScheduleIterAlg"] == 4)
    passes += ["insert-entry-sequence", "insert-waits", *["tdm-load-wave-sync"] * plan.values["TDMLoadWaveSync"]]
    passes += [*["insert-vgpr-msb"] * plan.target.has(Feature.VGPR_BANKS), "insert-hazard-nops"]
    return optimize(text, plan.target.id, passes, plan.threads // plan.wave_size, wave_size=plan.wave_size)


def _heading(plan: Plan) -> list[str]:
    problem, (rows, columns) = plan.problem, plan.tiling.size
    formula = "alpha * a @ b + beta * c" + " + bias" * bool(problem.bias_type)
    formula = f"out = {problem.activation}({formula})" if problem.activation else f"out = {formula}"
    if plan.lowered:
        sizes = f"{problem.batches} x {problem.m} x {problem.n} x {problem.k}"
        formula = f"A {plan.lowered.conv.direction} convolution, as a GEMM whose batches, M, N and K are {sizes}."
    values = ", ".join(f"{name}={value}".replace(" ", "") for name, value in sorted(plan.values.items()))
    return [
        formula,
        f"A workgroup of {plan.threads} threads computes {rows} x {columns} results, {plan.tiling.depth} "
        "values of k at a time.",
        "",
        *wrap(values.replace("(", "[").replace(")", "]"), 116),
    ]
