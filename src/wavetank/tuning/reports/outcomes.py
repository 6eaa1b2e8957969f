"""A problem's search, summed up in a few lines' worth of memory."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from wavetank.codegen.solution.selection_table import Choice, Entry
from wavetank.tuning.ranking import Candidate
from wavetank.tuning.records import Record, digest
from wavetank.tuning.search import Searching

_MOST_REASONS = 5


@dataclass
class Outcome:
    searching: Searching
    number: int = 0  # in its folder
    beaten_by: Record | None = None  # an earlier search of this problem there
    counts: Counter[str] = field(default_factory=Counter)  # by status
    reasons: list[tuple[int, str, str]] = field(default_factory=list)  # a count, a status, and the first of a kind
    varied: list[str] = field(default_factory=list)  # the parameters in which the candidates differ

    @staticmethod
    def of(searching: Searching) -> "Outcome":
        outcome, kinds, first = Outcome(searching), Counter[tuple[str, str]](), dict[tuple[str, str], str]()
        values: dict[str, Counter[str]] = {}
        for each in searching.standings:
            outcome.counts[each.status] += 1
            for name, value in each.given.items():
                values.setdefault(name, Counter())[spelled(value)] += 1
            if each.status in ("failed", "rejected"):
                kinds[kind := (each.status, re.sub("[0-9][0-9a-fx,]*", "", each.reason))] += 1
                first.setdefault(kind, each.reason)
        commonest = sorted(kinds.most_common(), key=lambda each: each[0][0] != "failed")[:_MOST_REASONS]
        outcome.reasons = [(count, kind[0], first[kind]) for kind, count in commonest]
        outcome.varied = [name for name, each in values.items() if max(each.values()) < outcome.counts.total()]
        return outcome

    @property
    def tally(self) -> str:
        counts, total = self.counts, self.counts.total()
        parts = {"timed": counts["winner"] + counts["runner-up"] + counts["timed"]}
        parts |= {"with the same code as another": counts["duplicate"]}
        parts |= {name: counts[name] for name in ("rejected", "failed")}
        listed = ", ".join(f"{count:,} {name}" for name, count in parts.items() if count)
        return f"{total:,} candidate{'s' * (total != 1)}: {listed}"

    def label(self, candidate: Candidate) -> str:
        shown = {name: value for name, value in candidate.given.items() if name in self.varied} or candidate.given
        return " ".join(f"{name}={spelled(value)}" for name, value in shown.items()) or "the generator's own choice"

    def stem(self, place: int) -> str:
        """Of a kept kernel's files, within the output folder."""
        return f"problem-{self.number}/{f'runner-up-{place}' if place else 'winner'}"

    @property
    def entry(self) -> Entry:
        kernels = [
            Choice(str(each.generated.name), each.generated.params or {}, each.timing.seconds)
            for each in self.searching.kept
            if each.timing
        ]
        return Entry(self.searching.search.case.problem, kernels)

    def record(self) -> Record:
        searching, case, untuned = self.searching, self.searching.search.case, self.searching.untuned
        files = {
            f"{self.stem(place)}.{suffix}": digest(data)
            for place, kept in enumerate(searching.kept)
            for suffix, data in searching.files(kept).items()
        }
        record = Record(self.number, case.target, case.title, self.entry.stored(), case.operands, files=files)
        record.untuned_seconds, record.release = untuned.seconds if untuned else None, repr(searching.release)
        return record

    def as_json(self) -> dict[str, Any]:
        searching, untuned = self.searching, self.searching.untuned
        return {
            "number": self.number,
            "line": searching.search.line,
            "problem": searching.search.case.title,
            "candidates": self.counts.total(),
            "statuses": dict(self.counts),
            "reused": searching.reused,
            "reasons": [{"count": count, "status": status, "reason": text} for count, status, text in self.reasons],
            "untuned_modelled_seconds": untuned and untuned.seconds,
            "kernels": [
                {**vars(each), "file": f"{self.stem(place)}.hsaco"} for place, each in enumerate(self.entry.kernels)
            ],
        }


def spelled(value: object) -> str:
    """As --param takes it."""
    return f"[{','.join(map(str, value))}]" if isinstance(value, list | tuple) else str(value)
