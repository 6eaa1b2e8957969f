"""rocsolver-test, which checks each result against LAPACK's."""

import re
import zlib
from collections import defaultdict

from ecosystem.known import assert_only
from rocm.googletest import check_cases, run_cases

from tools.rocm_packages import ROCSOLVER, emulate, fetch

TARGET, CASES = "gfx1100", 100
# These are wrong unless waves keep in step, as they do on a GPU.
RACING = ["checkin_lapack/GESVDX.__float/158", "checkin_lapack/SYGVJ.strided_batched__double/27"]
BUGS = []


def selection():
    """One small case of each of a hundred routines, by their checksums."""
    listed = emulate(TARGET, "rocsolver-test", "--gtest_list_tests", "--gtest_filter=checkin_lapack/*-*CSRRF*").stdout
    by_routine = defaultdict(list)
    for routine, lines in re.findall(r"^(checkin_lapack/\w+\.)\n((?:  .*\n)+)", listed, re.MULTILINE):
        for name, sizes, others in re.findall(r"^  (\S+)  # GetParam\(\) = [({ ]+([-\d, ]+)(.*)", lines, re.MULTILINE):
            first, *rest = map(int, re.findall(r"-?\d+", sizes))
            # A leading dimension below the size, or a negative number, only tests that the call is refused.
            is_valid = all(each in (0, 1) or each >= first for each in rest) and "-" not in others
            if is_valid and first >= 10 and max(map(int, re.findall(r"\d+", sizes + others))) <= 50:
                by_routine[routine].append(routine + name)
    return sorted((min(cases, key=checksum) for cases in by_routine.values()), key=checksum)[:CASES]


def checksum(name):
    return zlib.crc32(name.encode())


def test_races_that_a_gpu_wins_are_won(tmp_path):
    fetch(ROCSOLVER)
    results = run_cases(TARGET, "rocsolver-test", f"--gtest_filter={':'.join(RACING)}", folder=tmp_path)
    assert sorted(results["passed"]) == RACING


def test_sample(tmp_path):
    fetch(ROCSOLVER)
    cases = [*selection(), *RACING]
    results, findings = check_cases(TARGET, "rocsolver-test", f"--gtest_filter={':'.join(cases)}", folder=tmp_path)
    assert len(results["passed"]) >= CASES
    assert_only(BUGS, findings)
