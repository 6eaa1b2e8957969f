"""rocPRIM's tests, which check each result against the host's."""

import re
import zlib

import pytest
from ecosystem.known import HALF_REGISTER, assert_only
from rocm.googletest import check_cases

from tools.rocm_packages import ROCPRIM, emulate, fetch

CASES = 50  # that must pass on each target; others skip themselves, for the size of their warps
# For each program: which of its cases are quick, and how many of those to take.
PROGRAMS = {
    "warp_scan": ("*", 14),
    "warp_reduce": ("*", 14),
    "warp_sort": ("*", 4),
    "warp_exchange": ("*", 8),
    "block_scan": ("*", 8),
    "block_reduce": ("*", 6),
    "block_exchange": ("*", 6),
    "block_radix_rank": ("*", 2),
    # These three are built on the look-back scan.
    "discard_iterator": ("*.ReduceByKey", 1),
    "device_run_length_encode": ("*/0.Encode", 1),
    # Not Flagged, which Debian's clang 21 miscompiles for gfx1100: a thread's first flag stands in for its third.
    "device_select": ("*/0.SelectOp", 1),
}
BUGS = {"gfx90a": [], "gfx1100": [HALF_REGISTER]}


def selection(target, program):
    """The cases with the lowest checksums, which differ between targets."""
    quick, count = PROGRAMS[program]
    listed = emulate(target, f"test_{program}", "--gtest_list_tests", f"--gtest_filter={quick}").stdout
    cases = [
        suite + name
        for suite, lines in re.findall(r"^(\S+\.)(?: .*)?\n((?:  .*\n)+)", listed, re.MULTILINE)
        for name in re.findall(r"^  (\S+)", lines, re.MULTILINE)
    ]
    return sorted(cases, key=lambda case: zlib.crc32((target + case).encode()))[:count]


@pytest.mark.parametrize("target", BUGS)
def test_sample(target, tmp_path):
    fetch(ROCPRIM)
    passed, findings = [], []
    for program in PROGRAMS:
        cases, folder = ":".join(selection(target, program)), tmp_path / program
        folder.mkdir()
        results, found = check_cases(target, f"test_{program}", f"--gtest_filter={cases}", folder=folder)
        assert results["passed"], program
        passed += results["passed"]
        findings += found
    assert len(passed) >= CASES
    assert_only(BUGS[target], findings)
