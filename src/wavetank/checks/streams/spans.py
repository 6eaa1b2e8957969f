"""Sets of bytes, as sorted runs of addresses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Addresses = NDArray[np.int64]
_BELOW_ALL, _ABOVE_ALL = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class Spans(NamedTuple):
    """No run is empty, and no two overlap."""

    starts: Addresses
    ends: Addresses

    @staticmethod
    def of(starts: ArrayLike, ends: ArrayLike) -> "Spans":
        return Spans(np.array(starts, np.int64, ndmin=1), np.array(ends, np.int64, ndmin=1))

    @staticmethod
    def where(flags: NDArray[np.bool_], address: int = 0, step: int = 1) -> "Spans":
        """The runs of true flags, each of which stands for `step` bytes."""
        edges = address + step * np.flatnonzero(np.diff(flags, prepend=False, append=False))
        return Spans(edges[::2], edges[1::2])

    @staticmethod
    def merged(parts: Sequence["Spans"]) -> "Spans":
        """The union of one or more, whose runs may be in any order and may overlap."""
        starts, ends = (np.sort(np.concatenate(each)) for each in zip(*parts, strict=True))
        gaps = np.flatnonzero(starts[1:] > ends[:-1])
        return Spans(np.append(starts[:1], starts[gaps + 1]), np.append(ends[gaps], ends[-1:]))

    def __bool__(self) -> bool:
        return bool(self.starts.size)

    @property
    def size(self) -> int:
        return int((self.ends - self.starts).sum())

    def runs(self) -> list[tuple[int, int]]:
        return list(zip(self.starts.tolist(), self.ends.tolist(), strict=True))

    def joined(self) -> "Spans":
        """With each row of runs that touch made into one."""
        is_gap = self.starts[1:] != self.ends[:-1]
        return Spans(self.starts[np.r_[True, is_gap]], self.ends[np.r_[is_gap, True]]) if is_gap.size else self

    def within(self, start: int, end: int) -> "Spans":
        part = slice(self.ends.searchsorted(start, "right"), self.starts.searchsorted(end))
        return Spans(np.maximum(self.starts[part], start), np.minimum(self.ends[part], end))

    def overlaps(self, other: "Spans") -> bool:
        few, many = (self, other) if self.starts.size < other.starts.size else (other, self)
        return bool((many.ends.searchsorted(few.starts, "right") < many.starts.searchsorted(few.ends)).any())

    def intersection(self, other: "Spans") -> "Spans":
        first = other.ends.searchsorted(self.starts, "right")
        counts = other.starts.searchsorted(self.ends) - first
        ours = np.repeat(np.arange(counts.size), counts)
        theirs = np.arange(ours.size) + (first - counts.cumsum() + counts)[ours]
        starts = np.maximum(self.starts[ours], other.starts[theirs])
        return Spans(starts, np.minimum(self.ends[ours], other.ends[theirs]))

    def without(self, other: "Spans") -> "Spans":
        other = other.joined()
        return self.intersection(Spans(np.r_[_BELOW_ALL, other.ends], np.r_[other.starts, _ABOVE_ALL]))

    def union(self, other: "Spans") -> "Spans":
        return Spans.merged([self, other])

    def covered_by(self, other: "Spans") -> "Spans":
        """Those of these runs that lie wholly in the other set."""
        other = other.joined()
        holder = other.starts.searchsorted(self.starts, "right") - 1
        is_covered = (holder >= 0) & (self.ends <= other.ends[holder]) if other else holder >= 0
        return Spans(self.starts[is_covered], self.ends[is_covered])


NO_SPANS = Spans.of([], [])
