"""An undefined value in device memory is a finding unless later kernels drop it."""

import json
from pathlib import Path

from hip.building import EXEC, finish

from wavetank.binary import plain_name

SOURCE = Path(__file__).with_name("whole") / "workspaces.hip"
FAULTY = """one_row_too_many left_in_the_result copied an_index to_host_memory on_to_host_memory never_read
through_suppressed in_place atomic scalar through_flat half_overwritten copied_in_2d to_a_variable in_a_graph aliased
exported_before exported_after handed_over uncleared_sum trapped killed"""


def test_only_garbage_that_may_matter_is_reported_and_at_its_first_store(tmp_path):
    (known := tmp_path / "known").write_text("uninitialized suppressed")
    options = ["--target", "gfx90a", "--check", "--suppressions", str(known), "--json"]
    report = json.loads(finish([*EXEC, *options, "--", str(SOURCE)]).stdout)
    found = [(plain_name(each["kernel"]), each["message"]) for each in report["findings"]]
    message = "a value from unwritten {} is stored to global memory"
    expected = [(f"{name}_partial", message.format("LDS")) for name in FAULTY.split()]
    expected.insert(-2, ("accumulate", message.format("device memory")))  # it has a bug of its own
    assert found == expected
    assert (report["status"], [each.split(":")[0] for each in report["errors"]]) == (-9, ["trap"])
