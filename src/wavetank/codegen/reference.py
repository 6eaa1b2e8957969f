"""Inputs for a problem, and how far a kernel's result is from NumPy's in double precision."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from wavetank.codegen.elements import E8M0, FP4, SCALE_BLOCK, Element
from wavetank.codegen.problem import Gemm
from wavetank.errors import InputError

INITIALIZATIONS = ("hpl", "rand_int", "trig_float", "norm_dist", "zero")
MOST_ELEMENTS = 1 << 29  # in all tensors together, since the reference holds them in double precision
_GELU_SLOPE = 1.13  # at its steepest
_EPILOGUE_ROUNDINGS = 16


def _dtype(element: Element) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, element.dtype, element.dtype))


def _limits(element: Element) -> Any:
    return ml_dtypes.finfo(_dtype(element))  # type: ignore[no-untyped-call]


def shape_of(problem: Gemm, tensor: str) -> tuple[int, int]:
    m, n, k, blocks = problem.m, problem.n, problem.k, -(-problem.k // SCALE_BLOCK)
    bias = (1, n) if problem.bias_along == "n" else (m, 1)
    return {"a": (m, k), "b": (k, n), "scale_a": (m, blocks), "scale_b": (blocks, n), "bias": bias}.get(tensor, (m, n))


def make_arrays(
    problem: Gemm, initialization: str = "hpl", strides: Mapping[str, tuple[int, int]] | None = None
) -> dict[str, Any]:
    """By the names that a launch takes. `strides` has a leading dimension and a batch stride for any tensor."""
    sizes = (rows * columns for rows, columns in (shape_of(problem, each) for each in problem.tensors))
    if (total := problem.batches * sum(sizes)) > MOST_ELEMENTS:
        raise InputError(f"the tensors have {total:,} elements, and at most {MOST_ELEMENTS:,} can be made up and run")
    arrays, random = {}, np.random.default_rng(0)
    for name in problem.tensors:
        element, axis, shape = problem.element(name), problem.contiguous_axis(name), shape_of(problem, name)
        length, lines, batches = shape[axis], shape[1 - axis], 1 if name == "bias" else problem.batches
        leading, stride = (strides or {}).get(name, (length, length * lines))
        count = (batches - 1) * stride + (lines - 1) * leading + length if batches * lines * length else 0
        if count * element.size >> 39:
            raise InputError(f"{name} would span {count * element.size:,} bytes; the limit is 512 GiB")
        steps = [each * element.size for each in ((stride, leading, 1) if axis else (stride, 1, leading))]
        arrays[name] = array = np.ndarray(
            (batches, *shape), _dtype(element), np.zeros(count * element.size, np.uint8), 0, steps
        )
        if name != "out":
            array[...] = _values(element, array.shape, initialization, random).astype(array.dtype)
    return arrays


def _values(element: Element, shape: tuple[int, ...], initialization: str, random: np.random.Generator) -> Any:
    if element is E8M0:
        return 2.0 ** random.integers(-2, 3, shape)
    if initialization == "zero":
        return np.zeros(shape, np.float32)
    if initialization == "rand_int" or element.name[0] == "i":
        return random.integers(-2, 3, shape, np.int8)
    if initialization == "trig_float":
        values = np.sin(np.arange(np.prod(shape)) + random.integers(100)).reshape(shape)
    else:
        values = random.random(shape) - 0.5 if initialization == "hpl" else random.standard_normal(shape)
    if element.size == 2:  # some matrix units take a denormal as zero
        values[np.abs(values) < _limits(element).smallest_normal] = 0
    return values * 8 if element is FP4 else values


class Verdict(NamedTuple):
    passed: bool
    norm_error: float  # relative, in the Frobenius norm, and summed over batches as hipblaslt-bench sums it
    atol: float  # the largest bound on any element's error before it is rounded
    rtol: float  # of rounding to the output type
    wrong: int  # elements
    seconds: float  # that NumPy's product took


def verify(problem: Gemm, arrays: Mapping[str, Any], alpha: float = 1, beta: float = 0) -> Verdict:
    """`arrays` has the inputs as they were, and the kernel's `out`.

    A sum of K terms that is rounded, or cut short, after each addition is within K * eps * (the sum of their
    magnitudes) of the truth. Every element must be within that and one rounding to its type. Integers must be equal.
    """
    wide = {name: array.astype(np.float64) for name, array in arrays.items()}
    a, b, out = wide["a"], wide["b"], wide["out"]
    if problem.scale_orders:
        a = a * np.repeat(wide["scale_a"], SCALE_BLOCK, -1)[..., : a.shape[-1]]
        b = b * np.repeat(wide["scale_b"], SCALE_BLOCK, -2)[..., : a.shape[-1], :]
    started = time.perf_counter()
    product = a @ b
    seconds = time.perf_counter() - started
    added = [beta * wide["c"] if beta else 0.0, wide.get("bias", 0.0)]
    wanted, element = alpha * product + sum(added), problem.element("out")
    if element.name == "i32":
        wanted = int(alpha) * product.astype(np.int64) + np.asarray(sum(added)).astype(np.int64)
        wanted, bound, rtol, tiny = wanted.astype(np.int32).astype(np.float64), np.zeros(()), 0.0, 0.0
    else:
        magnitude = abs(alpha) * (np.abs(a) @ np.abs(b)) + sum(map(np.abs, added))
        bound = (a.shape[-1] + _EPILOGUE_ROUNDINGS) * float(np.finfo(problem.sums.dtype).eps) * _GELU_SLOPE * magnitude
        limits = _limits(element)
        rtol, tiny = float(limits.eps) / 2, float(limits.smallest_subnormal)
    if problem.activation == "relu":
        wanted = np.maximum(wanted, 0)
    elif problem.activation:
        wanted = wanted / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (wanted + 0.044715 * wanted**3)))
    if element.largest:
        wanted = np.clip(wanted, -element.largest, element.largest)
    with np.errstate(all="ignore"):
        rounded = wanted.astype(_dtype(element)).astype(np.float64)
        is_right = (out == rounded) | (np.abs(out - wanted) <= bound + rtol * (np.abs(wanted) + bound) + tiny)
        errors, norms = (
            np.linalg.norm(each, axis=(-2, -1)) for each in (np.where(out == rounded, 0, out - rounded), rounded)
        )
        norm_error = float(np.where(errors == 0, 0, errors / norms).sum())
    wrong = int(is_right.size - is_right.sum())
    return Verdict(not wrong, norm_error, float(bound.max(initial=0)), rtol, wrong, seconds)
