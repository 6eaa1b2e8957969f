"""Develop AMD GPU kernels with no AMD GPU."""

from wavetank import sources as sources  # first, since it notes the time
from wavetank.api import Kernel, Module, Plugin, Run, address, compile, load, optimize
from wavetank.errors import Error, InputError, KernelFault, UnsupportedError

__all__ = [
    "Error",
    "InputError",
    "Kernel",
    "KernelFault",
    "Module",
    "Plugin",
    "Run",
    "UnsupportedError",
    "address",
    "compile",
    "load",
    "optimize",
]
