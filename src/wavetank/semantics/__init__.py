"""What each instruction does, written once. Importing a family's module enters it in the table."""

from wavetank.semantics import matrix, memory, scalar, vector
from wavetank.semantics.registry import SEMANTICS, Semantics

__all__ = ["SEMANTICS", "Semantics", "matrix", "memory", "scalar", "vector"]
