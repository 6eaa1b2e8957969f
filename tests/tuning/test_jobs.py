"""Keeping workers busy, and living through their deaths."""

import os
import signal
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from operator import neg

from wavetank.support.jobs import Job, run
from wavetank.support.pools import Pool, processes


@contextmanager
def threads():
    with ThreadPoolExecutor(2) as executor:
        yield Pool(executor, lambda: 2)


def test_a_round_starts_once_the_last_and_its_followers_are_done():
    seen = {name: [] for name in "abc"}

    def note(name, future):
        seen[name].append(future.result())
        return Job(neg, (future.result(),), partial(note, name)) if future.result() < 0 else None

    def rounds(name):
        yield (Job(neg, (each,), partial(note, name)) for each in range(1, 6))
        assert sorted(seen[name]) == [-5, -4, -3, -2, -1, 1, 2, 3, 4, 5]
        yield []
        yield [Job(abs, (9,), partial(note, name))]

    run(map(rounds, seen), threads)
    assert [each[10:] for each in seen.values()] == [[9]] * 3


def test_only_a_few_jobs_are_held_at_once():
    done = []

    def jobs():
        for number in range(500):
            assert number - len(done) <= 4
            yield Job(neg, (number,), done.append)

    run([[jobs()]], threads)
    assert len(done) == 500


def test_no_workers_start_if_there_is_nothing_to_do():
    assert run([[[], []], []], workers=None) is None


def test_only_the_job_that_kills_its_worker_fails():
    futures = {}
    jobs = [Job(neg, (each,), partial(futures.__setitem__, each)) for each in range(8)]
    jobs.insert(3, Job(signal.raise_signal, (signal.SIGKILL,), partial(futures.__setitem__, "fatal")))
    jobs.append(Job(os.getpid, (), partial(futures.__setitem__, "process")))
    run([[jobs]], partial(processes, 1))
    assert isinstance(futures.pop("fatal").exception(), BrokenExecutor)
    assert futures.pop("process").result() != os.getpid()
    assert {name: each.result() for name, each in futures.items()} == {each: -each for each in range(8)}
