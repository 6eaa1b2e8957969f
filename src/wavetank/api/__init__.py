"""The public interface: the one place that wires the other layers together."""

from wavetank.api.kernel import Kernel, Run, address
from wavetank.api.module import Module, compile, load
from wavetank.api.optimizing import optimize
from wavetank.api.plugins import Plugin

__all__ = ["Kernel", "Module", "Plugin", "Run", "address", "compile", "load", "optimize"]
