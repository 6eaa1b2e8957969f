"""wavetank exec --check"""

import json
import re

import pytest
from cli.commands import refusal
from hip.building import EXEC, PRINTED, TARGETS, command_for, finish, play, program


def test_faults_that_hardware_hides_are_reported_once_each():
    scenarios = "reading_to_the_end_of_the_page stale_pointer fresh_memory overflow_in_reused_memory"
    done = play(*scenarios.split(), options=["--check"])
    *reports, summary = done.stderr.split("wavetank: ")[1:]
    assert re.fullmatch(r"checked \d+ launches: 4 findings, 0 errors\n", summary)
    assert (done.returncode, done.stdout, len(reports)) == (1, "", 4), done.stderr
    assert re.match(r"in load_at: out-of-bounds: .* 4,056 bytes past the end of allocation 1, of 40 bytes", reports[0])
    assert re.match(r"in store_at: out-of-bounds: .* allocation 2, .* has been freed", reports[1])
    assert re.match(r"in append_digit: uninitialized: .* device memory .*\(once, .* lane 63\)", reports[2])
    # The load and the store are on one line.
    assert re.match(r"in append_digit: .* 4 bytes past the end of .* of 40 bytes.*\(2 times", reports[3])


@pytest.mark.parametrize("target", TARGETS)
def test_correct_programs_have_no_findings(target):
    scenarios = "arguments symbols cooperative_launch copies boxes fills kinds_of_memory capture_and_replay"
    scenarios += " calls_for_which_hip_does_not_wait branches_run_side_by_side" * (target == TARGETS[0])
    done = play(*scenarios.split(), "printing", target=target, options=["--check"])
    assert (done.returncode, done.stdout) == (0, PRINTED)
    assert re.fullmatch(r"wavetank: checked \d+ launches: 0 findings, 0 errors\n", done.stderr)


def test_a_rejected_launch_is_an_error_though_others_were_checked():
    done = play("bad_launches", "three_dispatches", options=["--check", "--json"])
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["checked_launches"], len(report["errors"])) == (1, 0, 3, 5)
    assert "append_digit with grid (1, 1, 1), block (1025, 1, 1): hipErrorInvalidConfiguration" in report["errors"][0]
    assert all(each in done.stderr for each in report["errors"])


def test_a_child_without_a_device_is_an_error():
    script = f"unset WAVETANK_HIP_FOLDER; {program('scenarios')} properties; true"
    done = finish([*command_for(options=["--check", "--json"])[:-1], "sh", "-c", script])
    (error,) = json.loads(done.stdout)["errors"]
    assert done.returncode == 1 and "had no device" in error


@pytest.mark.parametrize(
    ("scenario", "error"),
    [("properties", "nothing was checked"), ("leaving_a_kernel_queued", "1 launch had not finished")],
)
def test_no_checked_launch_is_no_pass(scenario, error):
    done = play(scenario, options=["--check"])
    assert done.returncode == 1 and error in done.stderr
    assert done.stderr.endswith("wavetank: checked 0 launches: 0 findings, 1 error\n")


def test_a_race_with_a_much_earlier_fill_is_found_though_the_program_leaves_abruptly():
    done = play("racing_and_leaving", options=["--check"])
    assert done.returncode == 1 and "byte 12 is written by hipMemsetAsync on stream 1 and written by" in done.stderr
    assert done.stderr.endswith("checked 1 launch: 1 finding, 0 errors\n")


def test_a_limit_that_was_reached_is_named():
    done = play("host_memory_behind_a_pointer", options=["--check"])
    note, summary = done.stderr.splitlines()
    assert done.returncode == 0 and note.startswith("wavetank: not checked: races between the host and store_at")
    assert summary == "wavetank: checked 1 launch, in part: 0 findings, 0 errors"


def test_a_profile_of_nothing_is_no_pass():
    done = play("properties", options=["--profile", "--json"])
    (error,) = json.loads(done.stdout)["errors"]
    assert done.returncode == 1 and error.startswith("nothing was profiled") and error in done.stderr


def test_suppressions_may_come_through_a_pipe():
    done = play("fresh_memory", options=["--check", "--suppressions", "/dev/stdin"], input="uninitialized\n")
    assert done.returncode == 0 and done.stderr.endswith(": 0 findings, 0 errors\n"), done.stderr


def test_an_access_may_span_registered_neighbours():
    done = play("registered_neighbours", options=["--check"])
    assert (done.returncode, done.stderr) == (0, "wavetank: checked 3 launches: 0 findings, 0 errors\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--checks races", "'races' is not a kind of finding"),
        ("--threads 1025", "1,024"),
        ("--suppressions known.txt", "--check"),
    ],
)
def test_a_bad_choice_is_refused_before_the_program_starts(options, cause, tmp_path):
    assert cause in refusal(f"exec --target gfx90a {options} -- touch {tmp_path}/started")
    assert not (tmp_path / "started").exists()


RAGGED_GRID = """
#include <hip/hip_runtime.h>

extern "C" hipError_t hipGetFuncBySymbol(hipFunction_t *, const void *);
extern "C" hipError_t hipExtModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,
                                               unsigned, size_t, hipStream_t, void **, void **, hipEvent_t,
                                               hipEvent_t, unsigned);

__global__ void clash(int *word) {
  if (threadIdx.x == 0) *word = blockIdx.x + 1;
}

int main() {
  int *word;
  hipFunction_t function;
  void *arguments[] = {&word};
  return hipMalloc(&word, 4) || hipGetFuncBySymbol(&function, (const void *)clash) ||
         hipExtModuleLaunchKernel(function, 100, 1, 1, 64, 1, 1, 0, 0, arguments, 0, 0, 0, 0) || hipDeviceSynchronize();
}
"""


def test_a_race_between_a_whole_workgroup_and_a_partial_one_is_found(tmp_path):
    (tmp_path / "k.hip").write_text(RAGGED_GRID)
    options = ["--target", "gfx942", "--check", "--flags", "-fno-offload-uniform-block"]
    done = finish([*EXEC, *options, "--", "k.hip"], cwd=tmp_path)
    assert done.returncode == 1 and "global-race" in done.stderr and "1 finding, 0 errors" in done.stderr


def test_a_launch_that_faults_is_not_summed_up_as_having_no_findings():
    done = play("trap_after_a_message", options=["--check"])
    summary = "wavetank: failed with 1 error: 1 launch did not finish, and 0 did"
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, summary)
