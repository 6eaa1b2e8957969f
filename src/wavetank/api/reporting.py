"""The profiles of a whole program's launches, as `wavetank exec` shows and saves them."""

import os
import re
from collections.abc import Callable, Hashable, Mapping
from itertools import count
from pathlib import Path

from wavetank.binary import CodeObject, KernelInfo, plain_name
from wavetank.errors import InputError
from wavetank.profile.report import Profile

_LONGEST_NAME = 80


class ProfileReporter:
    """A program may launch one kernel thousands of times, so only the first launch of each size is reported."""

    def __init__(self, folder: str | None) -> None:
        self._folder, self._seen = folder, set[Hashable]()

    def report(
        self, profile: Profile, code: CodeObject, kernel: KernelInfo, stages: Callable[[], Mapping[str, bytes]] = dict
    ) -> str | None:
        key = (code, kernel.name, profile.grid, profile.block)
        if key in self._seen:
            return None
        self._seen.add(key)
        if self._folder is None:
            return str(profile)
        from wavetank.api.artifacts import write_artifacts

        folder = _new_folder(
            Path(self._folder), re.sub(r"[^\w-]", "_", plain_name(kernel.name), flags=re.ASCII)[:_LONGEST_NAME]
        )
        write_artifacts(folder, code, kernel, profile.exact.resources, stages(), profile)
        return f"{profile}\nwrote {folder}"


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
