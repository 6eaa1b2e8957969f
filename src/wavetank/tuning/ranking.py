"""One problem's candidates and their times. They are kept on disk, so memory does not grow with their number."""

import json
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from wavetank.codegen.solution.parameters import Values
from wavetank.tuning.candidates import Generated, Timing

UNTUNED = 0  # the number of the generator's own choice, where that is no candidate
_TABLES = """
CREATE TEMP TABLE IF NOT EXISTS candidates (
    problem, number, given, generated, code, failure, PRIMARY KEY (problem, number));
CREATE INDEX IF NOT EXISTS temp.by_code ON candidates (problem, code, number);
CREATE TEMP TABLE IF NOT EXISTS codes (problem, code, seconds, timing, failure, place, PRIMARY KEY (problem, code));
"""
_ROWS = f"""
SELECT number, given, generated, coalesce(candidates.failure, codes.failure) AS failed, timing, place, (
    SELECT min(number) FROM candidates AS other
    WHERE other.problem = candidates.problem AND other.code = candidates.code AND other.number != {UNTUNED})
FROM candidates LEFT JOIN codes USING (problem, code) WHERE problem = ? AND number BETWEEN ? AND ?
ORDER BY failed IS NOT NULL, seconds IS NULL, seconds, number
"""


class Candidate(NamedTuple):
    number: int
    given: Values
    generated: Generated
    failure: str | None
    timing: Timing | None
    place: int | None  # of its code, among those that were verified and kept; the winner's is 0
    first: int | None  # the first candidate with its code

    @property
    def status(self) -> str:
        if self.failure or self.generated.rejection:
            return "failed" if self.failure else "rejected"
        if self.first != self.number:
            return "duplicate"
        return "timed" if self.place is None else "runner-up" if self.place else "winner"

    @property
    def reason(self) -> str:
        same = f"the same code as candidate {self.first}" if self.status == "duplicate" else ""
        return self.failure or self.generated.rejection or same

    @property
    def is_ranked(self) -> bool:
        return self.status in ("winner", "runner-up", "timed")


class Standings:
    def __init__(self, database: sqlite3.Connection, problem: int) -> None:
        database.executescript(_TABLES)
        self._execute, self._problem = database.execute, problem

    def add(self, number: int, given: Values, generated: Generated, failure: str | None = None) -> None:
        row = self._problem, number, json.dumps(given), msgspec.json.encode(generated), generated.code, failure
        self._execute("INSERT INTO candidates VALUES (?, ?, ?, ?, ?, ?)", row)

    def is_new(self, code: str) -> bool:
        """True only the first time."""
        return bool(
            self._execute("INSERT OR IGNORE INTO codes (problem, code) VALUES (?, ?)", self._key(code)).rowcount
        )

    def set_timing(self, code: str, timing: Timing) -> None:
        self._update(code, seconds=timing.seconds, timing=msgspec.json.encode(timing))

    def fail(self, code: str, failure: str) -> None:
        self._update(code, failure=failure)

    def keep(self, code: str, place: int) -> None:
        self._update(code, place=place)

    def candidate(self, number: int) -> Candidate | None:
        return next(self._between(number, number), None)

    def __iter__(self) -> Iterator[Candidate]:
        """The fastest first. A tie goes to the earlier, so the order in which workers finish does not matter."""
        return self._between(UNTUNED + 1, 1 << 62)

    def _between(self, first: int, last: int) -> Iterator[Candidate]:
        for number, given, generated, failure, timing, *rest in self._execute(_ROWS, (self._problem, first, last)):
            decoded = msgspec.json.decode(generated, type=Generated)
            timing = timing and msgspec.json.decode(timing, type=Timing)
            yield Candidate(number, json.loads(given), decoded, failure, timing, *rest)

    def _key(self, code: str) -> tuple[int, str]:
        return self._problem, code

    def _update(self, code: str, **columns: object) -> None:
        settings = ", ".join(f"{name} = ?" for name in columns)
        self._execute(
            f"UPDATE codes SET {settings} WHERE problem = ? AND code = ?", (*columns.values(), *self._key(code))
        )
