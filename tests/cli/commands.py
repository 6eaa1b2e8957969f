"""Runs the command in this process, which saves a second each time."""

import contextlib
import gc
import io
import json
import shlex
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from wavetank.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMAND = [sys.executable, "-m", "wavetank"]


@dataclass
class Done:
    status: int
    output: str
    errors: str

    @property
    def json(self):
        return json.loads(self.output)


def wavetank(line, status=0):
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2)]
    with (
        mock.patch.object(sys, "argv", ["wavetank", *shlex.split(line)]),
        mock.patch.object(signal, "signal"),
        mock.patch.object(gc, "freeze"),
        contextlib.redirect_stdout(streams[0]),
        contextlib.redirect_stderr(streams[1]),
        pytest.raises(SystemExit) as exit,
    ):
        main()
    for stream in streams:
        stream.seek(0)
    done = Done(exit.value.code or 0, *(stream.read() for stream in streams))
    assert done.status == status, done
    return done


def refusal(line, status=2):
    done = wavetank(line, status)
    assert done.errors.startswith("wavetank: ") and not done.output
    return done.errors
