"""Which line of the user's Python gave the GPU a piece of work."""

import re
import sys
import sysconfig
from functools import cache
from types import FrameType

from wavetank.checks.findings import Site
from wavetank.checks.source_lines import without_folder

_FRAMEWORK, _LIBRARY, _USERS = range(3)
_FRAMEWORKS = ("torch", "triton", "helion", "flydsl", "_pytest", "pluggy")
_OURS = __file__.removesuffix("pytorch/user_lines.py")
_STANDARD, _SCRIPTS = (f"{sysconfig.get_path(each)}/" for each in ("stdlib", "scripts"))


@cache
def _owner(path: str) -> int:
    folders = [f"{each.__path__[0]}/" for each in map(sys.modules.get, _FRAMEWORKS) if each]
    if path.startswith((_OURS, "<", *folders)) or "/torchinductor_" in path:
        return _FRAMEWORK
    if re.search("/(site|dist)-packages/", path):
        return _LIBRARY
    return _FRAMEWORK if path.startswith((_STANDARD, _SCRIPTS)) else _USERS


def user_line() -> str:
    """The innermost `path:line` outside installed packages, or else outside the frameworks, or else nothing."""
    frame: FrameType | None = sys._getframe(1)
    in_library = None
    while frame and (owner := _owner(path := frame.f_code.co_filename)) != _USERS:
        if path[:1] == "<" and frame.f_globals.get("__name__") == "__main__":  # typed in, and not generated
            break
        in_library = in_library or (frame if owner == _LIBRARY else None)
        frame = frame.f_back
    frame = frame or in_library
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


def site_of(name: str, line: str) -> Site:
    return Site(0, name, without_folder(line), (line,)) if line else Site(0, name)


def at(line: str) -> str:
    """For the end of a name."""
    return f" at {without_folder(line)}" if line else ""
