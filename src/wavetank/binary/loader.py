"""Finds the code objects in a file: a bare one, offload bundles, a kpack archive, or a host binary with either."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import overload

from wavetank.binary import bundle, elf, kpack
from wavetank.binary.bundle import Bundle, Entry, read_bundles
from wavetank.binary.code_object import CodeObject, elf_target
from wavetank.binary.compression import Compressed
from wavetank.binary.elf import Elf
from wavetank.errors import InputError, UnsupportedError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange, errors_about, open_range
from wavetank.target import TARGETS, target_id, target_named

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Linker = Callable[[bytes], bytes]

_BITCODE_MAGIC = b"BC\xc0\xde"


def list_targets(source: Source) -> list[str]:
    """The targets that a file has code for, including those in bundles that cannot be run."""
    with _opened(source) as contents:
        return _processors(_units_in(contents, source, None))


def find_code_objects(source: Source, target: str | None = None, link: Linker | None = None) -> Sequence[CodeObject]:
    """The code objects for one target: one from each translation unit. Each is decompressed and checked on first use.

    A relocatable object is passed through `link`.
    """
    if target is not None:
        target_named(target := target_id(target))
    with _opened(source) as contents:
        units = _units_in(contents, source, target)
        available = _processors(units)
        wanted = target or _only_target(available)
        chosen = [(found, entry) for found in units if (entry := _best_entry(found, wanted))]
        if not chosen:
            raise InputError(f"no code for {wanted}; there is code for {', '.join(available)}")
        _check_digests([found.contents for found, _ in chosen if isinstance(found, Bundle)])
        pending = [(found.extractor(entry), entry.processor) for found, entry in chosen]
    objects = _LazyCodeObjects(_name_of(source), pending, link)
    # With a single one there is nothing to save by waiting, and damage is better reported now.
    return list(objects) if len(objects) == 1 else objects


def _check_digests(contents: Sequence[ByteRange | Compressed]) -> None:
    """A hash covers every target's code, which for a large library takes ten times as long to read as one's."""
    compressed = [each for each in contents if isinstance(each, Compressed)]
    if sum(each.size for each in compressed) <= limits.HASHED_BYTES:
        for each in compressed:
            each.check_digest()


def code_at(contents: ByteRange, target: str) -> bytes | None:
    """The unchecked code for a target, if any, from the one bundle or code object at the start of `contents`.

    This is how a running program hands code over: by its address, with no size.
    """
    if contents.peek(0, 32).startswith(bundle.MAGICS):
        found = next(read_bundles(contents))
    else:
        file = Elf(contents)
        if file.machine != elf.EM_AMDGPU:
            raise InputError("not a code object or an offload bundle")
        found = Bundle((Entry(elf_target(file).name, frozenset(), 0, file.extent),), contents)
    entry = _best_entry(found, target)
    return found.extractor(entry)() if entry else None


def packed_code(marker: kpack.Marker, index: int, target: str) -> bytes | None:
    """The unchecked code for a target, if any, of one of a running program's translation units."""
    found = marker.units(target, _runnable_on(target), index)[0]
    entry = _best_entry(found, target)
    return found.extractor(entry)() if entry else None


def exported_names(code: bytes) -> set[str]:
    """Much quicker to read than the code object's kernels, each of which is here as its descriptor."""
    return {symbol.name for symbol in Elf(ByteRange.of(code)).symbols(elf.SHT_DYNSYM)}


class _LazyCodeObjects(Sequence[CodeObject]):
    """Threads that unpack the same one at once get the same object."""

    def __init__(self, name: str, pending: list[tuple[Callable[[], bytes], str]], link: Linker | None) -> None:
        self._name, self._link, self._count = name, link, len(pending)
        self._pending, self._unpacked = dict(enumerate(pending)), dict[int, CodeObject]()

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> CodeObject: ...
    @overload
    def __getitem__(self, index: slice) -> list[CodeObject]: ...
    def __getitem__(self, index: int | slice) -> CodeObject | list[CodeObject]:
        if isinstance(index, slice):
            return [self[position] for position in range(self._count)[index]]
        index = range(self._count)[index]
        if pending := self._pending.get(index):
            extract, processor = pending
            with errors_about(self._name):
                self._unpacked.setdefault(index, _load(extract(), processor, self._link))
            self._pending.pop(index, None)
        return self._unpacked[index]


