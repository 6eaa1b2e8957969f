"""torch.cuda and torch.version, as a program finds them on a machine with one AMD GPU."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from wavetank.target import Target
from wavetank.triton import device
from wavetank.triton.torch_tensors import GPU, gpu_tensors, is_called_by_the_program


class _Stream:
    """Work is done in the order of the calls, which every order of streams allows."""

    cuda_stream = 0

    def __init__(self, *_: object, **__: object) -> None:
        pass

    synchronize = wait_stream = wait_event = __init__

    def record_event(self, event: device.Event | None = None) -> device.Event:
        event = event or device.Event()
        event.record()
        return event


def _cuda_names(target: Target) -> dict[str, object]:
    facts = device.device_properties(target)
    properties = SimpleNamespace(
        name=f"wavetank {target.name}",
        gcnArchName=target.name,
        major=target.version[0],
        minor=target.version[1],
        multi_processor_count=facts["multiprocessor_count"],
        max_threads_per_multi_processor=facts["max_threads_per_sm"],
        shared_memory_per_block=facts["max_shared_mem"],
        warp_size=facts["warpSize"],
        total_memory=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
    )
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": GPU.index,
        "get_device_name": properties.name,
        "get_device_capability": target.version,
        "get_device_properties": properties,
        **dict.fromkeys(("current_stream", "default_stream"), _Stream()),
        **dict.fromkeys(("device", "device_of", "stream"), nullcontext()),
        **dict.fromkeys(("init", "set_device", "synchronize")),
    }
    functions = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    return {**functions, "Event": device.Event, "Stream": _Stream}


@contextmanager
def _showing_the_program(module: ModuleType, names: Mapping[str, object]) -> Iterator[None]:
    """Torch itself must go on seeing that there is no GPU, or it would call into one."""

    class Facade(ModuleType):
        def __getattribute__(self, name: str) -> Any:
            return names[name] if name in names and is_called_by_the_program() else super().__getattribute__(name)

    previous, module.__class__ = module.__class__, Facade
    try:
        yield
    finally:
        module.__class__ = previous


def _has_gpu_shim() -> bool:
    return type(torch.cuda).__module__ == __name__


def active_device() -> Any:
    return GPU if _has_gpu_shim() else torch.device("cpu")


@contextmanager
def gpu_shim(target: Target) -> Iterator[None]:
    """Within the block, the program's device "cuda" is `target`."""
    with (
        nullcontext() if _has_gpu_shim() else gpu_tensors(),
        _showing_the_program(torch.cuda, _cuda_names(target)),
        _showing_the_program(torch.version, {"hip": "7.0.0", "cuda": None}),
    ):
        yield
