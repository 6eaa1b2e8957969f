"""Definedness; see docs/internals/definedness.md. `registers` lowers an instruction a second time, to compute shadows
by the rules of `propagation`. It moves them through `memory`, and leaves matrix instructions to `mma`,
and branches that only skip arithmetic to `divergence`.
"""
