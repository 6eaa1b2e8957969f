"""Where jobs run: processes on this machine, or a Dask cluster. Either is a `concurrent.futures.Executor`."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from multiprocessing.connection import Connection
from typing import NamedTuple

from wavetank.errors import InputError, UnsupportedError

_CONNECT_SECONDS = 10


class Pool(NamedTuple):
    executor: Executor
    width: Callable[[], int]  # how many jobs can run at once; a cluster may grow or shrink


@contextmanager
def processes(count: int) -> Iterator[Pool]:
    lifeline, held = multiprocessing.Pipe(duplex=False)
    executor = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _serve_while_open, (lifeline,))
    # The pipe closes first, so nothing waits for a job that is no longer wanted.
    with lifeline, executor, held:
        yield Pool(executor, lambda: count)


def _serve_while_open(lifeline: Connection) -> None:
    """A worker ends with its parent, even one that was killed, and leaves Ctrl-C to it."""

    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv_bytes()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise UnsupportedError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None

    def width() -> int:
        with suppress(OSError):  # it can go while it is being asked
            if client.status == "running":
                return sum(client.nthreads().values())
        raise InputError(f"lost the Dask scheduler at {address}")

    with client:
        try:
            releases = {"the scheduler": client.run_on_scheduler(version, "wavetank")} | client.run(version, "wavetank")
        except PackageNotFoundError:
            raise InputError("wavetank must be installed on the Dask scheduler and on all its workers") from None
        for worker, release in releases.items():
            if release != version("wavetank"):
                raise InputError(f"{worker} has wavetank {release}, and this is {version('wavetank')}")
        yield Pool(client.get_executor(pure=False), width)
