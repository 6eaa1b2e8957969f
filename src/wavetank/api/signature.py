"""The arguments that a kernel's caller gives."""

from wavetank.binary import Argument, KernelInfo

_POINTER_KINDS = {"global_buffer": "pointer", "dynamic_shared_pointer": "LDS size"}


def explicit_arguments(kernel: KernelInfo) -> list[Argument] | None:
    """None if the kernel has no metadata."""
    if kernel.arguments is None:
        return None
    return [argument for argument in kernel.arguments if not argument.kind.startswith("hidden_")]


def in_words(argument: Argument) -> str:
    kind = _POINTER_KINDS.get(argument.kind) or argument.type_name or f"{argument.size} bytes"
    return f"{argument.name}: {kind}" if argument.name else kind
