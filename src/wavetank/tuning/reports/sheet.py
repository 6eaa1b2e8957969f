"""Every candidate, as CSV."""

import csv
import re
from collections.abc import Iterator
from io import TextIOWrapper
from typing import BinaryIO

from wavetank.tuning.records import Records, Row
from wavetank.tuning.reports.outcomes import Outcome, spelled

FORMAT = 1
_RESOURCES = ("bottleneck", "vgprs", "lds_bytes", "waves_per_simd", "dispatches")
_FIRST = ("problem", "description", "candidate", "status", "rank", "modelled_us", "modelled_gflops", "modelled_speedup")
_LAST = ("reason", "file", "kernel", "format", "target")
FIXED_COLUMNS = (*_FIRST, *_RESOURCES, *_LAST)
# Where a cell may start, since some spreadsheets part cells at semicolons, and then do not see the quotes.
_FORMULA = re.compile(r'(^|;)([ "]*[=+\-@])')


def write_sheet(records: Records, file: BinaryIO) -> None:
    parameters = sorted({name for each in records for name in each.parameters})
    text = TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    writer = csv.DictWriter(text, [*_FIRST, *parameters, *_RESOURCES, *_LAST], extrasaction="ignore")
    writer.writeheader()
    for record in records:
        writer.writerows({**row, "target": record.target} for row in records.rows(record.number))
    text.detach()


def inert(cell: object) -> object:
    return _FORMULA.sub(r"\1'\2", " ".join(cell.split())) if isinstance(cell, str) else cell


def rows_of(outcome: Outcome, parameters: list[str]) -> Iterator[Row]:
    run, rank = outcome.run, 0
    shared = {"problem": outcome.number, "description": run.search.case.title, "format": FORMAT}
    operations, untuned = run.search.case.problem.operations, run.untuned
    for each in run.ranking:
        values = each.given | (each.generated.params or {})
        row = shared | {"candidate": each.number, "status": each.status, "reason": each.reason}
        row |= {name: v if isinstance(v := values[name], int) else spelled(v) for name in parameters if name in values}
        row["kernel"] = each.generated.name
        if each.timing and not each.failure:
            seconds = each.timing.seconds
            row |= {name: getattr(each.timing, name) for name in _RESOURCES}
            row |= {"modelled_us": round(seconds * 1e6, 3), "modelled_gflops": round(operations / seconds / 1e9, 1)}
            row["modelled_speedup"] = untuned and round(untuned.seconds / seconds, 3)
        if each.is_ranked:
            row["rank"] = (rank := rank + 1)
            row["file"] = None if each.kept_rank is None else f"{outcome.stem(each.kept_rank)}.hsaco"
        yield {name: inert(cell) for name, cell in row.items()}
