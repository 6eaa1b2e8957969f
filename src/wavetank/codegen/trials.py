"""Launching a generated kernel on operands that are made up for it."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from wavetank import api
from wavetank.codegen.convolution import TENSORS, Conv
from wavetank.codegen.elements import E8M0, FP4, Element
from wavetank.codegen.kernel import GeneratedKernel
from wavetank.codegen.problem import Gemm, Operands
from wavetank.codegen.reference import Verdict, dtype_of, limits_of, verdict_on
from wavetank.errors import InputError

MOST_ELEMENTS = 1 << 29  # in all tensors together, since the reference holds them in double precision
_USUAL = Operands()


class Trial(NamedTuple):
    run: api.Run
    verdict: Verdict | None


def try_out(kernel: GeneratedKernel, operands: Operands = _USUAL, *, verify: bool = True, **options: Any) -> Trial:
    """At the sizes of the kernel's problem. The options are those of a launch; a sampled one cannot be verified."""
    problem = kernel.problem
    inputs = make_arrays(problem, operands)
    arrays = dict(inputs)
    if isinstance(problem, Gemm):
        options |= {"alpha": operands.alpha, "beta": operands.beta}
        if operands.c_is_out:
            arrays["out"][...] = inputs["c"]
            arrays["c"] = arrays["out"]
    run = kernel.launch(**arrays, **options)
    return Trial(run, verdict_on(problem, inputs, operands.alpha, operands.beta) if verify else None)


def layouts_of(problem: Gemm | Conv, operands: Operands) -> dict[str, tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each tensor's shape and strides, unless there are too many elements."""
    layouts: dict[str, tuple[tuple[int, ...], tuple[int, ...]]]
    if isinstance(problem, Conv):
        layouts = {name: (problem.shape(name), problem._strides(name)) for name in TENSORS}
    else:
        layouts = {name: _matrices(problem, name, operands) for name in problem._tensors}
    if (total := sum(prod(shape) for shape, _ in layouts.values())) > MOST_ELEMENTS:
        raise InputError(f"the tensors have {total:,} elements, and at most {MOST_ELEMENTS:,} can be made up and run")
    return layouts


def make_arrays(problem: Gemm | Conv, operands: Operands = _USUAL) -> dict[str, Any]:
    """By the names that a launch takes."""
    arrays, random = {}, np.random.default_rng(0)
    for name, (shape, strides) in layouts_of(problem, operands).items():
        element = problem._element(name)
        count = 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True)) if prod(shape) else 0
        if count * element.size >> 39:
            raise InputError(f"{name} would span {count * element.size:,} bytes; the limit is 512 GiB")
        memory, steps = np.zeros(count * element.size, np.uint8), [each * element.size for each in strides]
        arrays[name] = array = np.ndarray(shape, dtype_of(element), memory, 0, steps)
        if element is E8M0 or (operands.initialization != "zero" and name != problem._result):
            array[...] = _values(element, shape, operands.initialization, random).astype(array.dtype)
        elif operands.initialization != "zero":
            array[...] = 1  # so that a zero which is never stored is noticed
    return arrays


def _matrices(problem: Gemm, name: str, operands: Operands) -> tuple[tuple[int, ...], tuple[int, ...]]:
    axis, shape = problem._contiguous_axis(name), problem.shape(name)
    leading, stride = operands.strides.get(name, (shape[axis], prod(shape)))
    return (1 if name == "bias" else problem.batches, *shape), (stride, leading, 1) if axis else (stride, 1, leading)


def _values(element: Element, shape: tuple[int, ...], initialization: str, random: np.random.Generator) -> Any:
    if element is E8M0:
        return 2.0 ** random.integers(-2, 3, shape)
    if initialization == "rand_int" or element.name[0] == "i":
        return random.integers(-2, 3, shape, np.int8)
    if initialization == "trig_float":
        values = np.sin(np.arange(prod(shape)) + random.integers(100)).reshape(shape)
    else:
        values = random.random(shape) - 0.5 if initialization == "hpl" else random.standard_normal(shape)
    if element.size == 2:  # some matrix units take a denormal as zero
        values[np.abs(values) < limits_of(element).smallest_normal] = 0
    return values * 8 if element is FP4 else values
