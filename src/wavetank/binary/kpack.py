"""kpack archives. ROCm's packaging moves a host binary's code objects into them, and leaves a marker in their place."""

import glob
import os
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgpack

from wavetank.binary.bundle import Entry
from wavetank.binary.compression import ZSTD, Compressed, Workspace
from wavetank.errors import InputError, UnsupportedError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange, errors_about, open_range
from wavetank.target import TARGET_ID

MAGIC = b"KPAK"
MARKER_SECTION = ".rocm_kpack_ref"

_HEADER = struct.Struct("<4sIQ")  # magic, version, and where the table of contents is
_COUNT = struct.Struct("<I")
_MAX_MARKER_BYTES = 1 << 16
_PLACEHOLDER = "@GFXARCH@"
_T = TypeVar("_T")

Extractor = Callable[[], bytes]


class MissingArchive(InputError):
    """The code for a target is not installed."""


@dataclass(frozen=True)
class Unit:
    """One translation unit's code for several targets, like a bundle. An entry's offset is its ordinal."""

    holders: dict[Entry, "Archive"]

    @property
    def entries(self) -> Iterable[Entry]:
        return self.holders

    def extractor(self, entry: Entry) -> Extractor:
        """A function that gives the entry's bytes. It holds what it needs, so the archive may be changed."""
        return self.holders[entry].extractor(entry)


class Archive:
    def __init__(self, contents: ByteRange, path: Path | None = None) -> None:
        """With a `path`, the file is opened again for each entry, so `contents` may be closed."""
        self._source, self._workspace = path or contents, Workspace()
        magic, version, table_offset = contents.unpack(_HEADER, 0, "the kpack archive's header")
        if magic != MAGIC:
            raise InputError("not a kpack archive")
        if version != 1:
            raise UnsupportedError(f"kpack archive version {version} is not supported; version 1 is")
        what = "the kpack archive's table"
        table = contents.rest(table_offset, what)
        limits.check_size(what, table.size, limits.KPACK_TABLE_BYTES)
        document = _unpacked(table.read(0, table.size, what), what)
        scheme = document.get("compression_scheme", "none")
        if scheme not in ("none", "zstd-per-kernel"):
            raise UnsupportedError(f"kpack compression {scheme!r:.40} is not supported; none and zstd-per-kernel are")
        self._is_compressed = scheme != "none"
        self._places = (_frames if self._is_compressed else _blobs)(document, contents)
        toc = _field(document, "toc", dict)
        self.units = {_typed(name, str, "a unit's name"): self._entries(each) for name, each in toc.items()}
        if sum(self._places[entry.offset][1] for unit in self.units.values() for entry in unit) > contents.size:
            raise InputError("damaged kpack archive: its code objects overlap")

    def _entries(self, by_target: object) -> list[Entry]:
        entries = []
        for name, fields in _typed(by_target, dict, "a unit").items():
            ordinal = _field(fields, "ordinal", int)
            if not 0 <= ordinal < len(self._places):
                raise InputError(f"damaged kpack archive: it refers to code object {ordinal} of {len(self._places)}")
            size = _field(fields, "original_size", int) if self._is_compressed else self._places[ordinal][1]
            if target := re.fullmatch(TARGET_ID, _typed(name, str, "a target")):
                entries.append(Entry(target[1], frozenset(target[2].split(":")[1:]), ordinal, size))
        return entries

    def extractor(self, entry: Entry) -> Extractor:
        (offset, size), what = self._places[entry.offset], "a code object in the kpack archive"
        limits.check_size(what, max(size, entry.size), limits.CODE_OBJECT_BYTES)
        if isinstance(self._source, ByteRange):
            stored = self._source.read(offset, size, what)
        else:
            with errors_about(str(self._source)), open_range(self._source, limits.FILE_BYTES) as contents:
                stored = contents.read(offset, size, what)

        def decompress() -> bytes:
            with errors_about(str(self._source) if isinstance(self._source, Path) else what):
                return Compressed(ZSTD, ByteRange.of(stored), entry.size, self._workspace).read(0, entry.size)

        return decompress if self._is_compressed else lambda: stored


def _blobs(document: dict[Any, Any], contents: ByteRange) -> list[tuple[int, int]]:
    places = [(_field(blob, "offset", int), _field(blob, "size", int)) for blob in _field(document, "blobs", tuple)]
    for offset, size in places:
        contents.part(offset, size, "a code object in the kpack archive")
    return places


def _frames(document: dict[Any, Any], contents: ByteRange) -> list[tuple[int, int]]:
    """A count, and then each zstd frame after its size."""
    what, start = "the kpack archive's compressed data", _field(document, "zstd_offset", int)
    data = contents.part(start, _field(document, "zstd_size", int), what)
    (count,) = data.unpack(_COUNT, 0, what)
    if count > limits.KPACK_ENTRIES:
        raise InputError(f"the kpack archive declares {count:,} code objects; the limit is {limits.KPACK_ENTRIES:,}")
    places, position = [], _COUNT.size
    for _ in range(count):
        (size,) = data.unpack(_COUNT, position, what)
        data.part(position + _COUNT.size, size, what)
        places.append((start + position + _COUNT.size, size))
        position += _COUNT.size + size
    return places


