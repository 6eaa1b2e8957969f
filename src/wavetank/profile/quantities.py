"""Figures as people read them."""

from collections.abc import Sequence


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    for unit in units[:-1]:
        if abs(value) < 999.5:
            return f"{value:.3g} {unit}".rstrip()
        value /= step
    return f"{value:,.0f} {units[-1]}" if abs(value) >= 999.5 else f"{value:.3g} {units[-1]}"


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e9, 1000, ("ns", "us", "ms", "s"))


def size(count: float) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def rate(per_second: float, unit: str) -> str:
    return _scaled(per_second, 1000, [f"{prefix}{unit}/s" for prefix in ("", "k", "M", "G", "T", "P")])
