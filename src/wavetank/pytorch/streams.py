"""Streams and events. Work is done in the order of the calls, which every order of streams allows."""

from itertools import count
from typing import Any

import torch

from wavetank.pytorch import state

_CUDA = 1  # c10::DeviceType
_numbers = count(1)


def description(number: int) -> tuple[int, int, int]:
    """As torch's C++ side names a stream: its id, its device's index and its device's type."""
    return number, 0, _CUDA


class Stream(torch.Stream):  # type: ignore[misc]
    def __new__(cls, device: object = None, priority: int = 0, *, stream_id: int | None = None, **_: object) -> Any:
        number = next(_numbers) if stream_id is None else stream_id
        stream = super().__new__(cls, stream_id=number, device_index=0, device_type=_CUDA)
        stream.priority = priority
        return stream

    def __init__(self, *_: object, **__: object) -> None:
        self._outer: list[int] = []

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1

    def __enter__(self) -> "Stream":
        self._outer.append(state.this_thread.stream)
        state.this_thread.stream = self.stream_id
        return self

    def __exit__(self, *_: object) -> None:
        state.this_thread.stream = self._outer.pop()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        if state.capture(self.stream_id) is not None:
            state.refuse_in_capture("waiting for a stream")

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        event.wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(stream.record_event())


class Event(torch.Event):  # type: ignore[misc]
    def __new__(cls, *_: object, **__: object) -> Any:
        return super().__new__(cls, "cuda")

    def __init__(self, enable_timing: bool = False, *_: object, **__: object) -> None:
        self._is_timed = enable_timing
        self._seconds: float | None = None
        self._capture: list[state.Work] | None = None

    def record(self, stream: Stream | None = None) -> None:
        self._seconds, self._capture = state.now(), state.capture(stream.stream_id if stream else None)

    def wait(self, stream: Stream | None = None) -> None:
        """A stream that waits for a captured one joins its capture."""
        if any(each is self._capture for each in state.captures.values()) and self._capture is not None:
            state.captures[stream.stream_id if stream else state.this_thread.stream] = self._capture

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        state.refuse_in_capture("waiting for an event")

    def elapsed_time(self, end: "Event") -> float:
        if not (self._is_timed and end._is_timed):
            raise ValueError("both events need enable_timing=True to give an elapsed time")
        if self._seconds is None or end._seconds is None:
            raise ValueError("both events must be recorded to give an elapsed time")
        return 1e3 * (end._seconds - self._seconds)
