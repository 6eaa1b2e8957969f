"""Masks of up to 64 bits, in signed integers."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba.extending import intrinsic

from wavetank.observers.numba_support import inline_jit


def _population(_: Any, value: Any) -> Any:
    return value(value), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


bit_count = cast(Callable[[int], int], cast(Any, intrinsic)(_population))
signed = cast(Callable[[Any], int], np.int64)


@inline_jit
def low_bits(count: int) -> int:
    """Any count will do: it is held to between 0 and 64."""
    return -1 if count >= 64 else (1 << max(count, 0)) - 1
