"""Assembly whose meaning is more than its instructions in the order of the text. The emulator judges each result."""

import re
import warnings

import numpy as np
import pytest
from asm.building import assemble, kernel_text

import wavetank as wt

START = "s_load_dwordx2 s[4:5], s[0:1], 0 | v_lshlrev_b32 v0, 2, v0 | s_waitcnt lgkmcnt(0)"
END = "done: | global_store_dword v0, v1, s[4:5] | s_endpgm"
PC = "s_getpc_b64 s[8:9] | here:"
GO = "s_addc_u32 s9, s9, 0 | s_setpc_b64 s[8:9]"
DEAD = "v_mov_b32 v7, 2"
LOAD = "global_load_dword v2, v0, s[4:5]"  # of 100, in the lane that is looked at
TABLE = f"{PC} s_add_u32 s8, s8, table-here | s_addc_u32 s9, s9, 0"
# Falling into `second` would let a copy be propagated that does not hold for a jump to it.
TWO_WAYS = "first: v_mov_b32 v2, v3 | second: v_mov_b32 v1, v2"
SET = "v_mov_b32 v2, 6 | v_mov_b32 v3, 9"

# Each leaves this number in v1.
KEPT = {
    "subsection": (
        7,
        "v_mov_b32 v2, 7 | .subsection 1 | unused: s_endpgm | .subsection 0 | v_mov_b32 v1, v2",
    ),
    "numbered text": (100, f"{LOAD} | .text 1 | s_waitcnt vmcnt(0) | s_endpgm | .previous | v_mov_b32 v1, v2"),
    "falling into a later subsection": (
        8,
        "v_mov_b32 v1, 1 | s_branch a | .text 2 | v_add_u32 v1, 1, v2 | s_branch done | .text 1 | a: v_mov_b32 v2, 7"
        " | .text 0",
    ),
    "pushed section": (
        5,
        'v_mov_b32 v1, 5 | .pushsection .text.cold,"ax" | v_mov_b32 v1, 6 | s_endpgm | .popsection',
    ),
    "words after a macro's data": (
        6,
        ".macro note | .pushsection .rodata | .long 1 | .popsection | .endm | v_mov_b32 v2, 6 | note"
        " | .long 0x7e020302 | v_mov_b32 v2, 0",
    ),
    "vskip": (5, "v_mov_b32 v1, 5 | s_setvskip 1, 0 | v_mov_b32 v1, 7 | s_setvskip 0, 0"),
    "vskip as data": (5, "v_mov_b32 v1, 5 | .long 0xbf108081 | v_mov_b32 v1, 7 | v_mov_b32 v1, 8 | s_setvskip 0, 0"),
    "vskip from a register": (
        5,
        "s_mov_b32 s8, 1 | v_mov_b32 v1, 5 | s_setreg_b32 hwreg(HW_REG_MODE, 28, 1), s8 | s_nop 1 | s_branch a"
        " | b: v_mov_b32 v1, 7 | s_setreg_imm32_b32 hwreg(HW_REG_MODE, 28, 1), 0 | s_nop 1 | s_branch done"
        " | a: s_branch b",
    ),
    "a skipped load is not counted": (
        100,
        f"{LOAD} | s_setvskip 1, 0 | global_load_dword v3, v0, s[4:5] | s_setvskip 0, 0 | v_mov_b32 v1, v2",
    ),
    "indexing across a branch": (
        9,
        f"{SET} | s_mov_b32 s8, 1 | s_branch on | use: v_mov_b32 v1, v2 | s_set_gpr_idx_off | s_branch done"
        " | on: s_set_gpr_idx_on s8, gpr_idx(SRC0) | s_branch use",
    ),
    "indexing in a subroutine": (
        9,
        f"{SET} | s_branch on | use: v_mov_b32 v1, v2 | s_setpc_b64 s[10:11]"
        " | on: s_set_gpr_idx_on 1, gpr_idx(SRC0) | s_call_b64 s[10:11], use | s_set_gpr_idx_off",
    ),
    "relative scalar move": (
        4,
        "s_mov_b32 s10, 3 | s_mov_b32 s11, 4 | s_mov_b32 m0, 1 | s_nop 0 | s_movrels_b32 s8, s10 | v_mov_b32 v1, s8",
    ),
    "table of branches": (
        100,
        f"{LOAD} | {DEAD} | s_mov_b32 s10, 4 | {TABLE} | s_add_u32 s8, s8, s10 | {GO} | table: s_branch a | s_branch b"
        f" | a: {DEAD} | v_mov_b32 v2, 3 | b: v_mov_b32 v1, v2",
    ),
    "table of offsets": (
        6,
        f"{SET} | {TABLE} | s_load_dword s10, s[8:9], 4 | s_waitcnt lgkmcnt(0) | s_add_u32 s8, s8, s10 | {GO}"
        f" | table: .long first-table, second-table | {TWO_WAYS}",
    ),
    "table of addresses": (
        6,
        f"{SET} | s_getpc_b64 s[8:9] | s_add_u32 s8, s8, table@rel32@lo+4 | s_addc_u32 s9, s9, table@rel32@hi+12"
        " | s_load_dwordx2 s[8:9], s[8:9], 8 | s_waitcnt lgkmcnt(0) | s_setpc_b64 s[8:9]"
        f" | .data | table: .quad first, second | .text | {TWO_WAYS}",
    ),
    "words that a table leads to": (
        100,
        "s_getpc_b64 s[8:9] | s_add_u32 s8, s8, table@rel32@lo+4 | s_addc_u32 s9, s9, table@rel32@hi+12"
        " | s_load_dwordx2 s[8:9], s[8:9], 0 | s_waitcnt lgkmcnt(0) | s_setpc_b64 s[8:9] | .data | table: .quad a"
        " | .text | a: .long 0xdc508000, 0x02040000 | s_waitcnt vmcnt(0) | v_mov_b32 v1, v2",  # the words are LOAD
    ),
    "branch to an alias": (6, f"{SET} | s_branch other | {TWO_WAYS} | .set other, second"),
    "choice of two labels": (
        100,
        f"{LOAD} | {PC} s_mov_b32 s10, a-here | s_mov_b32 s11, b-here | s_cmp_eq_u32 0, 0 | s_cselect_b32 s10, s10, s11"
        f" | s_add_u32 s8, s8, s10 | {GO} | a: v_mov_b32 v1, v2 | s_branch done | b: v_mov_b32 v1, 0",
    ),
    "long branch in either direction": (
        100,
        f"s_branch a | b: v_mov_b32 v1, v2 | s_branch done | a: {LOAD} | s_getpc_b64 s[8:9] | s_add_i32 s10, b, 4"
        " | s_cmp_ge_i32 s10, 0 | s_cbranch_scc1 ahead | s_abs_i32 s10, s10 | s_sub_u32 s8, s8, s10"
        f" | s_subb_u32 s9, s9, 0 | s_setpc_b64 s[8:9] | ahead: s_add_u32 s8, s8, s10 | {GO}",
    ),
    "numbered labels in a macro": (
        100,
        f".macro m | s_branch 1f | v_mov_b32 v2, 0 | 1: v_mov_b32 v1, v2 | .endm | {LOAD} | m | m | 1: {DEAD}",
    ),
}

