"""Keeps the program's threads, and the runtime's own, away from memory while it is moved."""

import ctypes
import errno
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from wavetank.hip.client_process import Callbacks
from wavetank.hip.protocol import PAGER_NAME, SERVICE_THREADS

_DETACH, _SEIZE, _INTERRUPT = 17, 0x4206, 0x4207
_ANY_THREAD = 0x40000000  # __WALL
_PATIENCE_SECONDS, _POLL_SECONDS = 2.0, 0.001
_libc = ctypes.CDLL(None, use_errno=True)


class Gate:
    """Any number of threads may be inside it, except while it is closed."""

    def __init__(self) -> None:
        self._changed, self._inside, self._is_closed = threading.Condition(), 0, False

    def __enter__(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._is_closed)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._inside -= 1
            self._changed.notify_all()

    @contextmanager
    def closed(self) -> Iterator[None]:
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self._inside)
        try:
            yield
        finally:
            with self._changed:
                self._is_closed = False
                self._changed.notify_all()


@contextmanager
def paused(process: int, callbacks: Callbacks) -> Iterator[None]:
    """Stops every thread but the shim's pager. Unlike a signal, ptrace does so unseen by it and its parent."""
    stopped: dict[int, int] = {}  # with the signal that each was about to take
    holding = ExitStack()
    try:
        try:
            while running := _threads(process).keys() - stopped.keys():  # one may start another before it stops
                for thread in running:
                    _stop(process, thread, stopped)
        except PermissionError:
            # A debugger has the program. If its one thread is waiting for our answer, that is as good.
            are_idle = holding.enter_context(callbacks.held(_PATIENCE_SECONDS))
            if not (are_idle and _falls_asleep(process, SERVICE_THREADS + callbacks.threads - 1)):
                raise
        yield
    finally:
        holding.close()
        for thread, signal in stopped.items():
            with suppress(ProcessLookupError):
                _ptrace(_DETACH, thread, signal)


def _stop(process: int, thread: int, stopped: dict[int, int]) -> None:
    try:
        _ptrace(_SEIZE, thread)
    except (PermissionError, ProcessLookupError):
        if thread in _threads(process):
            raise
        return
    with suppress(ProcessLookupError):
        _ptrace(_INTERRUPT, thread)
    status = os.waitpid(thread, _ANY_THREAD)[1]
    if os.WIFSTOPPED(status):
        stopped[thread] = 0 if status >> 16 else os.WSTOPSIG(status)


def _falls_asleep(process: int, threads: int) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    # The pager is not listed, so this is the other services and the caller.
    while len(states := _threads(process)) == threads and time.monotonic() < deadline:
        if set(states.values()) == {b"S"}:
            return True
        time.sleep(_POLL_SECONDS)
    return False


def _threads(process: int) -> dict[int, bytes]:
    """The state of each that is alive, except the pager."""
    states = {}
    for folder in Path(f"/proc/{process}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            name, _, rest = (folder / "stat").read_bytes().partition(b"(")[2].rpartition(b") ")
            if name != PAGER_NAME.encode() and rest[:1] not in b"ZX":
                states[int(folder.name)] = rest[:1]
    return states


def _ptrace(request: int, thread: int, data: int = 0) -> None:
    if _libc.ptrace(*map(ctypes.c_long, (request, thread, 0, data))):
        number = ctypes.get_errno() or errno.EPERM
        raise OSError(number, f"ptrace cannot pause the program's threads ({os.strerror(number)})")
