import hashlib
import os
import tracemalloc

import pytest
from binary.samples import bundle, compressed, host_object, llvm_tool, load, run, tiny

from wavetank.binary import find_code_objects, list_targets
from wavetank.errors import InputError, UnsupportedError
from wavetank.toolchain.tools import bundled_tool


def two_targets(name="k"):
    return bundle({"gfx942": tiny("gfx942", name), "gfx1100": tiny("gfx1100", name)})


def names(objects):
    return [name for code in objects for name in code.kernels]


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("padding", [0, 100_000])
def test_concatenated_bundles(version, method, padding):
    parts = [
        compressed(two_targets("a"), version, method),
        two_targets("b"),
        compressed(two_targets(), version, method),
    ]
    data = bytes(padding).join(parts)
    assert list_targets(data) == ["gfx1100", "gfx942"]
    assert [code.data for code in find_code_objects(data, "gfx1100")] == [tiny("gfx1100", name) for name in "abk"]


@pytest.mark.parametrize("version", [None, "2", "3"])
def test_bundles_from_llvm(tmp_path, monkeypatch, version):
    bundler = llvm_tool("clang-offload-bundler")
    options = ["--type=o", f"--output={tmp_path / 'k.hipfb'}", "--bundle-align=4096", f"--input={os.devnull}"]
    for target in ("gfx90a", "gfx1201"):
        (tmp_path / target).write_bytes(tiny(target))
        options.append(f"--input={tmp_path / target}")
    if version:
        monkeypatch.setenv("COMPRESSED_BUNDLE_FORMAT_VERSION", version)
        options.append("--compress")
    device = "hipv4-amdgcn-amd-amdhsa-"
    run(bundler, *options, f"--targets=host-x86_64-unknown-linux-gnu,{device}-gfx90a:xnack-,{device}-gfx1201")
    assert list_targets(tmp_path / "k.hipfb") == ["gfx1201", "gfx90a"]
    assert load(tmp_path / "k.hipfb", "gfx90a").data == tiny("gfx90a")


def test_damage_that_still_decompresses_is_found_by_the_hash():
    data = two_targets()

    def with_hash(contents):
        packed = compressed(contents)
        return packed[:24] + hashlib.md5(data).digest()[:8] + packed[32:]

    assert load(with_hash(data), "gfx942").data == tiny("gfx942")
    with pytest.raises(InputError, match="do not match its hash"):
        load(with_hash(data[:-1] + b"\x01"), "gfx942")


@pytest.mark.parametrize("kind", ["-r", "-shared", "--entry=0"])
def test_host_binaries(tmp_path, kind):
    first = host_object(tmp_path, two_targets("a")).rename(tmp_path / "first.o")
    second = host_object(tmp_path, compressed(two_targets("b")))
    run(*bundled_tool("ld.lld"), kind, first, second, "-o", tmp_path / "host")
    assert names(find_code_objects(tmp_path / "host", "gfx942")) == ["a", "b"]


def test_target_must_be_named_only_when_there_are_several():
    assert load(bundle({"gfx942": tiny("gfx942")})).target.name == "gfx942"
    with pytest.raises(InputError, match="name one: gfx1100, gfx942"):
        find_code_objects(two_targets())
    with pytest.raises(InputError, match="no code for gfx950; there is code for gfx1100, gfx942"):
        find_code_objects(two_targets(), "gfx950")
    with pytest.raises(InputError, match="no code for gfx950; there is code for gfx942"):
        find_code_objects(tiny("gfx942"), "gfx950")
    with pytest.raises(UnsupportedError, match=r"the code is for gfx803, which is none of gfx900, .*gfx1250"):
        find_code_objects(bundle({"gfx803": b"code"}))


def test_generic_code_serves_the_targets_that_have_none_of_their_own():
    data = bundle({target: tiny(target) for target in ("gfx11-generic", "gfx1100")})
    assert load(data, "gfx1100").target.name == "gfx1100"
    assert load(data, "gfx1151").target.name == "gfx11-generic"
    assert load(tiny("gfx11-generic"), "gfx1151").target.name == "gfx11-generic"


@pytest.mark.parametrize(("target", "name"), [(None, "off"), ("gfx90a", "off"), ("gfx90a:xnack+", "on")])
def test_one_xnack_variant_is_picked(target, name):
    data = bundle({"gfx90a:xnack+": tiny("gfx90a", "on"), "gfx90a:xnack-": tiny("gfx90a", "off")})
    assert names(find_code_objects(data, target)) == [name]


def test_only_what_is_used_is_unpacked():
    data = compressed(two_targets()) + compressed(bundle({"gfx942": b"not a code object"}))
    objects = find_code_objects(data, "gfx942")
    assert names(objects[:1]) == ["k"]
    with pytest.raises(InputError, match="not an ELF file"):
        objects[1]


def test_other_targets_are_not_held_in_memory():
    data = compressed(bundle({"gfx1100": bytes(128 << 20), "gfx942": tiny("gfx942")}))
    tracemalloc.start()
    try:
        assert names(find_code_objects(data, "gfx942")) == ["k"]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 64 << 20


def test_file_may_be_overwritten_after_loading(tmp_path):
    path = tmp_path / "k.hipfb"
    path.write_bytes(two_targets("a") + compressed(two_targets("b")))
    objects = find_code_objects(path, "gfx942")
    path.write_bytes(b"")
    assert names(objects) == ["a", "b"]
