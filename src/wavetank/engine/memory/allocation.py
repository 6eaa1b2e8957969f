"""Memory that stays on the device from one launch to the next, as a HIP program's does."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.host_arrays import Buffer

PAGE = 4096
Bytes = NDArray[np.uint8]


def whole_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE


@dataclass(frozen=True, slots=True, kw_only=True)
class Withheld(Buffer):
    """Memory that exists, but that this device cannot reach."""

    reason: str
    fix: str


@dataclass(frozen=True, eq=False)
class Allocation:
    name: str
    address: int
    size: int  # exactly as asked for
    pages: Bytes  # from the address to the end of its last page
    is_writable: bool = field(default=True, kw_only=True)

    @staticmethod
    def private(name: str, address: int, size: int, end: int) -> "Allocation":
        """Zeros up to the address `end`, aligned on the host as they are on the device, as atomics need."""
        padded = np.zeros(end - address + PAGE, np.uint8)
        return Allocation(name, address, size, padded[(address - padded.ctypes.data) % PAGE :][: end - address])

    @cached_property
    def buffer(self) -> Buffer:
        """Library kernels read a little past their arrays, which hardware allows up to the end of the page."""
        name = self.name if self.size == self.pages.size else f"the last page of {self.name}"
        to_host = self.pages.ctypes.data - self.address
        end = self.address + self.pages.size
        return Buffer(name, self.address, self.address, end, to_host, self.is_writable, self.pages)

    def exact_buffer(self, shadow: Bytes | None = None) -> Buffer:
        to_shadow = None if shadow is None else shadow.ctypes.data - self.address
        return replace(
            self.buffer, name=self.name, end=self.address + self.size, owner=(self, shadow), to_shadow=to_shadow
        )
