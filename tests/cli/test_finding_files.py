"""--sarif and --save-suppressions, on the commands and under pytest."""

import json
import shlex
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
from cli.commands import COMMAND, refusal, wavetank
from hip.building import finish

from wavetank.checks.finding_files import FindingFiles
from wavetank.checks.findings import Finding, FindingLog, Site
from wavetank.checks.suppressions import Suppressions

pytest_plugins = ["pytester"]

SWAP = """#include <hip/hip_runtime.h>
__global__ void swap(int *data) {
  __shared__ int tile[128];
  tile[threadIdx.x] = threadIdx.x;
  asm volatile("" ::: "memory");
  data[threadIdx.x] = tile[127 - threadIdx.x];
}
int main() {
  int *data;
  if (hipMalloc(&data, 512)) return 3;
  for (int n = 0; n < 3; n++) swap<<<1, 128>>>(data);
  return hipDeviceSynchronize();
}
"""
LEAK = """#include <hip/hip_runtime.h>
__global__ void idle() {}
int main() {
  void *lost;
  if (hipMalloc(&lost, 512)) return 3;
  idle<<<1, 1>>>();
}
"""
RACE = Finding("lds-race", "race", 8, "ds_read_b32", "a.hip:6", "_Z1kIiEvv", Site(4, "ds_write_b32", "a.hip:4"))
BY_HOST = Finding("stream-race", "race", 8, "an access by the host", "a.hip:6", other=Site(4, "hipMemcpy", "a.hip:4"))
NO_LINES = replace(RACE, source=None, other=Site(4, "ds_write_b32"))
RUN = "run 'my kernels/swap.hip' out.npy=i32:128 --grid 1 --block 128 --target gfx942"
FRAGMENT = "global_load_dword v4, v[2:3], off\nv_mov_b32 v5, v4\ns_endpgm\n"
SUITE = """
import numpy as np, pytest, triton, triton.language as tl
from wavetank.triton import tensor

@triton.jit
def racy(p, N: tl.constexpr):
    tl.store(p, tl.sum(tl.arange(0, N) + tl.program_id(0)))

@pytest.mark.parametrize("size", [4, 8])
def test_sum(wavetank_target, size):
    racy[(2,)](tensor(np.zeros(1, np.int32)), size)
"""


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    for folder in (".git", "my kernels"):
        (tmp_path / folder).mkdir()
    (tmp_path / "my kernels/swap.hip").write_text(SWAP)
    (tmp_path / "my kernels/early.s").write_text(FRAGMENT)
    monkeypatch.chdir(tmp_path)


def in_own_process(line, status=0):
    """exec blocks signals in the process that runs it."""
    done = finish([*COMMAND, *shlex.split(line)])
    assert done.returncode == status, done.stderr


