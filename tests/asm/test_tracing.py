"""Following control flow through long branches and calls, and saying so where it cannot be followed."""

import pytest
from asm.building import assemble, kernel_text, kernels

import wavetank as wt

LOAD, USE = "global_load_dword v1, v0, s[0:1]", "v_mov_b32 v9, v1"
RETURN = "s_setpc_b64 s[30:31]"


def address_of(label):
    return f"s_getpc_b64 s[4:5] | s_add_i32 s6, {label}, 4 | s_add_u32 s4, s4, s6 | s_addc_u32 s5, s5, 0"


def either_way(label):
    """A long branch that finds out its own direction as it runs."""
    return f"""s_getpc_b64 s[4:5] | s_add_i32 s6, {label}, 4 | s_cmp_ge_i32 s6, 0 | s_cbranch_scc1 8f
        s_abs_i32 s6, s6 | s_sub_u32 s4, s4, s6 | s_subb_u32 s5, s5, 0 | s_setpc_b64 s[4:5]
        8: | s_add_u32 s4, s4, s6 | s_addc_u32 s5, s5, 0 | s_setpc_b64 s[4:5]"""


CALL = "s_call_b64 s[30:31], 7f"
KINDS = {
    f"{LOAD} | {address_of('1f')} | s_setpc_b64 s[4:5] | s_waitcnt vmcnt(0) | 1: | {USE}": ["missing-wait"],
    f"{LOAD} | {address_of('1f')} | s_setpc_b64 s[4:5] | {USE} | 1:": [],
    f"{LOAD} | {either_way('1f')} | 1: | {USE}": ["missing-wait"],
    f"1: | {USE} | {LOAD} | {either_way('1b')}": ["missing-wait"],
    f"{CALL} | {USE} | s_endpgm | 7: | {LOAD} | {RETURN}": ["missing-wait"],
    f"{LOAD} | {CALL} | {USE} | s_endpgm | 7: | s_waitcnt vmcnt(0) | {RETURN}": [],
    f"{LOAD} | {CALL} | s_waitcnt vmcnt(0) | {CALL} | {USE} | s_endpgm | 7: | s_nop 0 | {RETURN}": [],
    f"{CALL} | s_endpgm | 7: | s_cbranch_scc1 6f | s_call_b64 s[30:31], 7b | 6: | {RETURN}": [],
    f"""{LOAD} | {address_of("1f")} | s_cbranch_scc1 3f | {address_of("2f")} | 3: | s_swappc_b64 s[30:31], s[4:5]
        s_endpgm | 1: | {RETURN} | 2: | {USE} | {RETURN}""": ["missing-wait"],
    f"""{address_of("7f")} | v_writelane_b32 v2, s4, 3 | scratch_store_dword off, v2, s33 offset:8 | v_mov_b32 v2, 0
        scratch_load_dword v3, off, s33 offset:8 | s_waitcnt vmcnt(0) | v_readlane_b32 s8, v3, 3
        s_swappc_b64 s[30:31], s[8:9] | s_endpgm | 7: | {RETURN}""": [],
    "s_branch 1f | .long 0xffffffff | 1:": [],
    "s_setpc_b64 s[0:1]": ["not-analysed"],
    f"{address_of('1f')} | s_xor_b32 s4, s4, s2 | s_setpc_b64 s[4:5] | 1:": ["not-analysed"],
    f"s_swappc_b64 s[30:31], s[0:1] | {LOAD} | {USE}": ["not-analysed", "missing-wait"],
    "s_cbranch_scc1 30000": ["not-analysed"],
    ".long 0xbfff0000": ["not-analysed"],
    "1: | s_branch 1b": [],
}


def test_branches_and_calls():
    found = [[finding.kind for finding in kernel.check("missing-wait")] for kernel in kernels(KINDS, "gfx942")]
    assert dict(zip(KINDS, found, strict=True)) == KINDS


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_kernel_with_no_end(target):
    texts = [kernel_text(name, "v_mov_b32 v0, 0", target) for name in ("first", "last")]
    for kernel in assemble("".join(texts), target).kernels.values():
        assert [(each.kind, "runs off the end" in each.message) for each in kernel.check()] == [("not-analysed", True)]


def test_long_branches_and_banks_on_gfx1250():
    load = "global_load_b32 v1, v0, s[0:1]"
    bodies = {
        f"{load} | s_add_pc_i64 4 | s_wait_loadcnt 0 | {USE}": ["missing-wait"],
        f"s_cbranch_scc1 1f | s_set_vgpr_msb 1 | 1: | {USE}": ["not-analysed"],
        f"s_cbranch_scc1 1f | s_set_vgpr_msb 0x10 | 1: | {USE}": [],
        f"{load} | s_setreg_imm32_b32 hwreg(1, 25, 1), 0x4001 | {USE}": [],
        f"{load} | s_set_vgpr_msb 1 | s_setreg_imm32_b32 hwreg(1, 25, 1), 1 | {USE}": ["missing-wait"],
        f"s_setreg_b32 hwreg(1), s2 | {USE}": ["not-analysed"],
    }
    found = [[each.kind for each in kernel.check("missing-wait")] for kernel in kernels(bodies, "gfx1250")]
    assert dict(zip(bodies, found, strict=True)) == bodies
    field_only = f"{load} | s_setreg_imm32_b32 hwreg(1, 14, 2), 1 | {USE}"
    assert kernels([field_only], "gfx1251")[0].check("missing-wait") == []


CALLS = """
__attribute__((noinline)) __device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__attribute__((noinline, visibility("default"))) __device__ int look_up(const int *p) { return fibonacci(*p); }
__attribute__((noinline)) __device__ int hasty(const int *p) {
    int value;
    asm volatile(LOAD " %0, %1, off" : "=v"(value) : "v"(p));
    return value + 1;
}
__device__ int (*pointer)(int) = fibonacci;
__global__ void direct(int *data) { for (int i = 0; i < data[1]; i++) data[i] = look_up(data + 9) + look_up(data); }
__global__ void faulty(int *data) { *data = hasty(data + 1); }
__global__ void indirect(int *data) { *data = pointer(*data); }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("target", ["gfx90a", "gfx1100", "gfx1201", "gfx1250"])
def test_compiled_calls(target, level, tmp_path):
    (tmp_path / "calls.hip").write_text(CALLS)
    load = "global_load_dword" if target == "gfx90a" else "global_load_b32"
    module = wt.compile(tmp_path / "calls.hip", target, [level, f'-DLOAD="{load}"'])
    found = {name: module[name].check().totals for name in ("direct", "faulty", "indirect")}
    assert found == {"direct": {}, "faulty": {"missing-wait": 1}, "indirect": {"not-analysed": 1}}
    assert not any("another function" in each.message for each in module["direct"].check(strict=True))
