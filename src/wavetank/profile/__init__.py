"""Explains a launch's speed: exact counts from the event stream, and models of the caches and of time.

`profiler` is the way in. Its `observer` feeds events to `trace`, `model` replays that trace, and `figures` joins both,
with `extrapolation` and `diagnoses`, into the data of `schema`. `views` print and save that data, `report.Profile`
offers them as methods, and `loader` reads a saved one. `comparison` and `baselines` set two kernels side by side, if
need be from their code alone (`code_summary`, `foreign_disassembly`).
"""
