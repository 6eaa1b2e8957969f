"""Compares the timing model with published measurements. `python -m benchmarks.accuracy` rewrites docs/accuracy.md."""
