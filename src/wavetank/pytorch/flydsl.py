"""FlyDSL launches through HIP. It asks ROCm's tools which GPU there is, and only once, but here that can change."""

from collections.abc import Iterator
from typing import Any

from wavetank.pytorch import state
from wavetank.pytorch.patching import Patches, Replacement


def _device(module: Any) -> Iterator[Replacement]:
    yield module, "_arch_from_hardware", lambda: state.shown[-1].name
    yield module, "get_rocm_device_count", lambda: 1


PATCHES: Patches = {"flydsl.runtime.device": _device}
