"""Finding the files that assembly text includes, where LLVM will find them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from wavetank.support import limits
from wavetank.support.byte_range import errors_about, read_file

# What may come before a directive: the start of a line, a byte order mark or the end of a comment, and then labels.
BEFORE_DIRECTIVE = rb"(?:\A|[\r\n]|\xef\xbb\xbf|\*/)[ \t]*(?:[\w.$]+:[ \t]*)*"
_INCLUDE = re.compile(BEFORE_DIRECTIVE + rb'\.include[ \t]*"([^"\n]*)"', re.IGNORECASE)
_FOLDER = re.compile(r"(?:^|\0|\0-Wa,)-I[\0,]?([^\0]+)")


def find_include(name: bytes, flags: Sequence[str]) -> Path | None:
    """`flags` are clang's. The working directory comes before the folders that they name."""
    folders = ("", *_FOLDER.findall("\0".join(["", *flags])))
    paths = (Path(folder, os.fsdecode(name)) for folder in folders)
    return next((Path(os.path.realpath(path)) for path in paths if os.path.exists(path)), None)


def read_include(path: Path) -> bytes:
    with errors_about(str(path)):
        return read_file(path, limits.SOURCE_BYTES)


def included_texts(text: bytes, flags: Sequence[str]) -> list[bytes]:
    """Each file once, at any depth and whatever the conditions around its directive."""
    found: dict[Path, bytes] = {}
    waiting = [text]
    while waiting:
        for name in _INCLUDE.findall(waiting.pop()):
            if (path := find_include(name, flags)) and path not in found and path.is_file():
                found[path] = read_include(path)
                waiting.append(found[path])
    return list(found.values())
