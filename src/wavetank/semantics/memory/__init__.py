"""Loads, stores and atomics, in every address space."""

from wavetank.semantics.memory import atomics, scalar, transfers

__all__ = ["atomics", "scalar", "transfers"]
