"""A selection table's winners, as a library that hipBLASLt loads.

`winners` generates them again under hipBLASLt's ABI and verifies them. `installation` finds a hipBLASLt and checks its
version, `logic` describes each kernel in TensileLite's terms, `confusions` keeps it from calls that hipBLASLt misreads,
and `library` writes a copy with them added.
"""
