"""`mfma` and `wmma`: dense, sparse and scaled. They unpack A and B with `operands` and `scales`, and `accumulation`
adds their products with fused multiply-adds, in order of k, unless `steps` has another rule.
"""

from wavetank.semantics.matrix import mfma, wmma  # noqa: F401
