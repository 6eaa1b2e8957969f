"""Numba, as observers use it. Compiled code allocates nothing, so it needs no reference counts."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from wavetank.engine.observed import events, vectors

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one element of a structured array, by reference
Array = Any

# Numba turns a mix of signed and unsigned 64-bit integers into floats, so everything here is signed.
SIGNED_EVENT = np.dtype(
    [(name, "<i8" if kind == np.uint64 else kind) for name, (kind, *_) in (events.EVENT.fields or {}).items()]
)

lowest_bit = cast(Callable[[int], int], trailing_zeros)
_compile = partial(cast(Any, numba.njit), _nrt=False, error_model="numpy")


def compiled(function: Function) -> Function:
    return cast(Function, _compile(function, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True))


def apart(function: Function) -> Function:
    """For a hot loop, which is quicker with the host's registers to itself."""
    return cast(Function, _compile(function, no_cpython_wrapper=True, no_cfunc_wrapper=True))


def entry_point(function: Function) -> Function:
    """A compiled function that Python calls. It is kept on disk, with everything that it calls."""
    # Numba notices changes only to the function's own file, so its whole package goes into the name it is kept under.
    package = Path(function.__code__.co_filename).parent
    sources = [*sorted(package.glob("*.py")), Path(events.__file__), Path(vectors.__file__), Path(__file__)]
    function.__qualname__ += hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    dispatcher = _compile(function, nogil=True)
    with suppress(RuntimeError):  # there is no folder that can be written
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def with_fixed_types(entry: Function) -> Function:
    """For an entry point whose arguments always have the same types. Finding those of many tables takes 0.1 ms."""
    found: list[Any] = []

    def call(*arguments: Any) -> Any:
        if not found:
            found.append(cast(Any, entry).compile(tuple(map(numba.typeof, arguments))))
        return found[0](*arguments)

    return cast(Function, call)


def grown(array: Array, length: int) -> Array:
    """The array itself, or a longer copy that ends in zeros."""
    if length <= len(array):
        return array
    longer = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    longer[: len(array)].view(np.uint8)[:] = array.view(np.uint8)  # as bytes, since records are copied field by field
    return longer
