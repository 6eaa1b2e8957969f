"""NumPy arrays, with the face that Triton expects of a tensor."""

import weakref
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from triton._utils import type_canonicalisation_dict

from wavetank.errors import InputError

Array = np.ndarray[Any, Any]

# The arrays that own the memory of tensors, by id. The garbage collector, which can list torch's, cannot list these.
wrapped_arrays: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class ElementType:
    """Triton reads the name from str()."""

    name: str
    itemsize: int
    is_floating_point: bool

    def __str__(self) -> str:
        return self.name


@cache  # Triton remembers types by their identity
def _element_type(dtype: np.dtype[Any]) -> ElementType:
    if dtype.name not in type_canonicalisation_dict or not dtype.itemsize:
        raise InputError(f"Triton has no type for {dtype}; view the array as unsigned integers")
    return ElementType(dtype.name, dtype.itemsize, "float" in dtype.name)


class Tensor:
    """An array in place, with those methods of a torch tensor that Triton and kernels' launchers call."""

    device = "cpu"

    def __init__(self, array: Array) -> None:
        if not isinstance(array, np.ndarray):
            raise InputError(f"tensor() takes a NumPy array, not {type(array).__name__}")
        self.array, self.dtype = array, _element_type(array.dtype)
        if any(stride % array.itemsize for stride in array.strides):
            raise InputError(f"the strides {array.strides} are not whole numbers of {array.itemsize}-byte elements")
        while isinstance(array.base, np.ndarray):
            array = array.base
        wrapped_arrays[id(array)] = array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def ndim(self) -> int:
        return self.array.ndim

    @property
    def data(self) -> "Tensor":
        return self

    def data_ptr(self) -> int:
        return self.array.ctypes.data

    def ptr_range(self) -> int:
        """Under 2 GiB, Triton reaches the array through unsigned 32-bit offsets, so none may be negative."""
        low, high = byte_bounds(self.array)
        return high - low if low == self.data_ptr() else 1 << 63

    def size(self, dim: int | None = None) -> int | tuple[int, ...]:
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: int | None = None) -> int | tuple[int, ...]:
        strides = tuple(stride // self.array.itemsize for stride in self.array.strides)
        return strides if dim is None else strides[dim]

    def dim(self) -> int:
        return self.array.ndim

    def numel(self) -> int:
        return self.array.size

    def element_size(self) -> int:
        return self.array.itemsize

    def is_contiguous(self) -> bool:
        return self.array.flags.c_contiguous

    def zero_(self) -> "Tensor":
        self.array[...] = 0
        return self

    def clone(self) -> "Tensor":
        return Tensor(self.array.copy(order="K"))

    def copy_(self, source: "Tensor") -> "Tensor":
        self.array[...] = source.array
        return self

    def __array__(self, dtype: np.dtype[Any] | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"wavetank.triton.tensor({self.array!r})"


def tensor(array: Array) -> Tensor:
    """Wrap a NumPy array, with no copy, so that a Triton kernel takes it as a pointer."""
    return Tensor(array)
