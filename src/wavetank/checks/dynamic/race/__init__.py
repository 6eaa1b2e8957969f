"""The race checks, which docs/internals/race-check.md explains.

`happens_before` keeps the order between waves: vector clocks for barriers, and a graph of releases for flags, which
`spin_loops` helps to recognise. `access_history` lists each dword's recent accesses. `shadow_update` takes an access
through the lists that it touches, and `conflicts` compares it with one list. `lds` and `global_memory` are the two
checks: they share that code, and each has its own history.

`hand_offs` is the memory model, which docs/memory-model.md explains. It judges each list of global accesses too, with
what `cache_controls` and `stale_flags` add to the order, and `hand_off_messages` words its findings.
"""
