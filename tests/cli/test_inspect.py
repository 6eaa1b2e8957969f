"""wavetank info and wavetank disasm"""

import re
import shlex
import struct
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
from cli.commands import COMMAND, EXAMPLES, refusal, wavetank
from runtime.building import HERE, assembly

from wavetank.toolchain.compiler import compile_source

VADD = f"'{EXAMPLES / 'vadd.hip'}' --target gfx942"
LAUNCH = f"'{HERE / 'launch.hip'}' --target gfx1100"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_help_and_version():
    assert all(name in wavetank("").output for name in ("run", "info", "disasm"))
    assert "--grid" in wavetank("run --help").output
    assert wavetank("--version").output == f"wavetank {version('wavetank')}\n"
    assert "rnu" in refusal("rnu")


def test_info_gives_the_figures_that_the_compiler_reports():
    source = """__global__ __launch_bounds__(256) void k(float *out, int n) {
      __shared__ volatile float tile[8192];
      volatile float own[20];
      tile[n] = own[n];
      asm volatile("v_mov_b32 v99, 0" ::: "v99");
    }"""
    Path("k.hip").write_text(source)
    (kernel,) = wavetank("info k.hip --target gfx942 --json").json["kernels"]
    assert [(each["name"], each["offset"], each["size"]) for each in kernel["arguments"]] == [
        ("out", 0, 8),
        ("n", 8, 4),
    ]
    assert (kernel["lds_bytes"], kernel["vgprs"], kernel["wave_size"]) == (32768, 100, 64)
    assert 80 <= kernel["scratch_bytes"] <= 96 and kernel["unsupported"] == []
    # 64 KiB of LDS holds two workgroups, whose four waves each go to the four SIMDs.
    assert (kernel["occupancy"]["waves_per_simd"], kernel["occupancy"]["limited_by"]) == (2, ["LDS"])
    text = wavetank("info k.hip k --target gfx942 --lds 100").output
    assert "k (_Z1kPfi)" in text and "1 of 8 waves a SIMD, in workgroups of 256; limited by LDS" in text
    assert "allows 1 to 256" in refusal("info k.hip --target gfx942 --block 32x32")


def test_info_names_what_cannot_run():
    Path("k.s").write_text(assembly(".long 0xffffffff\nds_gws_init v0 gds"))
    text = wavetank("info k.s --target gfx942").output
    assert re.search("unsupported +0xffffffff, ds_gws_init\n", text) and "there is no metadata" in text


def test_many_kernels_get_a_row_each():
    Path("k.cl").write_text("".join(f"kernel void k{number}() {{}}\n" for number in range(20)))
    heading, _, *rows, _ = wavetank("info k.cl --target gfx942").output.splitlines()
    assert heading == "gfx942: 20 kernels"
    assert [row.split()[-1] for row in rows] == [f"k{number}" for number in range(20)]


def test_a_bundle_lists_its_targets_until_one_is_chosen():
    entries = {
        f"hipv4-amdgcn-amd-amdhsa--{name}": compile_source(EXAMPLES / "vadd.hip", name)
        for name in ("gfx90a", "gfx1201")
    }
    header, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 2), b""
    for name, code in entries.items():
        header += struct.pack("<3Q", 4096 + len(body), len(code), len(name)) + name.encode()
        body += code
    Path("bundle").write_bytes(header.ljust(4096, b"\0") + body)
    assert sorted(wavetank("info bundle --json").json["targets"]) == ["gfx1201", "gfx90a"]
    assert wavetank("info bundle --target gfx1201").output.startswith("gfx1201: 1 kernel\n")
    assert "gfx90a" in refusal("disasm bundle")


def test_disassembly_has_labels_and_source_lines():
    text = wavetank(f"disasm {VADD}").output
    assert text.startswith("// gfx942\n\nvadd:\n") and "  // vadd.hip:5\n" in text
    label = re.search(r"s_cbranch_execz (\S+)", text)[1]
    assert re.search(rf"{re.escape(label)}:\n(  //.*\n)?  s_endpgm", text)


def test_disassembly_assembles_back_to_the_same_bytes():
    def code(words):
        (function,) = wavetank(f"disasm {words} --json").json["kernels"][0]["functions"]
        return "".join(line["bytes"] for line in function["instructions"])

    gemm = f"'{EXAMPLES / 'gemm.hip'}' --target gfx942"
    Path("k.s").write_text(assembly(wavetank(f"disasm {gemm}").output))
    assert code("k.s --target gfx942").startswith(code(gemm))


def test_disassembly_follows_calls():
    def functions(name):
        return [each["name"] for each in wavetank(f"disasm {LAUNCH} {name} --json").json["kernels"][0]["functions"]]

    assert functions("address_spaces") == ["_Z14address_spacesPj", "_Z4fillPjjj"]
    assert "_Z9fibonaccij" in functions("calls")


@pytest.mark.parametrize("command", ["info", "disasm"])
def test_bad_input(command):
    Path("empty").touch()
    Path("cut").write_bytes(compile_source(EXAMPLES / "vadd.hip", "gfx942")[:1000])
    Path("wrong.hip").write_text("__global__ void k() { nothing(); }")
    for name in ("empty", "cut", "missing", "."):
        assert refusal(f"{command} {name}").startswith(f"wavetank: {name}: ")
    assert "wrong.hip:1:23: error" in refusal(f"{command} wrong.hip --target gfx942")
    assert "gfx942" in refusal(f"{command} wrong.hip --target sm_90")
    assert wavetank(f"{command} {VADD} other --json", 2).json["error"] == "InputError"


def test_names_from_files_cannot_control_the_terminal():
    code = compile_source(EXAMPLES / "vadd.hip", "gfx942")
    Path("k.co").write_bytes(code.replace(b"vadd", b"\x1b[2J"))
    for command in ("info", "disasm"):
        text = wavetank(f"{command} k.co").output
        assert r"\x1b[2J" in text and "\x1b" not in text


def test_a_reader_that_leaves_early_gets_no_traceback():
    command = [*COMMAND, "disasm", EXAMPLES / "vadd.hip", "--target", "gfx942"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_closed_streams_leave_the_status_alone():
    for words, status in ((VADD, 0), ("missing", 2)):
        assert subprocess.run(f"{shlex.join(COMMAND)} info {words} >&- 2>&-", shell=True).returncode == status
