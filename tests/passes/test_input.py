"""Text as people save it, and text that is wrong."""

import re

import pytest
from asm.building import instructions

import wavetank as wt
from wavetank.isa import format_instruction
from wavetank.target import target_named

CLEAN = """\
.set Base, 4
.macro Twice reg
  v_add_f32 v[\\reg], v[\\reg], v[\\reg]
.endm
Loop:
  s_getreg_b32 s9, hwreg(HW_REG_MODE)
  global_load_dword v[Base], v[0:1], off offset:4 sc0 // Keep This
  ds_read_b32 v5, v0 ; tokens: 1
  s_waitcnt lgkmcnt(0)
  Twice Base
  v_cmp_eq_u32 vcc, v5, v4
  s_cbranch_vccz Loop
"""
STIR = """\
st.func @f() {
^entry:
  v1 = "st.ds_load_b32"(v0) { mod.ds = { na = 1, offset = 4, gds = false } }
  v2 = "st.v_mov_b32"(v1)
}
"""


def error(text, target="gfx942", passes=("O2",), **options):
    with pytest.raises(wt.InputError) as caught:
        wt.optimize(text, target, passes, **options)
    return str(caught.value)


@pytest.mark.parametrize(("text", "target"), [(CLEAN, "gfx942"), (STIR, "gfx1250")])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
    ],
)
def test_line_ends_and_byte_order_mark(text, target, saved, tmp_path):
    expected = wt.optimize(text, target)
    assert expected != text
    (tmp_path / "k.s").write_bytes(saved(text).encode())
    assert wt.optimize(saved(text), target) == wt.optimize(tmp_path / "k.s", target) == expected


def test_upper_case():
    def shout(match):
        return match[0] if match[0] in ("Base", "Twice", "reg", "Loop", "Keep", "This", "tokens") else match[0].upper()

    assert wt.optimize(re.sub(r"\w+", shout, CLEAN), "gfx942") == wt.optimize(CLEAN, "gfx942")


def test_no_break_spaces():
    assert wt.optimize(CLEAN.replace(", ", ",\xa0"), "gfx942") == wt.optimize(CLEAN, "gfx942")


def test_tabs():
    tabbed = re.sub(r"(?<!Keep) +", "\t", CLEAN)
    assert wt.optimize(tabbed, "gfx942").split() == wt.optimize(CLEAN, "gfx942").split()


def test_what_no_pass_touches_is_unchanged():
    text = CLEAN + '/* a\n comment: v_nop */ s_nop 0\n\n# another\n.section .rodata\n.ascii "; tokens: x // y"\n'
    assert wt.optimize(text, "gfx942", []) == text
    assert wt.optimize(text, "gfx942", ["merge-barriers", "form-clauses", "tdm-load-wave-sync"]) == text
    assert wt.optimize("", "gfx942") == ""


def test_macro_labels_stay_distinct_when_one_call_is_written_out():
    macro = ".macro skip r\ns_cbranch_scc1 over\\@\nv_mov_b32 v0, \\r\nover\\@:\n.endm\n"
    text = macro + "ds_read_b32 v1, v0\nskip v1\nskip v2\n"
    once = wt.optimize(text, "gfx942", ["insert-waits"])
    assert once.count("s_waitcnt") == 1 and wt.optimize(once, "gfx942", ["insert-waits"]) == once


@pytest.mark.parametrize("change", [".macro inner\ns_nop 1\n.endm", ".purgem old", ".altmacro"])
@pytest.mark.parametrize("form", [".macro outer\n{}\n.endm\nouter\n", ".rept 1\n{}\n.endr\n"])
def test_code_that_changes_macros_is_kept_whole_or_refused(change, form):
    text = ".macro old\n.endm\n" + form.format(f"{change}\nds_read_b32 v1, v0\nv_mov_b32 v2, v3")
    assert wt.optimize(text, "gfx942", ["insert-waits"]) == text
    with pytest.raises(wt.InputError, match="it also changes macros"):
        wt.optimize(text.replace("v3", "v1"), "gfx942", ["insert-waits"])


def test_include(tmp_path):
    (tmp_path / "names.inc").write_text(".set vSum, 3\n")
    (tmp_path / "k.s").write_text('.include "names.inc"\nds_read_b32 v3, v0\nv_mov_b32 v1, v[vSum]\n')
    assert "lgkmcnt(0)\nv_mov_b32 v1, v[vSum]" in wt.optimize(tmp_path / "k.s", "gfx942", ["insert-waits"])


