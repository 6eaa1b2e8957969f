"""The public interface. `module` and `kernel` are its thin face on `runtime`. `optimize` is that of the assembly
passes, `equivalence` runs a kernel before and after them, and `fragments` checks assembly that is not a whole kernel.
"""

from wavetank.api.kernel import Kernel, address
from wavetank.api.module import Module, compile, load
from wavetank.api.optimize import optimize
from wavetank.runtime.plugins import Plugin
from wavetank.runtime.run import Run

__all__ = ["Kernel", "Module", "Plugin", "Run", "address", "compile", "load", "optimize"]
