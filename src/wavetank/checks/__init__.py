"""The checks, and the findings that they give.

`static` reads a kernel's code, and `dynamic` follows a launch. `kinds` names what they look for. Both hand what they
find to a log in `findings`, which leaves out those that `suppressions` cover.
"""
