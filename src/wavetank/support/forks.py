"""Makes a fork wait until other threads hold nothing that the child may need, since it will not have those threads."""

import _imp
import concurrent.futures.thread  # noqa: F401  # its hook, like logging's, takes a lock, and so must run after ours
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from types import FrameType
from weakref import WeakSet

_PACKAGE = __name__.partition(".")[0]
_RETRY_SECONDS = 0.01
_LONGEST_WAIT_SECONDS = 60  # the other thread may itself be waiting for the one that forks

_registering = threading.RLock()
_locks: "WeakSet[threading.RLock]" = WeakSet()
_forking = threading.local()


def fork_safe_lock() -> "threading.RLock":
    """For what outlives a launch. No other thread holds it at a fork."""
    hold_at_forks(lock := threading.RLock())
    return lock


def hold_at_forks(lock: "threading.RLock") -> None:
    with _registering:
        _locks.add(lock)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE


def _locks_of_python() -> Iterator["threading.RLock"]:
    """Logging imports under its lock. In Python 3.11, each cached_property has one for all its instances."""
    yield vars(logging)["_lock"]
    for name, module in sys.modules.copy().items() if sys.version_info < (3, 12) else ():
        for kind in list(vars(module).values()) if module and _is_ours(name) else ():
            if isinstance(kind, type) and kind.__module__ == name:
                yield from (vars(each)["lock"] for each in list(vars(kind).values()) if type(each) is cached_property)


def _is_busy(frame: FrameType | None) -> bool:
    """Whether a thread is importing for us, or starting a tool for us, whose pipes the child would keep open."""
    is_unsafe = False
    while frame:
        if frame.f_code.co_name == "_find_and_load" and _is_ours(frame.f_locals.get("name", "")):
            return True
        module = str(frame.f_globals.get("__name__"))
        if module == "importlib._bootstrap" or frame.f_code is subprocess.Popen.__init__.__code__:
            is_unsafe = True
        elif is_unsafe and _is_ours(module):
            return True
        elif frame.f_code.co_name == "<module>":  # a program that we run may do anything, for any time
            is_unsafe = False
        frame = frame.f_back
    return False


def _take_all(held: ExitStack) -> bool:
    """Other threads nest the locks in any order, so this gives up soon on each."""

    def take(lock: "threading.RLock") -> bool:
        if is_taken := lock.acquire(timeout=_RETRY_SECONDS):
            held.callback(lock.release)
        return is_taken

    modules = len(sys.modules)
    if not (take(_registering) and all(map(take, [*_locks, *_locks_of_python()]))):
        return False
    _imp.acquire_lock()  # no import starts from here on
    held.callback(_imp.release_lock)
    others = [frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
    return len(sys.modules) == modules and not any(map(_is_busy, others))


def _before_fork() -> None:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while len(sys._current_frames()) > 1 and time.monotonic() < deadline:
        with ExitStack() as held:
            if _take_all(held):
                _forking.held = held.pop_all()
                return
        time.sleep(_RETRY_SECONDS)


def _after_fork() -> None:
    with suppress(RuntimeError):  # in the child, logging has already freed its lock
        vars(_forking).pop("held", ExitStack()).close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
