"""What each instruction does, written once. Importing a family's module enters it in the table."""

from wavetank.semantics import crosslane, matrix, memory, scalar, vector
from wavetank.semantics.registry import SEMANTICS, Semantics

__all__ = ["SEMANTICS", "Semantics", "crosslane", "matrix", "memory", "scalar", "vector"]
