"""Device addresses. Each allocation on the host gets a slot of its own, far from all others, while it lives."""

import heapq
import weakref
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from wavetank.engine.memory.device_block import DeviceBlock
from wavetank.errors import InputError
from wavetank.support.forks import fork_safe_lock

_MIB, _GIB, _TIB = 1 << 20, 1 << 30, 1 << 40
# The dispatch packet, the queue and the arguments: below the host's own addresses, which a program may use too.
LAUNCH_DATA = 768 * _GIB


class Layout(NamedTuple):
    """Runs of bytes, repeated along axes. Each axis steps over everything that those after it cover."""

    run: int
    axes: tuple[tuple[int, int], ...]  # a stride in bytes, and a count


def layout_of(item_size: int, shape: Iterable[int], strides: Iterable[int]) -> Layout | None:
    """None if there are no gaps. Axes that interleave, which only `as_strided` makes, count as having none."""
    run, extent, axes = item_size, item_size, list[tuple[int, int]]()
    for stride, count in sorted(zip(map(abs, strides), shape, strict=True)):
        if count <= 1 or not stride:
            continue
        is_apart = stride > extent or (stride == extent and bool(axes))
        extent += (count - 1) * stride
        run, axes = (run, [(stride, count), *axes]) if is_apart else (extent, [])
    return Layout(run, tuple(axes)) if axes else None


@dataclass(frozen=True, slots=True)
class Buffer:
    """Memory that a kernel may touch."""

    name: str
    address: int  # of its first element, which negative strides put above `start`
    start: int
    end: int
    to_host: int
    writable: bool
    owner: object  # keeps the memory alive
    # What to add to a device address to find a byte with a bit set for each bit that has never been written.
    to_shadow: int | None = None
    layout: Layout | None = None  # of a view that has gaps between `start` and `end`
    element: str = ""  # the name of its type, if that is one byte wide and known
    block: DeviceBlock | None = None  # what it is part of, if it is a tensor on the emulated GPU

    def with_shadow(self, *, is_tracked: bool) -> "Buffer":
        """For one launch. One that does not follow undefined bits may write any byte unseen."""
        if self.block and not is_tracked:
            self.block.note_all_written()
        if not self.block or self.block.is_written:
            return self
        shadow = self.block.shadow()
        to_shadow = self.to_host + shadow.ctypes.data - self.block.data.ctypes.data
        return replace(self, to_shadow=to_shadow, owner=(self.owner, shadow))


@dataclass
class _Pool:
    first: int
    spacing: int
    count: int
    largest: int
    used: int = 0
    freed: list[int] = field(default_factory=list)

    def take(self) -> int | None:
        if self.freed:
            return heapq.heappop(self.freed)
        if self.used == self.count:
            return None
        self.used += 1
        return self.first + (self.used - 1) * self.spacing


@dataclass
class _Slot:
    address: int
    pool: _Pool
    owners: set[int]


# Addresses have 47 bits. The gaps narrow only when thousands of arrays are alive at once.
_POOLS = (
    _Pool(first=1 * _TIB, spacing=64 * _GIB, count=496, largest=4 * _GIB),
    _Pool(first=32 * _TIB, spacing=1 * _GIB, count=16_384, largest=256 * _MIB),
    _Pool(first=48 * _TIB, spacing=16 * _MIB, count=1 << 20, largest=4 * _MIB),
    _Pool(first=64 * _TIB, spacing=1 * _TIB, count=62, largest=512 * _GIB),
)
_lock = fork_safe_lock()
_slots: dict[tuple[int, int], _Slot] = {}
_dead: deque[tuple[tuple[int, int], int]] = deque()  # finalizers can run at any moment, so they only leave a note


def _slot_address(owner: object, extent: tuple[int, int]) -> int:
    with _lock:
        while _dead:
            old_extent, old_owner = _dead.popleft()
            slot = _slots[old_extent]
            slot.owners.remove(old_owner)
            if not slot.owners:
                heapq.heappush(slot.pool.freed, _slots.pop(old_extent).address)
        if extent not in _slots:
            _slots[extent] = _new_slot(extent[1] - extent[0])
        slot = _slots[extent]
        if id(owner) not in slot.owners:
            slot.owners.add(id(owner))
            weakref.finalize(owner, _dead.append, (extent, id(owner))).atexit = False
        return slot.address


def _new_slot(size: int) -> _Slot:
    for pool in _POOLS:
        if size <= pool.largest and (address := pool.take()) is not None:
            return _Slot(address, pool, set())
    raise InputError(f"no device addresses are left for an array of {size:,} bytes; the limit is 512 GiB")


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "untyped_storage")


def buffer_of(array: Any, name: str) -> Buffer:
    """A NumPy array or CPU tensor, in place. A view keeps its offset from its base, and has its own bounds."""
    if not isinstance(array, np.ndarray):
        return _tensor_buffer(array, name)
    if array.dtype.hasobject:
        raise InputError(f"{name} holds Python objects, which a kernel cannot use")
    if not array.dtype.isnative:
        raise InputError(f"{name} is big-endian; convert it with astype(array.dtype.newbyteorder('='))")
    pointer = array.ctypes.data
    low, high = _bounds(array, pointer)
    root: Any = array
    extent, link = (low, high), array.base
    while link is not None:
        if isinstance(link, np.ndarray):
            outer = _bounds(link, link.ctypes.data)
            if outer[0] <= extent[0] and extent[1] <= outer[1]:
                root, extent = link, outer
        elif is_array(link):  # the tensor that .numpy() was called on
            root = link.untyped_storage()
            extent = (root.data_ptr(), root.data_ptr() + root.nbytes())
        link = getattr(link, "base", None)
    to_host = extent[0] - _slot_address(root, extent)
    layout = None if array.flags.forc else layout_of(array.itemsize, array.shape, array.strides)
    element = array.dtype.type.__name__ if array.itemsize == 1 else ""
    addresses = pointer - to_host, low - to_host, high - to_host
    return Buffer(name, *addresses, to_host, array.flags.writeable, array, layout=layout, element=element)


def _bounds(array: np.ndarray[Any, Any], pointer: int) -> tuple[int, int]:
    return (pointer, pointer + array.nbytes) if array.flags.forc else byte_bounds(array)


def _tensor_buffer(tensor: Any, name: str) -> Buffer:
    if str(tensor.layout) != "torch.strided":
        raise InputError(f"{name} has the layout {tensor.layout}; only dense tensors can be used")
    if tensor.is_conj() or tensor.is_neg():
        raise InputError(f"{name} has a sign change that is not yet in its memory; use resolve_conj().resolve_neg()")
    storage = tensor.untyped_storage()
    if (block := getattr(storage, "wavetank_block", None)) is None and tensor.device.type != "cpu":
        raise InputError(f"{name} is on the device {tensor.device}; only the CPU's and the emulated GPU's can be used")
    base = storage.data_ptr()
    to_host = base - _slot_address(storage, (base, base + storage.nbytes()))
    start = base + tensor.storage_offset() * tensor.element_size() - to_host
    elements = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    size = elements * tensor.element_size() if tensor.numel() else 0
    if size and start + to_host + size > base + storage.nbytes():
        raise InputError(f"{name} is larger than its storage, which has been shrunk or freed")
    item = tensor.element_size()
    layout = None if tensor.is_contiguous() else layout_of(item, tensor.shape, [item * n for n in tensor.stride()])
    element = str(tensor.dtype).removeprefix("torch.") if item == 1 else ""
    return Buffer(name, start, start, start + size, to_host, True, storage, layout=layout, element=element, block=block)
