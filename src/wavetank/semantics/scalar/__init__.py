"""The scalar ALU, and the instructions that steer a wave."""

from wavetank.semantics.scalar import arithmetic, barriers, bits, control, floats, logic, state

__all__ = ["arithmetic", "barriers", "bits", "control", "floats", "logic", "state"]
