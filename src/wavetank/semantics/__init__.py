"""What each instruction does, written once, in `values` and against the protocol in `wave`. Importing a family
(`scalar`, `vector`, `memory`, `matrix`, `crosslane`) enters it in `registry`. The other files are what families share.
"""

from wavetank.semantics import crosslane, matrix, memory, scalar, vector
from wavetank.semantics.registry import SEMANTICS, Semantics

__all__ = ["SEMANTICS", "Semantics", "crosslane", "matrix", "memory", "scalar", "vector"]
