"""Command lines of hipblaslt-bench, rocmlir-gen and MIOpenDriver, as users paste them.

`shell` splits a line, and the program's own file reads the words, with the parser in `flags`, into `requests`.
"""

import re
from itertools import pairwise

from wavetank.codegen.bench_flags import hipblaslt, miopen, rocmlir
from wavetank.codegen.bench_flags.flags import Unimplemented
from wavetank.codegen.bench_flags.hipblaslt import profiled_line
from wavetank.codegen.bench_flags.requests import BenchRequest
from wavetank.codegen.bench_flags.shell import split_command
from wavetank.errors import InputError
from wavetank.target import Target, target_named

__all__ = ["BenchRequest", "Unimplemented", "command_in", "names_program", "profiled_line", "read_command_line"]

_PROGRAMS = {"hipblaslt-bench": hipblaslt.read, "rocmlir-gen": rocmlir.read, "MIOpenDriver": miopen.read}
_PROGRAM = re.compile(rf"""({"|".join(_PROGRAMS)})(?:\.exe)?['"\\:]*(?![^\s|&;<>])""")
_NO_PREFIX = re.compile(rf"\s*(--?[A-Za-z]|{miopen.FIRST_WORD.pattern}(\s+-|$))")
_LONGEST_LINE = 10_000


def names_program(text: str) -> bool:
    return bool(_PROGRAM.search(text))


def command_in(line: str) -> str | None:
    """Without a log's prefix, or a prompt. None unless it names a program, or starts as one's flags do."""
    if _NO_PREFIX.match(line):
        return line
    named = _PROGRAM.search(line)
    return named and f"{named[1]} {line[named.end() :]}"


def read_command_line(line: str, target: Target | str | None, usual: str = "gemm") -> list[BenchRequest]:
    """One request, or one for each direction that a MIOpenDriver line asks for.

    A prefix before the program's name is dropped, as are redirections, comments and the rest of a pipeline. Without a
    name, the flags tell the program; where they do not, the line is for the `usual` operation, "gemm" or "conv".
    `target` overrides --arch.
    """
    if len(line) > _LONGEST_LINE:
        raise InputError(f"a command line has {len(line):,} characters; the limit is {_LONGEST_LINE:,}")
    line = re.sub(r"(?s)^\s*(`+)(.*)\1\s*$", r"\2", line.replace("\ufeff", ""))  # as Markdown quotes it
    words, later = split_command(command_in(line) or line)  # a prefix is not shell syntax
    if any(_PROGRAM.search(word) and _NO_PREFIX.match(following) for word, following in pairwise(later)):
        raise InputError("the line has more than one command; give each a line of its own")
    chosen = target_named(target) if isinstance(target, str) else target
    for index, word in enumerate(words):
        if program := _PROGRAM.search(word):
            return _PROGRAMS[program[1]]([*words[index + 1 :], *words[:index]], chosen)
    if words and words[0].startswith(("conv", "CBAInfer", "CAInfer")):
        return miopen.read(words, chosen)
    if rocmlir.recognises(words, usual):
        return rocmlir.read(["--operation", usual, *words], chosen)
    return miopen.read(["conv", *words], chosen) if usual == "conv" else hipblaslt.read(words, chosen)
