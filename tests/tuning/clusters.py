"""A real Dask scheduler and its workers, as processes of their own, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def started(words, **options):
    with subprocess.Popen(words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def cluster(folder, workers):
    from distributed import Client

    file = folder / "scheduler.json"
    with ExitStack() as stack:
        log = stack.enter_context((folder / "dask.log").open("w"))

        def dask(*words):
            line = [sys.executable, "-m", "dask", *words, *_LOOPBACK]
            return stack.enter_context(started(line, stdout=log, stderr=log, cwd=folder))

        scheduler = dask("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--local-directory", folder]
        processes = [dask("worker", address, *options) for _ in range(workers)]
        with Client(address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == workers)
        yield Cluster(address, scheduler, processes)
