"""An undefined value in device memory is a finding unless later kernels drop it."""

import json
from pathlib import Path

from hip.building import EXEC, finish

from wavetank.binary import plain_name

SOURCE = Path(__file__).with_name("whole") / "workspaces.hip"
FAULTY = ["one_row_too_many", "left_in_the_result", "copied", "an_index", "to_host_memory", "on_to_host_memory"]
FAULTY += ["never_read", "killed"]


def test_only_garbage_that_may_matter_is_reported_and_at_its_first_store():
    report = json.loads(finish([*EXEC, "--target", "gfx90a", "--check", "--json", "--", str(SOURCE)]).stdout)
    assert [plain_name(each["kernel"]) for each in report["findings"]] == [f"{name}_partial" for name in FAULTY]
    assert {each["message"] for each in report["findings"]} == {"a value from unwritten LDS is stored to global memory"}
    assert (report["status"], report["errors"]) == (-9, [])
