"""Develop AMD GPU kernels with no AMD GPU."""

from wavetank.errors import Error, InputError, KernelFault, UnsupportedError

__all__ = ["Error", "InputError", "KernelFault", "UnsupportedError"]
