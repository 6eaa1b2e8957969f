"""A launch that cannot be, or a kernel that goes wrong, gets an error that names the cause."""

import re
import weakref
from contextlib import suppress

import numpy as np
import pytest
from runtime.building import assembled, from_file, from_text, zeros

import wavetank as wt
from wavetank.support.collector import collector_paused

ONE = {"grid": 1, "block": 1}
WAVE_SIZES = {"gfx942": 64, "gfx1201": 32}


@pytest.fixture(params=WAVE_SIZES)
def module(request):
    return from_file("faults.hip", request.param)


def fault(kernel, *arguments, error=wt.KernelFault, **options):
    with pytest.raises(error) as caught:
        kernel.launch(*arguments, **ONE | options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": 0}, "grid is 0; it must be from 1"),
        ({"grid": (2, -1)}, "grid is -1"),
        ({"grid": 10**5000}, "grid is of 16,610 bits"),
        ({"grid": 2.0}, "grid must be a whole number, not 2.0"),
        ({"grid": "4"}, "grid must be a whole number"),
        ({"grid": None}, "grid must be a whole number"),
        ({"grid": ()}, "grid has 0 dimensions"),
        ({"block": (1, 1, 1, 1)}, "block has 4 dimensions"),
        ({"block": True}, "block must be a whole number"),
        ({"block": (43, 3)}, "block has 129 work-items; .* allows 128"),
        ({"grid": 2**25, "block": 128}, "too large"),
        ({"grid": (2**31, 2**31, 2**31)}, "too large"),
        ({"lds": 65537}, "65,537 bytes of LDS; gfx.* has 65,536"),
        ({"lds": -1}, "lds is -1"),
        ({"threads": 0}, "threads is 0"),
        ({"threads": 1025}, "threads is 1025"),
        ({"max_instructions": -1}, "max_instructions is -1"),
        ({"grid": 2, "cluster": 2}, "has no clusters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_impossible_launch(module, options, message):
    assert re.search(message, fault(module["bounded"], error=wt.InputError, **options))


def test_sizes_may_be_numpy_integers_or_arrays(module):
    assert module["bounded"].launch(grid=np.array([2, 3]), block=[np.int64(1)]).instructions == 6


def test_limits_that_depend_on_the_kernel_or_the_target():
    fixed = from_text("k.cl", "__attribute__((reqd_work_group_size(8, 4, 1))) kernel void k() {}")["k"]
    assert "compiled for (8, 4, 1)" in fault(fixed, block=32, error=wt.InputError)
    assert "65,536 workgroups along y" in fault(assembled("", "gfx1201"), grid=(1, 65537), error=wt.InputError)
    assert "bytes of scratch" in fault(assembled("", private_segment_fixed_size=1 << 30), error=wt.InputError)


@pytest.mark.parametrize(("offset", "where"), [(97, "ends 1 byte past the end of"), (-1, "starts 1 byte before")])
def test_a_store_one_byte_outside(module, offset, where):
    whole, size = np.zeros(300, np.uint8), WAVE_SIZES[module.target]
    data = whole[100:200]
    cause, instruction, place = fault(module["store"], data, offset, grid=(1, 3), block=70).splitlines()
    assert cause == (
        f"a store of 4 bytes at {wt.address(data) + offset:#x} is out of bounds: "
        f"it {where} argument 1 (data) (100 bytes at {wt.address(data):#x})"
    )
    assert re.fullmatch(r"  faults.hip:2  0x[0-9a-f]+  (flat|global)_store_(dword|b32) v.*", instruction)
    assert place == f"  in workgroup (0, 2, 0), wave {69 // size}, lane {69 % size}"
    assert not whole[:100].any() and not whole[200:].any()
    module["store"].launch(data, 96, grid=(1, 3), block=70)
    assert whole.nonzero()[0].tolist() == [196, 197, 198, 199]


@pytest.mark.parametrize("items", [64, 41])
def test_a_load_one_byte_outside_names_the_first_lane_that_strays(module, items):
    message = fault(module["load"], np.zeros(4 * items, np.uint8), 1, zeros(items), block=items)
    assert re.match(r"a load of 4 bytes .* 1 byte past the end of argument 1 \(data\).*\n  faults.hip:5 ", message)
    assert message.endswith(f"lane {(items - 1) % WAVE_SIZES[module.target]}")


@pytest.mark.parametrize("offset", [2**32, -(2**32), 2**47, 2**63 - 1, -(2**63)])
def test_far_addresses(module, offset):
    assert "out of bounds" in fault(module["load"], zeros(64), offset, zeros(64), block=64)


def test_null_and_empty_arrays(module):
    assert "null pointer" in fault(module["fill"], None)
    assert "argument 1 (data) (0 bytes" in fault(module["fill"], zeros(0))


def test_atomics_are_checked_too(module):
    assert "4 bytes past the end" in fault(module["add"], zeros(4), 16)
    assert "not aligned" in fault(module["add"], zeros(4), 2)


def test_read_only_memory_is_left_alone(module, tmp_path):
    frozen = zeros(4)
    frozen.flags.writeable = False
    frozen.tofile(tmp_path / "data")
    for array in (frozen, np.frombuffer(bytes(16), np.uint8), np.memmap(tmp_path / "data", mode="r")):
        assert re.search(r"argument 1 \(data\) .* is read-only", fault(module["fill"], array))
        assert "is read-only" in fault(module["add"], array, 0)
        assert not array.any()
    assert re.search("constants .* is read-only", fault(module["store_to_constant"]))


def test_a_fault_on_one_thread_stops_the_others_and_the_kernel_still_works(module):
    data = np.zeros(1 << 20, np.uint8)
    assert "out of bounds" in fault(module["fill"], data, grid=1 << 23, block=256, threads=4)
    module["fill"].launch(data, grid=1 << 12, block=256, threads=4)
    assert data.all()


def test_a_failed_assertion(module):
    module["check"].launch(64, grid=1, block=64)
    assert re.search(r"trapped.*s_trap 2\n  in workgroup \(0, 0, 0\)", fault(module["check"], 64, block=65), re.DOTALL)


def test_a_stack_overflow(module):
    assert "bytes of scratch" in fault(module["overflow"], zeros(1))


def test_a_call_to_where_there_is_no_code(module):
    for pointer in (None, zeros(16)):
        assert "where there is no code" in fault(module["call"], pointer)


def test_forgotten_dynamic_lds(module):
    assert "lds=" in fault(module["use_lds"], None)


@pytest.mark.parametrize(
    ("line", "name"), [(".long 0xffffffff", "0xffffffff"), ("ds_gws_init v0 gds", "ds_gws_init")], ids=["word", "known"]
)
def test_an_instruction_that_cannot_run_is_named_only_when_reached(line, name):
    body = f"s_load_dword s4, s[0:1], 0\ns_waitcnt 0\ns_cmp_eq_u32 s4, 0\ns_cbranch_scc1 1f\ns_nop 0\n{line}\n1:"
    kernel = assembled(body)
    assert kernel.unsupported == [name]
    assert kernel.launch(0, **ONE).instructions == 5
    assert re.search(rf"k\.s:1[01]  0x\w+  .*{name}", fault(kernel, 1, error=wt.UnsupportedError))


def test_a_lane_mask_in_a_vector_register_is_refused():
    select = ".long 0xd1000033, 0x04000100"  # v_cndmask_b32 v51, v0, s0, v[0:1]
    assert "lane mask" in fault(assembled(select), error=wt.UnsupportedError)


def test_a_deadlock_lists_the_waves():
    kernel = assembled("s_barrier_wait -1", "gfx1201")
    message = fault(kernel, block=64)
    assert message.startswith("deadlock")
    assert re.findall(r"wave (\d) waits", message) == ["0", "1"]


def test_waves_that_have_ended_do_not_hold_up_a_barrier():
    body = "v_cmp_gt_u32 vcc, 64, v0\ns_cbranch_vccz 1f\ns_barrier\n1:"
    assert assembled(body).launch(grid=1, block=128).instructions == 4 + 3


@pytest.mark.parametrize("threads", [1, 2])
def test_the_instruction_limit_stops_an_endless_kernel(module, threads):
    message = fault(module["endless"], zeros(1), grid=4, threads=threads, max_instructions=100_000)
    assert re.match(
        r"the kernel ran past the limit of 100,000 instructions\n  faults.hip:11 .*\n  in workgroup", message
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_the_instruction_limit_is_exact(threads):
    kernel = assembled("s_nop 0\ns_nop 0")
    assert kernel.launch(grid=10_000, block=128, threads=threads, max_instructions=60_000).instructions == 60_000
    assert "limit of 59,999" in fault(kernel, grid=10_000, block=128, threads=threads, max_instructions=59_999)
    assert "limit of 0" in fault(kernel, grid=(2**20, 2**20, 2**20), threads=threads, max_instructions=0)


@pytest.mark.parametrize("options", [{}, {"check": True}, {"profile": True}], ids=str)
@pytest.mark.parametrize("body", ["s_trap 2", ".long 0xffffffff", "s_barrier_wait -1"])
def test_a_failed_launch_lets_go_of_its_memory_at_once(body, options):
    kernel = assembled(body, "gfx1201")
    for _ in ("which may compile", "which is measured"):
        array = zeros(4)
        held = weakref.ref(array)
        with collector_paused():
            with suppress(wt.Error):
                assert kernel.launch(array, grid=1, block=64, **options).findings
            del array
            is_freed = held() is None
    assert is_freed
