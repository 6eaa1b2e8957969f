"""Reads a saved profile."""

import json
import os
from collections.abc import Callable

import msgspec

from wavetank.errors import InputError, UnsupportedError
from wavetank.profile.report import Profile
from wavetank.profile.schema import FORMAT
from wavetank.support.byte_range import errors_about, open_range

LARGEST_PROFILE = 256 << 20


def load(path: str | os.PathLike[str]) -> Profile:
    """A saved profile, or what `wavetank run --profile --json` printed."""
    with errors_about(os.fspath(path)), open_range(path, LARGEST_PROFILE) as region:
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
