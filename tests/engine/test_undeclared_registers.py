"""Registers beyond a descriptor's counts hold nothing of earlier waves or launches."""

import numpy as np
import pytest
from engine.fusing import fuse_everything
from runtime.building import assembled, zeros

from wavetank.engine import execution

START = "s_load_dwordx2 s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\ns_waitcnt lgkmcnt(0)\n"
STORE = "global_store_dword v1, v2, s[4:5]\n"
READS = {
    "a VGPR": "v_mov_b32 v2, v100\ns_branch 1f\n1: v_mov_b32 v100, 7\n",
    "an AGPR": "v_accvgpr_read_b32 v2, a50\nv_accvgpr_write_b32 a50, 7\n",
    "an index within the allocation": "s_set_gpr_idx_on 20, gpr_idx(SRC0)\nv_mov_b32 v2, v0\ns_set_gpr_idx_off\n",
}


def kernel_of(body, **directives):
    return assembled(START + body + STORE, **{"kernarg_size": 8, "next_free_vgpr": 24} | directives)


@pytest.fixture(autouse=True)
def dirty_arenas(monkeypatch):
    monkeypatch.setattr(execution, "_spare_arenas", [])
    monkeypatch.setattr(execution, "lazy_zeros", lambda size, kind: np.full(size, 0x55, kind))


@pytest.mark.parametrize("read", READS)
def test_they_start_as_zeros_that_nothing_wrote(read):
    kernel = kernel_of(READS[read])
    kernel.launch(out := zeros(64) + 1, grid=3, block=64, threads=1)
    assert not out.any()
    (finding,) = kernel.launch(out := zeros(64) + 1, grid=1, block=64, check="uninitialized").findings
    assert not out.any() and finding.kind == "uninitialized"


def test_an_index_past_them_reads_the_first_register():
    kernel_of(READS["an index within the allocation"].replace("20", "40")).launch(out := zeros(64), grid=1, block=64)
    assert out.tolist() == list(range(64))


@pytest.mark.parametrize(("check", "is_fused"), [(False, False), (False, True), ("uninitialized", True)])
def test_vgprs_past_the_first_agpr_keep_their_values_from_block_to_block(check, is_fused, monkeypatch):
    if is_fused:
        fuse_everything(monkeypatch)
    loop = "v_mov_b32 v17, 0\ns_mov_b32 s6, 5\n1: v_add_u32 v17, 2, v17\ns_sub_u32 s6, s6, 1\ns_cbranch_scc0 1b\n"
    kernel = kernel_of(loop + "v_add_u32 v23, 1, v17\ns_branch 2f\n2: v_mov_b32 v2, v23\n")
    assert not kernel.launch(out := zeros(64), grid=1, block=64, check=check).findings
    assert (out == 13).all()


def test_saved_blocks_serve_only_for_the_same_counts():
    body = 100 * "v_mov_b32 v3, 0\n" + "v_mov_b32 v2, v100\n"
    for count in (104, 16):
        kernel_of(body, next_free_vgpr=count, accum_offset=count).launch(out := zeros(64) + 1, grid=1, block=64)
        assert not out.any()
