"""The counter that kernels read as time. All launches of a process share it, as they do on a GPU.

Each wave counts its own instructions. A reading moves that count up to the latest reading of any wave, and the counter
up to it. So no reading is less than one before it, and a timeout is not used up by the work of other waves.
"""

from ctypes import addressof, c_uint64

from wavetank.engine.state import Launch

EPOCH = 1 << 40  # a wave whose count is lower has not read the counter yet

_counter = c_uint64(EPOCH)
ADDRESS = addressof(_counter)


def now() -> int:
    return _counter.value


def detach(launch: Launch, start: int) -> None:
    """Give a launch a counter of its own, so that it reads the same each time that it is run from there."""
    launch.own_clock, launch.clock = start, addressof(launch) + Launch.own_clock.offset


def catch_up_with(launch: Launch) -> None:
    if launch.own_clock > _counter.value:
        _counter.value = launch.own_clock
