"""Operations on runs of 32-bit elements, for compiled code. Numba's own loops would do them one element at a time."""

from collections.abc import Callable, Sized
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wavetank.support.records import Array

RUN = 64
SHORT_RUN = 16  # an array that is searched has this many elements to spare
_ELEMENT = ir.IntType(32)
_VECTOR, _SHORT_VECTOR = ir.VectorType(_ELEMENT, RUN), ir.VectorType(_ELEMENT, SHORT_RUN)
_intrinsic = cast(Callable[[Callable[..., Any]], Callable[..., Any]], intrinsic)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _run(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any = _VECTOR) -> Any:
    """Where the run lies that the first two arguments name."""
    return builder.bitcast(_pointer(context, builder, signature.args[0], *arguments[:2]), vector.as_pointer())


def _everywhere(builder: Any, number: Any, vector: Any = _VECTOR) -> Any:
    single = builder.insert_element(vector(None), builder.trunc(number, _ELEMENT), _ELEMENT(0))
    return builder.shuffle_vector(single, single, vector(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cast(Any, cgutils).get_or_insert_function(builder.module, kind, name), arguments)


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
        pointer = _run(context, builder, signature, arguments)
        elements, old, new = builder.load(pointer, align=4), *(_everywhere(builder, each) for each in arguments[2:])
        # As arithmetic, since LLVM would make a blend into a masked store, from which the next load cannot be fed.
        matches = builder.sext(builder.icmp_signed("==", elements, old), _VECTOR)
        builder.store(builder.xor(elements, builder.and_(matches, builder.xor(old, new))), pointer, align=4)

    return types.void(array, types.int64, types.int64, types.int64), build


@_intrinsic
def copy_elements(_typing: Any, target: Any, _to: Any, source: Any, _from: Any, _count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = (_pointer(context, builder, signature.args[at], *arguments[at : at + 2]) for at in (0, 2))
        cast(Any, cgutils).raw_memcpy(builder, *pointers, arguments[4], 4)

    return types.void(target, types.int64, source, types.int64, types.int64), build


def _matches(_typing: Any, array: Any, _start: Any, _value: Any) -> Any:
    """A bit for each element of the short run that equals the value."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        elements = builder.load(_run(context, builder, signature, arguments, _SHORT_VECTOR), align=4)
        equal = builder.icmp_signed("==", elements, _everywhere(builder, arguments[2], _SHORT_VECTOR))
        return builder.zext(builder.bitcast(equal, ir.IntType(SHORT_RUN)), ir.IntType(64))

    return types.int64(array, types.int64, types.int64), build


def _least(_typing: Any, array: Any, _start: Any, _count: Any) -> Any:
    """The least of the short run's first `count` elements."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        elements = builder.load(_run(context, builder, signature, arguments, _SHORT_VECTOR), align=4)
        count = _everywhere(builder, arguments[2], _SHORT_VECTOR)
        wanted = builder.icmp_signed("<", _SHORT_VECTOR(list(range(SHORT_RUN))), count)
        elements = builder.select(wanted, elements, _SHORT_VECTOR([(1 << 31) - 1] * SHORT_RUN))
        return builder.sext(_call(builder, "llvm.vector.reduce.smin.v16i32", _ELEMENT, elements), ir.IntType(64))

    return types.int64(array, types.int64, types.int64), build


def _prefetch(_typing: Any, array: Any, _index: Any) -> Any:
    """A hint to the host's cache. The elements may be of any type, and the index may lie outside the array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _run(context, builder, signature, arguments, ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *map(_ELEMENT, (0, 3, 1)))

    return types.void(array, types.int64), build


matches: Callable[[Array[int], int, int], int] = _intrinsic(_matches)
least: Callable[[Array[int], int, int], int] = _intrinsic(_least)
prefetch: Callable[[Sized, int], None] = _intrinsic(_prefetch)
