"""The selection of `make test-rocm`, with the default checks."""

import pytest
from ecosystem.known import HALF_REGISTER, assert_only
from rocm.googletest import check_cases
from rocm.rocblas_cases import selection
from rocm.test_rocblas import LEVELS

from tools.rocm_packages import ROCBLAS, fetch

BUGS = {("gfx1100", 1): [HALF_REGISTER]}  # by target and level


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
def test_level(target, level, tmp_path):
    fetch(ROCBLAS)
    per_kind, fewest = LEVELS[level]
    (tmp_path / "cases").write_bytes(selection(level, per_kind))
    results, findings = check_cases(target, "rocblas-test", "--data", tmp_path / "cases", folder=tmp_path)
    assert len(results["passed"]) >= fewest
    assert_only(BUGS.get((target, level), []), findings)
