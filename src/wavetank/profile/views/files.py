"""Profiles on disk."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from wavetank.binary.region import errors_about, open_region
from wavetank.errors import InputError, UnsupportedError
from wavetank.profile.report import FORMAT, Profile

LARGEST_PROFILE = 256 << 20
_PAGES = (".html", ".htm")
_TRACE = ".trace.json"


def as_json(profile: Profile) -> object:
    return msgspec.to_builtins(profile, str_keys=True)


def check_name(path: str | os.PathLike[str]) -> None:
    """So that a long launch is not spent on a file that cannot be saved."""
    if not os.fspath(path).lower().endswith((".json", *_PAGES)):
        raise InputError(f"cannot tell what to save as {path}; end its name with .json, .html or {_TRACE}")
    if not Path(path).parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")


def save(profile: Profile, path: str | os.PathLike[str]) -> None:
    check_name(path)
    name = os.fspath(path).lower()
    if name.endswith(_PAGES):
        from wavetank.profile.views.page import page

        text = page(profile)
    elif name.endswith(_TRACE):
        from wavetank.profile.views.perfetto import trace_events

        text = json.dumps(trace_events(profile))
    else:
        text = json.dumps(as_json(profile))
    write_file(Path(path), text)


def write_file(path: Path, content: str | bytes) -> None:
    try:
        path.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None


def load(path: str | os.PathLike[str]) -> Profile:
    """A saved profile, or what `wavetank run --profile --json` printed."""
    with errors_about(os.fspath(path)), open_region(path, LARGEST_PROFILE) as region:
        data = region.read(0, region.size, "the profile")
        try:
            document = json.loads(
                data, parse_int=_bounded(int), parse_float=_bounded(float), parse_constant=_bounded(float)
            )
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a saved profile, which is JSON: {error}") from None
        document = document.get("profile", document) if isinstance(document, dict) else None
        if not isinstance(document, dict) or not {"format", "exact"} <= document.keys():
            raise InputError('not a saved profile, which has "format" and "exact"')
        if document["format"] != FORMAT:
            raise UnsupportedError(
                f"the profile has format version {document['format']!r}; this wavetank reads {FORMAT}"
            )
        try:
            return msgspec.convert(document, Profile, str_keys=True)
        except msgspec.ValidationError as error:
            raise InputError(f"a damaged profile: {error}") from None


def _bounded(kind: Callable[[str], float]) -> Callable[[str], float]:
    """Every figure is a count, a time or a rate, and the charts take logarithms of their ratios."""

    def parse(text: str) -> float:
        value = kind(text)
        if not (value == 0 or 1e-30 <= value <= 1e30):
            raise InputError(f"a damaged profile: {text[:40]} is out of range")
        return value

    return parse
