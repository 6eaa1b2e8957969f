"""Streams and events. Work is done in the order of the calls, so all that they do is to keep `ordering` informed."""

import ctypes
from typing import Any

import torch

from wavetank.pytorch import backward, ordering, state

_CUDA = 1  # c10::DeviceType
_Stream, _Event = torch._C.Stream, torch._C.Event


def description(number: int) -> tuple[int, int, int]:
    """As torch's C++ side names a stream: its id, its device's index and its device's type."""
    return number, 0, _CUDA


def set_current(stream_id: int, **_: object) -> None:
    if stream_id != state.this_thread.stream:
        ordering.expect_other_streams()
        backward.note_stream(stream_id)
        state.this_thread.stream = stream_id


class Stream(_Stream):  # type: ignore[misc,valid-type]
    def __new__(cls, device: object = None, priority: int = 0, *, stream_id: int | None = None, **_: object) -> Any:
        if stream_id is None:
            stream_id = state.new_stream()
            ordering.expect_other_streams()
        stream = super().__new__(cls, stream_id=stream_id, device_index=0, device_type=_CUDA)
        stream.priority = priority
        return stream

    def __init__(self, *_: object, **__: object) -> None:
        self._outer: list[int] = []

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    native_handle = cuda_stream

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.stream_id)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1

    def __enter__(self) -> "Stream":
        self._outer.append(state.this_thread.stream)
        set_current(self.stream_id)
        return self

    def __exit__(self, *_: object) -> None:
        set_current(self._outer.pop())

    def query(self) -> bool:
        ordering.host_waits_for(ordering.point_in(self.stream_id))
        return True

    def synchronize(self) -> None:
        if state.capture(self.stream_id) is not None:
            state.refuse_in_capture("waiting for a stream")
        self.query()

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        event.wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        ordering.make_wait(self.stream_id, ordering.point_in(stream.stream_id))


class ExternalStream(Stream):
    """One that HIP has made."""

    def __new__(cls, stream_ptr: int, device: object = None, **_: object) -> Any:
        return super().__new__(cls, stream_id=stream_ptr)


def _number(stream: Stream | None) -> int:
    return state.this_thread.stream if stream is None else int(stream.stream_id)


class Event(_Event):  # type: ignore[misc,valid-type]
    def __new__(cls, *_: object, **__: object) -> Any:
        return super().__new__(cls, "cuda")

    def __init__(self, enable_timing: bool = False, *_: object, **__: object) -> None:
        self._is_timed = enable_timing
        self._seconds: float | None = None
        self._point = ordering.Point()

    def record(self, stream: Stream | None = None) -> None:
        ordering.finish_queued_work()
        self._seconds, self._point = state.now(), ordering.point_in(_number(stream))

    def wait(self, stream: Stream | None = None) -> None:
        ordering.make_wait(_number(stream), self._point)

    @property
    def cuda_event(self) -> int:
        raise state.NotProvidedError("a handle for HIP to torch's events; pass a stream, and use HIP's own events")

    def query(self) -> bool:
        ordering.host_waits_for(self._point)
        return True

    def synchronize(self) -> None:
        state.refuse_in_capture("waiting for an event")
        self.query()

    def elapsed_time(self, end: "Event") -> float:
        if not (self._is_timed and end._is_timed):
            raise ValueError("both events need enable_timing=True to give an elapsed time")
        if self._seconds is None or end._seconds is None:
            raise ValueError("both events must be recorded to give an elapsed time")
        return 1e3 * (end._seconds - self._seconds)


class _StandIn(type):
    """For a class of torch's that serves every device, and whose C++ would take the GPU to have a single stream."""

    def __instancecheck__(cls, value: object) -> bool:
        return cls.__subclasscheck__(type(value))

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.__mro__[1]) if cls in (AnyStream, AnyEvent) else super().__subclasscheck__(other)


def _is_the_gpu(device: Any) -> bool:
    return device is None or isinstance(device, int) or torch.device(device).type == "cuda"


class AnyStream(_Stream, metaclass=_StandIn):  # type: ignore[misc,valid-type]
    """In place of torch.Stream."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        names = ("stream_id", "device_index", "device_type") if len(arguments) > 1 else ("device",)
        named = dict(zip(names, arguments, strict=False)) | keywords
        if cls is AnyStream and named.get("device_type", _CUDA) == _CUDA and _is_the_gpu(named.get("device")):
            return Stream(**named)
        return _Stream.__new__(_Stream if cls is AnyStream else cls, *arguments, **keywords)


class AnyEvent(_Event, metaclass=_StandIn):  # type: ignore[misc,valid-type]
    """In place of torch.Event."""

    def __new__(cls, device: Any = None, **keywords: Any) -> Any:
        if cls is AnyEvent and _is_the_gpu(device):
            return Event(**keywords)
        return _Event.__new__(_Event if cls is AnyEvent else cls, device, **keywords)
