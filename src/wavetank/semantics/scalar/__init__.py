"""The scalar ALU, and the instructions that steer a wave."""

from wavetank.semantics.scalar import arithmetic, bits, control, floats, logic, state

__all__ = ["arithmetic", "bits", "control", "floats", "logic", "state"]