def units_of(
    archives: Iterable[Archive], names_in: Callable[[Archive], Iterable[str]] = lambda each: each.units
) -> list[Unit]:
    """A unit's targets may be spread over archives. Of two with the same target, the earlier comes first."""
    holders: dict[str, dict[Entry, Archive]] = defaultdict(dict)
    for archive in archives:
        for name in names_in(archive):
            for entry in archive.units.get(name, ()):
                holders[name].setdefault(entry, archive)
    return [Unit(holders[name]) for name in sorted(holders, key=lambda name: (len(name), name))]


class Marker:
    """What a host binary has in place of its code: its name in the archives, and where those are."""

    def __init__(
        self, contents: ByteRange, binary: Path | None, environment: Mapping[str, str], folder: Path = Path()
    ) -> None:
        """`binary` is the file that has the marker. `environment` and the working `folder` are its process's."""
        document = _unpacked(contents.peek(0, _MAX_MARKER_BYTES), "the kpack marker")
        self._name = _field(document, "kernel_name", str)
        paths = [_typed(each, str, "a search path") for each in _field(document, "kpack_search_paths", tuple)]
        if not 0 < len(paths) <= limits.KPACK_SEARCH_PATHS or "\0" in "".join(paths):
            raise InputError(f"damaged kpack marker: it must name 1 to {limits.KPACK_SEARCH_PATHS} files")

        def listed_in(variable: str) -> list[str]:
            return [str(folder / each) for each in environment.get(variable, "").split(os.pathsep) if each]

        beside = [os.path.normpath(binary.resolve().parent / each) for each in paths] if binary else []
        self._paths = listed_in("ROCM_KPACK_PATH") or listed_in("ROCM_KPACK_PATH_PREFIX") + beside
        if not self._paths:
            raise InputError("its GPU code is in kpack archives beside it, so load it by its path, not as bytes")

    def units(self, target: str | None, processors: Container[str] | None, index: int | None = None) -> list[Unit]:
        """All the binary's units, or one. `processors` are those whose code `target` can run."""
        paths = dict.fromkeys(found for path in self._paths for found in _existing(path, processors))
        if not paths:
            raise self._missing(target)
        pattern = re.compile(re.escape(self._name) + r"#\d+")

        def names_in(archive: Archive) -> Iterable[str]:
            return filter(pattern.fullmatch, archive.units) if index is None else [f"{self._name}#{index}"]

        if units := units_of(map(_open_archive, paths), names_in):
            return units
        raise MissingArchive(
            f"{self._name}{'' if index is None else f'#{index}'} is not in {' or '.join(map(str, paths))};"
            " install the kpack archives of the same build as the library"
        )

    def _missing(self, target: str | None) -> MissingArchive:
        name = target.partition(":")[0] if target else "TARGET"
        expected = " or ".join(path.replace(_PLACEHOLDER, name, 1) for path in self._paths)
        return MissingArchive(
            f"the GPU code of {self._name} is in a kpack archive, {expected}, which is not there. Install AMD's device"
            f" package for {name} (from its pip index, rocm[device-{name}] or torch[device-{name}]), or name the"
            " archive in ROCM_KPACK_PATH"
        )


def _existing(path: str, processors: Container[str] | None) -> list[Path]:
    before, placeholder, after = path.partition(_PLACEHOLDER)
    if not placeholder:
        return [Path(path)] if os.path.exists(path) else []
    pattern = re.compile(re.escape(before) + TARGET_ID + re.escape(after))
    matches = filter(None, map(pattern.fullmatch, sorted(glob.glob(f"{glob.escape(before)}gfx*{glob.escape(after)}"))))
    return [Path(match[0]) for match in matches if processors is None or match[1] in processors]


def _open_archive(path: Path) -> Archive:
    with errors_about(str(path)), open_range(path, limits.FILE_BYTES) as contents:
        status = os.fstat(contents.stream.fileno())
        return _read_archive(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(16)
def _read_archive(path: Path, _version: object) -> Archive:
    """A program asks for a library's hundreds of units one at a time."""
    with open_range(path, limits.FILE_BYTES) as contents:
        return Archive(contents, path)


def _unpacked(data: bytes, what: str) -> dict[Any, Any]:
    """The map that `data` starts with."""
    try:
        document = msgpack.unpackb(data, use_list=False)
    except msgpack.ExtraData as more:
        document = more.unpacked
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise InputError(f"{what} is damaged: it is not valid MessagePack ({type(error).__name__})") from None
    return _typed(document, dict, what)


def _field(fields: object, key: str, kind: type[_T]) -> _T:
    return _typed(_typed(fields, dict, f"what holds {key}").get(key), kind, key)


def _typed(value: object, kind: type[_T], what: str) -> _T:
    if not isinstance(value, kind) or (isinstance(value, int) and value < 0):
        raise InputError(f"damaged kpack data: {what} is {'missing' if value is None else f'{value!r:.40}'}")
    return value
