"""TensileLite's ProblemSizes."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from wavetank.codegen.elements import LARGEST_SIZE
from wavetank.tuning.tensile_yaml.document import Node

MOST_PROBLEMS = 10_000


class Size(NamedTuple):
    m: int
    n: int
    batches: int
    k: int
    ldd: int = 0  # each is raised to its least
    ldc: int = 0
    lda: int = 0
    ldb: int = 0


def read_sizes(node: Node, *, is_batched: bool) -> Iterator[tuple[Node, Size]]:
    """Each with the entry that it comes from."""
    if not (entries := node.pairs()):
        raise node.unwanted("a list of Exact and Range entries")
    for entry in entries:
        if entry.key not in ("Exact", "Range"):
            raise entry.unknown("kind of size", ("Exact", "Range"))
        wanted = f"[M, N, {'batches, ' if is_batched else ''}K], and perhaps then ldd, ldc, lda and ldb"
        parts = entry.entries(wanted)
        if len(parts) not in (4, 8, *(() if is_batched else (3, 7))):
            raise entry.unwanted(wanted)
        exact = entry.key == "Exact"
        for values in [[each.whole(-1, LARGEST_SIZE) for each in parts]] if exact else _range(entry, parts):
            size = Size(*values) if len(values) % 4 == 0 else Size(values[0], values[1], 1, *values[2:])
            if min(size[:4]) < 0:
                raise entry.error("a size cannot be negative")
            yield entry, size


def _range(entry: Node, parts: list[Node]) -> Iterator[list[int]]:
    """A bare number copies that dimension. The first dimension varies fastest."""
    steps = {index: _steps(each) for index, each in enumerate(parts) if isinstance(each.value, list)}
    sources = [index if index in steps else each.whole(0, LARGEST_SIZE) for index, each in enumerate(parts)]
    if bare := [each for each in sources if each not in steps]:
        raise entry.error(f"a bare number copies that dimension, which must be a list; for a size, write [{bare[0]}]")
    if (count := prod(map(len, steps.values()))) > MOST_PROBLEMS:
        raise entry.error(f"it has {count:,} sizes, and the limit is {MOST_PROBLEMS:,}")
    for values in product(*reversed(steps.values())):
        by_index = dict(zip(reversed(steps), values, strict=True))
        yield [by_index[each] for each in sources]


def _steps(node: Node) -> Sequence[int]:
    numbers = [each.whole(0, LARGEST_SIZE) for each in node.entries()]
    if not 1 <= len(numbers) <= 4:
        raise node.unwanted("[size], [first, last], [first, step, last] or [first, step, growth, last]")
    first, last = numbers[0], numbers[-1]
    step, growth = (numbers[1] if len(numbers) > 2 else first), (numbers[2] if len(numbers) > 3 else 0)
    if last < first or (last > first and not step + growth):
        raise node.error(f"{node} never reaches {last}")
    if not growth:
        return range(first, last + 1, step or 1)
    found = []
    while first <= last:
        found.append(first)
        first, step = first + step, step + growth
    return found
