"""Atomics on 8 and 16 bits, which work on a whole dword, at the edges of their arrays."""

import ml_dtypes
import numpy as np
import pytest
from runtime.building import assembled, from_file

import wavetank as wt

BUILDS = [("gfx90a", "-O2"), ("gfx942", "-O0"), ("gfx1201", "-O2")]
# Each kernel's element type, and what it makes of 3.
KERNELS = {
    "add_half": (np.float16, 4),
    "add_flat": (np.float16, 4),
    "add_bfloat": (ml_dtypes.bfloat16, 4),
    "add_byte": (np.uint8, 4),
    "or_byte": (np.uint8, 0x13),
    "xor_short": (np.int16, 0x102),
    "and_short": (np.int16, 2),
    "exchange_short": (np.int16, 9),
    "swap_short": (np.int16, 9),
    "add_by_hand": (np.int16, 4),
}
checked = pytest.mark.parametrize("check", [False, True])


@pytest.fixture(params=BUILDS, ids="".join)
def module(request):
    return from_file("narrow_atomics.hip", *request.param)


def out_of_bounds(kernel, *arguments, check, block=1):
    if check:
        return "out-of-bounds" in [
            each.kind for each in kernel.launch(*arguments, grid=1, block=block, check=True).findings
        ]
    with pytest.raises(wt.KernelFault, match="out of bounds"):
        kernel.launch(*arguments, grid=1, block=block)
    return True


@pytest.mark.parametrize(
    ("build", "check"), [*((each, False) for each in BUILDS), (BUILDS[0], True), (BUILDS[2], True)]
)
def test_every_element_of_a_view_is_in_bounds_and_its_neighbours_are_not(build, check):
    module = from_file("narrow_atomics.hip", *build)
    for name, (dtype, result) in KERNELS.items():
        for start, stop in ((0, 5), (1, 7), (1, 2)):
            whole = np.full(12, 3, dtype)
            view, expected = whole[start:stop], [result if start <= n < stop else 3 for n in range(12)]
            assert not module[name].launch(view, 0, 1, grid=1, block=view.size, check=check).findings, name
            for index in (-1, view.size):
                assert out_of_bounds(module[name], view, index, 1, check=check), name
            assert whole.tolist() == expected, name


@checked
@pytest.mark.parametrize("name", ["add_half", "add_uniform"])
def test_no_update_of_the_last_element_is_lost(module, name, check):
    x = np.zeros(3, np.float16)
    assert not module[name].launch(x, 2, 0, grid=16, block=70, threads=2, check=check).findings
    assert x.tolist() == [0, 0, 1120]


@checked
def test_a_read_only_neighbour_is_left_alone(module, check):
    whole = np.full(4, 3, np.int16)
    frozen = whole[:]
    frozen.flags.writeable = False
    options = {"grid": 1, "block": 2, "buffers": [frozen], "max_instructions": 10_000, "check": check}
    assert not module["add_by_hand"].launch(whole[1:3], 0, 1, **options).findings
    assert whole.tolist() == [3, 4, 4, 3]


@pytest.mark.parametrize("flat", [0, 1])
def test_the_last_element_of_lds(module, flat):
    out = np.zeros(3, np.float16)
    assert not module["add_in_lds"].launch(out, 2, flat, grid=1, block=70, check=True).findings
    assert out.tolist() == [0, 0, 70]
    assert out_of_bounds(module["add_in_lds"], out, 3, flat, check=True, block=3)


@checked
def test_other_dwords_that_stick_out_are_out_of_bounds(module, check):
    assert out_of_bounds(module["sum_pairs"], np.ones(3, np.float16), np.zeros(2, np.float16), check=check, block=2)
    assert out_of_bounds(module["add_int"], np.zeros(6, np.uint8), check=check)


def test_a_loop_does_not_race_with_a_packed_atomic():
    x = np.zeros(2, np.float16)
    kernel = from_file("narrow_atomics.hip", *BUILDS[0])["add_both_ways"]
    assert not kernel.launch(x, grid=4, block=1, check=True).findings
    assert x.tolist() == [4, 2]


def test_a_race_on_the_last_element_is_found(module):
    run = module["add_and_store"].launch(np.zeros(3, np.float16), grid=2, block=1, check=True)
    assert {finding.kind for finding in run.findings} == {"global-race"}


@checked
@pytest.mark.parametrize(
    ("dtype", "atomic"),
    [
        (np.float16, "buffer_atomic_pk_add_f16 v2, off, s[4:7], 0 offset:4"),
        (np.float16, "flat_atomic_pk_add_f16 v[4:5], v2 offset:4"),
        (ml_dtypes.bfloat16, "global_atomic_pk_add_bf16 v[4:5], v2, off offset:4"),
    ],
)
def test_a_packed_atomic_may_add_zero_beyond_the_array(dtype, atomic, check):
    kernel = assembled(
        f"""s_load_dwordx2 s[4:5], s[0:1], 0
        s_load_dword s8, s[0:1], 8
        s_mov_b32 s6, 0x7ffffffe
        s_mov_b32 s7, 0x27000
        s_waitcnt 0
        v_mov_b64 v[4:5], s[4:5]
        v_mov_b32 v2, s8
        {atomic}"""
    )
    whole = np.array([0, 0, 0, -0.0], dtype)
    for beyond in (0.0, -0.0):
        pair = np.array([1, beyond], dtype).tobytes()
        assert not kernel.launch(whole[:3], pair, grid=1, block=5, check=check).findings
    assert out_of_bounds(kernel, whole[:3], np.array([0, 1], dtype).tobytes(), check=check)
    assert whole.tobytes() == np.array([0, 0, 10, -0.0], dtype).tobytes()
