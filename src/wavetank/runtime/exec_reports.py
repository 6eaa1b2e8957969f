"""How reports reach `wavetank exec` from the processes under it, as files in one folder, and reach its user."""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wavetank.errors import InputError
from wavetank.support.ulimits import explained

Topic = Literal["findings", "errors", "profiles"]
Tally = Literal["queued", "checked"]  # launches, under --check
# A process that gets no device may have no Python. It leaves an empty file, PID.no-device, in the folder named here.
FOLDER_VARIABLE, NO_DEVICE = "WAVETANK_MAILBOX", "no-device"


class Mailbox(NamedTuple):
    folder: str
    takes_profiles: bool  # they are large, and only --json has a use for them

    def post(self, topic: Topic, report: object) -> None:
        draft = Path(self.folder, f"{time.monotonic_ns():020}-{os.getpid()}-{threading.get_ident()}")
        try:
            draft.write_text(json.dumps(report))
            draft.rename(draft.with_suffix(f".{topic}"))  # so that a process which is killed leaves no half
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {explained(error)}") from None

    def read(self, topic: Topic) -> list[Any]:
        """Oldest first."""
        return [json.loads(path.read_text()) for path in sorted(Path(self.folder).glob(f"*.{topic}"))]

    def add_to(self, tally: Tally) -> None:
        """Appending a byte needs no lock between processes."""
        try:
            with open(Path(self.folder, tally), "ab", buffering=0) as file:
                file.write(b".")
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {explained(error)}") from None

    def total(self, tally: Tally) -> int:
        path = Path(self.folder, tally)
        return path.stat().st_size if path.exists() else 0

    def processes_without_device(self) -> list[str]:
        return sorted(path.stem for path in Path(self.folder).glob(f"*.{NO_DEVICE}"))


def complain(message: str) -> None:
    """Standard error may be full, closed or unread. The status and --json still tell, so that stops nothing."""
    visible = "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in message)
    if sys.__stderr__:
        with suppress(OSError, ValueError):
            os.write(sys.__stderr__.fileno(), f"wavetank: {visible}\n".encode())
