"""The folder that `wavetank tune` fills. Each search adds its problems to those that are there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO

from wavetank.codegen.solution.selection_table import Entry, table_text
from wavetank.errors import InputError
from wavetank.support import file_kinds
from wavetank.support.files import Content, Output, about, check_output, write_file, write_files
from wavetank.tuning.config import Config
from wavetank.tuning.journal import Journal, open_journal
from wavetank.tuning.records import Record, Records, digest
from wavetank.tuning.reports import PAGE, SHEET, TABLE
from wavetank.tuning.reports.outcomes import Outcome
from wavetank.tuning.reports.page import MOST_CHARTS, section_of, write_page
from wavetank.tuning.reports.reader import read_back
from wavetank.tuning.reports.sheet import rows_of, write_sheet

_KINDS = {SHEET: file_kinds.SHEET, PAGE: file_kinds.TUNING_PAGE, TABLE: file_kinds.SELECTION_TABLE}
_JOURNAL = "journal.sqlite"
_KERNELS = ("problem-*/winner.*", "problem-*/runner-up-*.*")


def require_search(folder: Path) -> None:
    with about(folder):
        if not (folder / _JOURNAL).is_file():
            raise InputError(f"it is not a folder that wavetank tune filled, which has a {_JOURNAL}")


@contextmanager
def claimed(folder: Path) -> Iterator[Journal]:
    """Refuses a folder in which this search would replace anything but a search's files."""
    with about(folder):
        folder.mkdir(parents=True, exist_ok=True)
        found = {path.relative_to(folder).as_posix() for each in (*_KINDS, *_KERNELS) for path in folder.glob(each)}
        if found and not (folder / _JOURNAL).exists():
            raise InputError(f"it has {min(found)} and no {_JOURNAL}, so it is no search's; use another folder")
    for name, kind in _KINDS.items():
        check_output(folder / name, kind)
    with open_journal(folder / _JOURNAL) as journal:
        _require_own(folder, journal, list(_KINDS))
        if not (records := Records(journal.database)).exist:
            with journal.transaction():
                records.create()
                if target := journal.fact("target"):
                    read_back(folder, target, journal.files, records)
        yield journal


def publish(folder: Path, journal: Journal, config: Config, outcomes: Sequence[Outcome]) -> None:
    """Gives each outcome its number in the folder. Nothing is replaced until everything is written."""
    records = Records(journal.database)
    replaced = _number(outcomes, list(records))
    files: dict[str, Content] = {
        f"{outcome.stem(rank)}.{suffix}": partial(_write_kernel, outcome, rank, suffix)
        for outcome in outcomes
        for rank, kept in enumerate(outcome.run.kept)
        for suffix in outcome.run.files(kept)
    }
    _require_own(folder, journal, list(files))
    journal.files |= {*files, *_KINDS}  # first, so that a search which is killed while it writes can carry on
    with about(folder):
        for name in files:
            (folder / name).parent.mkdir(exist_ok=True)
    with journal.transaction():
        measured = {each.number: each.measured for each in replaced}
        for number in measured:
            records.remove(number)
        parameters = sorted({name for each in outcomes for name in each.varied})
        for index, outcome in enumerate(outcomes):
            record = outcome.record()
            record.parameters, record.section = parameters, section_of(outcome) if index < MOST_CHARTS else ""
            earlier = measured.get(record.number, {}).items()
            record.measured = {name: each for name, each in earlier if each.code in record.files.values()}
            records.put(record)
            records.add_rows(record.number, rows_of(outcome, parameters))
        held = list(records)
        files |= {TABLE: _table(held), SHEET: partial(write_sheet, records), PAGE: partial(write_page, config, held)}
        kinds = {name: _KINDS.get(name) or file_kinds.KERNEL_FILES[Path(name).suffix] for name in files}
        write_files(Output(folder / name, kinds[name], content) for name, content in files.items())
    stale = {name: written for each in replaced for name, written in each.files.items() if name not in files}
    with about(folder):
        for name, written in stale.items():
            if (path := folder / name).is_file() and digest(path.read_bytes()) == written:
                path.unlink()
    journal.files -= stale.keys()


def update(folder: Path, journal: Journal, changed: Sequence[Record]) -> None:
    """Store changed records, and write the table again. If that fails, both stay as they were."""
    records = Records(journal.database)
    with journal.transaction():
        for record in changed:
            records.put(record)
        journal.files |= {TABLE}
        write_file(folder / TABLE, _KINDS[TABLE], _table(list(records)))


def _number(outcomes: Sequence[Outcome], earlier: list[Record]) -> list[Record]:
    """A problem that is searched again keeps its number, unless it did better before. Returns the old records."""
    fresh, replaced = count(max((each.number for each in earlier), default=0) + 1), []
    by_title = defaultdict(list)
    for each in earlier:
        by_title[each.title].append(each)
    for outcome in outcomes:
        later = outcome.record()
        same = [each for each in by_title[later.title] if each.is_for_problem_of(later)]
        outcome.beaten_by = next((each for each in same if each.beats(later)), None)
        same = [each for each in same if not each.beats(later)]
        # Several that lack their operands may be different problems, so only one of those goes.
        same = [each for each in same if each.operands] or same[:1]
        outcome.number = same[0].number if same else next(fresh)
        for each in same:
            by_title[later.title].remove(each)
        replaced += same
    return replaced


def _require_own(folder: Path, journal: Journal, names: list[str]) -> None:
    with about(folder):
        if others := [name for name in sorted(set(names) - journal.files) if (folder / name).exists()]:
            raise InputError(f"it has {others[0]}, which no search wrote; move that, or use another folder")


def _table(records: list[Record]) -> bytes:
    entries: dict[str, list[Entry]] = {each.target: [] for each in records}
    for each in records:
        if entry := each.table_entry:
            entries[each.target].append(entry)
    return table_text(entries)


def _write_kernel(outcome: Outcome, rank: int, suffix: str, file: BinaryIO) -> None:
    file.write(outcome.run.files(outcome.run.kept[rank])[suffix])
