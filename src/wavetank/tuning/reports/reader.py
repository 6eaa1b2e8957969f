"""Records for a folder whose journal has none, from its table, its sheet and its page."""

import csv
import re
from itertools import count, groupby
from pathlib import Path

from wavetank.codegen.solution.selection_table import Entry, read_table
from wavetank.codegen.titles import described
from wavetank.errors import InputError
from wavetank.support.files import about
from wavetank.tuning.records import Record, Records, digest
from wavetank.tuning.reports import PAGE, SHEET, TABLE
from wavetank.tuning.reports.sheet import FIXED_COLUMNS

_KERNEL = re.compile(r"problem-([0-9]{1,9})/(winner|runner-up-[0-9]+)\.\w+")
_SECTION = re.compile(r'<section id="problem-([0-9]+)">\n<h2>.*?</h2>\n(.*?)</section>', re.DOTALL)
_OPERANDS = re.compile(r", (ld_|beta ).*")  # what a title has after its problem


def read_back(folder: Path, target: str, written: set[str], records: Records) -> None:
    """`written` names the files that a search wrote there. Any of them may be gone."""
    with about(folder / SHEET):
        found = _read_sheet(folder / SHEET, target, records) if (folder / SHEET).exists() else {}
    kernels = [each for each in map(_KERNEL.fullmatch, sorted(written)) if each]
    for each in kernels:
        record = found.setdefault(int(each[1]), Record(int(each[1]), target, ""))
        with about(path := folder / each[0]):
            record.files |= {each[0]: digest(path.read_bytes())} if path.is_file() else {}
    # The table has no numbers: it lists the problems that have a winner, in order.
    winners = [found[number] for number in sorted({int(each[1]) for each in kernels})]
    fresh = count(max(found, default=0) + 1)
    for problem, choices in read_table(folder / TABLE, target) if (folder / TABLE).exists() else ():
        title = described(problem)
        if listed := next((each for each in winners if _OPERANDS.sub("", each.title) in (title, "")), None):
            winners.remove(listed)
        record = listed or Record(next(fresh), target, title)
        record.title, record.entry = record.title or title, Entry.of(problem, choices)
        found[record.number] = record
    with about(folder / PAGE):
        page = (folder / PAGE).read_text("utf-8", "replace") if (folder / PAGE).exists() else ""
    sections = dict(_SECTION.findall(page))
    for record in (each for each in found.values() if each.title or each.files):
        record.section = sections.get(str(record.number), "")
        records.put(record)


def _read_sheet(path: Path, target: str, records: Records) -> dict[int, Record]:
    found: dict[int, Record] = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.DictReader(file)
        try:
            parameters = [name for name in reader.fieldnames or () if name not in FIXED_COLUMNS]
            for number, rows in groupby(reader, lambda row: int(row["problem"])):
                for row in rows:
                    record = Record(number, target, row["description"] or "", parameters=parameters)
                    record = found.setdefault(number, record)
                    if row["status"] == "winner" and row["modelled_speedup"]:
                        record.untuned_seconds = float(row["modelled_us"]) * float(row["modelled_speedup"]) / 1e6
                    records.add_rows(number, [row])
        except (csv.Error, KeyError, TypeError, ValueError, OverflowError):
            raise InputError(f"line {reader.line_num} is not as a search wrote it; move the file away") from None
    return found
