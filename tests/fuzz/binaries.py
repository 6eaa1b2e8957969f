"""Code objects with one part damaged, bare or inside bundles and host binaries, which may be damaged too."""

import struct
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgpack
from binary.samples import assembly, bundle, compressed, host_object, patched, relocatable, scale, tiny
from fuzz import kernels
from fuzz.mutating import EDGES, mutated_bytes

import wavetank as wt
from wavetank.binary import find_code_objects, list_targets
from wavetank.binary.elf import Elf
from wavetank.binary.loader import code_at, exported_names
from wavetank.support.byte_range import ByteRange
from wavetank.toolchain.tools import link_object

BUILDS = [("gfx942",), ("gfx1100", "-gdwarf-4"), ("gfx1250", "-g"), ("gfx90a", "-mcode-object-version=4", "-gdwarf-2")]
SECTIONS = (".note", ".dynsym", ".dynstr", ".symtab", ".strtab", ".shstrtab", ".rela.dyn", ".rela.rodata", ".text")
SECTIONS += (".debug_line", ".debug_line", ".debug_line_str")
VALUES = (*EDGES, -1, 1.5, True, None, "", "x", "\0", b"x", [], [1, 1, 1], [64, 2, 1], [1024] * 3, {}, {1: []})
VALUES += ("global_buffer", "by_value", "dynamic_shared_pointer", "image", "hidden_none", "hidden_hostcall_buffer")
VALUES += ("hidden_heap_v1", "hidden_multigrid_sync_arg", "float", "_Z1kIiEvPT_", "_ZN1a1kEP3FooS0_")
KEYS = (".reqd_workgroup_size", ".cluster_dims", ".uses_dynamic_stack", ".pointee_align", ".type_name", ".name", 3)

prepare = kernels.compile_observers


@cache
def _object_and_host():
    with tempfile.TemporaryDirectory() as name:
        unlinked = relocatable(Path(name), assembly(), "-mcpu=gfx1100").read_bytes()
        return unlinked, host_object(Path(name), b"\0").read_bytes()


def _sections(data, name):
    file = Elf(ByteRange.of(data))
    return [(file.sections.index(each), each) for each in file.sections_named(name)]


def with_section(data, name, content):
    """The section's new content goes at the end of the file."""
    ((index, _),) = _sections(data, name)
    (table,) = struct.unpack_from("<Q", data, 40)
    return patched(data, table + 64 * index + 24, "<QQ", len(data), len(content)) + content


def _with_damaged_part(chance, data):
    program_headers, section_table, count = struct.unpack_from("<QQ8xH", data, 32)
    parts = [(0, 64), (program_headers, 56 * count), (section_table, len(data) - section_table)]
    parts += [(each.offset, each.size) for name in SECTIONS for _, each in _sections(data, name)]
    start, size = chance.choice(parts)
    return data[:start] + mutated_bytes(chance, data[start : start + size]).ljust(size, b"\0") + data[start + size :]


def places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from places(value)


def _with_edited_metadata(chance, data):
    (note,) = Elf(ByteRange.of(data)).notes(b"AMDGPU", 32)
    document = msgpack.unpackb(note)
    for holder, key in chance.sample(list(places(document)), chance.choice([1, 1, 2, 4])):
        alike = [each for each in VALUES if type(each) is type(holder[key])]
        key = chance.choice(KEYS) if isinstance(holder, dict) and chance.random() < 0.3 else key
        holder[key] = chance.choice(chance.choice([alike, VALUES]))
    note = msgpack.packb(document)
    return with_section(data, ".note", struct.pack("<III8s", 7, len(note), 32, b"AMDGPU") + note)


def _wrapped(chance, data, target):
    def perhaps_damaged(content, header_size):
        is_damaged, size = chance.random() < 0.25, chance.choice([header_size, header_size, len(content)])
        return mutated_bytes(chance, content[:size]) + content[size:] if is_damaged else content

    data = perhaps_damaged(bundle({target: data, "gfx1201": tiny("gfx1201")}), 220)
    if chance.random() < 0.6:
        data = perhaps_damaged(compressed(data, chance.randint(1, 3), chance.choice(["zlib", "zstd"])), 48)
    if chance.random() < 0.3:
        data += bytes(chance.choice([0, 4096])) + data
    return (
        perhaps_damaged(with_section(_object_and_host()[1], ".hip_fatbin", data), 64) if chance.random() < 0.3 else data
    )


def case(chance):
    target, *flags = chance.choice(BUILDS)
    data, kind = scale(target, *flags), chance.random()
    if kind < 0.02:
        target, data = "gfx1100", _with_damaged_part(chance, _object_and_host()[0])
    elif kind < 0.55:
        data = _with_damaged_part(chance, data)
    elif kind < 0.8:
        data = _with_edited_metadata(chance, data)
    if kind >= 0.8 or chance.random() < 0.1:
        data = _wrapped(chance, data, target)

    with suppress(wt.Error):  # as a running program hands it over
        exported_names(code_at(ByteRange.of(data), target) or b"")
    assert list_targets(data)
    for code in find_code_objects(data, target, link_object):
        assert len(code.image(1 << 40)) == code.image_size
    module = wt.load(data, target)
    for kernel in module.kernels.values():
        kernels.inspect(kernel)
        if chance.random() < 0.5:
            kernels.launch(chance, kernel)
    assert module.variable("table") is not None
