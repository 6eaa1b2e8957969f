"""From arrays to a generated kernel's arguments. Arrays that do not fit it are refused."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from wavetank.codegen.aliasing import check_result
from wavetank.codegen.array_layout import ArrayLayout
from wavetank.codegen.contraction import TensorSpec, contraction_of
from wavetank.codegen.conv.problem import Conv, check_bias
from wavetank.codegen.elements import E8M0, F32, FP4, I32, LARGEST_SIZE, Element
from wavetank.codegen.gemm.epilogue import CLAMP_ARGUMENTS
from wavetank.codegen.gemm.problem import CLAMP_BOUNDS, ORDERS, Gemm, sizes_of
from wavetank.codegen.gemm.scale_blocks import as_matrix, is_number
from wavetank.codegen.gemm.scales import stride_names
from wavetank.codegen.parts.buffers import OUT_OF_RANGE
from wavetank.errors import InputError


def bind(
    problem: Gemm, arrays: Mapping[str, Any], alpha: object, beta: object, activation_args: Any = None
) -> dict[str, Any]:
    """By the arguments' names. `arrays` has None for one that was not given. With no beta, a c is added."""
    gemm = contraction_of(problem)
    beta = int(arrays.get("c") is not None) if beta is None else beta
    values: dict[str, Any] = {"alpha": _scalar("alpha", alpha, gemm.scalar), "beta": _scalar("beta", beta, gemm.scalar)}
    values |= _clamp_bounds(problem, activation_args, gemm.scalar)
    arrays = dict.fromkeys(gemm.tensors) | {name: _as_array(name, each) for name, each in arrays.items()}
    for name, array in arrays.items():
        if array is not None and name not in gemm.tensors:
            raise InputError(f"the kernel was generated without {name}; give it to Gemm.like too")
        if array is None and name in gemm.tensors and (name != "c" or values["beta"]):
            advice = f"beta is {beta}, so give c, which may be out itself"
            raise InputError(advice if name == "c" else f"the kernel needs {name}")
    views = {name: ArrayLayout.of(array, name) for name, array in arrays.items() if array is not None}
    for name, view in views.items():
        wanted = gemm.tensors[name].element
        if (found := view.element(wanted if wanted in (FP4, E8M0) else None)) is not wanted:
            raise InputError(f"{name} is {found}, and the kernel was generated for {wanted}")
    is_fp4 = gemm.a.element is FP4, gemm.b.element is FP4
    m, n, k, batches = sizes = sizes_of(views["a"], views["b"], views["out"], is_fp4)
    if max(sizes) > LARGEST_SIZE:
        raise InputError(f"a size of {max(sizes):,} is above the limit of {LARGEST_SIZE:,}")
    values |= {"m": m, "n": n, "k": k, "batches": batches, "c": None, "ld_c": 0, "stride_c": 0}
    sized = replace(problem, m=m, n=n, k=k)
    shapes = {name: sized.shape(name) for name in views.keys() - {"a", "b", "out"}}
    for name, view in views.items():
        array, tensor = arrays[name], gemm.tensors[name]
        if tensor.block:
            values |= {name: array} | _scale_strides(tensor, view, problem, sized, batches)
            continue
        axis = tensor.contiguous_axis
        if view.is_unpacked:
            array = _packed(array, axis)
            view = ArrayLayout.of(array, name)
        if tensor.is_vector and len(view.shape) == 1:
            view = ArrayLayout(name, view.dtype, (1, *view.shape) if axis else (*view.shape, 1), view.strides * 2)
        if name in shapes and (view.matrix != shapes[name] or view.batches not in (1, batches)):
            raise InputError(f"{name} has the shape {views[name].shape}; for these matrices it must be {shapes[name]}")
        if (leading := view.leading(axis)) is None:
            order = "contiguous" if tensor.is_vector else f"{ORDERS[axis]}-major"
            raise InputError(
                f"{name} has the strides {views[name].strides}, in elements, and the kernel needs it to be {order}"
            )
        values |= {name: array, f"ld_{name}": leading, f"stride_{name}": view.batch_stride}
    check_result("out", arrays, views)
    return values


def _as_array(name: str, value: Any) -> Any:
    """A scale may be a number."""
    if not (name.startswith("scale") and is_number(value)):
        return value
    return np.full(1, _scalar(name, value, F32))