# Each with the start of the line that is blamed, and the reason.
REFUSED = {
    "table of code": (
        f"s_mov_b32 s10, 8 | {TABLE} | s_add_u32 s8, s8, s10 | {GO} | table: {DEAD} | s_branch done | v_mov_b32 v1, 3",
        "s_add_u32 s8, s8, s10",
        "computes an address",
    ),
    "index added in another block": (
        f"{TABLE} | s_branch a | a: s_lshl3_add_u32 s8, s12, s8 | {GO} | table: {DEAD} | s_branch done",
        "s_setpc",
        "computes an address",
    ),
    "index added in a VGPR": (
        f"{TABLE} | v_mov_b32 v3, s8 | s_branch a | a: v_add_u32 v3, v3, v0 | v_readfirstlane_b32 s8, v3 | {GO}"
        f" | table: {DEAD}",
        "s_setpc",
        "computes an address",
    ),
    "branches before other entries": (
        f"{TABLE} | s_add_u32 s8, s8, s10 | {GO} | table: s_branch done | s_branch done | {DEAD} | s_branch done",
        "s_add_u32 s8, s8, s10",
        "computes an address",
    ),
    "label and number": (f"{PC} s_add_u32 s8, s8, a-here+4 | {GO} | a: {DEAD} | {DEAD}", "s_add", "program counter"),
    "relocation and number": (
        f"s_getpc_b64 s[8:9] | s_add_u32 s8, s8, a@rel32@lo+8 | {GO} | a: {DEAD} | {DEAD}",
        "s_add",
        "program counter",
    ),
    "number in a register": (f"s_mov_b32 s10, 16 | {PC} s_add_u32 s8, s8, s10 | {GO} | {DEAD}", "s_add", "counter"),
    "alias and number": (f"s_branch b | a: {DEAD} | {DEAD} | .set b, a+4", "s_branch", "computes an address"),
    "stored label and number": (f"a: {DEAD} | .data | .quad a+4 | .text", ".quad", "computes an address"),
    "return past an instruction": (
        f"s_call_b64 s[8:9], f | {DEAD} | s_branch done | f: s_add_u32 s8, s8, 4 | {GO}",
        "s_setpc",
        "computes an address",
    ),
    "loop to the program counter": (
        "s_getpc_b64 s[8:9] | v_mov_b32 v1, v1 | s_setpc_b64 s[8:9]",
        "s_setpc",
        "label",
    ),
    "constant at a distance": (
        f"s_getpc_b64 s[8:9] | s_load_dword s10, s[8:9], 16 | {DEAD} | s_branch a | .long 5 | a: v_mov_b32 v1, s10",
        "s_load_dword s10",
        "program counter",
    ),
    "stored program counter": (
        f"s_getpc_b64 s[8:9] | v_mov_b32 v3, s8 | ds_write_b32 v0, v3 | {DEAD}",
        "ds_write_b32",
        "stores the program counter",
    ),
    "stored label, and a number": (
        f"{PC} s_add_u32 s8, s8, a-here | v_mov_b32 v3, s8 | ds_write_b32 v0, v3 | ds_read_b32 v3, v0"
        f" | v_readfirstlane_b32 s8, v3 | s_add_u32 s8, s8, 4 | {GO} | a: {DEAD} | {DEAD}",
        "s_setpc",
        "computes an address",
    ),
    "jump to words": (f"{DEAD} | {PC} s_add_u32 s8, s8, a-here | {GO} | a: .long 0x7e020302", "s_setpc", "as data"),
    "padding that runs": (f"{DEAD} | .org 64", ".org", "padding"),
}


