"""The accesses that the host has not waited for. None is dropped unless later ones have all of its bytes."""

from collections.abc import Iterator, Sequence
from sys import maxsize
from typing import NamedTuple

from wavetank.checks.streams.accesses import Party
from wavetank.checks.streams.order import Stamp, happens_before
from wavetank.checks.streams.spans import Spans

_SMALLEST_GROUP = 16


class _Group(NamedTuple):
    """A node of a tree, so that a search can pass over all that does not overlap."""

    spans: Spans  # of all its members
    stamp: Stamp  # of the newest
    members: "Sequence[_Group]"  # oldest first
    party: Party | None = None  # of a leaf
    level: int = 0


class History:
    """Of one allocation, in one mode, on one timeline."""

    def __init__(self, *, keeps_repeats: bool) -> None:
        """Whatever races with an access races with a later one of the same bytes too. But each may read a flag."""
        self._keeps_repeats = keeps_repeats
        self.low, self.high = maxsize, 0  # every address is between these
        self._groups: list[_Group] = []  # oldest first, which is also largest first
        self._leaves: list[_Group] = []  # that are newer than those

    def __bool__(self) -> bool:
        return bool(self._leaves or self._groups)

    def add(self, party: Party) -> None:
        leaves, groups, spans = self._leaves, self._groups, party.access.spans
        self.low, self.high = min(self.low, int(spans.starts[0])), max(self.high, int(spans.ends[-1]))
        if leaves and not self._keeps_repeats and _is_within(leaves[-1].spans, spans):
            leaves.pop()
        if len(leaves) == _SMALLEST_GROUP:
            group, self._leaves = _grouped(leaves, 1), []
            while groups and groups[-1].level <= group.level:
                older = groups.pop()
                if self._keeps_repeats or older.spans.without(group.spans):
                    group = _grouped([older, group], group.level + 1)
            groups.append(group)
        self._leaves.append(_Group(spans, party.operation.stamp, (), party))

    def not_before(self, stamp: Stamp, spans: Spans) -> Iterator[Party]:
        """Newest first: those that are not known to come before an operation, and that overlap these bytes."""
        stack = [*self._groups, *self._leaves]
        low, high = spans.starts[0], spans.ends[-1]
        while stack and not happens_before((group := stack.pop()).stamp, stamp):
            if group.spans.starts[0] < high and low < group.spans.ends[-1] and group.spans.overlaps(spans):
                stack += group.members
                if group.party:
                    yield group.party

    def forget_awaited(self, tick: int) -> None:
        for each in self._groups, self._leaves:
            while each and each[0].stamp.awaited < tick:
                del each[0]


def _grouped(members: Sequence[_Group], level: int) -> _Group:
    return _Group(Spans.merged([each.spans for each in members]), members[-1].stamp, members, None, level)


def _is_within(inner: Spans, outer: Spans) -> bool:
    if outer.starts.size == 1:
        return bool(outer.starts[0] <= inner.starts[0] and inner.ends[-1] <= outer.ends[0])
    return inner.starts.size == outer.starts.size and all(
        (ours == its).all() for ours, its in zip(inner, outer, strict=True)
    )
