"""The control-flow `graph`, built `from_binary` with the help of `indirect_branches`, or `from_text`.

`vgpr_msb` gives its VGPRs their full numbers, and `from_paths` builds it from what a launch ran.
`infeasible_paths` leaves out the paths that answer one comparison both ways, and `feasible_states` those that
`scalar_ranges` rule out.
"""
