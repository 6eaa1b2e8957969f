"""Analyses of machine code that need no launch: control flow, dataflow, and the rules for waits and hazards."""
