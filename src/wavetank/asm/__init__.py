"""Analyses of machine code that need no launch, and the optimiser.

`cfg` builds a graph from a binary or from `text`, and `dataflow` solves over it. `waitcnt` and `hazards` hold the rules
that the static checks and the `passes` share, and `analysis` what only passes need. `optimizer` runs the passes.
"""
