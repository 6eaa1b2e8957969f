"""Structures that Python and native code share."""

import ctypes
from typing import Any

from wavetank.jit.builder import Function
from wavetank.semantics.values import I32, U8, U16, U32, U64, Int

_KINDS: dict[Any, type[Int]] = {
    ctypes.c_uint8: U8,
    ctypes.c_uint16: U16,
    ctypes.c_uint32: U32,
    ctypes.c_int32: I32,
    ctypes.c_uint64: U64,
}


class View:
    """A ctypes structure as native code sees it: reading a field emits a load, and assigning to it a store.

    A field that is an array or a structure reads as its address.
    """

    _function: Function
    _layout: Any
    at: U64

    def __init__(self, function: Function, layout: type[ctypes.Structure], at: U64) -> None:
        self.__dict__.update(_function=function, _layout=layout, at=at)

    def address_of(self, field: str) -> U64:
        offset: int = getattr(self._layout, field).offset
        return self.at + offset

    def _kind(self, field: str) -> type[Int] | None:
        return _KINDS.get(dict(self._layout._fields_)[field])

    def __getattr__(self, field: str) -> Any:
        kind = self._kind(field)
        return self.address_of(field) if kind is None else self._function.load(kind, self.address_of(field))

    def __setattr__(self, field: str, value: Any) -> None:
        kind = self._kind(field)
        assert kind is not None, f"{field} is not a number"
        self._function.store(self.address_of(field), kind.of(value))
