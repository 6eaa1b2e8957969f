"""Fit the tile-cost formula's weights to the timing model: python -m tools.calibrate_tile_cost TIMES.jsonl

It models the times of some of the formula's own picks for seeded problems, in about four minutes, and keeps them in
that file, from which a later run goes on. Delete the file when kernels or the model change. The weights that it prints
go in `Weights`, in src/wavetank/codegen/solution/tile_cost.py. They change which kernels are picked, so judge them by
shapes that they were not fitted to: python -m benchmarks gemm-aiter gemm-triton gemm-scales
"""

import argparse
import json
from itertools import islice, product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

import wavetank as wt
from wavetank.codegen.contraction import gemm_contraction
from wavetank.codegen.gemm.problem import Operands
from wavetank.codegen.solution.input_types import instructions_for
from wavetank.codegen.solution.tile_cost import Formula, Options, Weights, fastest
from wavetank.codegen.trials import modelled_seconds, try_out
from wavetank.profile.settings import ProfileSettings
from wavetank.target import target_named
from wavetank.target.timing_values import machine_for

_BLOCKS = {"scale_a_block": (1, 128), "scale_b_block": (128, 128)}
_NN, _NT = {"b_order": "row"}, {"a_order": "column", "b_order": "row"}
# A product, the inputs' type, what differs from a plain TN problem, and the relative cost of a multiply-add.
_KINDS: list[tuple[str, str, dict[str, Any], float]] = [
    ("MI250X", "f16", {}, 2),
    ("MI250X", "f16", _NT, 2),
    ("MI308X", "bf16", {}, 2),
    ("MI308X", "i8", {"scale_a_block": (1, 0), "scale_b_block": (0, 1), "bias_type": "f32"}, 1),
    ("MI300X", "f16", {}, 1),
    ("MI300X", "f16", _NN, 1),
    ("MI300X", "f32", _NT | {"out_type": "f32"}, 6),
    ("MI300X", "fp8_fnuz", _BLOCKS, 0.5),
    ("MI355X", "bf16", _NN, 1),
    ("MI355X", "fp8", {}, 0.5),
    ("MI355X", "fp8", _BLOCKS, 0.5),
    ("MI355X", "fp4", {"scale_orders": ("column", "row")}, 0.25),
]
# A problem of each kind is drawn from each: the least work and the most, and what is added to K to give it a tail.
_BANDS = [(3e7, 6e8, 0), (3e8, 2e9, 0), (1e9, 6e9, 0), (1e10, 5e10, 0), (5e10, 2e11, 0), (3e8, 4e9, 64)]
_MOST_BYTES = 1.2e8  # of A and B, roughly
_RANKS = (0, 1, 2, 5, 12, 30, 80)  # by the present weights
_OUTLIER = 0.08  # errors in the logarithm count as their square up to here, and then in proportion
_INERTIA = 0.03  # holds a weight that the times say little about


class Timed(NamedTuple):
    """One problem's kernels."""

    formula: Formula
    product: str
    seconds: Any

    def errors(self, weights: Weights) -> Any:
        machine = machine_for(target_named(self.product))
        return np.log((self.formula.cycles(weights) / machine.clock_mhz + machine.launch_us) * 1e-6 / self.seconds)


def problems() -> list[tuple[str, wt.Gemm]]:
    found = []
    for seed, ((least, most, tail), (name, inputs, more, cost)) in enumerate(product(_BANDS, _KINDS)):
        random, m, n, k = Random(seed), 0, 0, 0
        while not (least < max(m, 64) * n * k * cost < most and (m + n) * k * min(2 * cost, 4) < _MOST_BYTES):
            m, n, k = (
                unit * int(2 ** random.uniform(*powers))
                for unit, *powers in ((1, 2, 13), (128, 0, 7), (256, 1.5, 6 if least < 5e10 else 4))
            )
            m += -m % 32 * (m > 32 or "a_order" in more)
        usual: dict[str, Any] = {"a_type": inputs, "b_type": inputs, "out_type": "bf16", "b_order": "column"}
        found.append((name, wt.Gemm(m=m, n=n, k=k + tail, **usual | more)))
    return found


