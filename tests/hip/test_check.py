"""wavetank exec --check"""

import re

import pytest
from cli.commands import refusal
from hip.building import PRINTED, TARGETS, play


def test_faults_that_hardware_hides_are_reported_once_each():
    scenarios = "reading_to_the_end_of_the_page stale_pointer fresh_memory overflow_in_reused_memory"
    done = play(*scenarios.split(), options=["--check"])
    reports = done.stderr.split("wavetank: ")[1:]
    assert (done.returncode, done.stdout, len(reports)) == (1, "", 5), done.stderr
    assert re.match(r"in load_at: out-of-bounds: .* 4,056 bytes past the end of allocation 1, of 40 bytes", reports[0])
    assert re.match(r"in store_at: out-of-bounds: .* allocation 2, .* has been freed", reports[1])
    assert re.match(r"in append_digit: uninitialized: .* device memory .*\(once, .* lane 63\)", reports[2])
    assert all(re.match(r"in append_digit: .* 4 bytes past the end of .* of 40 bytes", each) for each in reports[3:])


@pytest.mark.parametrize("target", TARGETS)
def test_correct_programs_have_no_findings(target):
    scenarios = "arguments symbols cooperative_launch copies boxes fills kinds_of_memory capture_and_replay"
    done = play(*scenarios.split(), "printing", target=target, options=["--check"])
    assert (done.returncode, done.stdout, done.stderr) == (0, PRINTED, "")


@pytest.mark.parametrize(
    ("options", "cause"), [("--checks races", "'races' is not a kind of finding"), ("--threads 1025", "1,024")]
)
def test_a_bad_choice_is_refused_before_the_program_starts(options, cause, tmp_path):
    assert cause in refusal(f"exec --target gfx90a {options} -- touch {tmp_path}/started")
    assert not (tmp_path / "started").exists()
