"""From a problem and parameters to assembly."""

import re
from collections.abc import Mapping
from textwrap import wrap

from wavetank.api.optimizing import optimize
from wavetank.codegen.building import build
from wavetank.codegen.choosing import candidates
from wavetank.codegen.kernel import GemmKernel
from wavetank.codegen.parameters import Values, validated
from wavetank.codegen.plan import Plan
from wavetank.codegen.problem import Gemm
from wavetank.codegen.writing.frame import Frame
from wavetank.errors import InputError
from wavetank.target import Feature, Target, target_named

_MOST_ATTEMPTS = 24


def generate_gemm(problem: Gemm, target: str, params: Mapping[str, object] | None) -> GemmKernel:
    given, notes = validated(params)
    plan, frame = first_that_fits(problem, target_named(target), given)
    plan.notes[:0] = notes
    return GemmKernel(plan, frame, finished(frame.text(_heading(plan)), plan))


def first_that_fits(problem: Gemm, target: Target, given: Values) -> tuple[Plan, Frame]:
    """If none does, the reason is the first of the kind that stopped the most."""
    reasons: list[InputError] = []
    for _, values in zip(range(_MOST_ATTEMPTS), candidates(problem, target, given), strict=False):
        try:
            plan = Plan(problem, target, values)
            frame = build(plan)
            frame.require_fit()
        except InputError as reason:
            reasons.append(reason)
        else:
            return plan, frame
    kinds = [re.sub(r"[0-9,]+", "", str(reason)) for reason in reasons]
    raise reasons[kinds.index(max(kinds, key=kinds.count))]


def finished(text: str, plan: Plan) -> str:
    """With its waits, nops and register banks."""
    passes = ["schedule"] * (plan.values["ScheduleIterAlg"] == 4)
    passes += ["insert-waits", *["tdm-load-wave-sync"] * plan.values["TDMLoadWaveSync"]]
    passes += [*["insert-vgpr-msb"] * plan.target.has(Feature.VGPR_BANKS), "insert-hazard-nops"]
    return optimize(text, plan.target.name, passes, plan.threads // plan.wave_size, wave_size=plan.wave_size)


def _heading(plan: Plan) -> list[str]:
    problem, (rows, columns) = plan.problem, plan.tiling.size
    formula = "alpha * a @ b + beta * c" + " + bias" * bool(problem.bias_type)
    values = ", ".join(f"{name}={value}".replace(" ", "") for name, value in sorted(plan.values.items()))
    return [
        f"out = {problem.activation}({formula})" if problem.activation else f"out = {formula}",
        f"A workgroup of {plan.threads} threads computes {rows} x {columns} of out, {plan.tiling.depth} "
        "values of k at a time.",
        "",
        *wrap(values.replace("(", "[").replace(")", "]"), 116),
    ]
