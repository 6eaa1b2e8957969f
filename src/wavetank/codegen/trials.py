"""Launching a generated kernel on operands that are made up for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wavetank import api
from wavetank.codegen.contraction import contraction_of
from wavetank.codegen.conv.problem import DIRECTIONS, Conv, span_of
from wavetank.codegen.elements import E8M0, FP4, I8, I32, Element
from wavetank.codegen.gemm.grouped import GroupedGemm, in_group
from wavetank.codegen.gemm.problem import CLAMP_BOUNDS, Gemm, Operands
from wavetank.codegen.kernel import GeneratedKernel
from wavetank.codegen.problems import Problem
from wavetank.codegen.reference import Verdict, dtype_of, limits_of, verdict_on
from wavetank.errors import InputError

MOST_ELEMENTS = 1 << 29  # in all tensors together, since the reference holds them in double precision
_USUAL = Operands("rand_int")
_LEAST_SUMS = 12  # a run of lost terms adds up to 0 in at most one sum of 8, so it hides from all with odds of 2**-36


class Trial(NamedTuple):
    run: api.Run
    verdict: Verdict | None


def modelled_seconds(run: api.Run) -> float:
    """Of a profiled launch, with the gap between its dispatches if it has two."""
    assert run.profile
    return run.profile.seconds + (len(run.dispatches) - 1) * run.profile.modelled.gap_seconds


class _Case(NamedTuple):
    problem: Gemm | Conv
    arrays: dict[str, Any]
    operands: Operands

    @staticmethod
    def made(problem: Gemm | Conv, operands: Operands, seed: int) -> "_Case":
        return _Case(problem, make_arrays(problem, operands, seed), operands)

    def keywords(self) -> dict[str, Any]:
        """For a launch."""
        found, operands = dict(self.arrays), self.operands
        if isinstance(self.problem, Gemm):
            found |= {"alpha": operands.alpha, "beta": operands.beta}
            if operands.c_is_out and operands.beta:
                found["out"][...] = found["c"]
                found["c"] = found["out"]
        return found


def try_out(kernel: GeneratedKernel, operands: Operands = _USUAL, *, verify: bool = True, **options: Any) -> Trial:
    """At the sizes of the kernel's problem. The options are those of a launch; a sampled one cannot be verified.

    The run and the verdict's figures are those of these operands. To pass, the kernel must also be exact on integers.
    """
    members = members_of(kernel.problem, operands)
    layouts_of(kernel.problem, operands)  # refuses groups that are too large together
    trial = _launch(kernel, [_Case.made(*each, seed) for seed, each in enumerate(members)], verify, options)
    if trial.verdict and trial.verdict.passed:
        for some in zip_longest(*(_exact_cases(*each, seed) for seed, each in enumerate(members))):
            shared = replace(next(filter(None, some)).operands, strides={})  # for a group that needs no more cases
            cases = [case or _Case.made(each[0], shared, 0) for case, each in zip(some, members, strict=True)]
            verdict = _launch(kernel, cases, True, {"threads": options.get("threads")}).verdict
            if verdict and not verdict.passed:
                return Trial(trial.run, trial.verdict._replace(passed=False, wrong=verdict.wrong))
    return trial


def members_of(problem: Problem, operands: Operands) -> list[tuple[Gemm | Conv, Operands]]:
    """Each group with its own strides, or else just the problem."""
    if not isinstance(problem, GroupedGemm):
        return [(problem, operands)]
    names, given = contraction_of(problem.groups[0]).tensors, operands.strides
    return [
        (gemm, replace(operands, strides={name: given[key] for name in names if (key := in_group(name, n)) in given}))
        for n, gemm in enumerate(problem.groups)
    ]


def _launch(kernel: GeneratedKernel, cases: Sequence[_Case], verify: bool, options: dict[str, Any]) -> Trial:
    keywords = [each.keywords() for each in cases]
    if cases[0].problem.activation == "clamp":
        options = options | {"activation_args": cases[0].operands.clamp_bounds}
    if isinstance(kernel.problem, GroupedGemm):
        lists = {name: [each[name] for each in keywords] for name in keywords[0]}
        run = kernel.launch(list(zip(*map(lists.pop, ("a", "b", "out")), strict=True)), **lists, **options)
    else:
        run = kernel.launch(**keywords[0], **options)
    if not verify:
        return Trial(run, None)
    verdicts = [verdict_on(problem, arrays, own.alpha, own.beta, own.clamp_bounds) for problem, arrays, own in cases]
    passed, errors, atols, rtols, wrong, seconds = zip(*verdicts, strict=True)
    return Trial(run, Verdict(all(passed), sum(errors), max(atols), max(rtols), sum(wrong), sum(seconds)))


def _exact_cases(problem: Gemm | Conv, given: Operands, seed: int) -> Iterator[_Case]:
    """Small integers with random signs, so partial sums grow as the root of K and stay exact.

    Random ones show a misplaced element. But a narrow type rounds a lost term away from their long sums, and ReLU
    hides half of them. So the rest have sums that cancel down to a small positive number, which every type holds.
    """
    operands = replace(given, initialization="rand_int", alpha=1, beta=int(bool(given.beta)))
    scaled = operands
    if isinstance(problem, Gemm) and contraction_of(problem).result.element.size == 1:  # or most results would saturate
        scaled = replace(operands, alpha=2.0 ** -(problem.k.bit_length() // 2))
    yield _Case.made(problem, scaled, seed)
    random, sums, operands = np.random.default_rng(seed + 1), 0, replace(operands, activation_args=CLAMP_BOUNDS)
    while problem.operations and sums < _LEAST_SUMS:
        arrays = make_arrays(problem, operands)
        if isinstance(problem, Gemm):
            sums += _cancel_gemm(problem, arrays, random)
        else:
            sums += _cancel_conv(problem, arrays, random)
        yield _Case(problem, arrays, operands)


def _cancel_gemm(problem: Gemm, arrays: dict[str, Any], random: np.random.Generator) -> int:
    """Fills the inputs, and counts the independent sums."""
    many, few = sorted((arrays["a"], arrays["b"].swapaxes(1, 2)), key=lambda each: -each.size)
    signs = random.choice(np.array([-1, 1], np.int8), problem.k)
    many[...], few[...] = signs * _cancelling(many.shape[1], problem.k, random), signs
    for name in arrays.keys() & {"scale_a", "scale_b", "scale_c", "scale_out", "alpha_vector"}:
        arrays[name][...] = 1
    for name in sorted(arrays.keys() & {"c", "bias"}):
        arrays[name][...] = random.integers(0, 2, arrays[name].shape, np.int8)
    return int(many.shape[1])


def _cancel_conv(problem: Conv, arrays: dict[str, Any], random: np.random.Generator) -> int:
    """The same. The operand that the filter slides over is all ones, since its elements meet many of the other's."""
    name, other = {"out": ("w", "x"), "x": ("w", "out"), "w": ("out", "x")}[DIRECTIONS[problem.direction]]
    arrays[other][...] = 1
    if problem.bias_type:
        arrays["bias"][...] = random.integers(0, 2, arrays["bias"].shape, np.int8)
    first, second, *image = problem.shape(name)
    if problem.direction == "forward":
        arrays[name][...] = _cancelling(first, second * prod(image), random).reshape(first, second, *image)
        return first
    groups = problem.groups if name == "w" else 1
    values = _cancelling(groups * second, first // groups * prod(image), random)
    arrays[name][...] = values.reshape(groups, second, -1, *image).swapaxes(1, 2).reshape(first, second, *image)
    return len(values)


def _cancelling(rows: int, terms: int, random: np.random.Generator) -> Any:
    """Each row has no zero, and adds up to between 1 and 4."""
    pairs = random.integers(1, 5, (rows, (terms - 1) // 2), np.int8)
    rest = random.integers(1, 3, (rows, 2 - terms % 2), np.int8)
    return random.permuted(np.hstack([pairs, -pairs, rest]), axis=1)


def layouts_of(problem: Problem, operands: Operands) -> dict[str, tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each tensor's shape and strides, unless there are too many elements."""
    layouts: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {}
    if isinstance(problem, GroupedGemm):
        for number, member in enumerate(members_of(problem, operands)):
            layouts |= {in_group(name, number): each for name, each in layouts_of(*member).items()}
    for name, tensor in () if isinstance(problem, GroupedGemm) else contraction_of(problem).tensors.items():
        shape, strides = tensor.shape, tensor.strides
        if isinstance(problem, Gemm):
            leading, stride = operands.strides.get(name, tensor.padded(0))
            shape = (1 if tensor.is_vector and name not in operands.strides else problem.batches, *shape)
            strides = (stride, leading, 1) if tensor.contiguous_axis else (stride, 1, leading)
        layouts[name] = shape, strides
    if (total := sum(prod(shape) for shape, _ in layouts.values())) > MOST_ELEMENTS:
        raise InputError(f"the tensors have {total:,} elements, and at most {MOST_ELEMENTS:,} can be made up and run")
    return layouts


def make_arrays(problem: Gemm | Conv, operands: Operands = _USUAL, seed: int = 0) -> dict[str, Any]:
    """By the names that a launch takes. There is a c only if there is a beta."""
    arrays, random, contraction = {}, np.random.default_rng(seed), contraction_of(problem)
    for name, (shape, strides) in layouts_of(problem, operands).items():
        if name == "c" and not operands.beta:
            continue
        element = contraction.tensors[name].element
        count = span_of(shape, strides) if prod(shape) else 0
        if count * element.size >> 39:
            raise InputError(f"{name} would span {count * element.size:,} bytes; the limit is 512 GiB")
        memory, steps = np.zeros(count * element.size, np.uint8), [each * element.size for each in strides]
        arrays[name] = array = np.ndarray(shape, dtype_of(element), memory, 0, steps)
        if contraction.tensors[name].block or name == "alpha_vector":  # none is 1 in every batch, or could go unused
            is_whole = operands.initialization == "rand_int" or element is I32
            array[...] = (
                random.integers(1 + (prod(shape[1:]) == 1), 4, shape) if is_whole else random.uniform(0.5, 2, shape)
            )
        elif element is E8M0 or (operands.initialization != "zero" and name != contraction.result.name):
            array[...] = _values(element, shape, operands.initialization, random).astype(array.dtype)
        elif operands.initialization != "zero":
            array[...] = np.iinfo(array.dtype).min if element in (I8, I32) else np.nan  # so a missing store shows
    return arrays


def _values(element: Element, shape: tuple[int, ...], initialization: str, random: np.random.Generator) -> Any:
    if element is E8M0:
        return 2.0 ** random.integers(*((0, 2) if initialization == "rand_int" else (-2, 3)), shape)
    if initialization == "rand_int" or element.name[0] == "i":
        return random.integers(-2, 3, shape, np.int8)
    if initialization == "trig_float":
        values = np.sin(np.arange(prod(shape)) + random.integers(100)).reshape(shape)
    else:
        values = random.random(shape) - 0.5 if initialization == "hpl" else random.standard_normal(shape)
    if element.size == 2:  # some matrix units take a denormal as zero
        values[np.abs(values) < limits_of(element).smallest_normal] = 0
    return values * 8 if element is FP4 else values
