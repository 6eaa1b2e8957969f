"""Keeps a pool of workers busy, with only a few jobs in memory at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wavetank.errors import InputError
from wavetank.support.pools import Pool

_JOBS_PER_WORKER = 2  # so that none waits for its next
_LOOK_AGAIN_SECONDS = 2  # for workers that have joined a cluster


class Job(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    then: Callable[[Future[Any]], "Job | None"]  # runs in this process, and may give a job that follows on


Round = Iterable[Job]
Workers = Callable[[], AbstractContextManager[Pool]]


@dataclass(eq=False)
class _Task:
    rounds: Iterator[Round]
    jobs: Iterator[Job] = field(default_factory=lambda: iter(()))
    unfinished: int = 0


_Entry = tuple[_Task, Job]


def run(tasks: Iterable[Iterable[Round]], workers: Workers) -> None:
    """A task's next round is asked for once its last one is done. Later tasks fill the gaps that this leaves.

    A local worker that dies takes every unfinished job with it. Each of them is run again alone, and only one that
    then loses its worker too gets that error. Dask does the like itself.
    """
    waiting = (_Task(iter(each)) for each in tasks)
    started: list[_Task] = []
    ready: deque[_Entry] = deque()
    suspects: deque[_Entry] = deque()
    running: dict[Future[Any], _Entry] = {}

    def next_entry() -> _Entry | None:
        if ready:
            return ready.popleft()
        for task in _each_then_new(started, waiting):
            if job := _next_job(task, started):
                task.unfinished += 1
                return task, job
        return None

    with ExitStack() as stack:
        pool: Pool | None = None
        while True:
            is_alone = bool(suspects)
            most = 1 if is_alone or pool is None else _JOBS_PER_WORKER * max(pool.width(), 1)
            while len(running) < most and (entry := suspects.popleft() if is_alone else next_entry()):
                if pool is None:
                    pool = stack.enter_context(workers())
                    most = 1 if is_alone else _JOBS_PER_WORKER * max(pool.width(), 1)
                running[_submit(pool, entry[1])] = entry
            if not running:
                return
            done, _ = wait(running, None if is_alone else _LOOK_AGAIN_SECONDS, FIRST_COMPLETED)
            if any(future.cancelled() for future in done):
                raise InputError("the Dask scheduler cancelled a job, or has shut down")
            if any(map(_is_lost, done)):
                done, _ = wait(running)
                stack.close()
                pool = None
            for future in done:
                task, job = entry = running.pop(future)
                if _is_lost(future) and not is_alone:
                    suspects.append(entry)
                elif further := job.then(future):
                    ready.append((task, further))
                else:
                    task.unfinished -= 1


def _each_then_new(started: list[_Task], waiting: Iterator[_Task]) -> Iterator[_Task]:
    yield from list(started)
    for task in waiting:
        started.append(task)
        yield task


def _next_job(task: _Task, started: list[_Task]) -> Job | None:
    while (job := next(task.jobs, None)) is None and not task.unfinished:
        if (jobs := next(task.rounds, None)) is None:
            started.remove(task)
            break
        task.jobs = iter(jobs)
    return job


def _submit(pool: Pool, job: Job) -> Future[Any]:
    try:
        return pool.executor.submit(job.function, *job.arguments)
    except BrokenExecutor as error:
        lost: Future[Any] = Future()
        lost.set_exception(error)
        return lost


def _is_lost(future: Future[Any]) -> bool:
    return isinstance(future.exception(), BrokenExecutor)
