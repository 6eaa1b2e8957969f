"""Loads, stores and atomics, in every address space."""

from wavetank.semantics.memory import atomics, formats, scalar, transfers, transposes

__all__ = ["atomics", "formats", "scalar", "transfers", "transposes"]