def kernel(body, **settings):
    return kernel_text("k", f"{START} | {body} | {END}", "gfx942", **settings).replace(".size k, .-k", "")


def result(text, **options):
    out = np.arange(100, 164, dtype=np.int32)
    run = assemble(text, "gfx942")["k"].launch(out, grid=1, block=64, threads=1, max_instructions=999, **options)
    assert not run.findings
    return out[0]


def optimised(text, *passes):
    with warnings.catch_warnings(action="ignore"):
        return wt.optimize(text, "gfx942", passes or ["O2"])


@pytest.mark.parametrize(("value", "body"), KEPT.values(), ids=KEPT)
def test_result_is_kept(value, body):
    text = kernel(body)
    assert result(text) == value
    assert result(optimised(text), check="missing-wait") == value


@pytest.mark.parametrize(("body", "line", "reason"), REFUSED.values(), ids=REFUSED)
def test_code_whose_sizes_count_is_refused(body, line, reason):
    text = kernel(body)
    assert optimised(text, "merge-barriers") == text
    with pytest.raises(wt.InputError, match=rf"{reason}.*\n(\w+: )?{re.escape(line)}"):
        optimised(text)


def test_modes_end_where_they_are_turned_off():
    text = kernel(f"s_setvskip 1, 0 | s_setvskip 0, 0 | s_set_gpr_idx_on 1, gpr_idx(SRC0) | s_set_gpr_idx_off | {DEAD}")
    assert DEAD not in optimised(text, "dead-code")


def test_no_wait_counts_a_skipped_access():
    text = "ds_write_b32 v0, v1 ; tokens: 0\ns_setvskip s0, 0\nds_write_b32 v0, v2 ; tokens: 1\ns_setvskip 0, 0\n"
    assert set(re.findall(r"lgkmcnt\((\d)", optimised(f"{text}s_barrier ; tokens: 0\n", "insert-waits"))) == {"0"}


