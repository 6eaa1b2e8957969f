"""rocBLAS 7.2's tests, on the targets that 6.4 has no code for."""

import pytest
from ecosystem.known import Bug, assert_only
from rocm.googletest import check_cases
from rocm.rocblas_cases import selection

from tools.rocm_packages import EXPERIMENTAL

CASES = {1: 306, 2: 230, 3: 210}  # by level: one of each routine and type
BUGS = {  # by target and level
    ("gfx942", 3): [
        Bug(
            "missing-wait",
            "Cijk_*_DB_*",
            "Accumulators are zeroed by LDS reads, and on a path that skips the main loop no lgkmcnt wait follows",
            "v* while a load into it may be in flight",
        )
    ],
}


@pytest.mark.parametrize("level", CASES)
@pytest.mark.parametrize("target", ["gfx942", "gfx1151", "gfx1201"])
def test_level(target, level, tmp_path):
    EXPERIMENTAL.install("librocblas5-tests")
    (tmp_path / "cases").write_bytes(selection(level, 1, EXPERIMENTAL))
    results, findings = check_cases(target, "rocblas-test", "--data", "cases", folder=tmp_path, suite=EXPERIMENTAL)
    assert len(results["passed"]) >= CASES[level]
    assert_only(BUGS.get((target, level), []), findings)
