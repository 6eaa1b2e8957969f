"""What a check reports, and the list that gathers it."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from wavetank.checks.kinds import KINDS, NOT_ANALYSED
from wavetank.checks.suppressions import Suppressions

MOST_FINDINGS = 100


@dataclass(frozen=True)
class Site:
    """Where an instruction is."""

    address: int  # within its code object, as in a disassembly
    instruction: str
    source: str | None = None  # file:line, if the code has debug information


@dataclass(frozen=True)
class Finding:
    """One fault at one instruction, however often it happened."""

    kind: str
    message: str
    address: int
    instruction: str
    source: str | None = None
    kernel: str = ""
    other: Site | None = None  # the earlier instruction that is involved
    fix: str | None = None
    count: int | None = None  # None for a static finding
    first: str | None = None  # such as "workgroup 0, wave 1"

    def __str__(self) -> str:
        times = "" if self.count is None else "once" if self.count == 1 else f"{self.count:,} times"
        if self.first:
            times += f", in {self.first}" if self.count == 1 else f"; first in {self.first}"
        heading = f"{self.kind}: {self.message}"
        lines = [f"{heading:<70}  ({times.lstrip('; ')})" if times else heading]
        sites = [site for site in (self.other, Site(self.address, self.instruction, self.source)) if site]
        width = max(len(site.source or "") for site in sites)
        for site in sites:
            source = f"  {site.source or '':<{width}}" if width else ""
            lines.append(f"{source}  {site.address:#x}  {site.instruction}")
        return "\n".join([*lines, f"  fix: {self.fix}"] if self.fix else lines)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def identity(finding: Finding) -> Hashable:
    """What a finding has in common with the same fault in another launch."""
    return finding.kind, finding.kernel, finding.address


class Findings(list[Finding]):
    """The first findings, in the order that they were met. The totals include those that the list leaves out."""

    def __init__(
        self,
        findings: Iterable[Finding] = (),
        totals: dict[str, int] | None = None,
        suppressed: int = 0,
        suppressed_kinds: Iterable[str] = (),
    ) -> None:
        super().__init__(findings)
        self.totals = totals or {}  # findings of each kind
        self.suppressed = suppressed
        self.suppressed_kinds = frozenset(suppressed_kinds)

    @property
    def total(self) -> int:
        return sum(self.totals.values())

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self), self.summary()])

    def summary(self) -> str:
        text = {0: "no findings", 1: "1 finding"}.get(self.total, f"{self.total:,} findings")
        if self.total:
            text += ": " + ", ".join(f"{count:,} {kind}" for kind, count in self.totals.items())
        if self.total > len(self):
            text += f"; the first {len(self):,} are listed"
        return f"{text}; {self.suppressed:,} suppressed" if self.suppressed else text

    def as_json(self) -> dict[str, Any]:
        listed = [finding.as_json() for finding in self]
        return {"findings": listed, "total": self.total, "totals": self.totals, "suppressed": self.suppressed}


class FindingLog:
    """Gathers findings: one for each site, only of the chosen kinds, and none that is suppressed."""

    def __init__(
        self,
        kinds: Iterable[str] = KINDS,
        suppressions: Suppressions | None = None,
        limit: int | None = MOST_FINDINGS,
    ) -> None:
        self.kinds = frozenset(kinds) | {NOT_ANALYSED}
        self._suppressions = suppressions
        self._limit = limit
        self._seen: set[Hashable] = set()
        self._listed: dict[Hashable, Finding] = {}
        self._totals: dict[str, int] = {}
        self._suppressed = Counter[str]()

    def add(self, finding: Finding, detail: Hashable = None) -> None:
        """A repeat of a site adds its count to the first. `detail` tells apart faults that share a site and a kind."""
        if finding.kind not in self.kinds:
            return
        site = identity(finding), detail
        if site in self._seen:
            first = self._listed.get(site)
            if first and first.count and finding.count:
                self._listed[site] = replace(first, count=first.count + finding.count)
            return
        self._seen.add(site)
        locations = [(finding.address, finding.instruction, finding.source)]
        if finding.other:
            locations.append((finding.other.address, finding.other.instruction, finding.other.source))
        if self._suppressions and any(self._suppressions.cover(finding.kind, finding.kernel, *at) for at in locations):
            self._suppressed[finding.kind] += 1
            return
        self._totals[finding.kind] = self._totals.get(finding.kind, 0) + 1
        if self._limit is None or len(self._listed) < self._limit:
            self._listed[site] = finding

    def findings(self) -> Findings:
        return Findings(self._listed.values(), dict(self._totals), self._suppressed.total(), self._suppressed)
