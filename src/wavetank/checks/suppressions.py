"""Suppression files: one rule a line, as `KIND [KERNEL [PLACE]]`."""

import os
import re
from collections.abc import Iterable
from copy import copy
from fnmatch import fnmatchcase
from typing import NamedTuple

from wavetank.binary import plain_name
from wavetank.checks.kinds import KINDS, NOT_ANALYSED, kind_named
from wavetank.errors import InputError
from wavetank.support.byte_range import decode_text

LARGEST_FILE = 1 << 20
_COMMENT = re.compile(r"(^|\s)#.*")


class _Rule(NamedTuple):
    kind: str
    kernel: str = "*"
    location: str = "*"  # an address, a source file with or without a line, or an instruction


def _matches(text: str, pattern: str) -> bool:
    """Only * and ? are special: brackets belong to register ranges."""
    return fnmatchcase(text, pattern.replace("[", "[[]"))


class Suppressions:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.text, self._rules = _read(path), []
        for number, line in enumerate(self.text.splitlines(), 1):
            if words := _COMMENT.sub("", line).split():
                try:
                    self._rules.append(_rule(words))
                except InputError as error:
                    raise InputError(f"{path}:{number}: {error}") from None

    def joined(self, other: "Suppressions | None") -> "Suppressions":
        both = copy(self)
        if other:
            both.text, both._rules = f"{self.text}\n{other.text}", self._rules + other._rules
        return both

    def cover(self, kind: str, kernel: str, address: int, instruction: str, sources: Iterable[str]) -> bool:
        names = {kernel, plain_name(kernel)}
        printed = instruction.partition(" ")[0]  # the mnemonic, perhaps with its encoding's suffix
        locations = {f"{address:#x}", instruction, printed, re.sub(r"_e(32|64)$", "", printed)}
        for source in sources:
            locations |= {source, source.rpartition(":")[0]}
        return any(
            rule.kind in ("*", kind)
            and any(_matches(name, rule.kernel) for name in names)
            and any(_matches(each.lower(), rule.location) for each in locations)
            for rule in self._rules
        )


def _rule(words: list[str]) -> _Rule:
    first = words[0].removesuffix(":")  # as a finding prints it
    kind = first if first == "*" else kind_named(first, (*KINDS, NOT_ANALYSED))
    location = " ".join(words[2:]).lower() or "*"
    if re.fullmatch(r"0x[0-9a-f]+", location):
        location = hex(int(location, 16))
    return _Rule(kind, words[1] if len(words) > 1 else "*", location)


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
