"""The checks of a whole program. whole/races.hip has each fault beside its correct form."""

import os
import re
import threading
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hip.building import EXEC, finish

from wavetank.hip.watchpoints import Watchpoint

SOURCE = Path(__file__).with_name("whole") / "races.hip"
CASES = re.findall(r"^(FAULT|CORRECT)\((\w+)\)", SOURCE.read_text(), re.MULTILINE)
TARGETS = os.environ.get("WAVETANK_TARGETS", "gfx90a gfx1201").split()  # only the second marks an atomic's scope
NEED_WATCHPOINTS = ("unwritten_result", "host_reads_part_of_a_page")
EXPECTED = {
    "one_element_shared": "byte 8,192 is written by one_element_shared_put on stream 1 and written by",
    "interleaved": "byte 8 is written by interleaved_put on stream 1 and written by hipMemset2DAsync on stream 2",
    "memset_returns_early": "hipMemset can return before it has finished",
    "freed_on_another_stream": "written by hipMemsetAsync on stream 1 and freed by hipFreeAsync on stream 2",
    "graph_branches": "fix: make one node depend on the other",
    "two_mappings": "mapped at several addresses: byte 32 is written by two_mappings_put on stream 1 and read by",
    "device_variable": "the variable table: byte 0 is",
    "host_rewrites_input": "byte 308 is read by host_rewrites_input_get on stream 1 and written by the host",
    "host_rewrites_input_late": "byte 60 is read by hipMemcpyAsync on stream 1 and written by the host",
    "host_reads_chunks": "one of bytes 0 to 4,095 is written by hipMemcpyAsync on stream 1 or another operation",
    "float_atomic_on_pinned": "in add_unsafely: type-mismatch: ",
    "float_atomic_on_managed": "in add_unsafely_again: type-mismatch: ",
    "unwritten_result": "uninitialized: the host reads its copy of byte 8,192 of",
}


@cache
def reports(target):
    """What was printed during each case."""
    done = finish([*EXEC, "--target", target, "--threads", "1", "--checks", "all", "--", str(SOURCE)])
    assert (done.returncode, done.stdout) == (1, "") and done.stderr.endswith(", 0 errors\n"), done.stderr
    return dict(each.partition("\n")[::2] for each in done.stderr.split("== ")[1:])


def has_watchpoints():
    try:
        Watchpoint(threading.get_native_id(), np.zeros(1).ctypes.data).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize("target", TARGETS)
def test_correct_forms_have_no_findings(target):
    found = {name: text for _, name in CASES if (text := reports(target)[f"correct {name}"])}
    # Which is why that check is chosen by name.
    assert re.fullmatch(r"wavetank: unwritten-copy: 8,192 of the 16,384 .*\n.*\n.*\n", found.pop("unwritten_result"))
    assert "uninitialized" not in found.pop("half_filled_struct")
    assert not found


@pytest.mark.parametrize("target", TARGETS)
def test_each_fault_is_found(target):
    drops_float_atomics = target in ("gfx908", "gfx90a", "gfx1100", "gfx1151")  # as in AMD's tables
    adds_floats_by_swapping = target in ("gfx900", "gfx906", "gfx1030")
    unseen = [] if drops_float_atomics else ["float_atomic_on_pinned", "float_atomic_on_managed"]
    unseen += ["host_reads_total"] * (drops_float_atomics or adds_floats_by_swapping)  # these show no atomic's scope
    for name in (name for kind, name in CASES if kind == "FAULT" and name != "lost_scratch"):
        text = reports(target)[f"faulty {name}"]
        if name in unseen:
            assert not text, name
        elif name not in NEED_WATCHPOINTS or has_watchpoints():
            assert EXPECTED.get(name, "stream-race: ") in text, name


def test_one_copy_of_unwritten_memory_is_one_finding():
    text = reports(TARGETS[0])["faulty unwritten_result"]
    assert text.count("uninitialized: ") == has_watchpoints() and "also at" not in text


def test_a_launch_that_reaches_a_byte_through_two_mappings_is_named():
    assert "not checked: races within two_mappings_get, in the bytes" in reports(TARGETS[0])["at exit"]


def test_leaks_are_grouped_by_their_line():
    (line,) = (number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if "// leaks" in text)
    text = reports(TARGETS[0])["at exit"]
    assert text.count("leak: ") == 1 and "leak: 300 bytes of device memory, in 3 allocations" in text
    assert f"races.hip:{line} " in text
