"""Numba, as observers use it. Compiled code allocates nothing, so it needs no reference counts."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Sized
from functools import partial
from typing import Any, SupportsIndex, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from wavetank.support import disk_cache
from wavetank.support.source_digest import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])
AnyArray = TypeVar("AnyArray", bound=Sized)
# Whatever an observer can import may be compiled into it.
LOWER_LAYERS = ("observers", "engine", "jit", "semantics", "asm", "toolchain", "binary", "isa", "target", "support")


def _population(_typing: Any, value: Any) -> Any:
    return value(value), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


bit_count = cast(Callable[[int], int], cast(Any, intrinsic)(_population))
signed = cast(Callable[[SupportsIndex], int], np.int64)
lowest_bit = cast(Callable[[int], int], trailing_zeros)
unsigned = cast(Callable[[int], int], np.uint64)  # as an index, it spares the test for a negative one
_compile = partial(cast(Any, numba.njit), _nrt=False, error_model="numpy")


def inline_jit(function: Function) -> Function:
    return cast(Function, _compile(function, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True))


def spliced_jit(function: Function) -> Function:
    """For glue that only calls others. Numba copies it into its callers, which spares LLVM a pass over the callees."""
    return cast(Function, _compile(function, inline="always"))


def noinline_jit(function: Function) -> Function:
    """For a hot loop, which is quicker with the host's registers to itself."""
    # Unless it is given, `forceinline` is inherited from the caller.
    return cast(Function, _compile(function, forceinline=False, no_cpython_wrapper=True, no_cfunc_wrapper=True))


@inline_jit
def low_bits(count: int) -> int:
    """A mask of the lowest `count` bits, with the count held to between 0 and 64."""
    return -1 if count >= 64 else (1 << max(count, 0)) - 1


class _Cache(caching.NullCache):
    """Keeps compiled code in our cache. Numba's own follows the umask, and loads whatever it finds."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _key(self, signature: object, codegen: Any) -> str:
        versions = numba.__version__, llvmlite.__version__, np.__version__, sys.version
        settings = sorted(each for each in os.environ.items() if each[0].startswith("NUMBA_"))
        facts = self._name, str(signature), codegen.magic_tuple(), versions, settings
        return "numba-" + hashlib.sha256(repr(facts).encode()).hexdigest()[:40]

    def load_overload(self, signature: object, context: Any) -> Any:
        context.refresh()
        saved = disk_cache.read(self._key(signature, context.codegen()))
        return None if saved is None else cast(Any, compiler.CompileResult)._rebuild(context, *pickle.loads(saved))

    def save_overload(self, signature: object, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses in this process
            disk_cache.write(self._key(signature, result.codegen), cast(Any, serialize).dumps(result._reduce()))


def cached_jit(function: Function) -> Function:
    """A compiled function that Python calls. It is kept on disk, with everything that it calls."""
    dispatcher = _compile(function, nogil=True)
    sources = source_digest(*LOWER_LAYERS), source_digest(function.__module__.split(".")[1])
    if all(sources):
        dispatcher._cache = _Cache(f"{function.__module__}.{function.__qualname__} {sources}")
    return cast(Function, dispatcher)


def with_fixed_types(entry: Function) -> Function:
    """For an entry point whose arguments always have the same types. Finding those of many tables takes 0.1 ms."""
    found: list[Any] = []

    def call(*arguments: Any) -> Any:
        if not found:
            found.append(cast(Any, entry).compile(tuple(map(numba.typeof, arguments))))
        return found[0](*arguments)

    return cast(Function, call)


def grown(array: AnyArray, length: int) -> AnyArray:
    """The array itself, or a longer copy that ends in zeros."""
    if length <= len(array):
        return array
    old = cast(NDArray[Any], array)
    longer = np.zeros((max(length, len(old) * 3 // 2), *old.shape[1:]), old.dtype)
    longer[: len(old)].view(np.uint8)[:] = old.view(np.uint8)  # as bytes, since records are copied field by field
    return cast(AnyArray, longer)
