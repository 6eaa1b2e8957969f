"""What the compiled observers of the event stream, the dynamic checks and the profiler, have in common.

`numba_support` compiles their functions and caches the result, and `simd` adds vector operations that Numba lacks.
`accesses` decodes memory events, and `site_table` keeps a record for each instruction, with its wait-counter facts.
Records and their arrays are declared with `wavetank.support.records`, which the engine uses too.
"""
