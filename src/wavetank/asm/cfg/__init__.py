"""The control-flow `graph`, built `from_binary` with the help of `indirect_branches`, or `from_text`.

`vgpr_msb` gives its VGPRs their full numbers, and `infeasible_paths` leaves out the paths that cannot run.
"""
