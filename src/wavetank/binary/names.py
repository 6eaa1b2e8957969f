"""Source names of C++ functions."""

import re

_NAME_START = re.compile(r"_Z(N[rVKRO]*)?(?:St)?")
_IDENTIFIER_LENGTH = re.compile(r"([LB]?)(\d{1,5})")


def plain_name(symbol: str) -> str:
    """The unqualified name in an Itanium-mangled symbol, as `vadd` in `_ZN2ns4vaddIfEEvPT_`; else the symbol."""
    start = _NAME_START.match(symbol)
    if not start:
        return symbol
    name = symbol
    position = start.end()
    # A kernel cannot belong to a class template, so the first template arguments are its own and end its name.
    while part := _IDENTIFIER_LENGTH.match(symbol, position):
        position = part.end() + int(part[2])
        if position > len(symbol):
            return symbol
        if part[1] != "B":  # an ABI tag
            name = symbol[part.end() : position]
        if not start[1]:
            break
    return name
