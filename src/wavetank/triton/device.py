"""The emulated device, as programs that size their grids and time their kernels see it."""

import time

from wavetank.target import Target
from wavetank.triton.launcher import current_emulation

# Persistent kernels start a workgroup or a few for each CU. A real GPU's hundreds would only be slower here,
# but a profile models the real GPU.
COMPUTE_UNITS = 16


def device_number(target: Target) -> int:
    """Triton keeps compiled kernels by device, so each target is a device of its own, and none is a real GPU's."""
    return 1000 + target.elf_machine


def device_properties(target: Target) -> dict[str, object]:
    wave_size, emulation = target.wave_sizes[0], current_emulation()
    return {
        "arch": target.name,
        "warpSize": wave_size,
        "multiprocessor_count": target.product.units if emulation and emulation.options.profile else COMPUTE_UNITS,
        "max_shared_mem": target.lds_per_workgroup,
        "max_num_regs": target.simds_per_unit * target.vgprs_per_simd * wave_size,
        "max_threads_per_sm": target.simds_per_unit * target.waves_per_simd * wave_size,
        "cooperativeLaunch": 1,
    }


class Event:
    """Launches finish before they return, so an event is just the host's time, or in a profile the modelled time."""

    def __init__(self, *_: object, **__: object) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        emulation = current_emulation()
        self._seconds = emulation.modelled_seconds if emulation and emulation.options.profile else time.perf_counter()

    def wait(self, stream: object = None) -> None:
        pass

    synchronize = wait

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: "Event") -> float:
        return 1e3 * (end._seconds - self._seconds)


def synchronize(device: object = None) -> None:
    """Nothing is ever in flight."""
