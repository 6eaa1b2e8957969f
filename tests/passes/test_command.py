"""wavetank opt"""

import io
import sys

import numpy as np
import pytest
from asm.building import kernel_text
from cli.commands import refusal, wavetank

from wavetank.asm.passes import PASSES
from wavetank.asm.passes.registry import Pass

# It has no waits, and doubles 64 numbers in place.
DOUBLE = """\
s_load_dwordx2 s[0:1], s[0:1], 0
v_lshlrev_b32 v0, 2, v0
global_load_dword v1, v0, s[0:1]
v_add_f32 v1, v1, v1
global_store_dword v0, v1, s[0:1]
s_endpgm"""
VERIFY = "--target gfx942 -o out.s --verify x.npy --grid 1 --block 64"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.s").write_text(kernel_text("double", DOUBLE, "gfx942", kernarg_size=8))
    (tmp_path / "out.s").write_text("precious")
    np.save("x.npy", np.arange(64, dtype=np.float32))
    return tmp_path


def test_output_goes_to_standard_output_or_a_file(folder):
    printed = wavetank("opt k.s --target gfx942 -O2").output
    assert printed.count("s_waitcnt") == 2
    assert wavetank("opt k.s --target gfx942 -O2 -o k.s").output == ""
    assert (folder / "k.s").read_text() == printed


def test_writing_a_file_with_no_pass_says_that_nothing_changed():
    assert "no pass was named" in wavetank("opt k.s --target gfx942 -o out.s").errors


def test_passes_run_in_the_order_given():
    line = "opt --pass insert-waits strip-waits=all k.s --StinkyWaitCntInsertionPass --target gfx942 --pass dead-code"
    assert wavetank(f"{line} --json").json["passes"] == ["insert-waits", "strip-waits", "insert-waits", "dead-code"]
    done = wavetank(f"{line} --print-after strip-waits")
    assert done.errors.startswith("; after strip-waits\n") and "s_waitcnt" not in done.errors
    assert wavetank(f"{line} --print-after all").errors.count("; after") == 4


def test_standard_input_and_bytes_that_are_not_utf8(folder, monkeypatch):
    text = b"s_nop 0 ; caf\xe9\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    wavetank("opt - --target gfx942 -o out.s")
    assert (folder / "out.s").read_bytes() == text


def test_list_passes():
    listed = wavetank("opt --list-passes").output
    assert all(name in listed for name in (*PASSES, "TDMLoadWaveSyncPass", "-O2"))
    assert {each["name"] for each in wavetank("opt --list-passes --json").json["passes"]} == set(PASSES)


def test_verify_accepts_a_correct_result_and_changes_no_array(folder):
    wavetank(f"opt k.s -O2 {VERIFY}")
    assert "s_waitcnt" in (folder / "out.s").read_text()
    np.testing.assert_array_equal(np.load("x.npy"), np.arange(64))


def test_verify_gives_both_launches_one_order_of_atomics(folder):
    """Each wave loops for thousands of instructions, and the result's loop is longer by its wait."""
    body = """s_load_dwordx2 s[0:1], s[0:1], 0 | v_lshlrev_b32 v3, 2, v0 | v_mov_b32 v2, 0 | v_mov_b32 v4, 1
        s_mov_b32 s2, 0 | again: global_load_dword v1, v3, s[0:1] offset:4 | v_add_u32 v5, v1, v5
        s_add_u32 s2, s2, 1 | s_cmp_lt_u32 s2, 700 | s_cbranch_scc1 again
        global_atomic_add v1, v2, v4, s[0:1] sc0 | global_store_dword v3, v1, s[0:1] offset:4 | s_endpgm"""
    (folder / "k.s").write_text(kernel_text("tickets", body, "gfx942", kernarg_size=8))
    wavetank("opt k.s -O0 --target gfx942 -o out.s --verify new.npy=i32:257 --grid 1 --block 256")


def test_verify_refuses_a_launch_that_changes_nothing(folder):
    np.save("x.npy", np.zeros(64, np.float32))
    assert "nothing was verified" in refusal(f"opt k.s -O2 {VERIFY}", 2)
    assert (folder / "out.s").read_text() == "precious"


def test_verify_refuses_a_result_with_findings(folder):
    assert "missing-wait" in refusal(f"opt k.s --pass strip-waits {VERIFY}", 1)
    assert (folder / "out.s").read_text() == "precious"


def test_verify_refuses_a_result_that_differs(folder, monkeypatch):
    def spoil(program):
        program.edit({each: ["v_mul_f32 v1, v1, v1"] for each in program.instructions() if "v_add" in each.text})

    monkeypatch.setitem(PASSES, "spoil", Pass("spoil", spoil, (), False))
    message = refusal(f"opt k.s --pass spoil insert-waits {VERIFY}", 1)
    assert "62 elements of x.npy: element 1 is 1.0, and was 2.0" in message
    assert (folder / "out.s").read_text() == "precious"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("bad.s --target gfx942 -O2", "bad.s:2:3: gfx942 has no instruction v_frob"),
        ("missing.s --target gfx942", "missing.s: cannot be read"),
        ("k.s -O2", "name a file and a GPU"),
        ("k.s --target gfx942 -O7", "no pass called 'O7'"),
        ("k.s --target gfx942 --frob", "no option --frob"),
        ("k.s --target gfx942 x.npy", "only for --verify"),
        ("k.s --target gfx942 --verify x.npy", "give --grid and --block"),
        ("k.s --target gfx942 --print-after schedule", "not among the passes"),
        ("bad.s --target gfx942 --allow-unknown --verify --grid 1 --block 1", "bad.s cannot be run"),
    ],
)
def test_a_failed_run_leaves_the_output_alone(folder, line, expected):
    (folder / "bad.s").write_text("s_nop 0\n  v_frob v1\n")
    assert expected in refusal(f"opt {line} -o out.s")
    assert (folder / "out.s").read_text() == "precious"
    assert not list(folder.glob(".wavetank*"))


def test_output_that_cannot_be_written():
    assert "cannot be written" in refusal("opt k.s --target gfx942 -o nowhere/out.s")
