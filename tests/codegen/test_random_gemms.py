"""Random targets, types, layouts, parameters, sizes and pointers: exact results, and no finding from any check.

WAVETANK_GEMM_CASES=5000 runs that many.
"""

import os

import pytest
from codegen.cases import check_family

LAUNCHES = 5  # of each kernel, on different arrays
CASES = int(os.environ.get("WAVETANK_GEMM_CASES", 280))


@pytest.mark.parametrize("seed", range(CASES // LAUNCHES))
def test_random_gemm(seed):
    check_family(seed, LAUNCHES)
