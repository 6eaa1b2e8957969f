"""A C++ header that launches a generated kernel through HIP, written from the kernel's description."""

from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from wavetank.codegen.contraction import TensorSpec
from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.elements import E8M0, LARGEST_SIZE, SCALE_BLOCK
from wavetank.codegen.gemm.grouped import MOST_GROUPS
from wavetank.codegen.gemm.scales import stride_names
from wavetank.codegen.solution.resolve import Solution

if TYPE_CHECKING:
    from jinja2 import Template

_TYPES = {"u64": "std::uint64_t", "u32": "std::uint32_t", "i32": "std::int32_t", "f64": "double", "f32": "float"}
_SCRATCH = ("workspace", "synchronizer")
_DEFAULTS = {"alpha": "1", "clamp_high": "INFINITY"}


class _Field(NamedTuple):
    name: str
    type: str
    default: str
    meaning: str
    packed: str | None  # the value that stands in for `packed`


def header_of(solution: Solution, description: Mapping[str, Any], resident: int, written: str) -> str:
    """`resident` workgroups fill the GPU, and `written` is the name of the result."""
    chosen = {name: value for name, value in description["dispatches"][0].items() if name == "group_count"}
    planned = {name for each in description["dispatches"] for name in each} - chosen.keys()
    is_gemm, is_grouped = not isinstance(solution.problem, Conv), "group_arguments" in description
    tensors = solution.gemm.tensors if is_gemm else {}
    packed = {name: value for each in tensors.values() for name, value in _packed_strides(each)}
    defaults = _DEFAULTS | dict.fromkeys(packed, "packed") | (chosen if is_grouped else description["sizes"])

    def fields(arguments: list[dict[str, Any]]) -> Iterator[_Field]:
        for name, kind, meaning in ((each["name"], each["type"], each["meaning"]) for each in arguments):
            pointer = "void *" if name in (written, *_SCRATCH) else "const void *"
            default = "nullptr" if kind == "pointer" else str(defaults.get(name, 0))
            yield _Field(name, _TYPES[kind] + " " if kind in _TYPES else pointer, default, meaning, packed.get(name))

    own = [each for each in description["arguments"] if each["name"] not in planned]
    scratch = [each["name"] for each in own if each["name"] in _SCRATCH]
    return _template().render(
        description,
        # Kernels of one name can differ in their sizes and their target, and the linker must not merge those.
        identity=sha256(repr(description).encode()).hexdigest()[:16],
        is_k_even=is_gemm and max(tensors[name].element.packed for name in "ab") > 1,
        fields=list(fields(own)),
        record=list(fields(description.get("group_arguments", []))),
        planned=[each["name"] for each in description["arguments"] if each["name"] in planned],
        addresses=[f"&{'a.' * (each in own)}{each['name']}" for each in description["arguments"]],
        scratch=scratch,
        unneeded=[name for name in _SCRATCH if name not in scratch],
        required=[name for name in tensors if name != "c" and tensors[name].block != (0, 0)],
        has_sizes=is_gemm and not is_grouped,
        most_groups=MOST_GROUPS,
        split=solution.split,
        resident=resident,
        slot_bytes=solution.tiling.size[0] * solution.tiling.size[1] * solution.gemm.accumulator.size,
        largest=LARGEST_SIZE,
    )


def _packed_strides(tensor: TensorSpec) -> Iterator[tuple[str, str]]:
    """C++ for each stride of a tensor that has no gaps. Vectors and scalars have none: batches share them."""
    if tensor.is_vector or tensor.block == (0, 0):
        return
    sizes = {"a": "mk", "b": "kn"}.get(tensor.name.removeprefix("scale_"), "mn")
    along_k = SCALE_BLOCK if tensor.element is E8M0 else tensor.element.packed
    block = tensor.block or [along_k if each == "k" else 1 for each in sizes]
    extents = [
        "1" if not length else f"a.{size}" if length == 1 else f"ceil_div(a.{size}, {length})"
        for size, length in zip(sizes, block, strict=True)
    ]
    inner, outer = extents[tensor.contiguous_axis], extents[1 - tensor.contiguous_axis]
    if not tensor.block:
        yield f"ld_{tensor.name}", inner
        inner = f"a.ld_{tensor.name}"
    for axis, name in stride_names(tensor).items():
        yield name, "1" if axis == tensor.contiguous_axis else inner
    yield f"stride_{tensor.name}", f"std::uint64_t({inner}) * {outer}"


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("wavetank.codegen", "")
    settings = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}
    return Environment(loader=loader, undefined=StrictUndefined, **settings).get_template("header.hpp.jinja")  # type: ignore[arg-type]
