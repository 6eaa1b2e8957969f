"""The findings and profiles of one process's launches, as `wavetank exec` shows and saves them."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import count
from pathlib import Path

from wavetank.binary import CodeObject, KernelInfo, plain_name
from wavetank.checks.findings import Finding, identity
from wavetank.errors import InputError
from wavetank.profile.report import Profile
from wavetank.runtime.exec_reports import Mailbox

_LONGEST_NAME = 80


class Reporter:
    """A program may launch one kernel thousands of times, so a finding, or a size's profile, is reported only once."""

    def __init__(self, mailbox: Mailbox, artifacts: str | None, say: Callable[[str], None]) -> None:
        self._mailbox, self._artifacts, self._say, self._seen = mailbox, artifacts, say, set[Hashable]()

    def findings(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if self._is_new(identity(finding)):
                self._say(f"in {plain_name(finding.kernel)}: {finding}")
                self._mailbox.post("findings", finding.as_json())

    def profile(
        self, profile: Profile, code: CodeObject, kernel: KernelInfo, stages: Callable[[], Mapping[str, bytes]] = dict
    ) -> None:
        if not self._is_new((code, kernel.name, profile.grid, profile.block)):
            return
        from wavetank.profile.views.files import as_json
        from wavetank.runtime.artifacts import write_artifacts

        text = str(profile)
        if self._artifacts is not None:
            name = re.sub(r"[^\w-]", "_", plain_name(kernel.name), flags=re.ASCII)[:_LONGEST_NAME]
            folder = _new_folder(Path(self._artifacts), name)
            write_artifacts(folder, code, kernel, profile.exact.resources, stages(), profile)
            text += f"\nwrote {folder}"
        self._say(text)
        if self._mailbox.takes_profiles:
            self._mailbox.post("profiles", as_json(profile))

    def _is_new(self, subject: Hashable) -> bool:
        is_new = subject not in self._seen
        self._seen.add(subject)
        return is_new


def _new_folder(parent: Path, name: str) -> Path:
    """Several processes may be taking names at once."""
    for number in count(1):
        try:
            os.mkdir(parent / f"{name}-{number}")
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"cannot write to {parent}: {error.strerror}") from None
        break
    return parent / f"{name}-{number}"
