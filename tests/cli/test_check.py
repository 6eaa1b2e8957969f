"""wavetank check"""

import pytest
from asm.building import kernel_text
from cli.commands import EXAMPLES, wavetank

HASTY = "global_load_dword v1, v0, s[0:1] | v_mov_b32 v2, v1 | v_mov_b32_dpp v3, v2 row_shr:1 | s_endpgm"


@pytest.fixture
def library(tmp_path):
    bodies = {"hasty": HASTY, "clean": "s_endpgm", "lost": "s_setpc_b64 s[0:1]"}
    path = tmp_path / "library.s"
    path.write_text("".join(kernel_text(name, body, "gfx942") for name, body in bodies.items()))
    return f"check {path} --target gfx942"


def test_a_clean_file():
    done = wavetank(f"check {EXAMPLES / 'vadd.hip'} --target gfx1201")
    assert done.output.startswith("gfx1201: 1 kernel, ") and done.output.endswith(" instructions, no findings\n")
    assert done.errors == ""


def test_findings_are_listed_by_kernel(library):
    output = wavetank(library, status=1).output
    assert "in hasty:\n\nmissing-wait: v1 is read while a load into it may be in flight\n" in output
    assert "in lost:\n\nnot-analysed: " in output
    assert output.endswith("3 kernels, 6 instructions, 3 findings: 1 missing-wait, 1 hazard, 1 not-analysed\n")
    wavetank(f"{library} clean")


def test_json_keeps_true_totals_when_capped(library):
    document = wavetank(f"{library} --json --limit 1", status=1).json
    (finding,) = document["findings"]
    assert (document["kernels"], document["total"], finding["kernel"]) == (3, 3, "hasty")
    assert finding["fix"] == f"s_waitcnt vmcnt(0) before {finding['address']:#x}"


def test_unfollowed_code_is_never_clean_unless_suppressed(library, tmp_path):
    assert wavetank(f"{library} --checks descriptor --json", status=1).json["totals"] == {"not-analysed": 1}
    (tmp_path / "known").write_text("not-analysed lost\nhazard * v_mov_b32_dpp\n")
    done = wavetank(f"{library} --checks hazard,descriptor --suppressions {tmp_path / 'known'}")
    assert done.output.endswith("no findings; 2 suppressed\n")


@pytest.mark.parametrize(
    ("extra", "message"),
    [("--checks races", "not a kind"), ("--suppressions absent", "cannot read"), ("nobody", "no kernel called")],
)
def test_bad_input(library, extra, message):
    assert message in wavetank(f"{library} {extra}", status=2).errors


def test_a_named_stepping_is_checked_alone(tmp_path):
    body = "global_wb | v_nop | v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[8:15], v[16:23], v[0:7] | v_nop"
    (tmp_path / "k.s").write_text(kernel_text("k", f"{body} | v_mov_b32 v9, v0 | s_endpgm", "gfx1250"))
    assert "on stepping A0" in wavetank(f"check {tmp_path / 'k.s'} --strict --target gfx1250", status=1).output
    wavetank(f"check {tmp_path / 'k.s'} --strict --target gfx1250:b0")


def test_a_fragment_is_checked_as_opt_reads_it(tmp_path):
    lines = ["f: global_load_dword v1, v0, s[4:5]", ".text 1", "s_waitcnt vmcnt(0)", ".text 0", "v_mov_b32 v2, v1"]
    (tmp_path / "part.s").write_text("\n".join([*lines, "v_mov_b32_dpp v3, v2 row_shr:1", "s_branch elsewhere"]))
    command = f"{tmp_path / 'part.s'} --target gfx942"
    wait, hazard = wavetank(f"check {command} --json", status=1).json["findings"]
    assert (wait["kind"], wait["other"]["source"], wait["source"]) == ("missing-wait", "part.s:1", "part.s:5")
    assert (hazard["kind"], hazard["source"]) == ("hazard", "part.s:6")
    wavetank(f"opt {command} -O0 -o {tmp_path / 'part.s'}")
    assert wavetank(f"check {command}").output == "gfx942: a fragment, 7 instructions, no findings\n"


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(".amdhsa_kernel", "/* its descriptor */ .amdhsa_kernel"),
        lambda text: text.replace(".amdhsa_kernel", "descriptor: .amdhsa_kernel"),
        lambda _: '\ufeff.include "kernel.inc"',
    ],
)
def test_a_kernel_is_not_taken_for_a_fragment(respell, tmp_path):
    text = kernel_text("k", "v_mov_b32 v99, 0 | s_endpgm", "gfx942", next_free_vgpr=8, accum_offset=8)
    (tmp_path / "kernel.inc").write_text(text)
    (tmp_path / "k.s").write_bytes(respell(text).encode())
    assert wavetank(f"check {tmp_path / 'k.s'} --target gfx942 --json", status=1).json["totals"] == {"descriptor": 1}


@pytest.mark.parametrize("text", ["s_nop 0\n.long 0xbf800000", "s_add_u32 s0, s0, s2\ns_setpc_b64 s[0:1]"])
def test_a_fragment_that_cannot_be_followed_is_not_clean(text, tmp_path):
    (tmp_path / "part.s").write_text(text)
    done = wavetank(f"check {tmp_path / 'part.s'} --target gfx942 --json", status=1)
    assert done.json["totals"] == {"not-analysed": 1}


@pytest.mark.parametrize(
    ("name", "text", "extra", "message"),
    [
        ("k.hip", "template <int N> __global__ void k(int *p) { p[N] = 1; }", "", "only where it is instantiated"),
        ("k.c", "int f(int x) { return x; }", "", "has no kernel for gfx942"),
        (
            "k.hip",
            "__global__ void k() { __builtin_unreachable(); } __global__ void j() {}",
            "k",
            "is empty for gfx942",
        ),
        ("k.s", "", "", "no kernel and no instructions"),
        ("k.s", ".if 0\ns_nop 0\n.amdhsa_kernel k\n.end_amdhsa_kernel\n.endif", "", "no kernel and no instructions"),
        ("k.s", "f: s_endpgm", "f", "no kernel called 'f'"),
        ("k.s", "f: s_endpgm", "--checks descriptor", "only for missing-wait and hazard"),
    ],
)
def test_checking_nothing_is_an_error(name, text, extra, message, tmp_path):
    (tmp_path / name).write_text(text)
    assert message in wavetank(f"check {tmp_path / name} {extra} --target gfx942", status=2).errors
