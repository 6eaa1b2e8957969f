"""Operations on vectors of a stated length, for code that moves data about."""

from collections.abc import Sequence

from wavetank.semantics.values import UNIFORM, Bool, V, Value


def shuffle(first: V, second: V, picks: Sequence[int]) -> V:
    """Elements of two equally long vectors, numbered across both."""
    return first.node("shuffle", first, second, detail=tuple(picks), lanes=len(picks))


def portion(vector: V, start: int, count: int) -> V:
    if count == vector.lanes:
        return vector
    if count == 1:
        return vector.node("element", vector, detail=start, lanes=UNIFORM)
    return shuffle(vector, vector, range(start, start + count))


def concatenate(parts: Sequence[V]) -> V:
    """Join scalars, or a power-of-two number of equally long vectors."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].lanes == UNIFORM:
        return parts[0].node("build", *parts, lanes=len(parts))
    first, second = concatenate(parts[: len(parts) // 2]), concatenate(parts[len(parts) // 2 :])
    return shuffle(first, second, range(2 * first.lanes))


def regroup(vector: Value, kind: type[V]) -> V:
    """The same bytes, as elements of another width."""
    return kind.node("view", vector, lanes=vector.lanes * vector.width // kind.width)


def broadcast(value: V, lanes: int) -> V:
    return value.node("broadcast", value, lanes=lanes)


def any_lane(condition: Bool) -> Bool:
    return condition if condition.lanes == UNIFORM else Bool.node("any", condition, lanes=UNIFORM)
