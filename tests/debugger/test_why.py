"""Where a value came from. What an element depends on is also found by changing each input, and launching again."""

import json

import numpy as np
import pytest
from debugger.debugged import address_of, hip, line, mirror, numbers, state, vadd
from runtime.building import assembled

import wavetank as wt
from wavetank.debugger.arrays import Memory
from wavetank.debugger.why import question

PROLOGUE = """s_load_dwordx4 s[4:7], s[0:1], 0
v_lshlrev_b32 v1, 2, v0
s_waitcnt lgkmcnt(0)
global_load_dword v2, v1, s[4:5]
global_load_dword v3, v1, s[4:5] offset:256
s_waitcnt vmcnt(0)
"""
# Workgroup n has row n of both arrays.
OWN_ROWS = """s_waitcnt lgkmcnt(0)
s_lshl_b32 s8, s2, 9
s_add_u32 s4, s4, s8
s_addc_u32 s5, s5, 0
s_lshl_b32 s8, s2, 8
s_add_u32 s6, s6, s8
s_addc_u32 s7, s7, 0
"""
# Each makes v4 from v2 and v3, which hold two rows of the input.
BODIES = {
    "dpp": "v_add_u32_dpp v4, v2, v3 row_shr:3 bound_ctrl:0",
    "bpermute": "v_mul_u32_u24 v5, 20, v0\nds_bpermute_b32 v4, v5, v2",
    "permute": "v_mul_u32_u24 v5, 20, v0\nds_permute_b32 v4, v5, v3",
    "readlane": "v_readlane_b32 s8, v2, 9\nv_mov_b32 v4, v3\nv_writelane_b32 v4, s8, 37",
    "perm": "s_mov_b32 s8, 0x07000c03\nv_perm_b32 v4, v2, v3, s8",
    "pack": "s_mov_b32 s8, 0xff00\nv_and_b32 v5, s8, v2\nv_lshl_or_b32 v4, v3, 24, v5",
    "wide shift": "s_mov_b32 s8, 32\nv_lshlrev_b64 v[6:7], s8, v[2:3]\nv_xor_b32 v4, v6, v7",
    "sdwa": "v_mov_b32 v4, v2\nv_mov_b32_sdwa v4, v3 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3",
    "select": "v_cmp_gt_u32 vcc, 20, v0\nv_cndmask_b32 v4, v2, v3, vcc",
    "exec": "v_mov_b32 v4, v2\ns_mov_b64 exec, 0xff\nv_xor_b32 v4, v4, v3\ns_mov_b64 exec, -1",
    "indexed": "s_mov_b32 s8, 1\ns_set_gpr_idx_on s8, gpr_idx(SRC0)\nv_mov_b32 v4, v2\ns_set_gpr_idx_off",
    "unaligned": "ds_write_b32 v1, v2\nds_write_b8 v1, v3 offset:6\nds_read_u16 v4, v1 offset:2",
    "half load": "ds_write_b32 v1, v2\nv_mov_b32 v4, v3\nds_read_u8_d16_hi v4, v1 offset:5",
    "transpose": "v_lshlrev_b32 v5, 3, v0\nds_write_b64 v5, v[2:3]\nds_read_b64_tr_b8 v[4:5], v5",
    "atomic": "v_and_b32 v5, 12, v1\nds_xor_b32 v5, v2\nds_read_b32 v4, v5",
    "atomic's result": "v_and_b32 v5, 12, v1\nds_xor_rtn_b32 v4, v5, v2",
    "exchange": "v_and_b32 v5, 12, v1\nds_wrxchg_rtn_b32 v4, v5, v2",
    "last exchange": "v_and_b32 v5, 12, v1\nds_wrxchg_rtn_b32 v6, v5, v2\nds_read_b32 v4, v5",
    "wide atomic": "v_and_b32 v6, 24, v1\nds_xor_rtn_b64 v[4:5], v6, v[2:3]\nv_xor_b32 v4, v4, v5",
    "copy": "s_mov_b32 m0, 0\nglobal_load_lds_dword v1, s[4:5]\ns_waitcnt vmcnt(0)\nds_read_b32 v4, v1 offset:8",
    "late copy": "ds_write_b32 v1, v3\ns_mov_b32 m0, 0\nglobal_load_lds_dword v1, s[4:5]\nds_read_b32 v4, v1",
    "global": "global_store_dword v1, v3, s[6:7]\nv_xor_b32 v5, 4, v1\nglobal_load_dword v4, v5, s[6:7]",
}


