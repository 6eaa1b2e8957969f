"""A command's arguments, without what a shell would take for itself.

shlex cannot do this: it refuses the stray quotes that logs leave, and cannot tell `2>log` from `2 >log`.
"""

import re

_WORD = r"""(?:"[^"]*"|'[^']*'|`[^`]*`|\$\([^()]*\)|\\.|[^\s|&;<>)])++"""
_TOKEN = re.compile(
    rf"""\#.*
    | [0-9&*]?(?:<<<|<>|>>|[<>][&|]?)\s*(?:[<>]?\([^()]*\)|{_WORD})?
    | (?P<end>[|&;)])
    | (?P<word>{_WORD})""",
    re.VERBOSE,
)


def split_command(line: str) -> tuple[list[str], list[str]]:
    """The words of the first command, and those of any that follow it. Comments and redirections are left out."""
    first: list[str] = []
    later: list[str] = []
    words = first
    for token in _TOKEN.finditer(line):
        if token["end"]:
            words = later
        words += [word for each in re.sub("['\"]", "", token["word"] or "").split() if (word := each.strip("\\"))]
    return first, later
