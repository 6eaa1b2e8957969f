"""Show torch an emulated GPU."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

from wavetank.pytorch import cuda_api, helion, inductor, operators, state
from wavetank.pytorch.accelerator import accelerator, for_ever
from wavetank.pytorch.generators import default_generator
from wavetank.pytorch.patching import ABSENT, patch_when_imported, replace
from wavetank.target import Target, target_named

_lasting_kernels = cache(operators.register_kernels)


@contextmanager
def shown_gpu(target: Target) -> Iterator[None]:
    """Within the block, torch's device "cuda" is `target`, in every thread. Blocks nest."""
    with ExitStack() as stack:
        if is_another := state.shown[-1:] != [target]:
            stack.callback(_forget_the_device)
        if not state.shown:
            _install(stack)
        state.shown.append(target)
        stack.callback(state.shown.pop)
        if is_another:
            _forget_the_device()
        yield


def _forget_the_device() -> None:
    inductor.forget_the_device()
    helion.forget_the_device()


def show_gpu_from_now_on(target: str) -> None:
    for_ever(block := shown_gpu(target_named(target)))  # or it would unwind as Python exits, among modules half gone
    block.__enter__()


def _install(stack: ExitStack) -> None:
    has_real_gpu = torch.cuda.is_available()
    stack.enter_context(accelerator())
    if has_real_gpu:
        for library in operators.register_kernels():
            stack.callback(library._destroy)
    else:
        _lasting_kernels()  # tensors may outlive the block
    native = [name for name in vars(torch._C) if name.startswith("_cuda_") and name[6].islower()]
    for name in set(native) - set(cuda_api.NATIVE):  # a CUDA build's would ask its driver
        replace(stack, torch._C, name, ABSENT)
    for replacement in cuda_api.replacements():
        replace(stack, *replacement)
    patch_when_imported(stack, {**inductor.PATCHES, **helion.PATCHES})
    stack.callback(torch._C._set_cudnn_enabled, torch._C._get_cudnn_enabled())
    torch._C._set_cudnn_enabled(False)
    default_generator.manual_seed(torch.initial_seed())