@pytest.mark.parametrize("body", BODIES)
def test_the_inputs_are_the_bytes_whose_change_changes_the_result(body):
    prologue = PROLOGUE.replace("s_waitcnt lgkmcnt(0)\n", OWN_ROWS)
    text = f"{prologue}{BODIES[body]}\ns_waitcnt lgkmcnt(0)\nglobal_store_dword v1, v4, s[6:7]"
    kernel = assembled(text, "gfx950", group_segment_fixed_size=1024)
    values, out = np.random.default_rng(1).integers(0, 256, 512, np.uint8), np.zeros(64, np.uint32)
    results = np.zeros((513, 64), np.uint32)  # with each byte changed, and with none
    kernel.launch(values ^ np.eye(513, 512, dtype=np.uint8), results, grid=513, block=64, threads=1)
    changes = results[:512] != results[512]
    with kernel.debug(values, out, grid=1, block=64) as debugger:
        debugger.run_to_end()
        for lane in (1, 5, 37, 60):
            found = debugger.why(out, lane).inputs.get("arg0", np.empty((0, 1)))
            assert found[:, 0].tolist() == np.flatnonzero(changes[:, lane]).tolist()


def test_a_sum_with_its_values_lines_and_arguments():
    case = vadd()
    a, b, out, _ = arguments = case.arguments()
    debugger = case.kernel.debug(*arguments, **case.shape)
    debugger.run_to_end()
    before, why = state(debugger, arguments), debugger.why(out, 300)
    data = [(step.source, step.place, step.value) for step in why if step.role == "data"]
    assert data[:2] == [(line("add"), "out[300]", out[300]), (line("add"), "", a[300] + b[300])]
    assert sorted(data[2:]) == [(line("add"), "a[300]", a[300]), (line("add"), "b[300]", b[300])]
    assert {(step.source, step.role) for step in why} >= {(line("index"), "address"), (line("guard"), "mask")}
    assert [step.time for step in why] == sorted((step.time for step in why), reverse=True)
    assert (why[0].workgroup, why[0].wave, why[0].lane, why.arguments["n"]) == (1, 0, 44, 1000)
    assert json.loads(json.dumps(why.as_json()))["steps"][0]["value"] == out[300]
    assert state(debugger, arguments) == before


def test_an_element_that_nothing_wrote():
    case = vadd()
    _, _, out, _ = arguments = case.arguments()
    debugger = case.kernel.debug(*arguments, **case.shape)
    assert str(debugger.why(out, 5)) == "nothing wrote out[5] in this launch so far: it still holds 0.0"
    debugger.run_to_end()
    why = debugger.why(out, 1020)
    assert not why and str(why).startswith("nothing wrote out[1020]")
    assert line("guard") in [step.source for step in why.nearest if step.role == "mask"]


def test_through_calls_and_scratch():
    values, out = numbers(64), np.zeros(64, np.int32)
    debugger = hip("calls").debug(values, out, grid=1, block=64)
    debugger.run_to_end()
    why = debugger.why(out[8:], 1)
    assert why.origins == ["in[9]"] and "scratch" in [step.place for step in why]
    assert {step.source: step.value for step in why if step.role == "data"}[line("cube")] == (
        values[9] + values[9] % 8
    ) ** 3


