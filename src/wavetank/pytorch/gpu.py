"""Show torch an emulated GPU."""

import atexit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch

from wavetank.pytorch.hip_link import link_hip
from wavetank.pytorch.stream_races import Watcher, on_unchecked, watchers
from wavetank.pytorch.versions import adapting_torch
from wavetank.runtime.exec_reports import ExecReporter, Mailbox
from wavetank.runtime.options import DEFAULT_OPTIONS
from wavetank.target import Target, target_named

with adapting_torch():
    from wavetank.pytorch import builds, collectives, cuda_api, flydsl, helion, inductor, operators, ordering, state
    from wavetank.pytorch.accelerator import accelerator, immortal
    from wavetank.pytorch.generators import default_generator
    from wavetank.pytorch.patching import patch_when_imported, replace

_lasting_kernels = cache(operators.register_kernels)


@contextmanager
def shown_gpu(target: Target, *, is_permanent: bool = False) -> Iterator[None]:
    """Within the block, torch's device "cuda" is `target`, in every thread. Blocks nest."""
    with ExitStack() as stack:
        if is_another := state.shown[-1:] != [target]:
            stack.callback(_forget_the_device)
        if not state.shown:
            _install(stack, has_real_gpu=not is_permanent and torch.cuda.is_available())
        state.shown.append(target)
        stack.callback(state.shown.pop)
        if is_another:
            _forget_the_device()
            stack.enter_context(ordering.on_its_own())
        yield


@adapting_torch()
def _forget_the_device() -> None:
    inductor.forget_the_device()
    helion.forget_the_device()


def show_gpu_from_now_on(command: dict[str, Any]) -> None:
    """With the settings of `wavetank exec`. No driver is asked about a real GPU, as there is no going back to it."""
    reporter, options = ExecReporter(Mailbox(*command["mailbox"]), None), DEFAULT_OPTIONS.updated(**command["options"])
    watchers.insert(0, Watcher(options, {}, lambda run: reporter.findings(run.findings)))
    on_unchecked.append(reporter.unchecked)
    if options.profile and state.modelled_seconds() is None:  # Triton may never be imported
        state.modelled_seconds = lambda: 0.0
    link_hip(command)
    atexit.register(ordering.report_at_exit)
    block = shown_gpu(target_named(command["target"]), is_permanent=True)
    immortal(block).__enter__()  # or it would unwind as Python exits, among modules half gone


@adapting_torch()
def _install(stack: ExitStack, *, has_real_gpu: bool) -> None:
    if has_real_gpu:
        torch.cuda.init()  # torch's C++ side does this once only, and would spend that on our hooks
    stack.enter_context(accelerator(has_real_gpu=has_real_gpu))
    if has_real_gpu:
        for library in operators.register_kernels():
            stack.callback(library._destroy)
    else:
        _lasting_kernels()  # tensors may outlive the block
    for replacement in (*builds.replacements(cuda_api.NATIVE), *cuda_api.replacements()):
        replace(stack, *replacement)
    patch_when_imported(stack, {**inductor.PATCHES, **helion.PATCHES, **flydsl.PATCHES, **collectives.PATCHES})
    stack.callback(torch._C._set_cudnn_enabled, torch._C._get_cudnn_enabled())
    torch._C._set_cudnn_enabled(False)
    default_generator.manual_seed(torch.initial_seed())
