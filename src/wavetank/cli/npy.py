"""NumPy's .npy format, without pickles. A file keeps its header, so whatever wrote it can read it again."""

import ast
import io
import math
import os
import stat
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from wavetank.errors import InputError

_MOST_HEADER_BYTES = 1 << 16
_MOST_ARRAY_BYTES = 512 << 30
_MOST_DIMENSIONS = 64
_LENGTH_SIZES = {b"\1\0": 2, b"\2\0": 4, b"\3\0": 4}  # by format version


@dataclass(frozen=True)
class Npy:
    header: bytes
    array: NDArray[Any]  # in the file's own layout and byte order

    def write(self, file: BinaryIO) -> None:
        file.write(self.header)
        file.write(raw_bytes(self.array))


def raw_bytes(array: NDArray[Any]) -> memoryview:
    """The memory of a contiguous array."""
    return array.ravel(order="K").view(np.uint8).data


def new_npy(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Npy:
    # NumPy has no name for ml_dtypes' floats, and stores them as raw bytes.
    stored = dtype if issubclass(dtype.type, np.number | np.bool_) else np.dtype(f"V{dtype.itemsize}")
    array = _zeros(stored, shape, fortran_order=False)
    header = io.BytesIO()
    npy_format.write_array_header_1_0(header, npy_format.header_data_from_array_1_0(array))
    return Npy(header.getvalue(), array)


def read_npy(path: Path) -> Npy:
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError("not a regular file")
    with path.open("rb") as file:
        header, text = _read_header(file)
        dtype, shape, fortran_order = _parse_header(text)
        expected, present = math.prod(shape) * dtype.itemsize, os.fstat(file.fileno()).st_size - len(header)
        if present != expected:
            cause = "it is truncated or damaged" if present < expected else "save one array to a file"
            raise InputError(f"its header describes {expected:,} bytes of data, but {present:,} follow; {cause}")
        array = _zeros(dtype, shape, fortran_order=fortran_order)
        if file.readinto(raw_bytes(array)) != expected:
            raise InputError("it changed while it was being read")
    return Npy(header, array)


def _zeros(dtype: np.dtype[Any], shape: tuple[int, ...], *, fortran_order: bool) -> NDArray[Any]:
    size = math.prod(max(length, 1) for length in shape) * dtype.itemsize
    if size > _MOST_ARRAY_BYTES or len(shape) > _MOST_DIMENSIONS:
        raise InputError(f"the limits for an array are {_MOST_ARRAY_BYTES >> 30} GiB and {_MOST_DIMENSIONS} dimensions")
    return np.zeros(shape, dtype, order="F" if fortran_order else "C")


def _read_header(file: BinaryIO) -> tuple[bytes, bytes]:
    """All the bytes before the data, and the text among them."""
    magic, version = file.read(len(npy_format.MAGIC_PREFIX)), file.read(2)
    if magic.startswith(b"PK"):
        raise InputError("a zip archive, such as .npz or .pt; save each array to a .npy file with numpy.save")
    if magic != npy_format.MAGIC_PREFIX:
        raise InputError("not a .npy file; write it with numpy.save" if magic else "the file is empty")
    if version not in _LENGTH_SIZES:
        raise InputError("damaged header: the format version is none of 1.0, 2.0 and 3.0")
    length_field = file.read(_LENGTH_SIZES[version])
    length = int.from_bytes(length_field, "little")
    if length > _MOST_HEADER_BYTES:
        raise InputError(f"its header takes {length:,} bytes; the limit is {_MOST_HEADER_BYTES:,}")
    text = file.read(length)
    return magic + version + length_field + text, text


def _parse_header(text: bytes) -> tuple[np.dtype[Any], tuple[int, ...], bool]:
    try:
        with warnings.catch_warnings(action="ignore"):
            fields = ast.literal_eval(text.decode("latin-1"))
            description, shape, fortran_order = fields["descr"], fields["shape"], fields["fortran_order"]
            # NumPy saves float8_e5m2 under a name that it cannot load.
            dtype = np.dtype("V1") if description in ("<f1", "|f1") else npy_format.descr_to_dtype(description)
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError, OverflowError):
        raise InputError("damaged header: it does not give a type, an order and a shape") from None
    if dtype.hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded")
    has_shape = isinstance(shape, tuple) and all(type(length) is int and 0 <= length < 1 << 63 for length in shape)
    if not has_shape or len(shape) > _MOST_DIMENSIONS:
        raise InputError("damaged header: its shape is not valid")
    if not isinstance(fortran_order, bool) or not dtype.itemsize or dtype.subdtype:
        raise InputError("damaged header: its type or order is not valid")
    return dtype, shape, fortran_order
