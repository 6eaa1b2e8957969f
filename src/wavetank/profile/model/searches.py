"""Searches of 16 consecutive 32-bit integers, each in a few vector instructions. The array has 16 to spare."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wavetank.observers.numba_support import Array

WIDTH = 16
_WORD, _LONG = ir.IntType(32), ir.IntType(64)
_ROW = ir.VectorType(_WORD, WIDTH)
get_or_insert_function: Any = cgutils.get_or_insert_function


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(builder.bitcast(_address(context, builder, signature, arguments), _ROW.as_pointer()), align=4)


def _everywhere(builder: Any, value: Any) -> Any:
    single = builder.insert_element(_ROW(ir.Undefined), builder.trunc(value, _WORD), _WORD(0))
    return builder.shuffle_vector(single, _ROW(ir.Undefined), _ROW([0] * WIDTH))


def _matches(_: Any, array: Any, start: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        equal = builder.icmp_signed(
            "==", _row(context, builder, signature, arguments), _everywhere(builder, arguments[2])
        )
        return builder.zext(builder.bitcast(equal, ir.IntType(WIDTH)), _LONG)

    return types.int64(array, types.int64, types.int64), emit


def _least(_: Any, array: Any, start: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wanted = builder.icmp_signed("<", _ROW(list(range(WIDTH))), _everywhere(builder, arguments[2]))
        row = builder.select(wanted, _row(context, builder, signature, arguments), _ROW([(1 << 31) - 1] * WIDTH))
        reduce = get_or_insert_function(
            builder.module, ir.FunctionType(_WORD, [_ROW]), "llvm.vector.reduce.smin.v16i32"
        )
        return builder.sext(builder.call(reduce, [row]), _LONG)

    return types.int64(array, types.int64, types.int64), emit


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _WORD, _WORD, _WORD])
        builder.call(
            get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *map(_WORD, (0, 3, 1))]
        )

    return types.void(array, types.int64), emit


# (array, place): a hint to the host, which may lie outside the array.
prefetch = cast(Callable[[Array, int], None], cast(Any, intrinsic)(_prefetch))
# (array, start, value): a bit for each that equals the value.
matches = cast(Callable[[Array, int, int], int], cast(Any, intrinsic)(_matches))
# (array, start, count): the least of the first `count`.
least = cast(Callable[[Array, int, int], int], cast(Any, intrinsic)(_least))
