"""wavetank exec on sources, and the declarations that it builds them with."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest
from cli.commands import refusal
from hip.building import EXEC, finish

import wavetank
from wavetank.hip.entries import all_entries, exports
from wavetank.hip.status import Status
from wavetank.toolchain.headers import host_options
from wavetank.toolchain.tools import bundled_tool, run_tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="wavetank exec needs Linux")
WHOLE = Path(__file__).with_name("whole")
PARTS = Path(wavetank.__file__).parent / "toolchain" / "include" / "hip" / "parts"


def test_a_program_of_two_files_is_built_with_no_compiler_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", "")
    sources = [WHOLE / "main.cpp", WHOLE / "triple.hip"]
    done = finish([*EXEC, "--target", "gfx1201", "--flags", "-DSTART=16 -lm", "--", *sources, "--", "input.cpp"])
    printed = "from the device\n63 11 32 hipErrorInvalidDevice 2.28516 2.28125 1.00781 input.cpp\n"
    assert (done.returncode, done.stdout, done.stderr) == (2, printed, "")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("int main() { oops; }", "-- k.hip", "k.hip:1:14: error: use of undeclared identifier 'oops'"),
        ("__global__ void k() {}", "-- k.hip", "no main()"),
        ("__global__ void k() {}", "--flags -lm -- k.hip", "undefined symbol: main"),
        ("", "-- absent.hip", "absent.hip: cannot be read"),
        ("", "--flags -O0 -- ./k", "--flags is for sources"),
    ],
)
def test_what_cannot_be_built_is_refused(text, line, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.hip").write_text(text)
    assert cause in refusal(f"exec --target gfx942 {line}")


def ours(*names):
    return re.sub("//.*", "", "".join((PARTS / f"host_{name}.h").read_text() for name in names))


def test_the_runtimes_statuses_are_those_of_the_header():
    declared = {name: int(number) for name, number in re.findall(r"(\w+) = (\d+)", ours("errors"))}
    assert {each.c_name: each.value for each in Status}.items() <= declared.items()


@pytest.fixture
def amds_header():
    triton = importlib.util.find_spec("triton") or pytest.skip("AMD's headers come from the triton package")
    path = Path(triton.origin).parent / "backends" / "amd" / "include"
    headers = ("hip/parts/cxx_library.h", "hip/hip_runtime_api.h")
    return [f"-I{path}", "-D__HIP_PLATFORM_AMD__", "-xc++", *(f"-include{name}" for name in headers)]


def compiled(text, options, folder):
    (folder / "probe").write_text(text)
    command = [*bundled_tool("clang"), *options, *host_options(), "-w", "-S", "-emit-llvm", str(folder / "probe")]
    return run_tool(command, "compiling", folder / "probe.ll").decode()


def test_constants_and_layouts_are_those_of_amds_header(amds_header, tmp_path):
    text = ours("errors", "device", "types")
    lists = re.findall(r"enum \w+ \{(.*?)\}|constexpr \w+ (.*?);|#define (\w+)", text, re.DOTALL)
    facts = re.findall(r"(?:hip|HIP_)\w+", str(lists).replace("\\n", " "))
    for struct, body in re.findall(r"^struct (\w+) \{(.*?)\}", text, re.DOTALL | re.MULTILINE):
        fields = re.findall(r"\b([a-zA-Z]\w*)(?:\[\d+\])?[,;]", body)
        facts += [f"sizeof({struct})", *(f"__builtin_offsetof({struct}, {field})" for field in fields)]
        facts += [f"sizeof({struct}::{field})" for field in fields]
    probe = f"long facts[] = {{{', '.join(f'(long){fact}' for fact in facts)}}};"
    own_header = [
        "-xhip",
        "--cuda-host-only",
        "-nogpuinc",
        "-nogpulib",
        "-include",
        "hip/hip_runtime.h",
        "-D__WT_WAVE_SIZE=64",
    ]
    own, amds = (
        re.findall(r"i64 (-?\d+)", re.search("@facts = .*", compiled(probe, options, tmp_path))[0])
        for options in (own_header, amds_header)
    )
    assert len(facts) > 400 and list(zip(facts, own, strict=True)) == list(zip(facts, amds, strict=True))


def test_every_function_is_declared_as_amd_does_and_is_answered(amds_header, tmp_path):
    block = re.search(r'extern "C" \{.*?^\}', ours("api"), re.DOTALL | re.MULTILINE)[0]
    # C has no overloads, so a second declaration with other types is an error.
    compiled(re.sub(r" = [~\w]+", "", block), amds_header, tmp_path)
    names = set(re.findall(r"\b(hip\w+)\(", block)) | set(re.findall(r"__WT_DEFINE\((hip\w+)", block))
    refused = {entry.name for entry in all_entries() if entry.handler.__name__ == "refuse"}
    assert len(names) > 100 and len(refused) > 100 and names <= set(exports()) - refused