@pytest.mark.parametrize("comment", ["; encoding: [0x03,0x03,0x02,0x7e]", "\n/* two\nlines */", "\n; encoding: [none]"])
def test_comments_in_an_included_file(comment, tmp_path):
    (tmp_path / "use.inc").write_text(f"v_mov_b32 v1, v2 {comment}\n")
    (tmp_path / "k.s").write_text('ds_read_b32 v2, v0\n.include "use.inc"\n')
    assert "lgkmcnt(0)\n.include" in wt.optimize(tmp_path / "k.s", "gfx942", ["insert-waits"])


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("s_nop 0\n\n  v_mov_b32 v1, v[2\n", "gfx942", "<assembly>:3:20: expected a closing square bracket"),
        ("/* a\nb */\n\tv_mov_b32 s1, v2\n", "gfx942", "<assembly>:3:12: invalid operand"),
        ("s_nop 0\nx: v_frob v1\n", "gfx942", "<assembly>:2:4: gfx942 has no instruction v_frob"),
        ("s_wait_tensorcnt 0\n", "gfx942", "<assembly>:1:1: gfx942 has no instruction s_wait_tensorcnt"),
        (".macro m\nv_frob\n.endm\n m\n", "gfx942", "<assembly>:4:2: while in macro"),
        (".macro m\ns_nop 0\n", "gfx942", "<assembly>:1:1: no matching '.endmacro'"),
        ("ds_read_b32 v1, v0 ; tokens: 0, a\n", "gfx942", "<assembly>:1:29: tokens are whole numbers"),
        ("s_nop 0\n.long 0xbf820001\n", "gfx942", "<assembly>:2:1: there is a branch among these words"),
        ("s_nop\u20030\n", "gfx942", "the character U+2003"),
        ("s_branch 1\n.p2align 4\ns_nop 0\ns_nop 0\n", "gfx942", "<assembly>:1:1: this branch does not land"),
        ("s_nop 0\n.fill 1, 4, 0xbf820001\n", "gfx942", "<assembly>:2:1: there is a branch among these words"),
        ('s_nop 0\ns_nop 0, x = "a\n.ascii "b"\n', "gfx942", "<assembly>:2:14: this is never closed"),
        ("s_nop 0, x = /* a\ns_nop 0\n", "gfx942", "<assembly>:1:14: this is never closed"),
        ("s_nop 0, x = '\\", "gfx942", "<assembly>:1:"),
        (STIR.replace("  v2", '"st..rept"(2)\n"st..endr"()\n  v2'), "gfx1250", ":4:1: a line must be one"),
        ("s_branch 7\n", "gfx942", "<assembly>:1:1: this branch does not land"),
        ('.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"\n', "gfx942", "names gfx90a, not gfx942"),
        ("v_mov_b32 v1024, 0\n", "gfx1250", "<assembly>:1:1: a wave has 1,024 VGPRs"),
        ("v_add_f32 v300, v1, s[0:3]\n", "gfx1250", "<assembly>:1:21: invalid operand"),
        ("v_dual_mov_b32 v300, v1 :: v_dual_mov_b32 v1, v2\n", "gfx1250", "no setting of the VGPR banks"),
        ("s_set_vgpr_msb 1\nv_mov_b32 v300, 0\n", "gfx1250", "cannot also set the VGPR banks"),
        ("s_cbranch_scc1 x\ns_set_vgpr_msb 64\nx: v_mov_b32 v1, 0\n", "gfx1250", ":3:1: its VGPR banks depend on"),
        ("s\0_\0n\0", "gfx942", "UTF-16"),
        (STIR.replace("(v1)", "(v1"), "gfx1250", "<assembly>:4:3: expected results"),
        (STIR.replace("v_mov", "v_frob"), "gfx1250", "<assembly>:4:12: gfx1250 has no instruction v_frob_b32"),
        (STIR.replace("offset = 4", "tilt = 4"), "gfx1250", "<assembly>:3:50: there is no modifier tilt"),
        (STIR.replace("offset = 4", "offset 4"), "gfx1250", "<assembly>:3:50: expected name = value"),
        (STIR.replace("}\n}", "}").replace(")\n}", ")"), "gfx1250", "<assembly>:1:14: this is never closed"),
        (STIR.replace(")\n}", ")\nSuccessors: ^gone\n}"), "gfx1250", "<assembly>:5:13: there is no block gone"),
    ],
)
def test_errors_say_where(text, target, expected):
    assert expected in error(text, target)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s_nop NUMBER", "1:7: this number has over 256 digits"),
        ("v_mov_b32 v[NUMBER], 0", "this number has over 256 digits"),
        ("v_mov_b32 vNUMBER, 0", "1:11: "),
        ('v1 = "st.v_mov_b32"(v2) { mod.dpp = { dppCtrl = NUMBER } }', "there is no modifier dppCtrl"),
        ('SPACES x "st.s_nop"(', "expected results"),
        ('"st.s_nop"(0)\nSuccessors: ^a SPACES x', "expected results"),
        ("s_nop SPACES 0 ; x\ns_branch 7", ":2:1: this branch"),
        ("v_mov_b32 BRACKETS", ":1:"),
    ],
)
def test_long_runs_are_refused_in_linear_time(text, expected):
    """In quadratic time, each would outlast the limit on a test."""
    for name, run in {"NUMBER": "9" * 10**6, "SPACES": " " * 10**6, "BRACKETS": "v[ " * 10**5}.items():
        text = text.replace(name, run)
    assert expected in error(text, "gfx1250")


