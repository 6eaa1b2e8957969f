"""The folder that `wavetank tune` fills."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from wavetank.codegen.selection import table_text
from wavetank.errors import InputError
from wavetank.support import file_kinds
from wavetank.support.files import DRAFTS, Output, about, check_output, write_files
from wavetank.tuning.config import Config
from wavetank.tuning.journal import Journal, open_journal
from wavetank.tuning.reports.outcomes import Outcome
from wavetank.tuning.reports.page import write_page
from wavetank.tuning.reports.sheet import write_sheet

SHEET, PAGE, TABLE = "results.csv", "report.html", "selection.json"
_KINDS = {SHEET: file_kinds.SHEET, PAGE: file_kinds.TUNING_PAGE, TABLE: file_kinds.SELECTION_TABLE}
_JOURNAL = "journal.sqlite"
_KERNELS = ("problem-*/winner.*", "problem-*/runner-up-*.*")


@contextmanager
def claimed(folder: Path, target: str) -> Iterator[Journal]:
    """Refuses a folder in which this search would replace anything but its own files."""
    with about(folder):
        folder.mkdir(parents=True, exist_ok=True)
        in_the_way = _matching(folder, SHEET, PAGE, TABLE, *_KERNELS)
        if in_the_way and not (folder / _JOURNAL).exists():
            raise InputError(f"it has {min(in_the_way)} and no {_JOURNAL}, so it is no search's; use another folder")
    for name in in_the_way & _KINDS.keys():
        check_output(folder / name, _KINDS[name])
    with open_journal(folder / _JOURNAL) as journal:
        if (earlier := journal.fact("target")) not in (None, target):
            raise InputError(f"{folder} holds a search for {earlier}; use another folder for {target}")
        journal.set_fact("target", target)
        yield journal


def publish(folder: Path, journal: Journal, config: Config, outcomes: Sequence[Outcome]) -> None:
    """Nothing is replaced until everything is written. Kernels of an earlier search that are no longer kept then go."""
    files: dict[str, Callable[[BinaryIO], object]] = {}
    for outcome in outcomes:
        for place, kept in enumerate(outcome.searching.kept):
            for suffix in outcome.searching.files(kept):
                files[f"{outcome.stem(place)}.{suffix}"] = partial(_write_kernel, outcome, place, suffix)
    entries = [each.entry for each in outcomes if each.searching.kept]
    files[TABLE] = lambda file: file.write(table_text(config.target, entries))
    files |= {SHEET: partial(write_sheet, outcomes), PAGE: partial(write_page, config, outcomes)}
    earlier = set((journal.fact("files") or "").splitlines())
    journal.set_fact("files", "\n".join(sorted(earlier | files.keys())))
    with about(folder):
        for name in files:
            (folder / name).parent.mkdir(exist_ok=True)
    write_files(Output(folder / name, _kind(name), write) for name, write in files.items())
    with about(folder):
        stale = _matching(folder, *_KERNELS) & (earlier - files.keys())
        for name in stale | _matching(folder, DRAFTS, f"problem-*/{DRAFTS}"):
            (folder / name).unlink()
        for emptied in {(folder / each).parent for each in stale}:
            with suppress(OSError):  # it has other files
                emptied.rmdir()
    journal.set_fact("files", "\n".join(sorted(files)))


def _kind(name: str) -> file_kinds.FileKind:
    return _KINDS.get(name) or file_kinds.KERNEL_FILES[Path(name).suffix]


def _write_kernel(outcome: Outcome, place: int, suffix: str, file: BinaryIO) -> None:
    file.write(outcome.searching.files(outcome.searching.kept[place])[suffix])


def _matching(folder: Path, *patterns: str) -> set[str]:
    return {path.relative_to(folder).as_posix() for each in patterns for path in folder.glob(each)}
