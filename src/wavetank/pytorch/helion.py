"""Helion, which compiles to Triton. Its autotuner would time hundreds of configs for each kernel."""

import gc
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from wavetank.pytorch import state
from wavetank.pytorch.patching import Patches, Replacement, clear_caches

_KERNELS, _SETTINGS = "helion.runtime.kernel", "helion.runtime.settings"


def _autotuner(module: Any) -> Iterator[Replacement]:
    def choose(bound: Any, arguments: Sequence[object], **_: object) -> Any:
        """The first that fits of the kernel's own configs, or Helion's default if it lists none."""
        configs = bound.kernel.configs or [bound.config_spec.default_config()]
        fitting = (each for each in configs if len(configs) == 1 or _fits(bound, each, arguments))
        config = next(iter(list(fitting) if state.runs_every_config() else fitting), configs[0])
        bound.set_config(config)
        return config

    yield module.BoundKernel, "autotune", choose


def _fits(bound: Any, config: Any, arguments: Sequence[object]) -> bool:
    """Only a launch tells, so one is made on copies."""
    from triton.runtime.errors import OutOfResources

    try:
        bound.compile_config(config)(*tree_map_only(torch.Tensor, _copy, arguments))
    except OutOfResources:
        return False
    return True


def _copy(tensor: Any) -> Any:
    """With the same strides and alignment, which the kernel was compiled for."""
    whole = tensor.detach().as_strided([tensor.untyped_storage().nbytes() // tensor.element_size()], [1], 0)
    return whole.clone().as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _settings(module: Any) -> Iterator[Replacement]:
    """The default precision of a dot is that of the GPU on which the kernel was defined, and only gfx942 has TF32."""
    initialise = module.Settings.__init__

    def note_default(self: Any, **settings: object) -> None:
        initialise(self, **settings)
        self.wavetank_default_precision = "dot_precision" not in settings

    yield module.Settings, "__init__", note_default


PATCHES: Patches = {_KERNELS: _autotuner, _SETTINGS: _settings}


def forget_the_device() -> None:
    if module := sys.modules.get(_KERNELS):
        clear_caches("helion._compat", "helion._hardware")
        for each in gc.get_referrers(module.Kernel):  # Helion keeps no list of them
            if type(each) is module.Kernel:
                each.reset()
                settings = each.settings  # if made with no GPU shown, they have Helion's default for none
                if vars(settings).setdefault("wavetank_default_precision", settings.dot_precision == "tf32"):
                    settings.dot_precision = sys.modules[_SETTINGS]._get_dot_precision()
