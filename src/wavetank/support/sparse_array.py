"""Large arrays of which little is used."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray


def lazy_zeros(count: int, kind: np.dtype[Any]) -> NDArray[Any]:
    """They take memory only where they are written, a small page at a time."""
    memory = mmap.mmap(-1, max(count * kind.itemsize, 1), access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, kind, count)
