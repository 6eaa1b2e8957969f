"""Compiles test kernels through the public interface."""

import tempfile
from functools import cache
from pathlib import Path

import wavetank as wt


@cache
def module_of(text, name, target, *flags):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, name)
        path.write_text(text)
        return wt.compile(path, target=target, flags=list(flags))
