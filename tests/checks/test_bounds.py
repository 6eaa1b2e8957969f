"""Accesses that stay in memory and are still out of bounds, each beside its deliberate twins."""

import itertools
import mmap
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from asm.building import kernels
from numpy.lib.stride_tricks import as_strided

import wavetank as wt
from wavetank.engine.memory.host_arrays import layout_of
from wavetank.toolchain import compiler

SOURCE = Path(__file__).with_name("bounds.hip")
TARGETS = ("gfx942", "gfx1100", "gfx1250")  # one for each way to check a range
LANES, GIB = np.arange(32), 1 << 30
ENDLESS, SMALL = 2 * GIB - 1, 128


@cache
def module(target):
    return wt.compile(SOURCE, target=target)


def messages(kernel, *arguments, block=32, **options):
    findings = kernel.launch(*arguments, grid=1, block=block, check=True, threads=1, **options).findings
    assert all(finding.kind == "out-of-bounds" for finding in findings), findings
    return "\n".join(finding.message for finding in findings)


def masked(constant):
    return np.where(LANES % 3, 4 * LANES, constant)


# The array's bytes, the descriptor's size, the lanes' offsets, the shared offset, and what the finding says.
CLIPPED = {
    "one before the start": (SMALL, ENDLESS, 4 * LANES - 4, 0, "the offset -4 "),
    "one before the start, with the longest descriptor": (SMALL, 4 * GIB - 1, 4 * LANES - 4, 0, "the offset -4 "),
    "a row before the start": (SMALL, 2 * GIB, 4 * LANES - 4096, 0, "the offset -4,096 "),
    "a negative shared offset": (SMALL, ENDLESS, 4 * LANES + 8, -8, "wraps to 0 "),
    "a wrapped size": (4 * GIB + 64, 64, 4 * LANES, 0, "covers only 64 of the 4,294,967,360 bytes"),
    "a size that wraps to nothing": (4 * GIB, 0, 4 * LANES, 0, "the size has wrapped"),
    "beyond a signed size": (3 * GIB, ENDLESS, 4 * LANES + 2 * GIB, 0, "covers only 2,147,483,647 of"),
    "padding on both sides": (64, 64, 4 * LANES - 32, 0, ""),
    "an edge tile in a longer array": (4 * SMALL, 40, 4 * LANES, 0, ""),
    "an edge tile in a huge array": (5 * GIB, 40, 4 * LANES - 8, 0, ""),
    "an empty descriptor": (SMALL, 0, 4 * LANES, 0, ""),
    "the top bit as a mask": (SMALL, ENDLESS, 4 * LANES + 2 * GIB * (LANES % 2), 0, ""),
    "a mask in a huge array": (5 * GIB, 2 * GIB, masked(3 * GIB), 16, ""),
    **{f"{each:#x} as a mask": (SMALL, ENDLESS, masked(each), 0, "") for each in (-1, -16, -4096, ENDLESS, 2 * GIB)},
}


@pytest.mark.parametrize("name", CLIPPED)
@pytest.mark.parametrize("target", TARGETS)
def test_a_clipped_access_is_a_fault_only_where_something_has_overflowed(target, name):
    length, size, offsets, shared, said = CLIPPED[name]
    x, out = np.frombuffer(mmap.mmap(-1, length), np.int32), np.zeros(32, np.int32)
    for kernel in ("load_at", "store_at"):
        found = messages(module(target)[kernel], x, out, offsets.astype(np.uint32), size, shared % (4 * GIB))
        assert said in found and bool(found) == bool(said), found


def scatter(view, indices, other=None, **options):
    return messages(
        module("gfx942")["scatter"], view, other, np.array(indices, np.int32), block=len(indices), **options
    )


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_store_between_the_elements_of_a_view_is_found(library):
    table = np.zeros((4, 6, 8), np.int16)
    table = pytest.importorskip("torch").from_numpy(table) if library == "torch" else table
    view = table[1:, :4, 2:5]
    assert scatter(view, [0, 2, 8, 26, 48, 122]) == ""
    assert "at offset 6 lands in a gap of argument 1 (x), a view that has 6 bytes in every 16" in scatter(view, [0, 3])
    assert "at offset 64 lands in a gap" in scatter(view, [32])
    assert scatter(view, [3, 32], buffers=[table]) == ""
    assert scatter(view, [3, 5], table[1:, :4, 5:]) == ""
    assert "at offset 12 " in scatter(view, [3, 6], table[1:, :4, 5:])


