"""kpack archives, alone and behind a host binary's marker."""

import subprocess
import sys

import pytest
from binary.samples import host_object, kpack, kpack_file, kpack_marker, kpack_table, patched, tiny

import wavetank as wt
from wavetank.binary import find_code_objects, list_targets

PATTERN = "../.kpack/blas_@GFXARCH@.kpack"


def kernels(source, target=None):
    return [(code.target.name, *code.kernels) for code in find_code_objects(source, target)]


@pytest.fixture
def library(tmp_path):
    """As ROCm installs one: two libraries share an archive for each target."""
    root = tmp_path / "rocm [7]"
    for folder in ("lib", ".kpack"):
        (root / folder).mkdir(parents=True)
    for target in ("gfx942", "gfx1100"):
        units = {"lib/a.so#10": "late", "lib/a.so#2": "k", "lib/a.so.1#0": "other"}
        archive = kpack({unit: {target: tiny(target, name)} for unit, name in units.items()})
        (root / f".kpack/blas_{target}.kpack").write_bytes(archive)
    return host_object(tmp_path, kpack_marker("lib/a.so", PATTERN), ".rocm_kpack_ref").rename(root / "lib/a.so")


@pytest.mark.parametrize("scheme", ["none", "zstd-per-kernel"])
def test_an_archive_alone(scheme):
    both = {"gfx942:xnack+": tiny("gfx942", "late"), "gfx942:xnack-": tiny("gfx942"), "gfx1100": tiny("gfx1100")}
    archive = kpack({"a#0": both, "b#0": {"gfx942": tiny("gfx942", "other")}}, scheme)
    assert list_targets(archive) == ["gfx1100", "gfx942"]
    assert kernels(archive, "gfx942") == [("gfx942", "k"), ("gfx942", "other")]
    assert kernels(archive, "gfx942:xnack+")[0] == ("gfx942", "late")
    assert list(wt.load(archive, "gfx1100").kernels) == ["k"]


def test_a_library_finds_its_own_units(library, tmp_path):
    (tmp_path / "link.so").symlink_to(library)
    assert list_targets(library) == ["gfx1100", "gfx942"]
    assert kernels(tmp_path / "link.so", "gfx942") == [("gfx942", "k"), ("gfx942", "late")]

    (library.parent / "../.kpack/blas_gfx1100.kpack").write_bytes(b"KPAK")
    module = wt.load(library, "gfx942")
    (library.parent / "../.kpack/blas_gfx942.kpack").write_bytes(kpack({"lib/a.so#0": {"gfx942": tiny("gfx942")}}))
    assert list(module.kernels) == ["k", "late"]
    assert kernels(library, "gfx942") == [("gfx942", "k")]
    with pytest.raises(wt.InputError, match=r"blas_gfx1100\.kpack: truncated"):
        wt.load(library, "gfx1100")


def test_variables_name_other_archives(library, tmp_path, monkeypatch):
    (tmp_path / "mine.kpack").write_bytes(kpack({"lib/a.so#2": {"gfx942": tiny("gfx942", "other")}}))
    monkeypatch.setenv("ROCM_KPACK_PATH_PREFIX", str(tmp_path / "mine.kpack"))
    assert kernels(library, "gfx942") == [("gfx942", "other"), ("gfx942", "late")]
    monkeypatch.setenv("ROCM_KPACK_PATH", f"{tmp_path}/absent:{tmp_path}/mine.kpack")
    assert kernels(library.read_bytes()) == [("gfx942", "other")]


def test_what_is_missing_is_named(library):
    with pytest.raises(wt.InputError, match=r"\.kpack/blas_gfx1201\.kpack, which is not there.*device-gfx1201"):
        wt.load(library, "gfx1201")
    with pytest.raises(wt.InputError, match="load it by its path"):
        wt.load(library.read_bytes(), "gfx942")
    (library.parent / "../.kpack/blas_gfx942.kpack").write_bytes(kpack({"lib/b.so#0": {"gfx942": tiny("gfx942")}}))
    with pytest.raises(wt.InputError, match=r"lib/a\.so is not in .*blas_gfx942\.kpack"):
        wt.load(library, "gfx942")


def test_commands(library):
    for command, expected in [("info", "gfx942: 2 kernels"), ("check", "2 kernels")]:
        words = [sys.executable, "-m", "wavetank", command, library, "--target", "gfx942"]
        done = subprocess.run(words, capture_output=True, text=True)
        assert done.returncode == 0
        assert expected in done.stdout


def _entry(**fields):
    return {"toc": {"a#0": {"gfx942": {"ordinal": 0, "original_size": 100, **fields}}}}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (_entry(ordinal=1), "code object 1 of 1"),
        (_entry(ordinal=-1), "ordinal is -1"),
        (_entry(), "holds more than the 100 bytes"),
        (_entry(original_size=1 << 20), "not the 1,048,576 it declares"),
        (_entry(original_size=1 << 40), "the limit is 512 MiB"),
        ({"toc": {f"a#{each}": _entry()["toc"]["a#0"] for each in range(99)}}, "overlap"),
        ({"toc": None}, "toc is missing"),
        ({"zstd_size": 1 << 40}, "truncated or damaged"),
        ({"zstd_offset": 0}, "code objects; the limit is"),
        ({"compression_scheme": "none"}, "blobs is missing"),
    ],
)
def test_a_damaged_table(changes, words):
    body, table = kpack_table({"a#0": {"gfx942": tiny("gfx942")}})
    with pytest.raises(wt.InputError, match=words):
        wt.load(kpack_file(body, table | changes))


def test_other_damage_and_later_formats():
    body, table = kpack_table({"a#0": {"gfx942": tiny("gfx942")}})
    whole = kpack_file(body, table)
    for data in (whole[:10], whole[:100], whole[:-1], patched(whole, 72, "<I", 0), whole + bytes(33 << 20)):
        with pytest.raises(wt.InputError, match=r"damaged|the limit is 32 MiB"):
            wt.load(data)
    for data in (patched(whole, 4, "<I", 2), kpack_file(body, table | {"compression_scheme": "lz4"})):
        with pytest.raises(wt.UnsupportedError, match="is not supported"):
            wt.load(data)
