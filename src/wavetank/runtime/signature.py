"""The arguments that a kernel's caller gives, and their types."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from wavetank.binary import Argument, KernelInfo
from wavetank.binary.demangle import parameter_spellings
from wavetank.binary.parameter_types import Elements, ParameterType, type_spelled

# From a kernel's symbol to the types that its source or its debug information gives.
DeclaredTypes = Callable[[str], Sequence[ParameterType] | None]

_POINTER_KINDS = {"global_buffer": "pointer", "dynamic_shared_pointer": "LDS size"}


class Parameter(NamedTuple):
    argument: Argument
    type_name: str | None = None
    elements: Elements | None = None  # of the value, or of what it points to


def explicit_arguments(kernel: KernelInfo) -> list[Argument] | None:
    """None if the kernel has no metadata."""
    if kernel.arguments is None:
        return None
    return [argument for argument in kernel.arguments if not argument.kind.startswith("hidden_")]


def typed_parameters(kernel: KernelInfo, declared: DeclaredTypes | None = None) -> list[Parameter] | None:
    """`declared` is slow, and is asked only for what the metadata and the symbol leave open, such as a typedef."""
    arguments = explicit_arguments(kernel)
    if arguments is None:
        return None
    parameters = [Parameter(argument, argument.type_name) for argument in arguments]
    parameters = _with_types(parameters, [type_spelled(argument.type_name or "") for argument in arguments])
    parameters = _with_types(parameters, [type_spelled(each) for each in parameter_spellings(kernel.name) or ()])
    if declared and lacks_types(parameters):
        return _with_types(parameters, declared(kernel.name) or ())
    return parameters


def lacks_types(parameters: Sequence[Parameter]) -> bool:
    return any(each.elements is None and each.argument.kind in ("by_value", "global_buffer") for each in parameters)


def _with_types(parameters: list[Parameter], types: Sequence[ParameterType]) -> list[Parameter]:
    if len(types) != len(parameters):
        return parameters
    return [
        Parameter(old.argument, old.type_name or new.name or None, new.elements)
        if old.elements is None and new.is_pointer == (old.argument.kind in _POINTER_KINDS)
        else old
        for old, new in zip(parameters, types, strict=True)
    ]


def in_words(parameter: Parameter) -> str:
    argument = parameter.argument
    kind = _POINTER_KINDS.get(argument.kind) or parameter.type_name or f"{argument.size} bytes"
    return f"{argument.name}: {kind}" if argument.name else kind
