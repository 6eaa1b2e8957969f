"""Convert a number to a parameter's type, and compare an array's elements with a pointer's."""

import math
import struct
from functools import lru_cache
from typing import Any

import numpy as np

from wavetank.binary.parameter_types import BYTES, FLOAT8, Elements
from wavetank.engine.memory.host_arrays import is_array
from wavetank.errors import InputError
from wavetank.runtime.options import shown
from wavetank.runtime.signature import Parameter

_SIZES = {"bool": 1, "uint8": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8, "int128": 16}
_SIZES |= {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, **dict.fromkeys(FLOAT8, 1)}
_FLOATS_BY_SIZE = {2: "float16", 4: "float32", 8: "float64"}
_FORMATS = {"float16": "<e", "float32": "<f", "float64": "<d"}
_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


def check_elements(name: str, parameter: Parameter, array: Any) -> None:
    """For an array, a tensor or a record."""
    if parameter.elements and not _fits(array.dtype, parameter.elements):
        given, wanted = str(array.dtype).removeprefix("torch."), " or ".join(sorted(parameter.elements))
        if not is_array(array):
            raise InputError(f"{name} is of the type {parameter.type_name}, which holds {wanted}, but got {given}")
        raise InputError(
            f"{name} is of the type {parameter.type_name}, but got an array of {given}; "
            f"give one of {wanted}, or of uint8 for bytes that are to be taken as they are"
        )


@lru_cache(maxsize=1024)
def _fits(dtype: object, wanted: Elements) -> bool:
    if BYTES <= wanted <= BYTES.union(FLOAT8):
        return True
    if isinstance(dtype, np.dtype) and dtype.type is np.void and not dtype.names and dtype.itemsize > 1:
        # A .npy file keeps bfloat16 as two raw bytes, so only the width can tell that it is no float32.
        return any(dtype.itemsize % _SIZES[element] == 0 for element in wanted)
    return _elements_of(dtype) <= wanted


def _elements_of(dtype: object) -> Elements:
    """Bytes fit every type, and so are left out."""
    if isinstance(dtype, np.dtype):
        dtype = dtype.base
        if dtype.names:
            return frozenset[str]().union(*(_elements_of(dtype[field]) for field in dtype.names))
        if dtype.type in (np.void, np.bytes_):
            return frozenset()
    name = str(dtype).removeprefix("torch.").removeprefix("u")
    return frozenset({_PARTS.get(name, name)} - {"int8"})


def value_bytes(name: str, parameter: Parameter, value: object) -> bytes:
    size, elements = parameter.argument.size, parameter.elements
    element = _only_number(elements, size)
    if isinstance(value, np.generic) and not isinstance(value, np.flexible):
        number = float(value) if isinstance(value, np.floating) else value.item()
        is_real = isinstance(number, int | float) and value.dtype.kind not in "mM"
        if is_real and (element or (elements is None and isinstance(value, float | np.integer | np.bool_))):
            value = number
        elif elements and (element or value.nbytes != size or not _elements_of(value.dtype) <= elements):
            raise InputError(f"{name} is of the type {parameter.type_name}, of {size} bytes, but got {value.dtype}")
    if isinstance(value, np.generic | bytes | bytearray) and not isinstance(value, np.str_):
        content = value.tobytes() if isinstance(value, np.generic) else bytes(value)
        if len(content) != size:
            raise InputError(f"{name} takes {size} bytes, but got {len(content)} ({type(value).__name__})")
        if isinstance(value, np.void):
            check_elements(name, parameter, value)
        return content
    if not isinstance(value, int | float):
        got = "an array" if is_array(value) else type(value).__name__
        raise InputError(f"{name} is a value of {size} bytes, so it takes a number or bytes, not {got}")
    if elements and not element:
        raise InputError(f"{name} is of the type {parameter.type_name}, so it takes {size} bytes, not one number")
    if element is None and isinstance(value, float):
        return _float_bytes(name, value, _FLOATS_BY_SIZE.get(size), size)
    if element and "float" in element:
        return _float_bytes(name, value, element, size)
    if isinstance(value, float):
        raise InputError(f"{name} is of the type {parameter.type_name}, but got the float {value}")
    # Compiled code looks only at a bool's lowest bit.
    return integer_bytes(name, bool(value) if element == "bool" else value, size)


@lru_cache(maxsize=256)
def _only_number(elements: Elements | None, size: int) -> str | None:
    """The element, if a value is one of them and no more."""
    if elements is None or len(elements) != 1:
        return None
    (element,) = elements
    return element if _SIZES[element] == size else None


def integer_bytes(name: str, value: int, size: int) -> bytes:
    if size > 16 or not -(1 << 8 * size) <= 2 * value < 2 << 8 * size:
        raise InputError(f"{name} takes {size} bytes, which cannot be the integer {shown(value)}")
    return value.to_bytes(size, "little", signed=value < 0)


def _float_bytes(name: str, value: float, element: str | None, size: int) -> bytes:
    try:
        if element in _FORMATS:
            return struct.pack(_FORMATS[element], value)
        if element:
            import ml_dtypes

            with np.errstate(all="ignore"):
                narrow = np.array(float(value)).astype(getattr(ml_dtypes, element))
            if math.isfinite(float(narrow)) == math.isfinite(value) and math.isnan(float(narrow)) == math.isnan(value):
                return narrow.tobytes()
    except (OverflowError, struct.error):
        pass
    raise InputError(f"{name} takes {size} bytes, which cannot be the float {shown(value)}")
