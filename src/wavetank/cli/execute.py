"""wavetank exec"""

import json
import os
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli.output import reporting_errors
from wavetank.errors import InputError
from wavetank.target import target_named


def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- PROGRAM ARG...", help="The program and its arguments.")],
    target: Annotated[str, typer.Option("--target", metavar="GFX", help="The GPU to emulate.")],
    threads: Annotated[int | None, typer.Option(metavar="N", min=1, help="Host threads; all cores by default.")] = None,
    max_instructions: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Fault after this many wave instructions in one launch.")
    ] = None,
) -> None:
    """Run an unmodified program, with its Triton kernels on the emulator."""
    with reporting_errors(as_json=False):
        options = {"threads": threads, "max_instructions": max_instructions}
        _become(command, {**os.environ, **triton_environment(target_named(target).name, options)})


def triton_environment(target: str, options: Mapping[str, object]) -> dict[str, str]:
    """The variables under which every Python process emulates, once it imports Triton. `options` are emulate's."""
    folders = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "WAVETANK_TRITON": json.dumps({"target": target, "options": options}),
    }


def _become(command: list[str], environment: Mapping[str, str]) -> None:
    """The program replaces this process, so the signals, the streams and the exit status are its own."""
    if not command[0]:
        raise InputError("the program's name is empty")
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        hint = f"; to run a script, say -- python {command[0]}" if command[0].endswith(".py") else ""
        raise InputError(f"cannot run {command[0]}: {error.strerror}{hint}") from None
