"""Command lines of hipblaslt-bench, rocmlir-gen and MIOpenDriver, as users paste them."""

import re
from itertools import takewhile

from wavetank.codegen.command_lines import hipblaslt, miopen, rocmlir
from wavetank.codegen.command_lines.requests import Request
from wavetank.errors import InputError
from wavetank.target import Target, target_named

__all__ = ["Request", "read_command_line"]

_PROGRAMS = {"hipblaslt-bench": hipblaslt.read, "rocmlir-gen": rocmlir.read, "MIOpenDriver": miopen.read}
_LONGEST_LINE = 10_000


def read_command_line(line: str, target: Target | str | None, usual: str = "gemm") -> list[Request]:
    """One request, or one for each direction that a MIOpenDriver line asks for.

    What comes before the program's name is dropped, as is the rest of a pipeline. Without a name, the flags tell the
    program; where they do not, the line is for the `usual` operation, "gemm" or "conv". `target` overrides --arch.
    """
    if len(line) > _LONGEST_LINE:
        raise InputError(f"a command line has {len(line):,} characters; the limit is {_LONGEST_LINE:,}")
    words = [word for each in re.sub("[\ufeff'\"]", "", line).split() if (word := each.strip("\\"))]
    chosen = target_named(target) if isinstance(target, str) else target
    for place, word in enumerate(words):
        if program := next((name for name in _PROGRAMS if word.removesuffix(".exe").endswith(name)), None):
            return _PROGRAMS[program](_before_pipe(words[place + 1 :]), chosen)
    words = _before_pipe(words)
    if words and words[0].startswith("conv"):
        return miopen.read(words, chosen)
    if rocmlir.recognises(words, usual):
        return rocmlir.read(["--operation", usual, *words], chosen)
    return miopen.read(["conv", *words], chosen) if usual == "conv" else hipblaslt.read(words, chosen)


def _before_pipe(words: list[str]) -> list[str]:
    return list(takewhile(lambda word: not word.startswith("|"), words))
