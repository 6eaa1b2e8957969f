"""The public interface: the one place that wires the other layers together."""

from wavetank.api.kernel import Kernel, Run, address
from wavetank.api.module import Module, compile, load
from wavetank.api.optimize import optimize
from wavetank.runtime.plugins import Plugin

__all__ = ["Kernel", "Module", "Plugin", "Run", "address", "compile", "load", "optimize"]
