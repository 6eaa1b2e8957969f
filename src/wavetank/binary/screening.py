"""Refuses assembly text that would keep LLVM busy for minutes, or for ever."""

import re

from wavetank.binary import limits
from wavetank.errors import InputError

_TOKEN = re.compile(
    rb"""'\\?.'|"(?:[^"\\]|\\.)*+"|(?P<comment>/\*.*?\*/|(?:;|//|^[ \t]*#)[^\n]*)"""
    rb"""|(?P<unclosed>"|/\*)|(?<![\w.$])(?P<huge>\d\w{256})""",
    re.DOTALL | re.MULTILINE,
)
_REPEAT = re.compile(
    rb"^[ \t]*(?:[\w.$]+:[ \t]*)*\.(?:(?P<end>endr)|irpc?|rept?(?:[ \t]+(?P<count>[1-9]\d*|0x[0-9a-f]+|0)[ \t\r]*$)?)"
    rb"(?![\w.$])",
    re.IGNORECASE | re.MULTILINE,
)


def screen(text: bytes, name: str) -> None:
    _check_tokens(text, name)
    if re.search(rb"\.rep", text, re.IGNORECASE):
        _check_repeats(text, name)


def _check_tokens(text: bytes, name: str) -> None:
    """LLVM can loop for ever on a string or comment that runs into the end, and takes minutes over a huge number."""
    suspect = None  # a missing quote makes every later string start where it should end
    for match in _TOKEN.finditer(text):
        if match["huge"]:
            raise _error(text, name, match.start(), "this number has over 256 digits")
        if match["unclosed"]:
            raise _error(text, name, (suspect or match).start(), "this is never closed")
        if match[0].startswith(b'"') and b"\n" in match[0]:
            suspect = suspect or match


def _check_repeats(text: bytes, name: str) -> None:
    """A count that is an expression is taken as 1, and left to the assembler's limits on memory and time."""
    code = _TOKEN.sub(lambda match: re.sub(rb".", b" ", match[0]) if match["comment"] else match[0], text)
    enclosing: list[tuple[re.Match[bytes], int]] = []  # each with the size of what came before it
    size = position = 0
    for match in _REPEAT.finditer(code):
        size += len(b"".join(code[position : match.start()].split()))
        position = match.end()
        if not match["end"]:
            enclosing.append((match, size))
            size = 0
        elif enclosing:
            opener, before = enclosing.pop()
            size = before + max(size, 1) * int(opener["count"] or b"1", 0)
            if size > limits.SOURCE_BYTES:
                problem = f"this repeats to over {size:,} bytes of text; the limit is {limits.SOURCE_BYTES >> 20} MiB"
                raise _error(text, name, opener.start("count" if opener["count"] else 0), problem)


def _error(text: bytes, name: str, start: int, problem: str) -> InputError:
    line, column = text.count(b"\n", 0, start) + 1, start - text.rfind(b"\n", 0, start)
    shown = text[start - column + 1 :].partition(b"\n")[0].decode(errors="replace")
    return InputError(f"{name}:{line}:{column}: error: {problem}\n{shown}")
