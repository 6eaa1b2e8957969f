"""Operations that tell lanes apart or move values between them."""

from collections.abc import Sequence

from wavetank.semantics.values import EACH_LANE, U32, UNIFORM, UNSIGNED, Bool, Int, V, select

_WHOLE_WAVE = 64


def lane_index() -> U32:
    return U32.node("lane_index", lanes=EACH_LANE)


def ballot(condition: Bool, wave_size: int) -> Int:
    """A uniform mask with bit n set where the condition holds in lane n, active or not."""
    kind = UNSIGNED[wave_size]
    if condition.lanes == UNIFORM:
        return select(condition, kind(-1), 0)
    if condition.op == "lanes_of":
        return kind.of(condition.args[0])
    if condition.op == "and" and any(side.op == "lanes_of" for side in condition.args):
        return ballot(condition.args[0], wave_size) & ballot(condition.args[1], wave_size)
    mask = kind.node("ballot", condition, lanes=UNIFORM)
    mask.stage += 1
    return mask


def lanes_of(mask: Int) -> Bool:
    """True in lane n where bit n of a uniform mask is set. The mask is as wide as the wave."""
    if mask.known in (0, (1 << mask.width) - 1):
        return Bool(mask.known != 0)
    # Staying with the lanes' own conditions saves a trip through a scalar register.
    if mask.op == "ballot":
        condition: Bool = mask.args[0]
        return condition
    if mask.stage and mask.op in ("and", "or", "xor") and all(_is_shallow(arg) for arg in mask.args):
        left, right = map(lanes_of, mask.args)
        return left & right if mask.op == "and" else left | right if mask.op == "or" else left ^ right
    return Bool.node("lanes_of", mask, lanes=EACH_LANE)


def _is_shallow(mask: Int, depth: int = 4) -> bool:
    return mask.op == "ballot" or not mask.stage or (depth > 0 and all(_is_shallow(a, depth - 1) for a in mask.args))


def rearrange(value: V, pattern: Sequence[int]) -> V:
    """Lane n takes the value of lane pattern[n]. A pattern of 4, 8, 16 or 32 lanes repeats over the wave."""
    if value.lanes == UNIFORM:
        return value
    moved = value.node("rearrange", value, detail=tuple(pattern))
    moved.span = max(moved.span, len(pattern))
    return moved


def pull(value: V, source_lane: U32) -> V:
    """Each lane takes the value of the lane that it names, modulo the wave size. Uniform if `source_lane` is."""
    if value.lanes == UNIFORM:
        return value
    moved = value.node("pull", value, source_lane, lanes=source_lane.lanes)
    moved.span = _WHOLE_WAVE
    return moved


def push(value: U32, target_lane: U32, sending: Bool) -> U32:
    """Sending lanes give their value to the lane that they name. The highest sender wins; the rest get zero."""
    moved = U32.node("push", value, target_lane, sending, lanes=EACH_LANE)
    moved.span = _WHOLE_WAVE
    return moved
