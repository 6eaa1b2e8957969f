"""A selection table: the tuned parameters of some problems on some targets, as JSON."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from math import dist, log2
from operator import sub
from typing import Any, Literal

import msgspec

from wavetank.codegen.array_layout import ArrayLayout
from wavetank.codegen.conv.problem import TENSORS, Conv, strides_of
from wavetank.codegen.gemm.grouped import GroupedGemm, typical
from wavetank.codegen.gemm.problem import Gemm
from wavetank.codegen.generator import generate_kernel
from wavetank.codegen.kernel import GeneratedKernel
from wavetank.codegen.problems import Problem
from wavetank.codegen.solution.parameters import Values, validated
from wavetank.codegen.titles import described
from wavetank.errors import InputError
from wavetank.support.byte_range import errors_about, open_range
from wavetank.target import target_named

FORMAT = 1
_LARGEST_FILE = 256 << 20
_FARTHEST = 2  # the factor by which a size may differ from one that was tuned
_MOST_ATTEMPTS = 6


@dataclass(frozen=True)
class Choice:
    name: str
    params: dict[str, Any]  # all of them, so that other defaults or other sizes do not change the kernel
    modelled_seconds: float
    measured_seconds: float | None = None
    measured_on: str | None = None  # the GPU's name


@dataclass(frozen=True)
class Entry:
    operation: Literal["gemm", "grouped-gemm", "conv"]
    problem: dict[str, Any]  # its fields
    kernels: list[Choice]  # the best first
    beta: float | None = None  # that a GEMM was tuned with, if it is known
    strides: dict[str, tuple[int, int]] = field(default_factory=dict)  # likewise, of tensors that were not packed

    @staticmethod
    def of(problem: Problem, kernels: list[Choice]) -> "Entry":
        if isinstance(problem, GroupedGemm):  # the first one's fields, with every group's sizes
            sizes = [[each.m, each.n, each.k, each.batches] for each in problem.groups]
            return Entry("grouped-gemm", asdict(problem.groups[0]) | {"groups": sizes}, kernels)
        return Entry("conv" if isinstance(problem, Conv) else "gemm", asdict(problem), kernels)

    def loaded(self) -> Problem:
        given: Values = {name: tuple(each) if isinstance(each, list) else each for name, each in self.problem.items()}
        if self.operation == "grouped-gemm":
            sizes, first = given.pop("groups", ()), Gemm(**given)
            return GroupedGemm(tuple(replace(first, m=m, n=n, k=k, batches=count) for m, n, k, count in sizes))
        return (Conv if self.operation == "conv" else Gemm)(**given)


@dataclass(frozen=True)
class _StoredTable:
    format: int
    target: str
    entries: list[Entry]
    other_targets: dict[str, list[Entry]] = field(default_factory=dict)


def table_text(entries: Mapping[str, list[Entry]]) -> bytes:
    """`entries` is by target, and the first is the table's own."""
    first, *others = entries.items()
    return msgspec.json.format(msgspec.json.encode(_StoredTable(FORMAT, *first, dict(others)))) + b"\n"


def read_table(path: str | os.PathLike[str], target: str) -> list[tuple[Problem, list[Choice]]]:
    wanted, by_target = target_named(target).name, read_entries(path)
    if wanted not in by_target:
        raise InputError(f"{os.fspath(path)}: the table was tuned for {' and '.join(by_target):.80}, not {wanted}")
    return [(each.loaded(), each.kernels) for each in by_target[wanted]]


def read_entries(path: str | os.PathLike[str]) -> dict[str, list[Entry]]:
    """By target. Each can be `loaded`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"table must be the path of a selection table, not {type(path).__name__}")
    with errors_about(os.fspath(path)), open_range(path, _LARGEST_FILE) as region:
        try:
            document = json.loads(region.read(0, region.size, "the table"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a selection table, which is JSON: {error}") from None
        if not isinstance(document, dict) or not {"format", "entries"} <= document.keys():
            raise InputError('not a selection table, which has "format" and "entries"')
        if document["format"] != FORMAT:
            raise InputError(f"the table has format version {document['format']!r:.20}; this wavetank reads {FORMAT}")
        try:
            table = msgspec.convert(document, _StoredTable)
        except msgspec.ValidationError as error:
            raise InputError(f"a damaged table: {error}") from None
        by_target = {table.target: table.entries} | table.other_targets
        for entries in by_target.values():
            for number, each in enumerate(entries, 1):
                _require_problem(each, number)
        return by_target


def _require_problem(entry: Entry, number: int) -> None:
    try:
        entry.loaded()
    except (InputError, TypeError, ValueError) as error:
        raise InputError(f"a damaged table: entry {number}: {error}") from None


def selected(
    problem: Problem, target: str, params: Mapping[str, object] | None, table: str | os.PathLike[str]
) -> GeneratedKernel:
    """The best kernel of the nearest entry, of those that can be made with `params`. Its first note says which."""
    validated(params)
    sizes = _logarithms(problem)
    alike = [each for each in read_table(table, target) if _differs_only_in_size(each[0], problem)]
    near = [each for each in alike if max(map(abs, map(sub, _logarithms(each[0]), sizes))) <= log2(_FARTHEST) + 1e-9]
    near.sort(key=lambda each: dist(_logarithms(each[0]), sizes))
    reason = f"has no size within a factor of {_FARTHEST}" if alike else "has no problem with these types and layouts"
    choices = [(each, kept) for each, kernels in near for kept in kernels]
    for attempt, (tuned, choice) in enumerate(choices[:_MOST_ATTEMPTS]):
        try:
            kernel = generate_kernel(problem, target, choice.params | dict(params or {}))
        except InputError as error:
            reason = f"has parameters that do not suit this problem ({error})"
        else:
            passed_over = f"; a better choice {reason}" if attempt else ""
            kernel.notes.insert(0, f"the parameters are the table's for {described(tuned)}{passed_over}")
            return kernel
    kernel = generate_kernel(problem, target, params)
    kernel.notes.insert(0, f"the kernel is not tuned, since the table {reason}")
    return kernel


def _logarithms(problem: Problem) -> list[float]:
    if isinstance(problem, Conv):
        return [log2(each) for each in (*problem.x_shape, *problem.w_shape)]
    gemm = typical(problem) if isinstance(problem, GroupedGemm) else problem
    return [log2(max(each, 1)) for each in (gemm.m, gemm.n, gemm.k, gemm.batches)]


def _differs_only_in_size(tuned: Problem, problem: Problem) -> bool:
    def agree_but_for(*names: str) -> bool:
        compared = (each.name for each in fields(problem) if each.name not in names)
        return all(getattr(tuned, name) == getattr(problem, name) for name in compared)

    if isinstance(tuned, GroupedGemm) and isinstance(problem, GroupedGemm):
        return _differs_only_in_size(typical(tuned), typical(problem))
    if isinstance(tuned, Gemm) and isinstance(problem, Gemm):
        return agree_but_for("m", "n", "k", "batches", *([] if problem.bias_type else ["bias_along"]))
    if not (isinstance(tuned, Conv) and isinstance(problem, Conv) and tuned.w_shape[2:] == problem.w_shape[2:]):
        return False
    if not agree_but_for("x_shape", "w_shape", *(f"{each}_layout" for each in TENSORS)):
        return False
    # Layouts that differ only along axes of one element are the same.
    resized = replace(tuned, x_shape=problem.x_shape, w_shape=problem.w_shape)
    layouts = (ArrayLayout(each, "", problem.shape(each), strides_of(problem, each)) for each in TENSORS)
    return all(each.has_strides(strides_of(resized, each.name)) for each in layouts)
