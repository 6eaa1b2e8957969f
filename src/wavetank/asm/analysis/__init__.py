"""What the passes need to know of a program.

`liveness` and `memory_order` come first. From them, `dependencies` says what may be reordered, and `register_renaming`
frees more within a `vgpr_budget`. `divergence`, `unexplained_nops` and `vector_modes` say what must be left alone.
"""
