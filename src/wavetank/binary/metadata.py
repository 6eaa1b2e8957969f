"""The MessagePack note that describes each kernel's arguments and resources."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import msgpack

from wavetank.binary.elf import Elf
from wavetank.errors import InputError
from wavetank.support import limits

_NT_AMDGPU_METADATA = 32
MAX_WORKGROUP_SIZE = 1024
_MAX_CLUSTER_SIZE = 16
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Argument:
    """One entry of a kernel's argument block. What the compiler did not record is None."""

    name: str | None
    offset: int
    size: int
    kind: str  # the metadata's value_kind: global_buffer, by_value, hidden_block_count_x, ...
    type_name: str | None = None
    pointee_align: int | None = None


@dataclass(frozen=True, kw_only=True)
class KernelMetadata:
    """The defaults are for a kernel that has a descriptor but no metadata."""

    name: str
    kernarg_size: int
    vgpr_count: int
    uses_dynamic_stack: bool = False
    arguments: tuple[Argument, ...] | None = None
    max_workgroup_size: int = MAX_WORKGROUP_SIZE
    required_workgroup_size: tuple[int, int, int] | None = None
    cluster_dims: tuple[int, int, int] | None = None  # workgroups in a cluster, if the kernel fixes that
    agpr_count: int = 0
    sgpr_count: int = 0
    vgpr_spills: int = 0
    sgpr_spills: int = 0
    uniform_workgroups: bool = False  # its code assumes that the grid is a multiple of the block


def read_metadata(elf: Elf) -> Iterator[tuple[str, KernelMetadata]]:
    """Each with its descriptor's symbol."""
    # Linking several objects leaves one note for each.
    for note in elf.notes(b"AMDGPU", _NT_AMDGPU_METADATA):
        limits.check_size("the metadata", len(note), limits.METADATA_BYTES)
        try:
            # Tensile copies its own settings in, and YAML turns some of their keys into numbers.
            document = msgpack.unpackb(note, use_list=False, strict_map_key=False)
        except (ValueError, TypeError, msgpack.UnpackException) as error:
            raise InputError(f"damaged metadata: it is not valid MessagePack ({type(error).__name__})") from None
        for entry in _optional(_as_map(document), "amdhsa.kernels", tuple) or ():
            yield _kernel(_as_map(entry))


def _kernel(entry: dict[str, Any]) -> tuple[str, KernelMetadata]:
    name = _required(entry, ".name", str)
    try:
        kernarg_size = _count(entry, ".kernarg_segment_size", limits.KERNARG_BYTES)
        arguments = tuple(_argument(_as_map(item)) for item in _optional(entry, ".args", tuple) or ())
        _check_layout(arguments, kernarg_size)
        return _required(entry, ".symbol", str), KernelMetadata(
            name=name,
            arguments=arguments,
            kernarg_size=kernarg_size,
            max_workgroup_size=_count(entry, ".max_flat_workgroup_size", MAX_WORKGROUP_SIZE) or MAX_WORKGROUP_SIZE,
            required_workgroup_size=_sizes(entry, ".reqd_workgroup_size", MAX_WORKGROUP_SIZE),
            cluster_dims=_sizes(entry, ".cluster_dims", _MAX_CLUSTER_SIZE),
            vgpr_count=_count(entry, ".vgpr_count"),
            agpr_count=_count(entry, ".agpr_count"),
            sgpr_count=_count(entry, ".sgpr_count"),
            vgpr_spills=_count(entry, ".vgpr_spill_count"),
            sgpr_spills=_count(entry, ".sgpr_spill_count"),
            uses_dynamic_stack=bool(_optional(entry, ".uses_dynamic_stack", bool)),
            uniform_workgroups=bool(entry.get(".uniform_work_group_size")),
        )
    except InputError as error:
        raise InputError(f"kernel {name}: {error}") from None


def _argument(entry: dict[str, Any]) -> Argument:
    try:
        return _shared_argument(*entry, *entry.values())
    except TypeError:  # a value that cannot be hashed
        raise InputError("damaged metadata: an argument's field holds a map") from None


@lru_cache(maxsize=4096, typed=True)
def _shared_argument(*keys_then_values: Any) -> Argument:
    """A library's thousands of kernels repeat a few hundred arguments, so each is checked and kept once."""
    count = len(keys_then_values) // 2
    entry = dict(zip(keys_then_values[:count], keys_then_values[count:], strict=True))
    alignment = _optional(entry, ".pointee_align", int)
    if alignment is not None and (not 0 < alignment <= 1 << 32 or alignment.bit_count() != 1):
        raise InputError(f"damaged metadata: .pointee_align is {alignment}, not a power of two")
    return Argument(
        name=_optional(entry, ".name", str),
        offset=_required(entry, ".offset", int),
        size=_required(entry, ".size", int),
        kind=_required(entry, ".value_kind", str),
        type_name=_optional(entry, ".type_name", str),
        pointee_align=alignment,
    )


def _check_layout(arguments: tuple[Argument, ...], kernarg_size: int) -> None:
    used = 0
    for offset, size, kind in sorted((argument.offset, argument.size, argument.kind) for argument in arguments):
        if offset < 0 or size < 0 or offset + size > kernarg_size:
            problem = f"lies outside the {kernarg_size} bytes of .kernarg_segment_size"
        elif offset < used:
            problem = "overlaps the one before it"
        elif kind in ("global_buffer", "dynamic_shared_pointer") and size not in (4, 8):
            problem = "is a pointer, which takes 4 or 8"
        elif kind.startswith("hidden_") and kind != "hidden_none" and size not in (2, 4, 8):
            problem = f"is a {kind}, which takes 2, 4 or 8"
        else:
            used = offset + size
            continue
        raise InputError(f"damaged metadata: the argument of {size} bytes at offset {offset} {problem}")


def _sizes(entry: dict[str, Any], key: str, limit: int) -> tuple[int, int, int] | None:
    sizes = _optional(entry, key, tuple)
    if sizes is None or sizes == (0, 0, 0):
        return None
    if len(sizes) != 3 or not all(type(size) is int and 0 < size <= limit for size in sizes):
        raise InputError(f"damaged metadata: {key} is not three sizes from 1 to {limit}")
    return sizes[0], sizes[1], sizes[2]


def _as_map(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"damaged metadata: found {type(value).__name__} in place of a map")
    return value


def _optional(entry: dict[str, Any], key: str, kind: type[_T]) -> _T | None:
    return _required(entry, key, kind) if key in entry else None


def _required(entry: dict[str, Any], key: str, kind: type[_T]) -> _T:
    value = entry.get(key)
    if type(value) is not kind:
        problem = f"holds {type(value).__name__} in place of {kind.__name__}" if key in entry else "is missing"
        raise InputError(f"damaged metadata: {key} {problem}")
    return value


def _count(entry: dict[str, Any], key: str, limit: int = 0xFFFFFFFF) -> int:
    value = _optional(entry, key, int) or 0
    if not 0 <= value <= limit:
        raise InputError(f"damaged metadata: {key} is {value:,}, outside 0 to {limit:,}")
    return value
