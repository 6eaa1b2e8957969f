"""The compiled pass over the event stream, which makes the exact counts and the trace that `model` replays.

`recorder` reads each event. It hands accesses to `coalescer` (global and scratch memory) or to `lds_banks`, and
appends the steps that `format` defines.
"""
