"""Names the resource limit that may lie behind a failure."""

import errno
import sys
from itertools import chain

_LIMITS = {
    errno.EMFILE: [("NOFILE", "n", "open files")],
    errno.EFBIG: [("FSIZE", "f", "bytes in a file")],
    errno.ENOMEM: [("AS", "v", "bytes of address space"), ("DATA", "d", "bytes of data")],
}
_AMPLE_FILES = 256  # there is always a limit on these


def limits_behind(number: int | None = None) -> str:
    """A remark to end a message with, if a limit is set that gives this errno or, without one, any that is tight."""
    if sys.platform == "win32":
        return ""
    import resource

    remarks = []
    for name, letter, unit in chain(*_LIMITS.values()) if number is None else _LIMITS.get(number, ()):
        limit = resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))[0]
        if limit != resource.RLIM_INFINITY and (number or name != "NOFILE" or limit < _AMPLE_FILES):
            remarks.append(f"ulimit -{letter} allows {limit:,} {unit}")
    return f" ({', '.join(remarks)})" if remarks else ""


def explained(error: BaseException) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror or error}{limits_behind(error.errno)}"
    if isinstance(error, MemoryError):
        return f"there is not enough memory{limits_behind(errno.ENOMEM)}"
    return f"{type(error).__name__}: {error}{limits_behind()}"
