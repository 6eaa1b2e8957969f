"""From the semantics of instructions to native handlers."""