def test_a_register_lds_and_what_nothing_had_written():
    case = mirror()
    debugger = case.kernel.debug(*case.arguments(), **case.shape)
    debugger.break_at(address_of(debugger, "global_store"), wave=0)
    debugger.resume()
    assert debugger.why("v5", lane=2).origins == debugger.why(Memory(500, "i32", "lds")).origins == ["arg0[125]"]
    assert debugger.why("v3", lane=2).origins == ["the work-item's id"]

    out = np.zeros(64, np.uint32)
    body = f"{PROLOGUE}ds_read_b32 v4, v1\nv_add_u32 v4, v4, v9\nglobal_store_dword v1, v4, s[6:7]"
    debugger = assembled(body, group_segment_fixed_size=256).debug(numbers(128), out, grid=1, block=64)
    debugger.run_to_end()
    assert sorted(debugger.why(out, 0).origins) == [
        f"{each} that nothing had written" for each in ("LDS", "a register")
    ]


@pytest.mark.parametrize(
    ("target", "kind", "params"),
    [("gfx942", np.float16, {}), ("gfx950", np.int8, {}), ("gfx1250", np.float16, {"TDMInst": 3})],
)
def test_a_generated_gemm_fits_on_a_screen(target, kind, params):
    a, b = numbers(64, 256, dtype=kind), numbers(256, 64, dtype=kind).copy("F" if params else "C")
    out = np.zeros((64, 64), np.int32 if kind is np.int8 else np.float16)
    with wt.generate(wt.Gemm.like(a, b, out), target, params).debug(a, b, out) as debugger:
        debugger.run_to_end()
        why = debugger.why(out, (40, 9))
    assert np.array_equal(out, (a.astype(int) @ b.astype(int)).astype(out.dtype))
    assert [each for each in sorted(why.origins) if "[" in each] == ["a[40, 0:256]", "b[0:256, 9]"]
    assert why[0].value == out[40, 9] and len(str(why).splitlines()) <= 40
    assert {line for step in why for line in step.sources} == {step.source for step in why.unfolded()}


def test_each_dispatch_of_a_split_gemm():
    a, b, out = numbers(32, 256, dtype=np.float16), numbers(256, 32, dtype=np.float16), np.zeros((32, 32), np.float16)
    generated = wt.generate(wt.Gemm.like(a, b, out), "gfx942", {"GlobalSplitU": 2})
    with generated.debug(a, b, out, dispatch=0) as debugger:
        debugger.run_to_end()
        assert not debugger.why(out, (3, 9))
    with generated.debug(a, b, out, alpha=0.5) as debugger:
        debugger.run_to_end()
        assert list(debugger.why(out, (3, 9)).inputs) == ["workspace"]
    assert np.array_equal(out, (a.astype(int) @ b.astype(int) / 2).astype(np.float16))
    with pytest.raises(wt.InputError, match="dispatch is 2"):
        generated.debug(a, b, out, dispatch=2)


def test_values_have_the_types_of_the_source():
    by, values = np.array((0.5, -3), [("scale", "f4"), ("times", "i4")])[()], numbers(64, dtype=np.int16)
    out, sums = np.zeros(64, np.int16), np.ones(4, np.float32)
    debugger = hip("typed").debug(by, values, out, sums, grid=1, block=64)
    debugger.run_to_end()
    why = debugger.why(out, 5)
    assert {step.value for step in why if step.role == "data"} == {7 - 3 * values[5], values[5], -3}
    assert why.arguments == {"by+4": -3}
    atomic = [(step.action, step.value) for step in debugger.why(sums, 2) if step.array == "sums"]
    assert atomic == [("writes", 1 + values[2::4].sum() / 2), ("reads", 1)]


def test_a_spill_to_another_lane_has_no_part_and_a_byte_is_shown_as_one():
    body = "s_mov_b64 exec, 1\nv_writelane_b32 v2, s4, 9\ns_mov_b64 exec, -1\nds_write_b8 v1, v2\nds_read_u8 v4, v1"
    kernel = assembled(PROLOGUE + body, group_segment_fixed_size=256)
    debugger = kernel.debug(np.full(128, 0x1234, np.int32), np.zeros(1), grid=1, block=64)
    debugger.seek(11)
    data = [(step.action, step.value) for step in debugger.why("v4", lane=5) if step.role == "data"]
    assert data == [("reads", 0x34), ("writes", 0x34), ("reads", 0x1234)]