def test_leading_zeros_in_a_register_mean_what_they_mean_to_llvm():
    texts = ("v_add_f32 v0300, v010, v[0400]\n", "v_add_f32 v300, v10, v256\n")
    one, other = (instructions(wt.optimize(text, "gfx1250").splitlines(), "gfx1250") for text in texts)
    assert one == other


@pytest.mark.parametrize(
    ("jump", "target"),
    [
        ("s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, 12\ns_addc_u32 s1, s1, 0\ns_setpc_b64 s[0:1]", "gfx942"),
        ("s_nop 0\ns_add_pc_i64 0", "gfx1250"),
    ],
)
def test_code_that_counts_bytes_from_the_program_counter_cannot_change(jump, target):
    text = f"ds_read_b32 v1, v0\n{jump}\nv_mov_b32 v2, v1\n"
    assert wt.optimize(text, target, ["merge-barriers"]) == text
    assert "<assembly>:3:1: this offset from the program counter" in error(text, target, ["insert-waits"])


def test_unknown_instructions_and_data_are_never_lost_in_stir():
    stir = wt.optimize("s_wait_loadcnt 0 ; why\nv_frob\tv1, v2\n", "gfx942", [], allow_unknown=True, emit="stir")
    back = wt.optimize(stir, "gfx942", [], allow_unknown=True, emit="asm")
    assert re.search(r"s_wait_loadcnt +0 ; why\s+v_frob +v1, v2\n", back), stir + back
    assert ":2:1: an instruction that is given as data" in error("s_nop 0\n.long 0xbf800000\n", emit="stir")
    assert ":2:1: a line must be" in error('"st.s_nop"(0)\n"st.asm_directive"(".long", 1, 2)\n')


def test_bad_options():
    assert "did you mean insert-waits?" in error("", passes=["insert-wait"])
    assert "has no option 'most'" in error("", passes=["strip-waits=most"])
    assert "must be a list" in error("", passes="insert-waits")
    assert "not a supported target" in error("", target="gfx9000")
    assert "from 1 to 32 waves" in error("", waves=0)
    assert "no wave size 32" in error("", wave_size=32)
    assert "string or a path" in error(b"s_nop 0")
    assert "the limit is 64 MiB" in error(" " * (65 << 20))


def test_wave_size_of_a_fragment():
    text = "v_cmp_eq_u32 vcc, v0, v1\n"
    assert wt.optimize(text, "gfx1100", [], wave_size=64) == text
    assert "<assembly>:1:" in error(text, "gfx1100")


def test_dual_halves_that_share_a_source():
    """RDNA4's manual allows it, and Triton emits it."""
    text = "v_dual_mul_f32 v8, v8, v30 :: v_dual_mul_f32 v11, v11, v30\n"
    text += "v_dual_fmaak_f32 v0, v5, v1, 0x1234 :: v_dual_mov_b32 v1, v5\n"
    assert [
        format_instruction(each, target_named("gfx1201"), 32) for each in instructions([text], "gfx1201")
    ] == text.splitlines()
    assert wt.optimize(f"ds_load_b32 v30, v0\n{text}", "gfx1201", ["insert-waits"]).endswith(f"dscnt 0x0\n{text}")
