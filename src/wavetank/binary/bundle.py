"""Clang offload bundles: one translation unit's code for several targets."""

import re
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from wavetank.binary import compression
from wavetank.binary.compression import Compressed, Workspace, read_compressed
from wavetank.errors import InputError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange

_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
MAGICS = (_MAGIC, compression.MAGIC)

_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")
_MAX_ID_BYTES = 200
_MAX_TABLE_BYTES = len(_MAGIC) + _COUNT.size + limits.BUNDLE_ENTRIES * (_ENTRY.size + _MAX_ID_BYTES)
_TARGET_IN_ID = re.compile(rb"-(gfx[-\w]+)((?::\w+[+-])*)$")
_PADDING_STEP = 1 << 16
_PAGE = 4096


@dataclass(frozen=True)
class Entry:
    """One target's code in a bundle."""

    processor: str
    settings: frozenset[str]  # such as xnack-
    offset: int
    size: int


@dataclass(frozen=True)
class Bundle:
    entries: tuple[Entry, ...]
    contents: ByteRange | Compressed

    def extractor(self, entry: Entry) -> Callable[[], bytes]:
        """A function that gives the entry's bytes. It holds what it needs, so the file may be closed or changed."""
        limits.check_size("the code object", entry.size, limits.CODE_OBJECT_BYTES)
        if isinstance(self.contents, Compressed):
            return partial(self.contents.in_memory().read, entry.offset, entry.size)
        data = self.contents.read(entry.offset, entry.size, "the code object")
        return lambda: data


def read_bundles(contents: ByteRange) -> Iterator[Bundle]:
    """Read bundles that follow one another, with the zeros that a linker puts between them."""
    offset, workspace = _skip_padding(contents, 0), Workspace()
    while offset < contents.size:
        rest = contents.rest(offset, "a bundle")
        if rest.peek(0, len(compression.MAGIC)) == compression.MAGIC:
            compressed, length = read_compressed(rest, workspace)
            table = ByteRange.of(compressed.read(0, min(compressed.size, _MAX_TABLE_BYTES)))
            entries, _ = _read_table(table, compressed.size)
            yield Bundle(entries, compressed)
        else:
            entries, length = _read_table(rest, rest.size)
            yield Bundle(entries, rest)
        offset = _skip_padding(contents, offset + length)


def make_bundle(code: Mapping[str, bytes]) -> bytes:
    """From each target's code object. As in clang's, an empty entry for the host comes first."""
    entries = {b"host-x86_64-unknown-linux-gnu-": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{target}".encode(): data for target, data in code.items()}
    table, contents = _MAGIC + _COUNT.pack(len(entries)), b""
    start = len(table) + sum(_ENTRY.size + len(name) for name in entries)
    for name, data in entries.items():
        contents += bytes(-(start + len(contents)) % _PAGE)
        table += _ENTRY.pack(start + len(contents), len(data), len(name)) + name
        contents += data
    return table + contents


def _skip_padding(contents: ByteRange, offset: int) -> int:
    while block := contents.peek(offset, _PADDING_STEP):
        data = block.lstrip(b"\0")
        offset += len(block) - len(data)
        if data:
            break
    return offset


def _read_table(table: ByteRange, available: int) -> tuple[tuple[Entry, ...], int]:
    """Return the entries that hold GPU machine code, and the size of the whole bundle."""
    what = "the bundle's table"
    if table.peek(0, len(_MAGIC)) != _MAGIC:
        raise InputError("damaged offload bundle: it does not start with a bundle's signature")
    (count,) = table.unpack(_COUNT, len(_MAGIC), what)
    if count > limits.BUNDLE_ENTRIES:
        raise InputError(f"the offload bundle declares {count:,} entries; the limit is {limits.BUNDLE_ENTRIES:,}")
    entries = []
    position = len(_MAGIC) + _COUNT.size
    end = 0
    for _ in range(count):
        offset, size, id_size = table.unpack(_ENTRY, position, what)
        if id_size > _MAX_ID_BYTES:
            raise InputError(f"damaged offload bundle: an entry's name takes {id_size:,} bytes")
        target = _TARGET_IN_ID.search(table.read(position + _ENTRY.size, id_size, what))
        position += _ENTRY.size + id_size
        end = max(end, offset + size)
        if end > available:
            raise InputError(f"truncated or damaged offload bundle: an entry ends at byte {end:,} of {available:,}")
        if target and size:
            settings = frozenset(target[2].decode().split(":")[1:])
            entries.append(Entry(target[1].decode(), settings, offset, size))
    return tuple(entries), max(end, position)
