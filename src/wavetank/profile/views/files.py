"""Profiles on disk."""

import os
from pathlib import Path

import msgspec

from wavetank.errors import InputError
from wavetank.profile.report import Profile


def save(profile: Profile, path: str | os.PathLike[str]) -> None:
    try:
        Path(path).write_bytes(msgspec.json.encode(profile))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
