"""The objects that a program holds as opaque pointers."""

from collections.abc import Callable
from itertools import count
from typing import ClassVar, TypeVar

from wavetank.hip.status import HipError, Status

_numbers = count(0x7A6B << 32, 16)  # never used twice, so a stale handle is always caught


class Handle:
    IF_INVALID: ClassVar[Status] = Status.InvalidHandle
    handle = 0
    device: int = -1  # unless it has one by then, the one that is current when the program is first given it


AnyHandle = TypeVar("AnyHandle", bound=Handle)


class Handles:
    def __init__(self, current_device: Callable[[], int]) -> None:
        self._current_device = current_device
        self._objects: dict[int, Handle] = {}

    def add(self, item: Handle) -> int:
        if item.handle not in self._objects:
            item.handle = next(_numbers)
            item.device = self._current_device() if item.device < 0 else item.device
            self._objects[item.handle] = item
        return item.handle

    def add_as(self, number: int, item: Handle) -> None:
        """Under a number that the program has from elsewhere."""
        item.handle, self._objects[number] = number, item

    def get(self, number: int) -> Handle | None:
        return self._objects.get(number)

    def find(self, kind: type[AnyHandle], number: int) -> AnyHandle:
        item = self._objects.get(number)
        if not isinstance(item, kind):
            raise HipError(kind.IF_INVALID)
        return item

    def remove(self, *items: Handle) -> None:
        for item in items:
            self._objects.pop(item.handle, None)

    def all_of(self, kind: type[AnyHandle], device: int | None = None) -> list[AnyHandle]:
        return [item for item in self._objects.values() if isinstance(item, kind) and device in (None, item.device)]
