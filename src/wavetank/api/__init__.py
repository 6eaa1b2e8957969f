"""The public interface: the one place that wires the other layers together."""

from wavetank.api.kernel import Kernel, Run, address
from wavetank.api.module import Module, compile, load

__all__ = ["Kernel", "Module", "Run", "address", "compile", "load"]
