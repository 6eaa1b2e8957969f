"""What an access's scope and non-temporal bits ask of each cache, as the manuals' tables give it."""

from typing import NamedTuple

from wavetank.isa import Instruction
from wavetank.profile.model.stall_reasons import Level
from wavetank.target import Feature, Target
from wavetank.target.timing_parameters import Machine

_NEAR = 1 << Level.SCALAR | 1 << Level.L1 | 1 << Level.MID
_MID, _L2, _INFINITY = 1 << Level.MID, 1 << Level.L2, 1 << Level.INFINITY
_DEVICE_SCOPE, _SYSTEM_SCOPE = 2, 3
_NON_TEMPORAL, _LAST_USE, _FAR_NON_TEMPORAL = 1, 3, 5
_NEAR_NON_TEMPORAL = (4, 6, 7)


class Policy(NamedTuple):
    """Masks of levels."""

    bypasses: int
    streams: int  # the line is the first to be evicted


def policy_of(instruction: Instruction, target: Target, machine: Machine, *, is_load: bool, is_atomic: bool) -> Policy:
    bit = instruction.modifier
    if target.generation >= 12:
        return _by_scope_and_hint(bit("scope"), bit("th") >> 1 & 1 if is_atomic else bit("th"), is_load)
    if target.generation == 11:
        return Policy(_NEAR * bit("glc"), (_MID | _L2) * bit("slc") | _INFINITY * bit("dlc"))
    if not target.has(Feature.ARCHITECTED_SCRATCH):
        return Policy(_NEAR * bit("glc"), _L2 * bit("slc"))
    # On an atomic, sc0 asks for the old value, and sc1 for system scope.
    scope = _SYSTEM_SCOPE * bit("sc1") if is_atomic else bit("sc1") << 1 | bit("sc0")
    skips_l2 = not is_atomic and (scope == _SYSTEM_SCOPE or (scope == _DEVICE_SCOPE and machine.l2_caches > 1))
    skips_l1 = scope >= _DEVICE_SCOPE or bit("nt") or bit("glc")
    return Policy(_NEAR * bool(skips_l1) | _L2 * skips_l2, (_L2 | _INFINITY) * bit("nt"))


def _by_scope_and_hint(scope: int, hint: int, is_load: bool) -> Policy:
    bypasses = _NEAR if scope else 0
    if hint == _LAST_USE and scope == _SYSTEM_SCOPE:
        return Policy(_NEAR | _L2 | _INFINITY, 0)
    if hint == _NON_TEMPORAL or (hint == _LAST_USE and is_load):
        return Policy(bypasses, _NEAR | _L2 | _INFINITY)
    return Policy(bypasses, _NEAR | _L2 if hint in _NEAR_NON_TEMPORAL else _INFINITY * (hint == _FAR_NON_TEMPORAL))
