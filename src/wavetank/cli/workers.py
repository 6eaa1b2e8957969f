"""The options of commands that share their work among processes."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from wavetank.cli.output import complain
from wavetank.errors import InputError

if TYPE_CHECKING:
    from wavetank.support.jobs import Workers
    from wavetank.support.pools import Pool

Jobs = Annotated[
    int | None, typer.Option("--jobs", metavar="N", min=1, max=1024, help="Local processes; one a core by default.")
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, whose workers do the work.")
]


def chosen_workers(jobs: int | None, scheduler: str | None) -> "Workers":
    from wavetank.runtime.options import host_cores
    from wavetank.support.pools import cluster, processes

    if jobs and scheduler is not None:
        raise InputError("--jobs counts local processes, so it cannot go with --scheduler")

    @contextmanager
    def workers() -> Iterator["Pool"]:
        count = jobs or host_cores()
        with _surviving_broken_pipes(), processes(count) if scheduler is None else cluster(scheduler) as pool:
            if not pool.width():
                complain(f"waiting for workers to join {scheduler}")
            yield pool

    return workers


@contextmanager
def _surviving_broken_pipes() -> Iterator[None]:
    """Or a write to a worker that has died would end this process."""
    if not hasattr(signal, "SIGPIPE"):
        yield
        return
    before = signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGPIPE, before)
