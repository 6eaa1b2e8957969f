"""The kinds of finding, and choosing among them."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum

from wavetank.errors import InputError

STATIC_KINDS = ("missing-wait", "hazard", "descriptor")
# The file in checks/dynamic that looks for each kind. They are slow to import, so that is done on demand.
DYNAMIC_CHECKS = {
    "out-of-bounds": "bounds",
    "missing-wait": "missing_wait",
    "lds-race": "race.lds",
    "global-race": "race.global_memory",
    "stale-read": "race.hand_offs",
    "uninitialized": "uninitialized",
    "barrier": "barriers",
}
PATH_KINDS = ("hazard", "descriptor")  # a launch puts the paths that it took through these static checks
PROGRAM_KINDS = ("stream-race", "type-mismatch", "leak", "unwritten-copy")  # a HIP program's runtime looks for these
VALUE_KINDS = ("lane-conflict", "type-mismatch", "nan")  # the engine finds these, as it follows values
KINDS = tuple(dict.fromkeys((*DYNAMIC_CHECKS, *VALUE_KINDS, *PATH_KINDS, *PROGRAM_KINDS)))
NAMED_KINDS = frozenset({"nan", "leak", "unwritten-copy"})  # correct code can have them, so True leaves them out
NOT_ANALYSED = "not-analysed"  # not a check of its own: any static check reports code that it could not follow


class Problem(IntEnum):
    """What the dynamic checks can find: a column of their table of faults. One instruction's come in this order."""

    SKIPPED_BARRIER = 0
    SIGNALLED_TWICE = 1
    OUT_OF_BOUNDS = 2
    REGISTER_IN_FLIGHT = 3
    UNDEFINED_USE = 4
    MEMORY_IN_FLIGHT = 5
    LDS_RACE = 6
    GLOBAL_RACE = 7
    STALE_FLAG = 8
    STALE_DATA = 9
    NOT_RESIDENT = 10
    LANE_CONFLICT = 11
    SLIGHT_CONFLICT = 12
    LOST_UPDATE = 13


def kind_named(name: object, available: Sequence[str]) -> str:
    kind = name.strip().lower().replace("_", "-") if isinstance(name, str) else name
    if kind not in available:
        problem = "is not available here" if kind in KINDS else "is not a kind of finding"
        raise InputError(f"{name!r} {problem}; choose from {', '.join(available)}")
    return str(kind)


def chosen_kinds(choice: bool | str | Iterable[str], available: Sequence[str] = KINDS) -> frozenset[str]:
    """True for the default kinds, False for none, or names, which commas may separate: "default" and "all" too."""
    groups = {"default": frozenset(available) - NAMED_KINDS, "all": frozenset(available)}
    if isinstance(choice, bool):
        return groups["default"] if choice else frozenset()
    if not isinstance(choice, Iterable) or isinstance(choice, bytes):
        raise InputError(f"checks are chosen by True or by their names, not by {choice!r}")
    items = [choice] if isinstance(choice, str) else choice
    names = [name for item in items for name in (re.findall(r"[^,\s]+", item) if isinstance(item, str) else [item])]
    if not names:
        raise InputError(f"no check is named; choose from {', '.join(available)}")
    return frozenset(kind for name in names for kind in groups.get(str(name).lower()) or [kind_named(name, available)])