def _scale_strides(scale: TensorSpec, given: ArrayLayout, problem: Gemm, sized: Gemm, batches: int) -> dict[str, int]:
    """One value can stand for a whole axis. The last block can be partial only where the problem's own is."""
    assert scale.block
    name, owner = scale.name, scale.name.removeprefix("scale_")
    matrix, wanted, block = sized.shape(owner), sized.shape(name), " x ".join(str(n or "all") for n in scale.block)
    view = as_matrix(given, matrix, scale.block)
    found = f"{name} has the shape {given.shape}"
    if view.batches not in (1, batches):
        raise InputError(f"{found}, which is {view.batches} batches, and out has {batches}")
    if any(view.matrix[axis] not in (1, wanted[axis]) for axis in (0, 1)):
        raise InputError(f"{found}; for blocks of {block} in a matrix of {matrix[0]} x {matrix[1]} it must be {wanted}")
    strides = {}
    for axis, argument in stride_names(scale).items():
        length, is_spread = scale.block[axis], view.matrix[axis] > 1
        if is_spread and matrix[axis] % length and not problem.shape(owner)[axis] % length:
            raise InputError(f"{found}, and blocks of {block} do not divide the {matrix[0]} x {matrix[1]} of {owner}")
        strides[argument] = view.strides[axis - 2] if is_spread else 0
    span = sum(strides[argument] * view.matrix[axis] for axis, argument in stride_names(scale).items())
    if min(strides.values(), default=0) < 0 or 4 * span >= OUT_OF_RANGE:
        raise InputError(f"{name} has the strides {given.strides}; they cannot be negative, or span 2 GiB in a batch")
    return strides | {f"stride_{name}": view.batch_stride}


def _clamp_bounds(problem: Gemm | Conv, given: Any, kind: Element) -> dict[str, np.generic]:
    if problem.activation != "clamp":
        if given is not None:
            raise InputError(f"activation_args are a clamp's bounds, and the activation is {problem.activation}")
        return {}
    if given is not None and not (isinstance(given, tuple | list) and len(given) == 2):
        raise InputError(f"activation_args must be the clamp's lowest value and its highest, not {given!r}")
    bounds = zip(CLAMP_ARGUMENTS, given or CLAMP_BOUNDS, strict=True)
    return {name: _scalar("each of activation_args", bound, kind) for name, bound in bounds}


def bind_conv(problem: Conv, given: Mapping[str, Any], activation_args: Any) -> dict[str, Any]:
    conv = contraction_of(problem)
    if (given["bias"] is None) == bool(problem.bias_type):
        advice = "the kernel was generated without bias; give it to Conv.like too"
        raise InputError("the kernel needs bias" if problem.bias_type else advice)
    arrays = {name: given[name] for name in conv.tensors}
    views = {name: ArrayLayout.of(array, name) for name, array in arrays.items()}
    if bias := views.get("bias"):
        check_bias(problem, bias)
        views["bias"] = replace(bias, shape=problem.shape("bias"), strides=(1,))
    for name, view in views.items():
        tensor = conv.tensors[name]
        for what, found, wanted in (("type", view.element(), tensor.element), ("shape", view.shape, tensor.shape)):
            if found != wanted:
                raise InputError(f"{name} has the {what} {found}, and the kernel was generated for {wanted}")
        if not view.has_strides(strides := tensor.strides):
            raise InputError(f"{name} has the strides {view.strides}, and the kernel was generated for {strides}")
    check_result(conv.result.name, arrays, views)
    return arrays | _clamp_bounds(problem, activation_args, conv.scalar)


def _scalar(name: str, value: object, kind: Element) -> np.generic:
    if hasattr(value, "item") and np.ndim(value) == 0:  # type: ignore[arg-type]
        value = value.item()
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a real number, not {type(value).__name__}")
    with suppress(OverflowError, ValueError, FloatingPointError), np.errstate(over="raise"):
        if kind is not I32 or isinstance(value, Integral) or float(value).is_integer():
            number: np.generic = np.dtype(kind.dtype).type(int(float(value)) if kind is I32 else value)
            if number or not value:  # one that underflows would leave its operands unread
                return number
    raise InputError(f"{name} must be a number that {kind} can hold")


def _packed(array: Any, axis: int) -> Any:
    """A copy with two values in each byte, the first in its low half."""
    codes = np.swapaxes(array.view(np.uint8), -1, axis - 2)
    return np.swapaxes(np.ascontiguousarray(codes[..., ::2] & 15 | codes[..., 1::2] << 4), -1, axis - 2)
