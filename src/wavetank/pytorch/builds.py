"""The parts of a CUDA or ROCm build's Python side that would turn to its driver, or promise its libraries."""

from collections.abc import Callable, Container, Iterator
from typing import Any, NoReturn

import torch

from wavetank.pytorch.patching import ABSENT, Replacement
from wavetank.pytorch.state import NotProvidedError

_FUSED_ATTENTION = ("_can_use_flash_attention", "_can_use_mem_efficient_attention", "_can_use_cudnn_attention")
_new_profile = torch.autograd.profiler.profile.__init__


class _Markers:
    """Ranges and marks for a profiler, of which none is listening."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        return lambda *_: 0


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise NotProvidedError(what)

    return refuse


def _profile_of_the_cpu(profile: Any, *arguments: object, **keywords: object) -> None:
    _new_profile(profile, *arguments, **keywords)
    if getattr(profile, "use_device", None) == "cuda":
        raise NotProvidedError("device activity for torch's profiler; use wavetank exec --profile")


def replacements(provided: Container[str]) -> Iterator[Replacement]:
    """`provided` has the names in torch._C that get stand-ins."""
    native = [name for name in vars(torch._C) if name.startswith("_cuda_") and name[6].islower()]
    yield from ((torch._C, name, ABSENT) for name in native if name not in provided)
    for name in (*_FUSED_ATTENTION, "_is_flash_attention_available"):
        yield torch._C, name, lambda *_: False
    yield from [(torch._C, "_has_cudnn", False), (torch.backends.cudnn.m, "_init", lambda: False)]
    yield torch.autograd, "_supported_activities", lambda: {torch.autograd.ProfilerActivity.CPU}
    yield torch.autograd.profiler.profile, "__init__", _profile_of_the_cpu
    yield torch.accelerator, "get_device_capability", _refusal("torch.accelerator.get_device_capability")
    yield torch.cuda.nvtx, "_nvtx", _Markers()
    yield torch.cuda.MemPool, "__new__", _refusal("torch.cuda.MemPool")
    yield torch.UntypedStorage, "_share_cuda_", _refusal("tensors that are shared between processes")