def formula_arguments(name: str, problem: wt.Gemm) -> Any:
    gemm, target = gemm_contraction(problem), target_named(name)
    return gemm, [(gemm.m, gemm.n, gemm.k, 1)], target, instructions_for(gemm, target, 64)[0]


def modelled(name: str, problem: wt.Gemm) -> list[tuple[list[int], float]]:
    """Each kernel's row of `Options`, and its seconds."""
    picks, found = list(islice(fastest(*formula_arguments(name, problem), {}), max(_RANKS) + 1)), []
    for _, params in (picks[rank] for rank in _RANKS if rank < len(picks)):
        try:
            kernel = wt.generate(problem, name, params)
        except wt.InputError:  # the formula only estimates registers
            continue
        settings = ProfileSettings({"product": name}, sample=True, time_only=True)
        run = try_out(kernel, Operands("zero"), verify=False, threads=1, profile=settings).run
        row = [*params["MatrixInstruction"][5:], *(params[each] for each in ("LocalSplitU", "DepthU", "GlobalSplitU"))]
        found.append(([*row, int(params["GlobalSplitUAlgorithm"] != "MultipleBuffer")], modelled_seconds(run)))
    return found


def collected(path: Path) -> list[Timed]:
    path.touch()
    known, found = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()], []
    for number, (name, problem) in enumerate(problems()):
        if number == len(known):
            known.append(modelled(name, problem))
            with path.open("a", encoding="utf-8") as file:
                print(json.dumps(known[-1]), file=file)
        rows, seconds = map(np.array, zip(*known[number], strict=True))
        found.append(Timed(Formula(*formula_arguments(name, problem), Options(*rows.T)), name, seconds))
    return found


def fitted(cases: list[Timed]) -> Weights:
    """Levenberg-Marquardt, on the weights' logarithms, from the present ones."""
    start = point = np.log(Weights())

    def residuals(at: Any) -> Any:
        # Only the order within a problem matters, so an error that its kernels share counts less, as do slow kernels.
        errors = ((each.errors(Weights(*np.exp(at))), each.seconds) for each in cases)
        scaled = [(own - 0.7 * own.mean()) * np.minimum(1.3 * times.min() / times, 1) ** 0.5 for own, times in errors]
        return np.concatenate([*scaled, _INERTIA * (at - start)])

    damping, identity = 0.02, np.eye(len(start))
    for _ in range(12):
        now = residuals(point)
        trust = np.hypot(1, now / _OUTLIER) ** -0.5
        slopes = np.array([(residuals(point + 0.01 * each) - now) / 0.01 * trust for each in identity])
        for _ in range(5):
            trial = point - np.linalg.solve(slopes @ slopes.T + damping * identity, slopes @ (now * trust))
            if np.hypot(_OUTLIER, residuals(trial)).sum() < np.hypot(_OUTLIER, now).sum():
                point, damping = trial, damping / 3
                break
            damping *= 5
    return Weights(*(float(f"{each:.2g}") for each in np.exp(point)))


def summary(cases: list[Timed], weights: Weights) -> str:
    errors = [each.errors(weights) for each in cases]
    picked = [each.seconds[np.argmin(np.log(each.seconds) + own)] for each, own in zip(cases, errors, strict=True)]
    lost = np.log(picked) - np.log([each.seconds.min() for each in cases])
    return (
        f"RMS error {np.sqrt(np.mean(np.concatenate(errors) ** 2)):.1%}; the pick is slower than the best that was "
        f"timed by {np.expm1(lost.mean()):.1%} on average, and {np.expm1(lost.max()):.0%} at worst"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    cases = collected(parser.parse_args().times)
    weights = fitted(cases)
    print(f"{sum(len(each.seconds) for each in cases)} kernels for {len(cases)} problems")
    print(f"present: {summary(cases, Weights())}\nfitted: {summary(cases, weights)}\n{weights}")


if __name__ == "__main__":
    main()
