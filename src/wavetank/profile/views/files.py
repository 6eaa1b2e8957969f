"""A profile as a file, in the form that its name asks for."""

import json
import os
from pathlib import Path

import msgspec

from wavetank.errors import InputError
from wavetank.profile.schema import ProfileData
from wavetank.support import file_kinds
from wavetank.support.files import Output, write_files

_PAGES = (".html", ".htm")
_TRACE = ".trace.json"


def as_json(profile: ProfileData) -> object:
    return msgspec.to_builtins(profile, str_keys=True)


def kind_of(path: str | os.PathLike[str]) -> file_kinds.FileKind:
    name = os.fspath(path).lower()
    if name.endswith(_PAGES):
        return file_kinds.PROFILE_PAGE
    if name.endswith(".json"):
        return file_kinds.TRACE if name.endswith(_TRACE) else file_kinds.PROFILE
    raise InputError(f"cannot tell what to save as {path}; end its name with .json, .html or {_TRACE}")


def _output(profile: ProfileData, path: str | os.PathLike[str]) -> Output:
    kind = kind_of(path)
    if kind is file_kinds.PROFILE_PAGE:
        from wavetank.profile.views.page import page

        text = page(profile)
    elif kind is file_kinds.TRACE:
        from wavetank.profile.views.perfetto import trace_events

        text = json.dumps(trace_events(profile))
    else:
        text = json.dumps(as_json(profile))
    return Output(Path(path), kind, text)


def save(profile: ProfileData, *paths: str | os.PathLike[str]) -> None:
    write_files(_output(profile, path) for path in paths)
