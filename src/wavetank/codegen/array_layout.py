"""What a generated kernel needs to know of an array."""

from dataclasses import dataclass
from typing import Any

from wavetank.codegen.elements import E8M0, ELEMENTS, FP4, Element
from wavetank.errors import InputError

_BY_DTYPE = {each.dtype: each for each in (*ELEMENTS.values(), E8M0)}
_PACKED_BYTES = ("uint8", "float4_e2m1fn_x2")
_LARGEST_STRIDE = (1 << 32) - 1


@dataclass(frozen=True)
class ArrayLayout:
    """Strides count elements."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def of(array: Any, name: str) -> "ArrayLayout":
        import numpy as np

        if hasattr(array, "untyped_storage"):
            return ArrayLayout(name, str(array.dtype).removeprefix("torch."), tuple(array.shape), tuple(array.stride()))
        if not isinstance(array, np.ndarray):
            raise InputError(f"{name} must be a NumPy array or a CPU tensor, not {type(array).__name__}")
        size = max(array.itemsize, 1)
        if any(stride % size for stride in array.strides):
            raise InputError(f"{name} has the strides {array.strides}, which are not whole elements of {size} bytes")
        return ArrayLayout(name, array.dtype.name, array.shape, tuple(stride // size for stride in array.strides))

    def element(self, bytes_are: Element | None = None) -> Element:
        """`bytes_are` is what plain bytes stand for here."""
        if bytes_are and self.dtype in _PACKED_BYTES:
            return bytes_are
        if self.dtype not in _BY_DTYPE:
            names = ", ".join(each.dtype for each in ELEMENTS.values())
            raise InputError(f"{self.name} has the type {self.dtype}; a kernel can be generated for {names}")
        return _BY_DTYPE[self.dtype]

    def has_strides(self, strides: tuple[int, ...]) -> bool:
        """Wherever they matter."""
        return all(
            size == 1 or own == other for size, own, other in zip(self.shape, self.strides, strides, strict=True)
        )

    @property
    def is_unpacked(self) -> bool:
        """ml_dtypes gives each fp4 value a byte."""
        return self.dtype == FP4.dtype

    @property
    def matrix(self) -> tuple[int, int]:
        if len(self.shape) not in (2, 3):
            raise InputError(f"{self.name} has the shape {self.shape}; it must be a matrix, or a batch of them")
        return self.shape[-2], self.shape[-1]

    @property
    def batches(self) -> int:
        return self.shape[0] if len(self.shape) == 3 else 1

    @property
    def batch_stride(self) -> int:
        if self.batches > 1 and self.strides[0] < 0:
            raise InputError(f"{self.name} has the strides {self.strides}; copy it, since they cannot be negative")
        return self.strides[0] if self.batches > 1 else 0

    def leading(self, contiguous: int) -> int | None:
        """The leading dimension, if the matrix is contiguous along that axis."""
        length, count = self.matrix[contiguous], self.matrix[1 - contiguous]
        step, stride = self.strides[contiguous - 2], self.strides[-1 - contiguous]
        if 0 in self.shape:
            return max(length, 1)
        if (length > 1 and step != 1) or (count > 1 and stride < length):
            return None
        if count > 1 and stride > _LARGEST_STRIDE:
            raise InputError(f"{self.name} has a leading dimension of {stride:,}; the limit is {_LARGEST_STRIDE:,}")
        return stride if count > 1 else length

    def contiguous_axis(self) -> int:
        """0 for column-major and 1 for row-major. Where both fit, as for one row, the strides still say which."""
        is_by_column = len(self.strides) > 1 and abs(self.strides[-2]) < abs(self.strides[-1])
        for axis in (0, 1) if is_by_column else (1, 0):
            if self.leading(axis) is not None:
                return axis
        raise InputError(
            f"{self.name} has the shape {self.shape} and the strides {self.strides}, in elements; "
            "its rows or its columns must be contiguous, in rising order, and must not overlap"
        )
