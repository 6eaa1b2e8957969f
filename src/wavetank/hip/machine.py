"""The machine's GPUs, by their index: where each is, how they are linked, and which of them a process may see."""

from collections.abc import Mapping, Sequence

from wavetank.target import Target

SELECTORS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_FIRST_BUS = 0xE8  # hosts seldom have these, so a look in /sys for one finds no other device


def bus_number(index: int) -> int:
    return _FIRST_BUS + index


def bus_id(index: int) -> str:
    return f"0000:{bus_number(index):02x}:00.0"


def unique_id(index: int) -> int:
    return int.from_bytes(b"wavetnk") << 8 | index


def has_xgmi(target: Target) -> bool:
    """Then each pair of GPUs has a link of its own. Otherwise they meet over PCIe."""
    return "Instinct" in target.product.name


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
            if word == str(position) or (word.startswith("GPU-") and f"GPU-{unique_id(index):016x}".startswith(word)):
                chosen[index] = None
                break
        else:
            break
    return list(chosen)
