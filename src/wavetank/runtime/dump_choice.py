"""Which dispatch `wavetank exec --dump` saves, whether HIP or Triton makes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from wavetank.runtime.exec_reports import Mailbox


@dataclass(frozen=True)
class DumpChoice:
    folder: str
    kernel: str  # a part of its name
    number: int  # among one process's dispatches of such kernels, from 1
    _candidates: Iterator[int] = field(default_factory=lambda: count(1))

    def takes(self, kernel: str, mailbox: Mailbox) -> bool:
        """True once, among all of the program's processes."""
        return self.kernel in kernel and next(self._candidates) == self.number and mailbox.is_first_with("dump")

    @property
    def is_saved(self) -> bool:
        return Path(self.folder, "dispatch.json").exists()