def results(path="out.sarif"):
    """Each as its rule, and the files and lines that a code host would mark."""
    (run,) = json.loads(Path(path).read_text())["runs"]
    found = []
    for result in run["results"]:
        places = [each["physicalLocation"] for each in (*result["locations"], *result.get("relatedLocations", ()))]
        found.append((result["ruleId"], {(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places}))
    return found


@pytest.mark.parametrize("command", [f"{RUN} --check {{}}", "exec --target gfx942 --check {} -- 'my kernels/swap.hip'"])
def test_a_baseline_silences_todays_findings_and_keeps_the_users_rules(command):
    Path("known").write_bytes("hazard  # ours\r\n".encode("utf-16"))
    run = in_own_process if command.startswith("exec") else wavetank
    run(command.format("--sarif out.sarif --save-suppressions known"), status=1)
    assert results() == [("lds-race", {("my%20kernels/swap.hip", 4), ("my%20kernels/swap.hip", 6)})]
    ours, added = Path("known").read_text().splitlines()
    assert ours == "hazard  # ours" and added.split()[:2] == ["lds-race", "swap"]
    run(command.format("--sarif out.sarif --suppressions known --save-suppressions known"))
    assert (results(), Path("known").read_text().splitlines()) == ([], [ours, added])


@pytest.mark.parametrize(
    ("saved", "same", "new"),
    [
        (RACE, replace(RACE, kernel="_Z1kIfEvv"), replace(RACE, other=Site(2, "ds_write_b32", "a.hip:3"))),
        (replace(RACE, other=None), replace(RACE, other=Site(2, "ds_write_b32", "a.hip:6")), RACE),
        (NO_LINES, replace(NO_LINES, address=12), replace(NO_LINES, kernel="_Z1kIfEvv")),
        (
            BY_HOST,
            replace(BY_HOST, source="a.hip:4", instruction="the host's own code, after hipMemcpy"),
            replace(BY_HOST, instruction="hipMemset"),
        ),
    ],
)
def test_a_baseline_lets_a_new_finding_through(saved, same, new):
    FindingFiles(None, Path("known")).write([saved], [], None)
    log = FindingLog(suppressions=Suppressions("known"))
    for each in (saved, same, new):
        log.add(each)
    assert log.findings() == [new]


@pytest.mark.parametrize(
    ("flags", "place"), [("", ("my%20kernels/leak.hip", 5)), ("-g0", ("my%20kernels/leak.hip", 1))]
)
def test_the_hosts_calls_are_placed_with_or_without_debug_information(flags, place):
    Path("my kernels/leak.hip").write_text(LEAK)
    Path("my kernels/main.hip").write_text('#include "leak.hip"')
    source = "leak.hip" if flags else "main.hip"
    in_own_process(f"exec --target gfx942 --checks leak --flags='{flags}' --sarif out.sarif 'my kernels/{source}'", 1)
    assert results() == [("leak", {place})]


def test_static_findings_are_placed_from_the_repositorys_root(monkeypatch):
    monkeypatch.chdir("my kernels")
    wavetank("check early.s --target gfx942 --sarif out.sarif --save-suppressions known", status=1)
    assert results() == [("missing-wait", {("my%20kernels/early.s", 1), ("my%20kernels/early.s", 2)})]
    assert r"v\[2:3\]" in json.loads(Path("out.sarif").read_text())["runs"][0]["results"][0]["message"]["text"]
    wavetank("check early.s --target gfx942 --suppressions known")


def test_a_fault_is_no_empty_report():
    wavetank(f"{RUN} --check --max-instructions 1 --sarif out.sarif", status=1)
    assert results()[-1] == ("fault", {("my%20kernels/swap.hip", 1)})


def test_no_other_file_is_replaced():
    Path("notes.txt").write_text("my notes\n")
    assert "add --check" in refusal(f"{RUN} --sarif out.sarif")
    assert "is not SARIF" in refusal(f"{RUN} --check --sarif notes.txt")
    assert "notes.txt:1" in refusal(f"{RUN} --check --save-suppressions notes.txt")
    assert "only to a HIP program" in refusal(f"{RUN} --checks leak")
    assert Path("notes.txt").read_text() == "my notes\n" and not Path("out.sarif").exists()


@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
def test_pytest_starts_from_a_baseline(pytester):
    (pytester.path / ".git").mkdir()
    pytester.makepyfile(test_suite=SUITE)
    files = ["--wavetank-sarif=out.sarif", "--wavetank-save-suppressions=known"]
    result = pytester.runpytest_subprocess("-n1", *files)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["global-race in racy at test_suite.py:6: test_suite.py::test_sum* and 1 more"])
    assert results(pytester.path / "out.sarif") == [("global-race", {("test_suite.py", 6)})]
    pytester.runpytest_subprocess("--wavetank-checks=barrier,lds-race").assert_outcomes(passed=2)
    assert "not a kind" in pytester.runpytest_subprocess("--wavetank-checks=races").stderr.str()
    pytester.makeini("[pytest]\nwavetank_suppressions = known")
    pytester.runpytest_subprocess().assert_outcomes(passed=2)
