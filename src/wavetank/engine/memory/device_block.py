"""Host memory that stands for a GPU's allocation, and remembers which of its bits were never written."""

import numpy as np
from numpy.typing import NDArray

_GARBAGE = 0xFF  # a NaN of nearly every float type, so that a plain run shows a read of it


class DeviceBlock:
    def __init__(self, data: NDArray[np.uint8], *, is_written: bool) -> None:
        self.data, self.is_written = data, is_written  # wholly
        self._shadow: NDArray[np.uint8] | None = None
        if not is_written:
            data.fill(_GARBAGE)

    def shadow(self) -> NDArray[np.uint8]:
        """A bit is set for each that is unwritten. It is made only when needed, and its user keeps it up."""
        if self._shadow is None:
            self._shadow = np.full(self.data.size, 0 if self.is_written else 0xFF, np.uint8)
            self.is_written = False
        return self._shadow

    def note_all_written(self) -> None:
        self._shadow, self.is_written = None, True
