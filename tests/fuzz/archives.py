"""kpack archives and the markers that name them, with their tables edited or their bytes damaged."""

import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgpack
from binary.samples import host_object, kpack_file, kpack_table, tiny
from fuzz.binaries import VALUES, places, with_section
from fuzz.mutating import mutated_bytes

import wavetank as wt
from wavetank.binary import list_targets
from wavetank.binary.kpack import MARKER_SECTION, Marker
from wavetank.binary.loader import packed_code
from wavetank.support.byte_range import ByteRange

TARGETS = ("gfx942", "gfx1100")
WORDS = (".", "..", "*", "[", "a#0", "@GFXARCH@", "@GFXARCH@/@GFXARCH@", "x" * 5000, "none", "gfx942", "gfx942:", "\n")


@cache
def _host():
    with tempfile.TemporaryDirectory() as name:
        return host_object(Path(name), b"\0", MARKER_SECTION).read_bytes()


def _edited(chance, document, likelihood):
    for holder, key in chance.sample(list(places(document)), 2) if chance.random() < likelihood else ():
        value = chance.choice(chance.choice([VALUES, WORDS]))
        if isinstance(holder, dict) and isinstance(value, str | bytes | int) and chance.random() < 0.3:
            holder[value] = holder[key]
        else:
            holder[key] = value
    return document


def _damaged(chance, data, likelihood):
    return mutated_bytes(chance, data) if chance.random() < likelihood else data


def case(chance):
    target = chance.choice(TARGETS)
    units = {f"a#{index}": {each: tiny(each, f"k{index}") for each in TARGETS} for index in range(2)}
    body, table = kpack_table(units, chance.choice(["none", "zstd-per-kernel"]))
    archive = kpack_file(_damaged(chance, body[:64], 0.1) + body[64:], _edited(chance, table, 0.4))
    archive = _damaged(chance, archive[:16], 0.1) + _damaged(chance, archive[16:], 0.3)
    marker = {"kernel_name": "a", "kpack_search_paths": ["absent.kpack", "a_@GFXARCH@.kpack"]}
    marker = _damaged(chance, msgpack.packb(_edited(chance, marker, 0.15)), 0.1)
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "a.so")
        binary.write_bytes(with_section(_host(), MARKER_SECTION, marker))
        Path(folder, f"a_{target}.kpack").write_bytes(archive)
        with suppress(wt.Error):  # as a running program asks for it
            packed_code(Marker(ByteRange.of(marker), binary, {}), chance.randrange(3), target)
        source = chance.choice([archive, binary])
        assert list_targets(source)
        list(wt.load(source, target).kernels)
