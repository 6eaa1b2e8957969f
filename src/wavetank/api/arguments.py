"""Turn Python values into a kernel's argument block."""

import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from wavetank.api.limits import shown
from wavetank.api.signature import explicit_arguments, in_words
from wavetank.binary import Argument, KernelInfo
from wavetank.engine.addresses import Buffer, buffer_of, is_array
from wavetank.errors import InputError, UnsupportedError

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
# Types are known for OpenCL kernels and from C++ symbols, but not for extern "C" ones.
_HALVES = ("half", "bfloat16")
_FLOAT_TYPES = (*_HALVES, "float", "double")
_VECTOR_TYPE = re.compile(r"(half|float|double|u?(char|short|int|long))[0-9]+")
_INTEGER_TYPES = ("bool", "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")


def extra_buffers(arrays: Iterable[object]) -> list[Buffer]:
    if is_array(arrays) or not isinstance(arrays, Iterable):
        raise InputError("buffers must be a list or tuple of arrays")
    return [array_buffer(array, f"buffers[{number}]") for number, array in enumerate(arrays)]


def array_buffer(array: object, name: str) -> Buffer:
    if isinstance(array, Buffer):  # from a front end that has named or placed it already
        return array
    if not is_array(array):
        raise InputError(f"{name} must be a NumPy array or a CPU tensor, not {type(array).__name__}")
    return buffer_of(array, name)


@dataclass
class Packed:
    data: bytearray
    buffers: list[Buffer]
    dynamic_lds: int
    raw_pointers: list[tuple[str, int]] = field(default_factory=list)


def pack_arguments(kernel: KernelInfo, values: Sequence[object], buffers: list[Buffer], dynamic_lds: int) -> Packed:
    arguments = explicit_arguments(kernel)
    if arguments is None:
        arguments = _natural_layout(values)
        given = arguments[-1].offset + arguments[-1].size if arguments else 0
        # The descriptor's size may include padding to 8 bytes, and is 0 where the author left it out.
        if kernel.kernarg_size and not kernel.kernarg_size - 8 < given <= kernel.kernarg_size:
            raise InputError(
                f"{kernel.name} has no metadata and takes {kernel.kernarg_size} bytes of arguments, but got {given}"
            )
    if len(values) != len(arguments):
        kinds = ", ".join(map(in_words, arguments)) or "none"
        count = f"{len(arguments)} argument{'s' * (len(arguments) != 1)}"
        raise InputError(f"{kernel.name} takes {count} ({kinds}), but got {len(values)}")
    size = max([kernel.kernarg_size, *(argument.offset + argument.size for argument in arguments)])
    packed = Packed(bytearray(size), buffers, dynamic_lds)
    for number, (argument, value) in enumerate(zip(arguments, values, strict=True), 1):
        name = f"argument {number}" + (f" ({argument.name})" if argument.name else "")
        if argument.kind == "by_value":
            content = _value_bytes(name, argument, value)
        elif argument.kind == "global_buffer":
            content = _integer_bytes(name, _pointer(name, value, packed), argument.size)
        elif argument.kind == "dynamic_shared_pointer":
            content = _integer_bytes(name, _allocate_lds(name, argument, value, kernel, packed), argument.size)
        else:
            raise UnsupportedError(f"{name} of {kernel.name} is of the kind {argument.kind}, which is not supported")
        packed.data[argument.offset : argument.offset + argument.size] = content
    for name, pointer in packed.raw_pointers:
        if not any(buffer.start <= pointer <= buffer.end for buffer in packed.buffers):
            raise InputError(f"{name} is a pointer, but got {pointer}, which is not the address of any of the buffers")
    return packed


def _pointer(name: str, value: object, packed: Packed) -> int:
    if value is None:
        return 0
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        if value:
            packed.raw_pointers.append((name, int(value)))
        return int(value)
    if not is_array(value):
        raise InputError(f"{name} is a pointer, so it takes an array or None, not {type(value).__name__}")
    packed.buffers.append(buffer_of(value, name))
    return packed.buffers[-1].address


def _allocate_lds(name: str, argument: Argument, size: object, kernel: KernelInfo, packed: Packed) -> int:
    if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 0:
        raise InputError(f"{name} is a __local pointer, so it takes the number of bytes to allocate")
    alignment, static = argument.pointee_align or 16, kernel.descriptor.lds_size
    start = -(-(static + packed.dynamic_lds) // alignment) * alignment
    packed.dynamic_lds = start + int(size) - static
    return start


def _value_bytes(name: str, argument: Argument, value: object) -> bytes:
    size, type_name = argument.size, argument.type_name
    is_whole = isinstance(value, int | np.integer | np.bool_)
    if (is_whole or isinstance(value, float)) and type_name and _VECTOR_TYPE.fullmatch(type_name):
        raise InputError(f"{name} is of the type {type_name}, so it takes {size} bytes, not one number")
    if isinstance(value, np.generic) and type_name in _HALVES and value.dtype.name in ("float16", "bfloat16"):
        return _float_bytes(name, float(value.item()), argument)  # the one's bits mean something else to the other
    if isinstance(value, int | np.integer | np.bool_):
        if type_name == "bool":
            return _integer_bytes(name, bool(value), size)  # compiled code looks only at the lowest bit
        is_float = type_name in _FLOAT_TYPES
        return _float_bytes(name, int(value), argument) if is_float else _integer_bytes(name, int(value), size)
    if isinstance(value, float | np.floating) and type_name in _INTEGER_TYPES:
        raise InputError(f"{name} is of the type {type_name}, but got the float {value}")
    if isinstance(value, float):
        return _float_bytes(name, value, argument)
    if isinstance(value, bytes | bytearray | np.generic) and not isinstance(value, np.str_):
        content = value.tobytes() if isinstance(value, np.generic) else bytes(value)
        if len(content) != size:
            raise InputError(f"{name} takes {size} bytes, but got {len(content)} ({type(value).__name__})")
        return content
    got = "an array" if is_array(value) else type(value).__name__
    raise InputError(f"{name} is a value of {size} bytes, so it takes a number or bytes, not {got}")


def _integer_bytes(name: str, value: int, size: int) -> bytes:
    if size > 16 or not -(1 << 8 * size) <= 2 * value < 2 << 8 * size:
        raise InputError(f"{name} takes {size} bytes, which cannot be the integer {shown(value)}")
    return value.to_bytes(size, "little", signed=value < 0)


def _float_bytes(name: str, value: float, argument: Argument) -> bytes:
    try:
        if argument.type_name == "bfloat16" and argument.size == 2:
            import ml_dtypes

            return np.frombuffer(struct.pack("<f", value), np.float32).astype(ml_dtypes.bfloat16).tobytes()
        return struct.pack(_FLOAT_FORMATS[argument.size], value)
    except (KeyError, OverflowError, struct.error):
        raise InputError(f"{name} takes {argument.size} bytes, which cannot be the float {shown(value)}") from None


def _natural_layout(values: Sequence[object]) -> list[Argument]:
    """With no metadata, values are laid out as a C struct would be, and Python numbers take four bytes."""
    arguments, end = [], 0
    for value in values:
        is_pointer = value is None or is_array(value)
        size = 8 if is_pointer else value.nbytes if isinstance(value, np.generic) else 4
        if isinstance(value, bytes | bytearray):
            size = len(value)
        alignment = min(size & -size, 8) or 1
        offset = -(-end // alignment) * alignment
        kind = "global_buffer" if is_pointer else "by_value"
        arguments.append(Argument(None, offset, size, kind))
        end = offset + size
    return arguments
