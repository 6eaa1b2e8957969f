"""Results, errors and progress. Text from users and their files is only ever shown as plain text."""

import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TextIO

import typer

from wavetank.errors import Error

FAULT, BAD_INPUT, INTERRUPTED = 1, 2, 130

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_QUIET_SECONDS = 0.5
_JSON_VERSION = 1  # keys may be added within a version, but none is removed or changes its meaning


def _write(text: str, stream: TextIO) -> None:
    visible = _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
    print(visible.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True)


@contextmanager
def _writing_output() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        sys.stdout = sys.stderr  # or Python would try the failed stream again as it exits
        complain(f"cannot write to standard output: {error.strerror}")
        raise typer.Exit(BAD_INPUT) from None


def show(text: str) -> None:
    with _writing_output():
        _write(text, sys.stdout)


def show_bytes(data: bytes) -> None:
    """For output that is a file's contents, and so must not be altered."""
    with _writing_output():
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def show_json(document: Mapping[str, object]) -> None:
    show(json.dumps({"format": _JSON_VERSION, **document}))


def complain(message: str) -> None:
    try:
        _write(f"wavetank: {message}", sys.stderr)
    except OSError:  # the status must still tell, and Python would try the stream again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def report(error: Error, *, as_json: bool) -> None:
    complain(str(error))
    if as_json:
        public = next(kind for kind in type(error).__mro__ if Error in (kind, *kind.__bases__))
        show_json({"error": public.__name__, "message": str(error)})


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    """Align rows of cells. A library has thousands of kernels, too many for a rich table."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, [*widths[:-1], 0])).rstrip() for row in cells]


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """Show a spinner on a terminal, once the work turns out to be slow."""
    if not sys.stderr.isatty():
        yield
        return
    finished = threading.Event()
    spinner = threading.Thread(target=_spin, args=(activity, finished), daemon=True)
    spinner.start()
    try:
        yield
    finally:
        finished.set()
        spinner.join()


@contextmanager
def progress_bar(activity: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that moves it on. It shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    parts = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task(activity, total=total)
        yield lambda count: display.advance(task, count)


def _spin(activity: str, finished: threading.Event) -> None:
    if finished.wait(_QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    parts = (SpinnerColumn(), activity, TimeElapsedColumn())
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        display.add_task(activity)
        finished.wait()