def test_reversed_and_read_only_views_have_gaps():
    row = np.zeros(16, np.int16)
    assert scatter(row[::-2], [0, -2, -14]) == ""
    assert "at offset -2 " in scatter(row[::-2], [-1])
    assert "at offset 2 " in scatter(row[::2], [1], as_strided(row[1::2], writeable=False))


def test_an_atomic_may_take_the_dword_around_a_narrow_element():
    kernel, row = module("gfx942")["add_to_low_halves"], np.zeros(132, np.uint16)
    assert messages(kernel, row[::4], 4) == ""
    assert "at offset 4 lands in a gap" in messages(kernel, row[::4], 2)


def test_a_layout_holds_every_element_and_no_gap_unless_its_axes_interleave():
    for shape, strides in itertools.product([(2, 3, 2), (3, 1, 4)], itertools.product((0, 2, 4, 6, 12, 48), repeat=3)):
        starts = [np.dot(index, strides) for index in np.ndindex(shape)]
        elements, layout = {start + byte for start in starts for byte in (0, 1)}, layout_of(2, shape, strides)
        held = set(range(layout.run if layout else max(elements) + 1))
        for stride, count in layout.axes if layout else ():
            held = {at + stride * step for at in held for step in range(count)}
        assert held >= elements and max(held) == max(elements)
        assert held == elements or set(strides) not in ({2, 12, 48}, {0, 4, 48}, {0, 2, 12})


OVERRUNS = {
    "stores_past_the_end": "at offset 128 is outside the 128 bytes of the LDS array first, and lands in second",
    "stores_before_the_start": "at offset -4 is outside the 128 bytes of the LDS array second, and lands in first",
    "loads_past_the_end": "a load of 4 bytes at offset 128 ",
    "adds_past_the_end": "array first, and lands in second",
    "stores_into_dynamic_lds": "at offset 128 is outside the 128 bytes of the LDS array first",
}


@pytest.mark.parametrize("name", OVERRUNS)
@pytest.mark.parametrize("target", TARGETS)
def test_an_lds_array_that_runs_into_the_next_is_found(target, name):
    kernel, out = module(target)[name], np.zeros(32, np.int32)
    assert OVERRUNS[name] in messages(kernel, out, 1, lds=128)
    assert messages(kernel, out, 0, lds=128) == ""


@pytest.mark.parametrize("target", TARGETS)
def test_an_access_may_serve_several_lds_arrays(target):
    assert messages(module(target)["shares_accesses"], np.zeros(32, np.int32), 1) == ""


def test_finding_the_lds_arrays_changes_no_code(monkeypatch):
    monkeypatch.setattr(compiler, "may_declare_lds", lambda source: False)
    without, usual = (each["shares_accesses"]._loaded for each in (wt.compile(SOURCE, "gfx942"), module("gfx942")))
    assert usual.code.lds_arrays and not without.code.lds_arrays
    assert usual.code.read(usual.info.entry, usual.info.code_size) == without.code.read(
        without.info.entry, without.info.code_size
    )


def test_printed_ir_stays_out_of_an_error(tmp_path):
    (tmp_path / "k.hip").write_text('__global__ void k(int i) { __shared__ int a[4]; asm("v_bad %0" :: "v"(a[i])); }')
    with pytest.raises(wt.InputError, match="invalid instruction") as raised:
        wt.compile(tmp_path / "k.hip", "gfx942")
    assert "IR Dump" not in str(raised.value) and "!DILocation" not in str(raised.value)


# How the upper lanes get their address in v1, and whether that switches them off on purpose.
FAR = {
    "v_mov_b32 v1, 0xf00000": True,
    "v_mov_b32 v1, 0xf00000 | v_xor_b32 v1, 0x8000, v1": True,
    "v_bfrev_b32 v1, -2": True,
    "s_brev_b32 s4, 1 | v_mov_b32 v1, s4": True,
    "v_mov_b32 v1, 0xf00000 | v_add_u32 v1, v1, v0": False,
    "v_lshlrev_b32 v1, 22, v0": False,
    "v_mov_b32 v1, 3 | v_lshlrev_b32 v1, 28, v1": False,
    "v_mov_b32 v1, -16": False,
    "v_mov_b32 v1, 0x2000": False,
}


def test_a_far_lds_address_is_exempt_only_as_a_constant_of_the_code():
    tail = "v_cmp_gt_u32 vcc, 64, v0 | v_cndmask_b32 v1, v1, v0, vcc | ds_write_b32 v1, v0 offset:8"
    for how, is_deliberate in FAR.items():
        (kernel,) = kernels([f"v_lshlrev_b32 v0, 2, v0 | {how} | {tail}"], "gfx942")
        assert ("outside the 4,096 bytes of LDS" not in messages(kernel)) == is_deliberate, how
