"""Arrays that show any access to the host memory around them."""

import ctypes
import mmap
from contextlib import contextmanager

import numpy as np

_FILLING = 0xA5
_protect = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
    ("mprotect", ctypes.CDLL(None))
)


@contextmanager
def guarded(chance, size):
    """Zeros between two pages that crash whatever touches them, with guard bytes before one of the pages."""
    page = mmap.PAGESIZE
    room = (size // page + 2) * page
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in (0, page + room):
        assert _protect(pages.ctypes.data + start, page, 0) == 0
    inside, start = pages[page:-page], chance.choice([0, room - size])
    guards = inside[:start], inside[start + size :]
    for guard in guards:
        guard[:] = _FILLING
    try:
        yield inside[start : start + size]
    finally:
        assert all((guard == _FILLING).all() for guard in guards), "host memory next to an array was written"
