"""The types of a C++ kernel's parameters, from its Itanium-mangled symbol. HIP's metadata gives only their sizes."""

import re
from functools import lru_cache

# Under OpenCL's names, as metadata has them.
_BUILTINS: dict[str, str | None] = {"b": "bool", "c": "char", "a": "char", "h": "uchar", "s": "short", "t": "ushort"}
_BUILTINS |= {"i": "int", "j": "uint", "l": "long", "x": "long", "m": "ulong", "y": "ulong", "n": None, "o": None}
_BUILTINS |= {"f": "float", "d": "double", "Dh": "half", "DF16_": "half", "DF16b": "bfloat16", "v": None}
_BUILTIN = re.compile("|".join(_BUILTINS))
_WRAPPER = re.compile(r"[PRO]|Dv[0-9]+_|A[0-9]+_")  # a pointer, reference, vector or array
_QUALIFIERS = re.compile(r"[rVK]+|U3AS[0-9]")
_IDENTIFIER = re.compile(r"(?:St)?[LB]?([0-9]{1,5})")
_SUBSTITUTION = re.compile(r"S[0-9A-Z]*_")
_TEMPLATE_PARAMETER = re.compile(r"T([0-9]{0,4})_")
_LITERAL_VALUE = re.compile(r"n?[0-9a-f]*E")


class _Unreadable(Exception):
    """The symbol uses a part of the grammar that kernels rarely do."""


@lru_cache(maxsize=256)
def parameter_types(symbol: str) -> tuple[str | None, ...] | None:
    """The name of each parameter's type where it is plainly a number. None if the symbol does not say."""
    try:
        return _Reader(symbol).parameters()
    except (_Unreadable, RecursionError):
        return None


class _Reader:
    def __init__(self, symbol: str) -> None:
        self._symbol, self._position = symbol, 0
        self._template_arguments: list[str | None] = []

    def parameters(self) -> tuple[str | None, ...]:
        if not self._take("_Z"):
            raise _Unreadable
        self._template_arguments = self._name()
        if self._template_arguments and not self._take("v"):  # a template's symbol has its return type
            raise _Unreadable
        types = []
        while self._position < len(self._symbol):
            types.append(self._type())
        return tuple(types)

    def _take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if match := re.compile(pattern).match(self._symbol, self._position):
            self._position = match.end()
        return match

    def _type(self) -> str | None:
        self._take(_QUALIFIERS)
        if builtin := self._take(_BUILTIN):
            return _BUILTINS[builtin[0]]
        if parameter := self._take(_TEMPLATE_PARAMETER):
            number = int(parameter[1] or -1) + 1
            return self._template_arguments[number] if number < len(self._template_arguments) else None
        if self._take(_WRAPPER):
            self._type()
        else:
            self._name()
        return None

    def _name(self) -> list[str | None]:
        """Returns the template arguments that it ends with."""
        if not self._take("N"):
            return self._name_part()
        arguments = self._name_part()
        while not self._take("E"):
            arguments = self._name_part()
        return arguments

    def _name_part(self) -> list[str | None]:
        if identifier := self._take(_IDENTIFIER):
            self._position += int(identifier[1])
        elif not (self._take(_SUBSTITUTION) or self._take(_TEMPLATE_PARAMETER)):
            raise _Unreadable
        return self._arguments() if self._take("I") else []

    def _arguments(self) -> list[str | None]:
        arguments = []
        while not self._take("E"):
            arguments.append(self._argument())
        return arguments

    def _argument(self) -> str | None:
        if self._take("J"):  # a pack
            self._arguments()
        elif not self._take("L"):
            return self._type()
        else:
            self._type()
            if not self._take(_LITERAL_VALUE):
                raise _Unreadable
        return None
