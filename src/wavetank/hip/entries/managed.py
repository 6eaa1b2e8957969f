"""Advice about managed memory. All memory is equally near, so there is nothing to move, but advice is read back."""

from wavetank.hip.entry_point import Int, Location, UInt, Word, entry
from wavetank.hip.heap import HeapBlock, MemoryType
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.hip.streams import Stream
from wavetank.runtime.memory import PAGE

_CPU, _NO_DEVICE = -1, -2
_READ_MOSTLY, _PREFERRED, _ACCESSED_BY, _PREFETCHED, _COHERENCY = 1, 2, 3, 4, 100  # hipMemRangeAttribute
_FINE, _COARSE, _MIXED = range(3)
# For each hipMemoryAdvise: the attribute that it changes, and whether it sets it.
_ADVICE = {1: (_READ_MOSTLY, True), 2: (_READ_MOSTLY, False), 3: (_PREFERRED, True), 4: (_PREFERRED, False)}
_ADVICE |= {5: (_ACCESSED_BY, True), 6: (_ACCESSED_BY, False), 100: (_COHERENCY, True), 101: (_COHERENCY, False)}
_DEFAULTS = {_READ_MOSTLY: 0, _PREFERRED: _NO_DEVICE, _PREFETCHED: _NO_DEVICE, _COHERENCY: _FINE}
_ON_DEVICE, _ON_HOST = 1, (2, 3, 4)


@entry("hipMemAdvise")
def advise(runtime: Runtime, address: Word, size: Word, advice: Int, device: Int) -> None:
    block = _block(runtime, address, size)
    require(advice in _ADVICE)
    attribute, is_set = _ADVICE[advice]
    if attribute == _ACCESSED_BY:
        _note(runtime, block, address, size, (attribute, _checked(runtime, device)), is_set)
    elif attribute == _PREFERRED:
        _note(runtime, block, address, size, attribute, _checked(runtime, device) if is_set else _NO_DEVICE)
    else:
        _note(runtime, block, address, size, attribute, is_set)
    if runtime.checks and block.kind is MemoryType.MANAGED and attribute == _COHERENCY:
        runtime.checks.granularity.advise(block, address, size, is_coarse=is_set)


@entry("hipMemPrefetchAsync")
def prefetch(runtime: Runtime, address: Word, size: Word, device: Int, stream: Stream) -> None:
    _note(runtime, _block(runtime, address, size), address, size, _PREFETCHED, _checked(runtime, device))


@entry("hipMemAdvise_v2")
def advise_at(runtime: Runtime, address: Word, size: Word, advice: Int, location: Location) -> None:
    advise(runtime, address, size, advice, _device(location))


@entry("hipMemPrefetchAsync_v2")
def prefetch_to(runtime: Runtime, address: Word, size: Word, location: Location, flags: UInt, stream: Stream) -> None:
    require(not flags)
    prefetch(runtime, address, size, _device(location), stream)


@entry("hipStreamAttachMemAsync")
def attach(runtime: Runtime, stream: Stream, address: Word, size: Word) -> None:
    require(runtime.heap.view(address, size) is not None)


@entry("hipMemRangeGetAttribute")
def get_attribute(runtime: Runtime, out: Word, capacity: Word, attribute: Int, address: Word, size: Word) -> None:
    block = _block(runtime, address, size)
    require(block.kind is not MemoryType.DEVICE)
    if attribute == _ACCESSED_BY:
        require(0 < capacity <= PAGE and capacity % 4 == 0)
        everyone = (*range(len(runtime.devices)), _CPU)
        found = [each for each in everyone if _values(runtime, block, address, size, (attribute, each), 0) == {1}]
        runtime.program.put(out, f"{capacity // 4}i", *(found + [_NO_DEVICE] * capacity)[: capacity // 4])
        return
    require(attribute in _DEFAULTS and capacity == 4)
    first, *others = _values(runtime, block, address, size, attribute, _DEFAULTS[attribute])
    runtime.program.put(out, "i", (_MIXED if attribute == _COHERENCY else _DEFAULTS[attribute]) if others else first)


@entry("hipMemRangeGetAttributes")
def get_attributes(
    runtime: Runtime, outs: Word, capacities: Word, attributes: Word, count: Word, address: Word, size: Word
) -> None:
    require(count)
    places = zip(runtime.program.words(outs, count), runtime.program.words(capacities, count), strict=True)
    for (out, capacity), attribute in zip(places, runtime.program.unpack(attributes, f"{count}i"), strict=True):
        get_attribute(runtime, out, capacity, attribute, address, size)


def _block(runtime: Runtime, address: int, size: int) -> HeapBlock:
    block = runtime.heap.block_at(address)
    if not (block and size and runtime.heap.view(address, size) is not None):
        raise HipError(Status.InvalidValue)
    return block


def _checked(runtime: Runtime, device: int) -> int:
    require(_CPU <= device < len(runtime.devices), Status.InvalidDevice)
    return device


def _device(location: Location) -> int:
    require(location.type == _ON_DEVICE or location.type in _ON_HOST)
    return location.id if location.type == _ON_DEVICE else _CPU


def _pages(address: int, size: int) -> range:
    return range(address // PAGE, (address + size - 1) // PAGE + 1)


def _note(runtime: Runtime, block: HeapBlock, address: int, size: int, key: object, value: int) -> None:
    """Each key has ranges of pages with their values, and the newest that has a page counts."""
    notes, pages = runtime.advice.setdefault(block, {}), _pages(address, size)
    kept = [each for each in notes.get(key, ()) if each[0].start < pages.start or each[0].stop > pages.stop]
    notes[key] = [(pages, value), *kept]


def _values(runtime: Runtime, block: HeapBlock, address: int, size: int, key: object, default: int) -> set[int]:
    notes, pages = runtime.advice.get(block, {}).get(key, []), _pages(address, size)
    edges = {pages.start, *(edge for each, _ in notes for edge in (each.start, each.stop) if edge in pages)}
    return {next((value for each, value in notes if edge in each), default) for edge in edges}
