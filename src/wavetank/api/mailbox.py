"""How reports reach `wavetank exec` from the processes under it: each is a file in one folder."""

import json
import os
import threading
import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wavetank.errors import InputError

Topic = Literal["findings", "errors", "profiles"]


class Mailbox(NamedTuple):
    folder: str
    takes_profiles: bool  # they are large, and only --json has a use for them

    def post(self, topic: Topic, report: object) -> None:
        draft = Path(self.folder, f"{time.monotonic_ns():020}-{os.getpid()}-{threading.get_ident()}")
        try:
            draft.write_text(json.dumps(report))
            draft.rename(draft.with_suffix(f".{topic}"))  # so that a process which is killed leaves no half
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {error.strerror}") from None

    def has(self, topic: Topic) -> bool:
        return any(Path(self.folder).glob(f"*.{topic}"))

    def read(self, topic: Topic) -> list[Any]:
        """Oldest first."""
        return [json.loads(path.read_text()) for path in sorted(Path(self.folder).glob(f"*.{topic}"))]
