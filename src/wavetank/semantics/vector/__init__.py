"""Vector ALU instructions. Importing a family's module enters it in the table."""

from wavetank.semantics.vector import arithmetic, bits, compare, extremes, integer

__all__ = ["arithmetic", "bits", "compare", "extremes", "integer"]
