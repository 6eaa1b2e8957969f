"""From the arguments of a Triton call to those of the machine code."""

from collections.abc import Iterator, Sequence
from operator import index
from typing import Any

import numpy as np

from wavetank.errors import InputError
from wavetank.triton.descriptors import encode_descriptor
from wavetank.triton.memory import LaunchMemory
from wavetank.triton.versions import descriptor_flags

Kind = str | tuple["Kind", ...]  # Triton's name for a type, such as "*fp16" or "i32"

_FLOATS = {"fp16": "<f2", "fp32": "<f4", "f32": "<f4", "fp64": "<f8"}


class Flattener:
    """Opens tuples and tensor descriptors, and leaves out what was fixed at compile time."""

    def __init__(self, metadata: Any, memory: LaunchMemory) -> None:
        self._memory, self._waves = memory, metadata.num_warps
        # There are layouts only on targets that have tensor-load instructions.
        self._layouts = iter(getattr(metadata, "tensordesc_meta", None) or ())

    def flatten(self, name: str, kind: Kind, value: Any) -> Iterator[object]:
        if isinstance(kind, tuple):
            if not isinstance(value, Sequence) or len(value) != len(kind):
                raise InputError(f"{name} takes a tuple of {len(kind)} values")
            for number, (inner_kind, inner) in enumerate(zip(kind, value, strict=True)):
                yield from self.flatten(f"{name}[{number}]", inner_kind, inner)
        elif kind.startswith("*"):
            yield self._memory.pointer(value, name)
        elif kind.startswith("tensordesc"):
            yield from self._descriptor(name, value)
        elif kind != "constexpr":
            try:
                yield self._number(kind, value)
            except (TypeError, ValueError):
                raise InputError(f"{name} is of the type {kind}, but got {type(value).__name__}") from None

    def _number(self, kind: str, value: Any) -> object:
        with np.errstate(over="ignore"):
            if kind == "bf16":  # Triton's own launcher cuts the low bits off, without rounding
                return np.float32(float(value)).tobytes()[2:]
            if kind in _FLOATS:
                return np.array(float(value), _FLOATS[kind]).tobytes()
        if kind.endswith("64"):
            self._memory.note_integer(index(value))
        return index(value)

    def _descriptor(self, name: str, descriptor: Any) -> list[object]:
        if not hasattr(descriptor, "block_shape"):
            raise InputError(f"{name} takes a tensor descriptor, not {type(descriptor).__name__}")
        address, geometry = self._memory.pointer(descriptor.base, name), [*descriptor.shape, *descriptor.strides]
        layout = next(self._layouts, None)
        if layout is None:
            return [address, *geometry, *descriptor_flags(descriptor), *geometry]
        return [encode_descriptor(name, address, descriptor.shape, descriptor.strides, layout, self._waves), *geometry]
