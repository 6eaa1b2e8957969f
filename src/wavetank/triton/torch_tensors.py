"""Tensors on torch's device "cuda", for a program written for a GPU. They are CPU tensors whose storage has a mark.

The mark keeps the two devices apart as a GPU would: a move copies, and a program that picks its kernel or its
reference by `is_cuda` picks the same. Torch and wavetank themselves see only CPU tensors.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device

GPU = torch.device("cuda", 0)

_MARK = "wavetank_on_gpu"
_ANSWERS_ON_THE_GPU = {
    torch.Tensor.device.__get__: GPU,
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
    torch.Tensor.get_device: GPU.index,
}
_MOVES = (torch.Tensor.to, torch.Tensor.type_as, torch.as_tensor, torch.asarray)
_ONLY_NAME_A_DEVICE = (torch.device, torch._C._nn._parse_to)


def is_called_by_the_program() -> bool:
    """Is the caller's caller outside torch and wavetank?"""
    frame = sys._getframe(2)
    while frame.f_code.co_name == "__torch_function__" and frame.f_back:  # another mode, passing the call on
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").partition(".")[0] not in ("torch", "wavetank")


class _GpuTensors(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: object, arguments: tuple[Any, ...] = (), keywords: Mapping[str, Any] | None = None
    ) -> Any:
        keywords = dict(keywords or {})
        if function in _ANSWERS_ON_THE_GPU and _is_on_gpu(arguments[0]) and is_called_by_the_program():
            return _ANSWERS_ON_THE_GPU[function]
        if function in _ONLY_NAME_A_DEVICE:
            return function(*arguments, **keywords)
        if function is torch.Tensor.pin_memory:
            return arguments[0]
        if function in (torch.Tensor.cuda, torch.Tensor.cpu):
            keywords["device"] = GPU if function is torch.Tensor.cuda else "cpu"
            function, arguments = torch.Tensor.to, arguments[:1]
        keywords.pop("pin_memory", None)
        to_gpu, arguments = _redirect(function, arguments, keywords)
        result = function(*arguments, **keywords)
        inputs = list(_tensors([*arguments, *keywords.values()]))
        if to_gpu is None:
            to_gpu = any(map(_is_on_gpu, inputs))
        elif function in _MOVES and arguments and to_gpu != _is_on_gpu(arguments[0]):
            result = result.clone()
        if to_gpu:
            _mark([result], but=inputs)
        return result


def _redirect(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[bool | None, Any]:
    """Put the CPU where the call names the GPU. Returns whether the result is for the GPU, if the call says."""
    device = keywords.get("device")
    if device is None and function in default_device._device_constructors():
        device = default_device.CURRENT_DEVICE
    if device is not None:
        if _names_gpu(device):
            keywords["device"] = "cpu"
        return _names_gpu(device), arguments
    if function in (torch.Tensor.to, torch.Tensor.type_as) and len(arguments) > 1:
        if isinstance(arguments[1], torch.Tensor):
            return _is_on_gpu(arguments[1]), arguments
        if _names_gpu(arguments[1]):
            return True, (arguments[0], "cpu", *arguments[2:])
        if isinstance(arguments[1], str | torch.device):
            return False, arguments
    return None, arguments


def _names_gpu(device: object) -> bool:
    return type(device) is int or (isinstance(device, str | torch.device) and torch.device(device).type == GPU.type)


def _tensors(values: Iterable[object]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _storage(value: object) -> Any:
    with torch._C.DisableTorchFunction():
        is_dense = isinstance(value, torch.Tensor) and value.is_cpu and torch._C._has_storage(value)
        return torch.Tensor.untyped_storage(value) if is_dense else None


def _is_on_gpu(value: object) -> bool:
    return hasattr(_storage(value), _MARK)


def _mark(results: Iterable[object], but: Iterable[object] = ()) -> None:
    """A view of an input, or an input changed in place, stays where it is."""
    staying = [_storage(each) for each in but]
    for storage in map(_storage, _tensors(results)):
        if storage is not None and not any(storage is each for each in staying):
            setattr(storage, _MARK, True)


@contextmanager
def gpu_tensors() -> Iterator[None]:
    """In this thread, and in the backward methods of autograd functions, where torch sets modes aside."""
    apply: Callable[..., object] = BackwardCFunction.apply

    def apply_on_gpu(context: object, *gradients: object) -> object:
        _mark(gradients)
        with _GpuTensors():
            return apply(context, *gradients)

    BackwardCFunction.apply = apply_on_gpu
    try:
        with _GpuTensors():
            yield
    finally:
        BackwardCFunction.apply = apply
