"""What the programs' flags have in common."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import NoReturn

from wavetank.errors import InputError


class Parser(ArgumentParser):
    def __init__(self, fixed: Mapping[str, str]) -> None:
        """`fixed` has the one value that is implemented, for each of some flags."""
        super().__init__(add_help=False, allow_abbrev=False)
        self._fixed = fixed

    def error(self, message: str) -> NoReturn:
        raise InputError(message.removeprefix("argument "))

    def read(self, words: Sequence[str]) -> Namespace:
        known = self._option_string_actions
        unknown = [word for word in words if re.match("--?[A-Za-z]{2}", word) and word.partition("=")[0] not in known]
        if not unknown:
            flags, unknown = self.parse_known_args(words)
        if unknown:
            guess = get_close_matches(unknown[0].partition("=")[0], known, n=1)
            advice = f"; did you mean {guess[0]}?" if guess else " (see --help)"
            raise InputError(f"there is no option {unknown[0]}{advice}")
        for flag, only in self._fixed.items():
            if re.sub(r"\.0*$", "", value := getattr(flags, flag[2:].replace("-", "_"))) != only:
                raise InputError(f"{flag} {value} is not implemented")
        return flags


def size(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise ValueError(text)
    return int(text)


def layout(flag: str, text: str, groups: int) -> str:
    """As a Conv spells it, from spellings such as NHWC, nhwgk, gkyxc and GNC01."""
    is_filter = flag == "fil_layout"
    letters = text.upper().translate(str.maketrans("YX01K", "HWHW" + "CN"[is_filter]))
    if sorted(plain := letters.replace("G", "", 1)) != sorted("NCHW"):
        raise InputError(f"--{flag} {text} is not implemented; it must be an order of a 2-D convolution's axes")
    if groups > 1 and "G" in letters and "G" + "CN"[is_filter] not in letters:
        raise InputError(f"--{flag} {text} is not implemented; g must come just before the channels that it divides")
    return plain


def channels_in_group(channels: int, groups: int) -> int:
    if not groups or channels % groups:
        raise InputError(f"{channels} channels cannot be divided into {groups} groups")
    return channels // groups
