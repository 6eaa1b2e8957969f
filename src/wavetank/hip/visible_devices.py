"""Which of the machine's GPUs a process may see."""

from collections.abc import Mapping, Sequence

from wavetank.hip.identity import Identity

SELECTORS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


def visible_devices(count: int, environment: Mapping[str, str]) -> list[int]:
    """The first variable chooses among the machine's GPUs, and the second, or else the third, among those."""
    lower, *upper = (environment.get(name) for name in SELECTORS)
    indices = list(range(count))
    for choice in (lower, next((each for each in upper if each is not None), None)):
        indices = indices if choice is None else _chosen(indices, choice)
    return indices


def _chosen(indices: Sequence[int], choice: str) -> list[int]:
    """The list ends at the first word that is neither a position nor the start of a UUID."""
    chosen: dict[int, None] = {}
    for word in choice.split(","):
        for position, index in enumerate(indices):
            if word == str(position) or (word.startswith("GPU-") and f"GPU-{Identity(index).uuid}".startswith(word)):
                chosen[index] = None
                break
        else:
            break
    return list(chosen)
