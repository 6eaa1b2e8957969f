"""Refusing a result that shares memory with itself, with an input, or with anything of another group."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from math import gcd
from typing import Any

import numpy as np

from wavetank.codegen.array_layout import ArrayLayout
from wavetank.errors import InputError

_MOST_OVERLAP_WORK = 10_000


def check_result(result: str, arrays: Mapping[str, Any], views: Mapping[str, ArrayLayout]) -> None:
    out, view = arrays[result], views[result]
    if 0 in view.shape:
        return
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise InputError(f"{result} is read-only")
    reach = 1
    for stride, size in sorted(zip(view.strides, view.shape, strict=True)):
        if size > 1 and stride < reach:
            raise InputError(
                f"{result} has the shape {view.shape} and the strides {view.strides}, so its elements overlap"
            )
        reach += stride * (size - 1)
    target = _bytes_of(out)
    for name in views.keys() - {result}:
        source = _bytes_of(arrays[name])
        is_same = len({(each.ctypes.data, each.shape, each.strides) for each in (source, target)}) == 1
        if not (name == "c" and is_same) and _overlaps(source, target):
            raise InputError(f"{result} shares memory with {name}, which would be overwritten while it is read")


def check_group_results(records: Sequence[Mapping[str, Any]], names: Collection[str]) -> None:
    """No group's result may be anything of another's. Only arrays whose footprints meet are compared."""
    arrays = [
        (array, number, name)
        for number, record in enumerate(records)
        for name in names
        if record[name] is not None and (array := _bytes_of(record[name])).size
    ]
    footprints = np.array([_footprint(array) for array, _, _ in arrays], np.int64).reshape(-1, 4)
    order = footprints[:, 0].argsort(kind="stable")
    starts, ends, pitches, runs = footprints[order].T
    reach = np.maximum.accumulate(ends)
    for (out, number, role), (start, end, pitch, run) in zip(arrays, footprints.tolist(), strict=True):
        if role != "out":
            continue
        near = slice(reach.searchsorted(start, "right"), starts.searchsorted(end))
        # Parts of one matrix, such as some rows of a column-major one, lie between each other's lines.
        phase = (starts[near] - start) % pitch
        is_between = (pitches[near] == pitch) & (phase >= run) & (phase + runs[near] <= pitch)
        for array, other, name in map(arrays.__getitem__, order[near][~is_between]):
            if other != number and _overlaps(out, array):
                raise InputError(f"out of group {number} shares memory with {name} of group {other}")


def _footprint(array: Any) -> tuple[int, int, int, int]:
    """Its bounds, a pitch and a run. It has only the first `run` bytes after each multiple of the pitch."""
    axes = [(abs(stride), size) for stride, size in zip(array.strides, array.shape, strict=True) if size > 1]
    run = array.itemsize * (1 + sum(size - 1 for stride, size in axes if stride == array.itemsize))
    pitch = gcd(*(stride for stride, _ in axes if stride != array.itemsize))
    return *np.lib.array_utils.byte_bounds(array), pitch or run, run


def _overlaps(one: Any, other: Any) -> bool:
    """False, too, if it is very hard to tell."""
    with suppress(np.exceptions.TooHardError):
        return bool(np.shares_memory(one, other, max_work=_MOST_OVERLAP_WORK))  # type: ignore[arg-type]
    return False


def _bytes_of(array: Any) -> Any:
    """A NumPy view of the same memory, whatever the type."""
    if isinstance(array, np.ndarray):
        return array
    import torch

    if array.device.type != "cpu":
        raise InputError(f"a tensor is on the device {array.device}; only CPU tensors can be used")
    # The launch refuses a tensor whose sign change is pending, so the copy that resolves one does no harm.
    return array.detach().resolve_neg().view(getattr(torch, f"int{8 * array.element_size()}")).numpy()
