"""One problem's candidates and their times. They are kept on disk, so memory does not grow with their number."""

import json
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from wavetank.codegen.solution.parameters import Values
from wavetank.tuning.candidates import Failure, Generated, Timing

UNTUNED = 0  # the number of the generator's own choice, where that is no candidate
_TABLES = """
CREATE TEMP TABLE IF NOT EXISTS candidates (
    problem, number, given, generated, code, failure, PRIMARY KEY (problem, number));
CREATE INDEX IF NOT EXISTS temp.by_code ON candidates (problem, code, number);
CREATE TEMP TABLE IF NOT EXISTS codes (problem, code, seconds, timing, failure, rank, PRIMARY KEY (problem, code));
"""
_ROWS = f"""
SELECT number, given, generated, coalesce(candidates.failure, codes.failure) AS failed, timing, rank, (
    SELECT min(number) FROM candidates AS other
    WHERE other.problem = candidates.problem AND other.code = candidates.code AND other.number != {UNTUNED})
FROM candidates LEFT JOIN codes USING (problem, code) WHERE problem = ? AND number BETWEEN ? AND ?
ORDER BY failed IS NOT NULL, seconds IS NULL, seconds, number
"""


class Candidate(NamedTuple):
    number: int
    given: Values
    generated: Generated
    failure: Failure | None
    timing: Timing | None
    kept_rank: int | None  # of its code, among those that were verified and kept; the winner's is 0
    first: int | None  # the first candidate with its code

    @property
    def status(self) -> str:
        if self.failure or self.generated.rejection:
            return "failed" if self.failure else "rejected"
        if self.first != self.number:
            return "duplicate"
        return "timed" if self.kept_rank is None else "runner-up" if self.kept_rank else "winner"

    @property
    def reason(self) -> str:
        if cause := self.failure or self.generated.rejection:
            return cause.message
        return f"the same code as candidate {self.first}" if self.status == "duplicate" else ""

    @property
    def is_ranked(self) -> bool:
        return self.status in ("winner", "runner-up", "timed")


class Ranking:
    def __init__(self, database: sqlite3.Connection, problem: int) -> None:
        database.executescript(_TABLES)
        self._execute, self._problem = database.execute, problem

    def add(self, number: int, given: Values, generated: Generated, failure: Failure | None = None) -> None:
        row = self._problem, number, json.dumps(given), _encoded(generated), generated.code, _encoded(failure)
        self._execute("INSERT INTO candidates VALUES (?, ?, ?, ?, ?, ?)", row)

    def is_new(self, code: str) -> bool:
        """True only the first time."""
        key = self._problem, code
        return self._execute("INSERT OR IGNORE INTO codes (problem, code) VALUES (?, ?)", key).rowcount > 0

    def set_timing(self, code: str, timing: Timing) -> None:
        self._update(code, seconds=timing.seconds, timing=_encoded(timing))

    def fail(self, code: str, failure: Failure) -> None:
        self._update(code, failure=_encoded(failure))

    def keep(self, code: str, rank: int) -> None:
        self._update(code, rank=rank)

    def candidate(self, number: int) -> Candidate | None:
        return next(self._between(number, number), None)

    def __iter__(self) -> Iterator[Candidate]:
        """The fastest first. A tie goes to the earlier, so the order in which workers finish does not matter."""
        return self._between(UNTUNED + 1, 1 << 62)

    def _between(self, first: int, last: int) -> Iterator[Candidate]:
        for number, given, generated, failure, timing, *rest in self._execute(_ROWS, (self._problem, first, last)):
            made, failure = msgspec.json.decode(generated, type=Generated), failure and Failure(*json.loads(failure))
            timing = timing and msgspec.json.decode(timing, type=Timing)
            yield Candidate(number, json.loads(given), made, failure, timing, *rest)

    def _update(self, code: str, **columns: object) -> None:
        settings, values = ", ".join(f"{name} = ?" for name in columns), (*columns.values(), self._problem, code)
        self._execute(f"UPDATE codes SET {settings} WHERE problem = ? AND code = ?", values)


def _encoded(value: object) -> bytes | None:
    return None if value is None else msgspec.json.encode(value)
