"""wavetank export"""

import shlex
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavetank.cli import options, workers
from wavetank.cli.output import counted, progress, progress_bar, show, show_json
from wavetank.errors import InputError, KernelFault, UnsupportedError

if TYPE_CHECKING:
    from wavetank.codegen.solution.selection_table import Entry
    from wavetank.support.jobs import Workers
    from wavetank.tuning.hipblaslt.installation import Installation
    from wavetank.tuning.hipblaslt.logic import Node
    from wavetank.tuning.hipblaslt.winners import Winner


class Library(StrEnum):
    hipblaslt = "hipblaslt"


def export(
    source: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder that wavetank tune filled, or its selection table.")
    ],
    library: Annotated[Library, typer.Option("--for", help="The library that is to load the kernels.")],
    folder: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="A new folder, or an earlier export.")],
    rocm: Annotated[
        str | None,
        typer.Option("--rocm", metavar="DIR", help="The ROCm whose hipBLASLt to add to; ROCM_PATH by default."),
    ] = None,
    handle_per_stream: Annotated[
        bool,
        typer.Option(
            "--handle-per-stream",
            help="The program's streams never share a hipBLASLt handle, so kernels may split K between workgroups.",
        ),
    ] = False,
    jobs: workers.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Turn a search's winners into a library that an unmodified hipBLASLt loads."""
    from wavetank.codegen.solution.selection_table import read_entries
    from wavetank.tuning.hipblaslt.installation import find_installation
    from wavetank.tuning.hipblaslt.library import changed_files, require_writable, write_library
    from wavetank.tuning.reports import TABLE

    table = source / TABLE if source.is_dir() else source
    problems = [_Problem(target, each) for target, entries in read_entries(table).items() for each in entries]
    installation = find_installation(rocm)
    require_writable(folder, installation)
    _generate(problems, installation, handle_per_stream, workers.chosen_workers(jobs, None))
    _drop_repeats(problems)
    if not (exported := [each for each in problems if each.winner]):
        raise InputError(
            "\n  ".join([f"{table} has nothing to export", *(f"{each}: {each.reason}" for each in problems)])
        )
    with progress("writing"):
        files, indices = changed_files(installation, [each.winner for each in exported if each.winner])
        for each, index in zip(exported, indices, strict=True):
            each.index = index
        document = {
            "library": library.value,
            "version": installation.version,
            "exported": [each.as_json() for each in exported],
            "skipped": [each.as_json() for each in problems if not each.winner],
        }
        write_library(folder, installation, files, document)
    if as_json:
        show_json(document | {"written": str(folder)})
        return
    show("\n".join(line for each in problems for line in each.lines()))
    show(f"wrote {folder}: hipBLASLt {installation.version}'s own kernels, and {counted(len(exported), 'winner')}")
    show(f"To use it, with that version only: export HIPBLASLT_TENSILE_LIBPATH={shlex.quote(str(folder.absolute()))}")


@dataclass
class _Problem:
    target: str
    entry: "Entry"
    winner: "Winner | None" = None
    index: int | None = None
    reason: str = ""  # why it has no winner

    def __str__(self) -> str:
        return f"{self.target}: {self._title}"

    @property
    def _title(self) -> str:
        from wavetank.codegen.titles import title_of

        return title_of(self.entry.loaded(), self.entry.strides, self.entry.beta)

    def finish(self, future: "Future[Winner]", own: list["Node"]) -> None:
        """A kernel that is wrong stops the export. `own` has the problem types of hipBLASLt's kernels."""
        from wavetank.tuning.hipblaslt.confusions import confined

        try:
            self.winner = confined(future.result(), own)
        except (InputError, UnsupportedError) as error:
            self.reason = str(error)
        except KernelFault as error:
            raise KernelFault(f"{self}: under hipBLASLt's ABI its kernel failed verification: {error}") from None
        except BrokenExecutor:
            raise InputError(f"{self}: its worker died, perhaps for want of memory") from None

    def as_json(self) -> dict[str, Any]:
        known = {"target": self.target, "problem": self._title}
        if not (winner := self.winner):
            return known | {"reason": self.reason}
        kernel = {
            "kernel": winner.name,
            "rank": winner.rank,
            "unsplit": winner.is_unsplit,
            "solution_index": self.index,
        }
        return known | kernel | {"workspace_bytes": winner.workspace_bytes}

    def lines(self) -> Iterator[str]:
        yield str(self)
        if not (winner := self.winner):
            yield f"  skipped: {self.reason}"
            return
        source = "the generator's untimed choice" if winner.rank is None else f"choice {winner.rank + 1}"
        why = "split K, which needs --handle-per-stream" if winner.is_unsplit else "do not fit"
        choice = "" if winner.rank == 0 else f", from {source} since the better ones {why}"
        needs = [f"a workspace of {winner.workspace_bytes:,} bytes"] if winner.workspace_bytes else []
        needs += [f"{inputs} as the compute input type"] if (inputs := winner.signature.mixed_as) else []
        need = f"; chosen only with {' and '.join(needs)}" if needs else ""
        yield f"  verified, with no findings: solution {self.index}{choice}{need}"


def _generate(
    problems: list[_Problem], installation: "Installation", handle_per_stream: bool, chosen: "Workers"
) -> None:
    from wavetank.support.jobs import Job, run
    from wavetank.tuning.hipblaslt.confusions import own_problem_types
    from wavetank.tuning.hipblaslt.winners import winner_of

    for each in problems:
        each.reason = "" if installation.has(each.target) else f"this hipBLASLt was not built for {each.target}"
    wanted = [each for each in problems if not each.reason]
    own = {target: own_problem_types(installation, target) for target in {each.target for each in wanted}}
    with progress_bar("verifying", len(wanted)) as advance:

        def job(problem: _Problem) -> Job:
            def then(future: Future["Winner"]) -> None:
                problem.finish(future, own[problem.target])
                advance(1)

            return Job(winner_of, (problem.entry, problem.target, handle_per_stream), then)

        run([[map(job, wanted)]], chosen)


def _drop_repeats(problems: list[_Problem]) -> None:
    from wavetank.tuning.hipblaslt.logic import circumstances, requirements

    seen: dict[str, _Problem] = {}
    for each in problems:
        key = each.winner and repr((each.target, requirements(each.winner), circumstances(each.winner)))
        if key and seen.setdefault(key, each) is not each:
            each.winner = None
            each.reason = "hipBLASLt cannot tell it from an earlier problem, whose kernel serves both"
