"""Which GPU torch is shown, and where its work goes."""

import threading
import time
from collections.abc import Callable

from wavetank.errors import UnsupportedError
from wavetank.target import Target

# Persistent kernels start a workgroup or a few for each CU. A real GPU's hundreds would only be slower here,
# but a profile models the real GPU.
_COMPUTE_UNITS = 16
Work = Callable[[], object]


class NotProvidedError(UnsupportedError, NotImplementedError):
    def __init__(self, what: str) -> None:
        super().__init__(f"wavetank's GPU does not provide {what}")


class MissingAttributeError(UnsupportedError, AttributeError):
    """So that torch can still ask whether it has one."""

    def __init__(self, what: str) -> None:
        super().__init__(f"wavetank's GPU does not provide {what}")


class _ThisThread(threading.local):
    stream = 0


shown: list[Target] = []  # the innermost block's is last
this_thread = _ThisThread()
captures: dict[int, list[Work]] = {}  # by stream
modelled_seconds: Callable[[], float | None] = lambda: None  # noqa: E731  # a front end that profiles replaces this
runs_every_config: Callable[[], bool] = lambda: False  # noqa: E731  # or autotuning takes the first that fits


def compute_units(target: Target) -> int:
    return _COMPUTE_UNITS if modelled_seconds() is None else target.product.compute_units


def now() -> float:
    """The host's time, or in a profile the modelled time."""
    return time.perf_counter() if (seconds := modelled_seconds()) is None else seconds


def capture(stream: int | None = None) -> list[Work] | None:
    """The graph that takes a stream's work, if it is being captured."""
    return captures.get(this_thread.stream if stream is None else stream)


def refuse_in_capture(what: str) -> None:
    if capture() is not None:
        raise RuntimeError(f"HIP error: {what} is not permitted while a stream is capturing, as on a GPU (wavetank)")
