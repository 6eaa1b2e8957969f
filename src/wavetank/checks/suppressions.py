"""Suppression files: one rule a line, as `KIND [KERNEL [PLACE [& PLACE]]]`."""

import os
import re
from collections.abc import Iterable
from copy import copy
from fnmatch import fnmatchcase
from typing import NamedTuple

from wavetank.binary import plain_name
from wavetank.checks.kinds import KINDS, NOT_ANALYSED, kind_named
from wavetank.checks.source_lines import without_folder
from wavetank.errors import InputError
from wavetank.support.byte_range import decode_text

LARGEST_FILE = 1 << 20
_COMMENT = re.compile(r"(^|\s)#.*")
_PATH = re.compile(r".*\.\w+(:\d+)?")


class _Rule(NamedTuple):
    kind: str
    kernel: str
    # Each is an address, a source file with or without a line, or an instruction.
    place: str
    other_place: str


def places_of(address: int, instruction: str, sources: Iterable[str]) -> set[str]:
    """All that a rule may call one instruction."""
    printed = instruction.partition(" ")[0]  # the mnemonic, perhaps with its encoding's suffix
    places = {f"{address:#x}", instruction, printed, re.sub(r"_e(32|64)$", "", printed)}
    for source in sources:
        places |= {source, source.rpartition(":")[0]}
    return {each.lower() for each in places}


def _matches(texts: Iterable[str], pattern: str) -> bool:
    """Only * and ? are special: brackets belong to register ranges."""
    return any(fnmatchcase(text, pattern.replace("[", "[[]")) for text in texts)


class Suppressions:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.text, self._rules = _read(path), dict[str, list[_Rule]]()  # by `_key`, since a baseline has thousands
        for number, line in enumerate(self.text.splitlines(), 1):
            if words := _COMMENT.sub("", line).split():
                try:
                    rule = _rule(words)
                except InputError as error:
                    raise InputError(f"{path}:{number}: {error}") from None
                self._rules.setdefault(_key(rule), []).append(rule)

    def joined(self, other: "Suppressions | None") -> "Suppressions":
        both = copy(self)
        if other:
            both.text = f"{self.text}\n{other.text}"
            both._rules = self._rules | {key: self._rules.get(key, []) + more for key, more in other._rules.items()}
        return both

    def cover(self, kind: str, kernel: str, first: set[str], second: set[str]) -> bool:
        """Given the places of a finding's two instructions, or of its only one twice."""
        names = {kernel, plain_name(kernel)}
        return any(
            _matches(one, rule.place) and _matches(other, rule.other_place)
            for key in {"*"} | names | first | second
            for rule in self._rules.get(key, ())
            if rule.kind in ("*", kind) and _matches(names, rule.kernel)
            for one, other in ((first, second), (second, first))
        )


def _key(rule: _Rule) -> str:
    """A text that a finding must have as a place or a name, if the rule is to cover it; or else *."""
    return next((each for each in (rule.place, rule.other_place, rule.kernel) if not {"*", "?"} & set(each)), "*")


def _rule(words: list[str]) -> _Rule:
    first = words[0].removesuffix(":")  # as a finding prints it
    kind = first if first == "*" else kind_named(first, (*KINDS, NOT_ANALYSED))
    places = [_place(each.strip()) for each in (" ".join(words[2:]).lower() or "*").split("&")]
    if len(places) > 2 or not all(places):
        raise InputError("& goes between two places, as in a.hip:4 & a.hip:6")
    return _Rule(kind, words[1] if len(words) > 1 else "*", *[*places, "*"][:2])


def _place(text: str) -> str:
    if re.fullmatch(r"0x[0-9a-f]+", text):
        return hex(int(text, 16))
    return without_folder(text) if _PATH.fullmatch(text) else text


def _read(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a suppression file is given by its path, not by {type(path).__name__}")
    try:
        with open(path, "rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise InputError(f"{path} is larger than the 1 MiB that a suppression file may be")
    return decode_text(content)
