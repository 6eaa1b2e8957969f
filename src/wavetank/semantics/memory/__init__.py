"""Loads, stores and atomics, in every address space."""

from wavetank.semantics.memory import asynchronous, atomics, formats, scalar, tensors, transfers, transposes

__all__ = ["asynchronous", "atomics", "formats", "scalar", "tensors", "transfers", "transposes"]
