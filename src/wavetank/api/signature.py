"""The arguments that a kernel's caller gives."""

from dataclasses import replace

from wavetank.api.mangling import parameter_types
from wavetank.binary import Argument, KernelInfo

_POINTER_KINDS = {"global_buffer": "pointer", "dynamic_shared_pointer": "LDS size"}


def explicit_arguments(kernel: KernelInfo) -> list[Argument] | None:
    """None if the kernel has no metadata."""
    if kernel.arguments is None:
        return None
    arguments = [argument for argument in kernel.arguments if not argument.kind.startswith("hidden_")]
    types = parameter_types(kernel.name)
    if types is None or len(types) != len(arguments):
        return arguments
    return [
        replace(argument, type_name=name) if name and not argument.type_name else argument
        for argument, name in zip(arguments, types, strict=True)
    ]


def in_words(argument: Argument) -> str:
    kind = _POINTER_KINDS.get(argument.kind) or argument.type_name or f"{argument.size} bytes"
    return f"{argument.name}: {kind}" if argument.name else kind
