"""The scalar ALU, and the instructions that steer a wave. `frame` supplies the operands and SCC of each family."""

from wavetank.semantics.scalar import arithmetic, barriers, bits, control, floats, logic, state  # noqa: F401