@pytest.mark.parametrize("padding", [".rept 61 | s_nop 0 | .endr", ".fill 61, 4, 0xbf800000", ".p2align 8"])
def test_a_preloading_kernel_keeps_its_second_entry(padding):
    body = f"s_load_dwordx2 s[2:3], s[0:1], 0 | s_waitcnt lgkmcnt(0) | {padding}"
    body += f" | v_mov_b32 v1, 5 | {DEAD} | v_lshlrev_b32 v0, 2, v0"
    settings = {"kernarg_size": 8, "user_sgpr_kernarg_preload_length": 2}
    text = kernel_text("k", f"{body} | global_store_dword v0, v1, s[2:3] | s_endpgm", "gfx942", **settings)
    after = optimised(text)
    assert DEAD not in after and result(text) == result(after) == 5


@pytest.mark.parametrize(("last", "fits"), [("s_branch common", True), ("s_mov_b32 s9, 0", False)])
def test_a_prologue_grows_only_into_nops_that_never_run(last, fits):
    """As TensileLite writes one."""
    body = f"s_load_dwordx2 s[8:9], s[0:1], 0 | s_mov_b64 s[2:3], s[8:9] | {last} | " + "s_nop 0 | " * 60
    body += "s_mov_b32 s8, 5 | common: v_mov_b32 v1, s8 | v_lshlrev_b32 v0, 2, v0 | global_store_dword v0, v1, s[2:3]"
    text = kernel_text("k", f"{body} | s_endpgm", "gfx942", kernarg_size=8, user_sgpr_kernarg_preload_length=2)
    if fits:
        assert result(optimised(text, "O0")) == result(optimised(text)) == 5
    else:
        with pytest.raises(wt.InputError, match="the 256 bytes that hardware skips"):
            optimised(text, "O0")


def test_a_kernel_that_shares_code_gets_no_more_vgprs_there():
    loads = " | ".join(f"global_load_dword v2, v0, s[4:5] offset:{4 * n} | v_add_u32 v1, v1, v2" for n in range(4))
    owner = kernel_text("owner", f"{START} | tail: v_mov_b32 v1, 0 | {loads} | {END}", "gfx942")
    assert "v3" in optimised(owner)
    assert "v3" not in optimised(kernel_text("k", f"{START} | s_branch tail", "gfx942") + owner)


def test_a_descriptor_in_a_macro_is_not_outgrown():
    loads = " | ".join(f"global_load_dword v2, v0, s[4:5] offset:{4 * n} | v_add_u32 v1, v1, v2" for n in range(9))
    code, _, rest = kernel(f"v_mov_b32 v1, 0 | {loads}", next_free_vgpr=4, accum_offset=4).partition(".rodata")
    assert not assemble(optimised(f"{code}.macro m\n.rodata{rest}.endm\nm\n"), "gfx942")["k"].check()


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (".ifdef EXTRA | v_add_u32 v1, v2, v1 | .endif", 5),
        ("a: .ifndef EXTRA | v_mov_b32 v1, 7 | .else /* two\nlines */ | v_mov_b32 v1, v2 | .endif | s_branch done", 7),
        (
            ".set N, 2 | .if N == 1 | .if N | s_nop 1 | .endif | .elseif N == 2 | v_mov_b32 v1, N | .else | x | .endif",
            2,
        ),
        (".macro m | .ifdef EXTRA | v_add_u32 v1, v2, v1 | .endif | .endm | m | m", 5),
        (".macro m flag | .ifdef \\flag | v_add_u32 v1, v2, v1 | .endif | .endm | m EXTRA", 5),
        (".rept 2 | .IFDEF EXTRA | v_add_u32 v1, v2, v1 | .ENDIF | v_add_u32 v1, 1, v1 | .endr", 7),
    ],
)
def test_only_the_branches_that_were_taken_are_left(body, value):
    text = kernel(f"v_mov_b32 v1, 5 | v_mov_b32 v2, 3 | {body}")
    assert wt.optimize(text, "gfx942", []).lower() == text.lower()
    with pytest.warns(UserWarning, match="only the branches that were taken"):
        after = wt.optimize(text, "gfx942")
    assert not re.search(r"\.(if|else|endif)", after, re.IGNORECASE)
    assert result(text) == result(after) == value


