"""Entry points. Each is a Python function, and its annotations give both its C prototype and its decoding."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar, get_args

from wavetank.hip.handles import Handle
from wavetank.hip.protocol import REQUEST
from wavetank.hip.status import Status

if TYPE_CHECKING:
    from wavetank.hip.runtime import Runtime

Int = Annotated[int, "int32_t"]
UInt = Annotated[int, "uint32_t"]
Word = Annotated[int, "word"]  # a size, or an address in the program


class Dim3(NamedTuple):
    x: int
    y: int
    z: int


class Extent(NamedTuple):
    width: int  # in bytes
    height: int = 1
    depth: int = 1


class Pitched(NamedTuple):
    pointer: int
    pitch: int
    width: int
    height: int


class Location(NamedTuple):
    type: int
    id: int


class IpcHandle(NamedTuple):
    """64 bytes, whose meaning is for the runtime that made them."""

    a: int
    b: int
    c: int
    d: int
    e: int
    f: int
    g: int
    h: int


class Copy(NamedTuple):
    """An answer that has the calling thread do a copy, since only it has both sides mapped."""

    to: int
    source: int
    size: int


Answer = Status | Copy | None
_Handler = TypeVar("_Handler", bound=Callable[..., Answer])
STRUCTS = (Dim3, Extent, Pitched, Location, IpcHandle)  # passed by value; shim.h has them under the same names


@dataclass(frozen=True)
class Entry:
    name: str
    handler: Callable[..., Answer]
    fixed: dict[str, int]  # the handler's parameters that this entry point lacks, and their values
    waits: bool  # for its stream, unless the handler finds that HIP would not
    per_thread: bool = False  # the null stream means the calling thread's own

    @cached_property
    def is_launch(self) -> bool:
        """Whether kernels go unrun if it fails."""
        return bool(re.search("Launch(?!HostFunc)|AddKernelNode|KernelNodeSetParams", self.name))

    @cached_property
    def revokes_permits(self) -> bool:
        """Whether a launch that was accepted before it may be refused or captured after it, or the reverse."""
        return bool(re.search("StreamDestroy|Unload|Reset|(Begin|End)Capture|unregister_binary|hand_over", self.name))

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return {name: kind for name, kind in self.handler.__annotations__.items() if name not in ("runtime", "return")}

    @cached_property
    def _layout(self) -> struct.Struct:
        given = (kind for name, kind in self.parameters.items() if name not in self.fixed)
        return struct.Struct(
            f"{REQUEST.size}x"
            + "".join("q" if k == Int else f"{len(k._fields) if k in STRUCTS else 1}Q" for k in given)
        )

    @cached_property
    def _decoders(self) -> list[tuple[str, int | None, Any, Any]]:
        return [
            (name, self.fixed.get(name), kind if kind in STRUCTS else None, _handle_type(kind))
            for name, kind in self.parameters.items()
        ]

    def decode(self, runtime: "Runtime", request: bytes) -> dict[str, Any]:
        words = iter(self._layout.unpack(request))
        values: dict[str, Any] = {}
        for name, fixed, structure, handle in self._decoders:
            value = next(words) if fixed is None else fixed
            if structure:
                values[name] = structure(value, *(next(words) for _ in structure._fields[1:]))
            elif handle:
                kind, is_optional = handle
                values[name] = None if is_optional and not value else runtime.find(kind, value, self.per_thread)
            else:
                values[name] = value
        return values


ENTRIES: list[Entry] = []


def entry(*names: str, waits: bool = False, **fixed: int) -> Callable[[_Handler], _Handler]:
    """Serve these entry points. HIP's families differ mostly by leaving parameters out, which `fixed` fills in."""

    def register(handler: _Handler) -> _Handler:
        ENTRIES.extend(Entry(name, handler, fixed, waits) for name in names)
        return handler

    return register


def with_async(*names: str, **fixed: int) -> Callable[[_Handler], _Handler]:
    """Serve each name, which waits for the null stream, and its variant ending in Async, which is given a stream."""
    blocking = entry(*names, waits=True, stream=0, **fixed)
    queued = entry(*(f"{name}Async" for name in names), waits=False, **fixed)
    return lambda handler: blocking(queued(handler))


def _handle_type(kind: Any) -> tuple[type[Handle], bool] | None:
    if isinstance(kind, UnionType):
        return get_args(kind)[0], True
    return (kind, False) if isinstance(kind, type) and issubclass(kind, Handle) else None
