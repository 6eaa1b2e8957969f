"""Programs with several devices. whole/devices.hip checks its own results."""

import json
import os
import re
import sys
from functools import cache
from pathlib import Path

import pytest
from hip.building import EXEC, finish, play

from wavetank.binary import plain_name
from wavetank.hip.visible_devices import visible_devices

SOURCE = Path(__file__).with_name("whole") / "devices.hip"
TARGETS = os.environ.get("WAVETANK_TARGETS", "gfx90a gfx942").split()  # only the second marks an atomic's scope
PLAIN = ("ownership", "access", "graphs", "copies", "wrong_stream", "peers", "system_scope")
CORRECT = ("ownership", "access", "graphs", "copies", "peers", "system_scope", "uncached", "remote_read")
CORRECT += ("write_after_read", "system_atomics")
RACES = {
    "two_null_streams": "put on the null stream of device 0 and read by add_one on the null stream of device 1",
    "freed_too_soon": "hipFree waits only for the allocation's own device",
}
NOT_WRITTEN_BACK, NOT_INVALIDATED = "is not written back at system scope", "are not invalidated at system scope"
NARROW = {
    "narrow_release": NOT_WRITTEN_BACK,
    "narrow_acquire": NOT_INVALIDATED,
    "narrow_remote_read": NOT_INVALIDATED,
    "narrow_flag": "at agent scope by agent_flag",
    "narrow_atomics": "is updated at agent scope by total_agent",
    "fine_grained": NOT_WRITTEN_BACK,
}
# By the sequences of LLVM's AMDGPUUsage, and what it says of the types of memory.
FOUND = {"gfx90a": {"narrow_release", "narrow_remote_read"}, "gfx1030": set(), "gfx1100": set(), "gfx1151": set()}


def run(*cases, target=TARGETS[0], devices=2, options=(), **others):
    command = [*EXEC, "--target", target, "--devices", str(devices), "--threads", "1", *map(str, options)]
    return finish([*command, "--", str(SOURCE), *cases], **others)


@cache
def checked(target):
    """What was printed during each case, and the findings."""
    done = run(*CORRECT, *RACES, *NARROW, target=target, options=["--check", "--json"])
    report = json.loads(done.stdout)
    assert (report["status"], report["errors"]) == (0, []), done.stderr
    return dict(each.partition("\n")[::2] for each in done.stderr.split("== ")[1:]), report["findings"]


def test_padding_in_a_message_is_no_finding_and_no_clean_pass():
    def senders(*options):
        report = json.loads(run("peers", "unset_value", "messages", options=["--json", *options]).stdout)
        return [plain_name(each["kernel"]) for each in report["findings"]], report["unchecked"]

    found, (unchecked,) = senders("--check")
    assert found == ["send_used", "send_unread"] and "undefined bytes that send_polled sends" in unchecked
    assert senders("--checks", "default,unwritten-copy") == (["send_used", "send_polled", "send_unread"], [])


def test_each_device_has_its_own_state_and_its_launches_are_recorded(tmp_path):
    lines, dump = tmp_path / "lines.jsonl", tmp_path / "dump"
    done = run(*PLAIN, options=["--throughput", lines, "--dump", dump])
    assert done.returncode == 0, done.stdout + done.stderr
    assert "takes no kernel while device 0 is current; call hipSetDevice(1) first" in done.stderr
    assert [json.loads(each)["device"] for each in lines.read_text().splitlines()[:4]] == [1, 0, 0, 1]
    assert json.loads((dump / "dispatch.json").read_text())["device"] == 1
    assert finish([sys.executable, "-m", "wavetank", "run", str(dump)]).returncode == 0


@pytest.mark.parametrize("options", [[], ["--check"]])
def test_a_kernel_without_peer_access_faults_and_stops_the_one_that_waits_for_it(options):
    done = run("one_way_access", options=options)
    assert done.returncode == 9 and "hipErrorIllegalAddress" in done.stdout
    fault = r"all_system on device 1: .* of device memory on device 0, to which device 1 has no access; "
    assert re.search(fault + r"call hipDeviceEnablePeerAccess\(0, 0\) while device 1 is current", done.stderr)


@pytest.mark.parametrize("target", TARGETS)
def test_correct_programs_have_no_findings(target):
    assert not {name: text for name in CORRECT if "stream-race" in (text := checked(target)[0][name]) or "fix:" in text}


@pytest.mark.parametrize("target", TARGETS)
def test_races_between_devices_are_found(target):
    for name, words in RACES.items():
        assert words in checked(target)[0][name], name


@pytest.mark.parametrize("target", TARGETS)
def test_agent_scope_is_found_where_it_is_not_enough(target):
    texts = checked(target)[0]
    assert {name for name in NARROW if texts[name]} == FOUND.get(target, set(NARROW))
    for name in FOUND.get(target, NARROW):
        assert NARROW[name] in texts[name] and "stream-race" not in texts[name], texts[name]


def test_cooperative_grids_meet_across_devices():
    done = play("grids_on_two_devices", options=["--devices", 2])
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_program_chooses_its_devices_before_its_first_call():
    assert run("list", devices=3, env={**os.environ, "CHOICE": "2,1"}).stdout == "hipSuccess 3 2"  # UUIDs end in these
    hidden = run("list", env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    assert (hidden.returncode, hidden.stdout) == (0, "hipErrorNoDevice") and "CUDA_VISIBLE_DEVICES" in hidden.stderr


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, [0, 1, 2, 3]),
        ({"HIP": "3,1,3,-1,0"}, [3, 1]),
        ({"HIP": "1,4,2", "CUDA": "0"}, [1]),
        ({"ROCR": "2,3", "CUDA": "1"}, [3]),
        ({"HIP": "GPU-7761766500000003,0"}, [2, 0]),
    ],
)
def test_the_variables_that_choose_devices(variables, expected):
    assert visible_devices(4, {f"{name}_VISIBLE_DEVICES": value for name, value in variables.items()}) == expected


@pytest.mark.parametrize("count", [0, 17])
def test_a_bad_number_of_devices_is_refused(count):
    done = run(devices=count)
    assert done.returncode == 2 and f"--devices must be from 1 to 16, not {count}" in done.stderr


@pytest.mark.parametrize("library", ["torch", "triton"])
def test_torch_and_triton_are_refused_a_second_device(library, tmp_path):
    (tmp_path / f"{library}.py").touch()  # the real one takes seconds to import
    done = finish(
        [*EXEC, "--target", TARGETS[0], "--devices", "2", "--", sys.executable, "-c", f"import {library}"], cwd=tmp_path
    )
    assert done.returncode == 1 and f"shows {library} only one GPU; run this program without --devices 2" in done.stderr
