"""wavetank exec on sources."""

import sys
from pathlib import Path

import pytest
from cli.commands import refusal
from hip.building import EXEC, finish

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="wavetank exec needs Linux")
WHOLE = Path(__file__).with_name("whole")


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
