"""wavetank exec --json"""

import json
import signal

from hip.building import EXEC, PRINTED, finish, play


def test_the_programs_output_makes_way_for_the_object():
    done = play("printing", options=["--json"])
    empty = {"findings": [], "errors": [], "profiles": []}
    assert json.loads(done.stdout) == {"format": 1, "target": "gfx90a", "status": 0, **empty}
    assert (done.returncode, done.stderr) == (0, PRINTED)


def test_findings_come_in_order_and_fail_a_program_that_succeeded():
    done = play("reading_to_the_end_of_the_page", "fresh_memory", options=["--check", "--json"])
    document = json.loads(done.stdout)
    assert [each["kind"] for each in document["findings"]] == ["out-of-bounds", "uninitialized"]
    assert (done.returncode, document["status"], document["errors"]) == (1, 0, [])


def test_a_kernel_that_fails_is_an_error():
    done = play("printing", options=["--max-instructions", "2", "--json"])
    (error,) = json.loads(done.stdout)["errors"]
    assert "limit of 2" in error
    assert done.returncode != 0


def test_profiles_have_the_saved_format():
    profiles = json.loads(play("printing", options=["--profile", "--json"]).stdout)["profiles"]
    assert {(each["format"], each["target"]) for each in profiles} == {(1, "gfx90a")}


def test_a_signal_is_reported_and_passed_on_and_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = finish([*EXEC, "--target", "gfx90a", "--json", "--", "sh", "-c", "kill -TERM $$"])
    assert done.returncode == json.loads(done.stdout)["status"] == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_bad_input_is_an_object_too():
    done = finish([*EXEC, "--target", "gfx90a", "--json", "--", "./no-such-program"])
    assert (done.returncode, json.loads(done.stdout)["error"]) == (2, "InputError")