@pytest.mark.parametrize(
    "body",
    [
        ".macro m n | .if \\n | v_add_u32 v1, 1, v1 | .endif | .endm | m 1",
        "i = 0 | .rept 2 | .if i | v_add_u32 v1, 1, v1 | .endif | i = i + 1 | .endr",
        '.if 1 > 2 | .error "too many" | .endif | v_add_u32 v1, 1, v1',
    ],
)
def test_conditionals_that_hide_nothing_stay(body):
    after = wt.optimize(kernel(f"v_mov_b32 v1, 5 | {DEAD} | {body}"), "gfx942")
    assert body.replace(" | ", "\n") in after and result(after) == 6


@pytest.mark.parametrize(
    ("included", "body", "refusal"),
    [
        (".ifndef GUARD | GUARD = 1 | .macro m | v_mov_b32 v1, v2 | .endm | .endif", "m", None),
        (".macro m | .ifdef EXTRA | v_mov_b32 v1, v7 | .endif | .endm", "m", "whether EXTRA is defined"),
        (".ifndef N | .set N, 2 | .endif", "v_mov_b32 v1, v[N]", "whether N is defined"),
        (
            ".macro m | .macro n | s_sleep 0 | .endm | s_sleep 1 | v_mov_b32 v1, v2 | .endm",
            "m | n",
            "would not assemble",
        ),
        (".macro s_waitcnt what | s_nop 0 | .endm", "v_mov_b32 v1, v2", "would mean other code"),
        (".macro m | s_branch a | a: v_mov_b32 v1, v2 | s_branch 1f | .endm", "m | s_nop 0 | 1: s_endpgm", "numbered"),
    ],
)
def test_included_macros_mean_what_they_meant(included, body, refusal, tmp_path):
    (tmp_path / "m.inc").write_text(f"{included}\n".replace(" | ", "\n"))
    text = f'.include "m.inc" | {DEAD} | {LOAD} | {body}\n'
    (tmp_path / "k.s").write_text(text.replace(" | ", "\n"))
    if refusal:
        with pytest.raises(wt.InputError, match=refusal):
            wt.optimize(tmp_path / "k.s", "gfx942", ["dead-code", "insert-waits"])
    else:
        assert "s_waitcnt vmcnt(0)\nm\n" in wt.optimize(tmp_path / "k.s", "gfx942", ["insert-waits"])


@pytest.mark.parametrize(
    ("target", "source", "is_divergent"),
    [
        ("gfx908", "v_readfirstlane_b32 s8, v1", True),  # the work-item's y
        ("gfx942", "v_readfirstlane_b32 s8, v1", False),
        (
            "gfx942",
            "scratch_store_dword off, v0, off | scratch_load_dword v1, off, off | v_readfirstlane_b32 s8, v1",
            True,
        ),
        ("gfx90a", "buffer_load_dword v1, off, s[0:3], 0 | v_readfirstlane_b32 s8, v1", True),
        ("gfx942", "v_mov_b32 v1, 4 | ds_add_rtn_u32 v1, v1, v1 | v_readfirstlane_b32 s8, v1", True),
        ("gfx942", "v_mov_b32 v1, 4 | ds_read_b32 v1, v1 | v_readfirstlane_b32 s8, v1", False),
        ("gfx942", "s_memtime s[8:9]", True),
        ("gfx942", "v_mov_b32 v0, 0 | s_swappc_b64 s[30:31], s[0:1] | v_readfirstlane_b32 s8, v0", True),
        ("gfx942", "s_endpgm | .type f,@function | f: v_readfirstlane_b32 s8, v5", True),
    ],
)
def test_barriers_are_not_merged_where_waves_may_be_staggered(target, source, is_divergent):
    body = f"{source} | s_cmp_eq_u32 s8, 0 | s_cbranch_scc1 on | s_barrier | on: | s_barrier | s_barrier | s_endpgm"
    with warnings.catch_warnings(action="ignore"):
        text = wt.optimize(kernel_text("k", body, target), target, ["merge-barriers"])
    assert text.count("s_barrier") == 2 + is_divergent
