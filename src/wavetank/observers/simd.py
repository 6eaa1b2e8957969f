"""Operations on runs of 32-bit elements, for compiled code. Numba's own loops would do them one element at a time."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

RUN = 64
_ELEMENT = ir.IntType(32)
_VECTOR = ir.VectorType(_ELEMENT, RUN)
_intrinsic = cast(Callable[[Callable[..., Any]], Callable[..., Any]], intrinsic)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _run(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where the run lies that the first two arguments name."""
    return builder.bitcast(_pointer(context, builder, signature.args[0], *arguments[:2]), _VECTOR.as_pointer())


def _everywhere(builder: Any, number: Any) -> Any:
    single = builder.insert_element(_VECTOR(None), builder.trunc(number, _ELEMENT), _ELEMENT(0))
    return builder.shuffle_vector(single, single, _VECTOR(None))


@_intrinsic
def at_most(_typing: Any, array: Any, _start: Any, _limit: Any) -> Any:
    """A bit for each element of the run that is no greater than the limit."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        elements = builder.load(_run(context, builder, signature, arguments), align=4)
        return builder.bitcast(builder.icmp_signed("<=", elements, _everywhere(builder, arguments[2])), ir.IntType(RUN))

    return types.int64(array, types.int64, types.int64), build


@_intrinsic
def replace_equal(_typing: Any, array: Any, _start: Any, _old: Any, _new: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _run(context, builder, signature, arguments)
        elements, old, new = builder.load(place, align=4), *(_everywhere(builder, each) for each in arguments[2:])
        # As arithmetic, since LLVM would make a blend into a masked store, from which the next load cannot be fed.
        matches = builder.sext(builder.icmp_signed("==", elements, old), _VECTOR)
        builder.store(builder.xor(elements, builder.and_(matches, builder.xor(old, new))), place, align=4)

    return types.void(array, types.int64, types.int64, types.int64), build


@_intrinsic
def copy_elements(_typing: Any, target: Any, _to: Any, source: Any, _from: Any, _count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        places = (_pointer(context, builder, signature.args[at], *arguments[at : at + 2]) for at in (0, 2))
        cast(Any, cgutils).raw_memcpy(builder, *places, arguments[4], 4)

    return types.void(target, types.int64, source, types.int64, types.int64), build