def _load(data: bytes, processor: str, link: Linker | None) -> CodeObject:
    if data.startswith(_BITCODE_MAGIC):
        raise UnsupportedError("the bundle holds LLVM bitcode, not machine code; load the linked program instead")
    file = Elf(ByteRange.of(data))
    if link and file.machine == elf.EM_AMDGPU and file.type == elf.ET_REL:
        data = link(data)
    code = CodeObject(data)
    if code.target.name != processor:
        raise InputError(f"damaged bundle or archive: its entry for {processor} holds code for {code.target.name}")
    return code


def _name_of(source: Source) -> str:
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else "<bytes>"


@contextmanager
def _opened(source: Source) -> Iterator[ByteRange]:
    if isinstance(source, bytes | bytearray | memoryview):
        with errors_about(_name_of(source)):
            yield ByteRange.of(bytes(source))
    elif isinstance(source, str | os.PathLike):
        with errors_about(_name_of(source)), open_range(source, limits.FILE_BYTES) as contents:
            yield contents
    else:
        raise InputError(f"code is loaded from a path or from bytes, not from {type(source).__name__}")


def _units_in(contents: ByteRange, source: Source, target: str | None) -> Sequence[Bundle | kpack.Unit]:
    """Given a `target`, the kpack archives of others are left unread."""
    start = contents.peek(0, 32)
    if start.startswith(kpack.MAGIC):
        return kpack.units_of([kpack.Archive(contents)])
    if start.startswith(bundle.MAGICS):
        return list(read_bundles(contents))
    if not start:
        raise InputError("the file is empty")
    if not start.startswith(elf.MAGIC):
        raise InputError("not a code object, an offload bundle, a kpack archive or an ELF host binary")
    file = Elf(contents)
    if file.machine == elf.EM_AMDGPU:
        return [Bundle((Entry(elf_target(file).name, frozenset(), 0, contents.size),), contents)]
    if markers := file.sections_named(kpack.MARKER_SECTION):
        binary = Path(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else None
        marker = kpack.Marker(file.range_of(markers[0], kpack.MARKER_SECTION), binary, os.environ)
        return marker.units(target, _runnable_on(target) if target else None)
    sections = file.sections_named(".hip_fatbin")
    if not sections:
        raise InputError("a host binary with no GPU code: it has no .hip_fatbin section")
    if sum(section.size for section in sections) > contents.size:
        raise InputError("truncated or damaged: the .hip_fatbin section is larger than the file")
    return [found for section in sections for found in read_bundles(file.range_of(section, ".hip_fatbin"))]


def _processors(units: Sequence[Bundle | kpack.Unit]) -> list[str]:
    processors = sorted({entry.processor for found in units for entry in found.entries})
    if not processors:
        raise InputError("its offload bundles or kpack archives hold no AMDGPU code")
    return processors


def _only_target(available: list[str]) -> str:
    if len(available) > 1:
        raise InputError(f"there is code for several targets, so name one: {', '.join(available)}")
    if available[0] not in TARGETS:
        raise UnsupportedError(f"the code is for {available[0]}, which is none of {', '.join(TARGETS)}")
    return available[0]


def _runnable_on(wanted: str) -> set[str]:
    """A processor, and the generic targets that cover it."""
    processor = wanted.partition(":")[0]
    return {processor, *(target.name for target in TARGETS.values() if processor in target.covers)}


def _best_entry(found: Bundle | kpack.Unit, wanted: str) -> Entry | None:
    """Prefer the processor itself to a generic target, then the settings that were named, then XNACK off."""
    processor, *settings = wanted.split(":")
    runnable = _runnable_on(wanted)
    return max(
        (entry for entry in found.entries if entry.processor in runnable),
        key=lambda entry: (
            entry.processor == processor,
            len(entry.settings.intersection(settings)),
            "xnack+" not in entry.settings,
        ),
        default=None,
    )
