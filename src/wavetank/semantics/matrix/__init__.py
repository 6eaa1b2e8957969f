"""MFMA and WMMA: dense, sparse and scaled. Products are summed with fused multiply-adds, in order of k."""

from wavetank.semantics.matrix import mfma, wmma

__all__ = ["mfma", "wmma"]
