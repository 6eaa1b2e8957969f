"""wavetank measure"""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from wavetank.cli import options, workers
from wavetank.cli.output import BAD_INPUT, FAULT, columns, complain, counted, progress_bar, show, show_json
from wavetank.errors import InputError, KernelFault

if TYPE_CHECKING:
    from wavetank.support.pools import Pool
    from wavetank.tuning.measurement import Bench
    from wavetank.tuning.records import Record
    from wavetank.tuning.system_hip import Gpu

Result = TypeVar("Result")
_MOST_UPDATES = 100


def measure(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that wavetank tune filled.")],
    device: Annotated[int, typer.Option(metavar="N", min=0, help="The GPU, as HIP numbers them.")] = 0,
    hip: Annotated[
        str | None, typer.Option(metavar="FILE", help="The HIP library; by default, the system's libamdhip64.so.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Verify and time a search's kept kernels on this machine's GPU, and reorder its selection table."""
    from wavetank.cli.tune_folder import claimed, require_search, update
    from wavetank.tuning.measurement import Bench
    from wavetank.tuning.records import Records
    from wavetank.tuning.reports import TABLE

    require_search(folder)
    bench = Bench(hip, device)
    with _Worker() as worker:
        gpu = worker.call(bench.gpu)
        with claimed(folder) as journal:
            records = _records_for(gpu, list(Records(journal.database)), folder)
            problems, written, changed = [], [], []
            with progress_bar("measuring", len(records)) as advance:
                for index, record in enumerate(records, 1):
                    problems.append((record, _measured(worker, bench, gpu, folder, record)))
                    if not gpu.is_emulated and _note(record, problems[-1][1], gpu):
                        changed.append(record)
                    # As it goes, so that Ctrl-C keeps what is done. Each update writes the whole table.
                    if changed and (len(changed) * _MOST_UPDATES >= len(records) or index == len(records)):
                        update(folder, journal, changed)
                        written, changed = [str(folder / TABLE)], []
                    advance(1)
    if as_json:
        document = {"gpu": gpu.name, "target": gpu.target, "library": gpu.library, "emulated": gpu.is_emulated}
        show_json(document | {"problems": [_as_json(*each) for each in problems], "written": written})
    else:
        show("\n".join([*(line for each in problems for line in _lines(*each)), _conclusion(gpu, written)]))
    statuses = [each.status for _, kernels in problems for each in kernels]
    for status, text in (("failed", "failed on"), ("skipped", "could not be measured on")):
        if status in statuses:
            complain(f"{counted(statuses.count(status), 'kernel')} {text} {gpu.name}")
    raise typer.Exit(FAULT if "failed" in statuses else BAD_INPUT if "skipped" in statuses else 0)


@dataclass
class _Kernel:
    name: str
    file: str
    modelled_seconds: float
    measured_seconds: float | None = None
    status: str = "verified"  # or measured, failed or skipped
    reason: str = ""

    def give_up(self, error: InputError | KernelFault) -> None:
        self.status, self.reason = "failed" if isinstance(error, KernelFault) else "skipped", str(error)


class _Worker(ExitStack):
    """A process that makes the HIP calls. After an error it is replaced, since a fault leaves HIP unusable."""

    _pool: "Pool | None" = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        self._pool = self._pool or self.enter_context(workers.chosen_workers(1, None)())
        try:
            return self._pool.executor.submit(function, *arguments).result()
        except (BrokenExecutor, InputError, KernelFault, MemoryError) as error:
            self.close()
            self._pool = None
            if isinstance(error, BrokenExecutor):
                raise KernelFault("HIP ended the process, as it does when a kernel faults") from None
            raise InputError("there is not enough memory") if isinstance(error, MemoryError) else error from None


def _records_for(gpu: "Gpu", records: list["Record"], folder: Path) -> list["Record"]:
    solved = [each for each in records if each.entry and each.entry.kernels]
    if found := [each for each in solved if each.target == gpu.target]:
        return found
    targets = " and ".join(dict.fromkeys(each.target for each in solved))
    held = f"its kernels are for {targets}, and {gpu.name} is a {gpu.target}" if solved else "it has no kept kernels"
    raise InputError(f"{folder}: {held}")


def _measured(worker: _Worker, bench: "Bench", gpu: "Gpu", folder: Path, record: "Record") -> list[_Kernel]:
    """The fastest first."""
    from wavetank.tuning.measurement import KeptKernel

    assert record.entry
    kernels: list[_Kernel] = []
    verified: list[tuple[_Kernel, KeptKernel]] = []
    for rank, choice in enumerate(record.entry.kernels):
        kernels.append(kernel := _Kernel(choice.name, f"{record.stem(rank)}.hsaco", choice.modelled_seconds))
        try:
            kept = KeptKernel.read(folder, record, rank)
            if wrong := worker.call(bench.wrong_elements, kept):
                raise KernelFault(f"wrong result: {wrong:,} elements are outside their bounds, or inexact")
            verified.append((kernel, kept))
        except (InputError, KernelFault) as error:
            kernel.give_up(error)
    if verified and not gpu.is_emulated:
        try:
            times = worker.call(bench.seconds, [kept for _, kept in verified])
            for (kernel, _), seconds in zip(verified, times, strict=True):
                kernel.status, kernel.measured_seconds = "measured", seconds
        except (InputError, KernelFault) as error:
            for kernel, _ in verified:  # which of them is to blame is not known
                kernel.give_up(InputError(f"while it was timed with the others, {error}"))
    return sorted(kernels, key=lambda each: each.measured_seconds or float("inf"))


def _note(record: "Record", kernels: list[_Kernel], gpu: "Gpu") -> bool:
    """Put what was learnt in the record, if anything was. Times from different GPUs are never mixed."""
    from wavetank.tuning.records import Measurement

    learnt = {
        each.name: Measurement(record.files[each.file], gpu.name, each.measured_seconds, each.reason)
        for each in kernels
        if each.status != "skipped"
    }
    if learnt:
        earlier = {name: each for name, each in record.measured.items() if each.gpu == gpu.name or each.failure}
        record.measured = earlier | learnt
    return bool(learnt)


def _as_json(record: "Record", kernels: list[_Kernel]) -> dict[str, Any]:
    return {"number": record.number, "problem": record.title, "kernels": list(map(vars, kernels))}


def _lines(record: "Record", kernels: list[_Kernel]) -> Iterator[str]:
    from wavetank.profile.quantities import duration

    def outcome(kernel: _Kernel) -> str:
        if kernel.measured_seconds:
            return f"measured {duration(kernel.measured_seconds)}"
        return f"{kernel.status}: {kernel.reason}" if kernel.reason else kernel.status

    yield f"problem {record.number}: {record.title}"
    rows = [(Path(each.file).stem, f"modelled {duration(each.modelled_seconds)}", outcome(each)) for each in kernels]
    yield from (f"  {line}" for line in columns(rows))


def _conclusion(gpu: "Gpu", written: list[str]) -> str:
    if gpu.is_emulated:
        return "The HIP library here is wavetank's emulator, not a GPU: nothing was timed, and the table is unchanged."
    return f"Measured on {gpu.name}; wrote {written[0]}" if written else "The table is unchanged."
