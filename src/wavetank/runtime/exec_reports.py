"""How reports reach `wavetank exec` from the processes under it, as files in one folder, and reach its user."""

import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from wavetank.binary import CodeObject, KernelInfo, plain_name
from wavetank.checks.findings import Finding, Findings, identity
from wavetank.errors import InputError
from wavetank.support.ulimits import explained

if TYPE_CHECKING:
    from wavetank.profile.report import Profile

Topic = Literal["findings", "held", "errors", "unchecked", "profiles"]  # held findings count unless they are withdrawn
Tally = Literal["queued", "checked", "profiled"]  # launches, under --check; profiles that were printed
# A process that gets no device may have no Python. It leaves an empty file, PID.no-device, in the folder named here.
FOLDER_VARIABLE, NO_DEVICE = "WAVETANK_MAILBOX", "no-device"
_LONGEST_NAME = 80


class Mailbox(NamedTuple):
    folder: str
    takes_profiles: bool  # they are large, and only --json has a use for them

    def post(self, topic: Topic, report: object) -> Path:
        draft = Path(self.folder, f"{time.monotonic_ns():020}-{os.getpid()}-{threading.get_ident()}")
        try:
            draft.write_text(json.dumps(report))
            return draft.rename(draft.with_suffix(f".{topic}"))  # so that a process which is killed leaves no half
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {explained(error)}") from None

    def read(self, topic: Topic) -> list[Any]:
        """Oldest first."""
        return [json.loads(path.read_text()) for path in sorted(Path(self.folder).glob(f"*.{topic}"))]

    def is_first_with(self, cause: Hashable) -> bool:
        """Among all of the program's processes."""
        with suppress(OSError):  # posting will then fail too, and say why
            try:
                Path(self.folder, sha256(repr(cause).encode()).hexdigest()).touch(exist_ok=False)
            except FileExistsError:
                return False
        return True

    def add_to(self, tally: Tally) -> None:
        """Appending a byte needs no lock between processes."""
        try:
            with open(f"{self.folder}/{tally}", "ab", buffering=0) as file:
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


class ExecReporter:
    """A program may launch one kernel thousands of times, so a finding, or a size's profile, is reported only once."""

    def __init__(self, mailbox: Mailbox, artifacts: str | None) -> None:
        self._mailbox, self._artifacts, self._seen = mailbox, artifacts, set[Hashable]()

    def findings(self, findings: Iterable[Finding]) -> None:
        for finding in findings.every() if isinstance(findings, Findings) else findings:
            if self._is_new(cause := identity(finding)) and self._mailbox.is_first_with(cause):
                where = plain_name(finding.kernel) + ("" if finding.device is None else f" on device {finding.device}")
                complain(f"in {where}: {finding}" if finding.kernel else str(finding))
                self._mailbox.post("findings", finding.as_json())

    def unchecked(self, message: str) -> None:
        """A limit has kept a check from a verdict. That is said at the end."""
        if self._is_new(message) and self._mailbox.is_first_with(message):
            self._mailbox.post("unchecked", message)

    def hold(self, findings: Iterable[Finding]) -> Callable[[], None]:
        """Returns what withdraws them. They wait in the mailbox, so that they outlast a process that is killed."""
        return partial(self._mailbox.post("held", [each.as_json() for each in findings]).unlink, missing_ok=True)

    def report_held(self) -> None:
        """Once the program has ended."""
        self.findings(Finding.from_json(fields) for each in self._mailbox.read("held") for fields in each)

    def profile(
        self,
        profile: "Profile",
        code: CodeObject,
        kernel: KernelInfo,
        stages: Callable[[], Mapping[str, bytes]] = dict,
        *,
        device: int | None = None,
    ) -> None:
        if not self._is_new((code, kernel.name, profile.grid, profile.block, device)):
            return
        from wavetank.profile.views.files import as_json
        from wavetank.runtime.artifacts import write_artifacts

        text = str(profile) if device is None else f"on device {device}: {profile}"
        if self._artifacts is not None:
            folder = new_folder(Path(self._artifacts), plain_name(kernel.name))
            write_artifacts(folder, code, kernel, profile.exact.resources, stages(), profile)
            text += f"\nwrote {folder}"
        complain(text)
        self._mailbox.add_to("profiled")
        if self._mailbox.takes_profiles:
            self._mailbox.post(
                "profiles", cast(dict[str, object], as_json(profile)) | ({} if device is None else {"device": device})
            )

    def _is_new(self, subject: Hashable) -> bool:
        is_new = subject not in self._seen
        self._seen.add(subject)
        return is_new


def new_folder(parent: Path, name: str) -> Path:
    """Several processes may be taking names at once."""
    name = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    for number in count(1):
        try:
            os.mkdir(parent / f"{name}-{number}")
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"cannot write to {parent}: {error.strerror}") from None
        break
    return parent / f"{name}-{number}"
