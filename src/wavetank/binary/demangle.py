"""What a C++ symbol says of its name and parameters, from the text that LLVM's demangler makes of it."""

import re
from functools import lru_cache

import pycxxfilt

from wavetank.support import limits

# The first two alternatives are operators, which only look like brackets.
_BRACKET = re.compile(r" [<>][<=>]* |->|(?P<opens>[<(\[{])|(?P<closes>[>)\]}])")
_PARAMETERS = re.compile(r"\( *\)[^():]*$")
_IDENTIFIER = re.compile(r"[^\s:<>()\[\]{}]+")


@lru_cache(maxsize=4096)
def plain_name(symbol: str) -> str:
    """The unqualified name in a mangled symbol, as `vadd` in `_ZN2ns4vaddIfEEvPT_`; else the symbol."""
    names = _IDENTIFIER.findall(_PARAMETERS.sub("", _declaration(symbol)[1]))
    return str(names[-1]) if names else symbol


def parameter_spellings(symbol: str) -> list[str] | None:
    """The type of each parameter as C++ spells it. None if the symbol does not say."""
    text, outline = _declaration(symbol)
    found = _PARAMETERS.search(outline)
    return bracketed_items(text[found.start() :]) if found else None


def bracketed_items(text: str) -> list[str]:
    """What commas separate within the pair of brackets that the text starts with."""
    end = len(text) - len(_outline(text)[1:].lstrip(" "))
    inner, items, start = text[1:end], [], 0
    for part in _outline(inner).split(","):
        items.append(inner[start : start + len(part)].strip())
        start += len(part) + 1
    return items if inner.strip() else []


def _declaration(symbol: str) -> tuple[str, str]:
    """Its text and the outline of that, less any constraint. Both are empty for a symbol that is not mangled."""
    if not symbol.startswith("_Z") or len(symbol) > limits.MANGLED_NAME_BYTES:
        return "", ""
    try:
        # Compilers tell local symbols apart by a suffix.
        text = pycxxfilt.itanium_demangle(symbol.partition(".")[0]) or ""
    except ValueError:
        return "", ""
    return text, _outline(text).partition(" requires ")[0]


def _outline(text: str) -> str:
    """The text with spaces for whatever is inside its outermost brackets."""
    parts: list[str] = []
    unclosed: list[str] = []
    done = 0
    for bracket in _BRACKET.finditer(text):
        if not bracket.lastgroup or (bracket[0] in "<>" and unclosed[-1:] == ["("]):
            continue  # within parentheses, angle brackets need not pair up
        if bracket["opens"]:
            if not unclosed:
                parts.append(text[done : bracket.end()])
                done = bracket.end()
            unclosed.append(bracket[0])
        elif unclosed and unclosed.pop() and not unclosed:
            parts.append(" " * (bracket.start() - done))
            done = bracket.start()
    return "".join([*parts, text[done:]])
