"""Refuses assembly text that would keep LLVM busy for minutes, or for ever."""

import re
from typing import NamedTuple

from wavetank.errors import InputError

_TOKEN = re.compile(
    rb"""'\\?.'|"(?:[^"\\]|\\.)*+"|(?P<comment>/\*.*?\*/|(?:;|//|^[ \t]*#)[^\n]*)"""
    rb"""|(?P<unclosed>"|/\*)|(?<![\w.$])(?P<huge>\d\w{256})""",
    re.DOTALL | re.MULTILINE,
)


class Source(NamedTuple):
    name: str
    text: bytes

    def error(self, start: int, problem: str) -> InputError:
        line, column = self.text.count(b"\n", 0, start) + 1, start - self.text.rfind(b"\n", 0, start)
        shown = self.text[start - column + 1 :].partition(b"\n")[0].decode(errors="replace")
        return InputError(f"{self.name}:{line}:{column}: error: {problem}\n{shown}")


def checked_code(source: Source) -> bytes:
    """The text with its comments blanked out.

    LLVM can loop for ever on a string or comment that runs into the end, and takes minutes over a huge number.
    """
    suspects: list[int] = []  # a missing quote makes every later string start where it should end

    def checked(match: re.Match[bytes]) -> bytes:
        if match["comment"]:
            return b" " * len(match[0])
        if match["huge"]:
            raise source.error(match.start(), "this number has over 256 digits")
        if match["unclosed"]:
            raise source.error([*suspects, match.start()][0], "this is never closed")
        if b"\n" in match[0] and match[0].startswith(b'"'):
            suspects.append(match.start())
        return match[0]

    return _TOKEN.sub(checked, source.text).replace(b"\r", b"\n")
