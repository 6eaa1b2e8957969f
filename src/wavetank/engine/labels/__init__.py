"""Labels: a byte for each byte of registers, LDS and scratch, which says where it came from.

`tracker` lowers an instruction once more to move them, by the rules of `movement`. `non_finite` labels what a NaN or
an infinity became, and `fp8` what format a byte is in. A label is the number of an entry in the launch's `ledger`.
"""