def test_one_lane_that_was_masked_off_among_many():
    body = """s_mov_b32 s7, 0x20000
s_mov_b32 s6, 512
v_cmp_ne_u32 vcc, 9, v0
v_cndmask_b32 v5, -4, v1, vcc
buffer_load_dword v4, v5, s[4:7], 0 offen
s_waitcnt vmcnt(0)
ds_add_u32 v15, v4"""
    kernel = assembled(f"v_mov_b32 v15, 0\n{PROLOGUE}{body}", group_segment_fixed_size=4)
    debugger = kernel.debug(np.full(128, 7, np.int32), np.zeros(1), grid=1, block=64)
    debugger.seek(14)
    why = debugger.why(Memory(0, "i32", "lds"))
    loads = {step.action: step.value for step in why if step.instruction.startswith("buffer") and step.role == "data"}
    assert (why.value, loads) == (63 * 7, {"reads": 7, "skips": 0})
    assert [step.value for step in why if step.instruction.startswith("v_cmp")] == [False]


def test_the_half_of_a_register_that_a_matrix_instruction_spares():
    text = "v_mov_b32 v8, v2\nv_wmma_f16_16x16x16_f16 v[8:15], v[16:23], v[16:23], v[16:23] op_sel:[0,0,1]"
    kernel = assembled(f"{PROLOGUE}{text}\nglobal_store_dword v1, v8, s[6:7]", "gfx1100", next_free_vgpr=24)
    debugger = kernel.debug(numbers(512, dtype=np.uint8), np.zeros(32, np.uint32), grid=1, block=32)
    debugger.run_to_end()
    assert debugger.why("arg1", 5).inputs["arg0"].tolist() == [[20], [21]]


def test_a_float_argument_with_no_type_and_data_that_also_steer():
    pytest.importorskip("triton")
    from benchmarks import triton_kernels

    sizes = {"WIDTH": 16, "TILE_Q": 16, "TILE_K": 16, "CAUSAL": False}
    built = triton_kernels.build(
        triton_kernels.attention, "gfx942", "*fp16 *fp16 *fp16 *fp32 i32 fp32", sizes, num_warps=1
    )
    (q, k, v), out = numbers(3, 32, 16, dtype=np.float16) / 8, np.zeros((32, 16), np.float32)
    debugger = built.kernel.debug(q, k, v, out, 32, 0.25, None, None, grid=2, block=built.block, lds=built.lds)
    debugger.run_to_end()
    why = debugger.why(out, (20, 7))
    assert why.origins == ["arg0[20, 0:16]", "arg1[0:32, 0:16]", "arg2[0:32, 7]", "arg5"]
    assert why.arguments["arg5"] == 0.25 and not any(step.array for step in why if step.role != "data")


def test_an_answer_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(question, "MOST_VISITS", 10)
    sums = np.zeros(1, np.int32)
    debugger = hip("total").debug(numbers(400, 128), sums, np.zeros(1, np.int32), 400, grid=1, block=128)
    debugger.run_to_end()
    why = debugger.why(sums, 0)
    assert not why.is_complete and str(why).endswith("too much to follow further back.")


@pytest.mark.parametrize("read", ["s_memtime s[8:9]", "s_getreg_b32 s8, hwreg(HW_REG_MODE)"])
def test_an_instruction_that_ends_its_block_has_a_value(read):
    with assembled(f"{read}\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v2, s8\ns_nop 0").debug(grid=1, block=64) as debugger:
        for _ in range(3):
            debugger.step()
            step = debugger.why("s8").unfolded()[-1]
            assert step.instruction.startswith(read.split()[0])
            assert int(step.value) % (1 << 32) == debugger.register("s8")[0] != 0
