"""rocWMMA's GEMM tests, which check each result against rocBLAS's or the host's."""

import pytest
from ecosystem.known import Bug, assert_only
from rocm.googletest import check_cases, list_cases

from tools.rocm_packages import EXPERIMENTAL

# One block for each wave, straight from global memory; and several, which the workgroup prefetches through LDS.
PROGRAMS = ("gemm_PGR0_LB0_MP0_SB_NC-validate", "gemm_PGR1_LB2_MP0_MB_CP_WG-validate")
SIZES, SMALL_SIZES = 7, 3  # consecutive cases go through the problem sizes, and the first have M and N up to 64
DRAWN, CASES = 60, 16  # for each program; and how many must run. The rest do not fit the target or their own tiles
TARGET = "gfx942"
BUGS = [
    Bug(
        "hazard",
        "Cijk_*_DB_MT16x16x*",
        "In rocBLAS's DGEMM, the reference here, waves add up their sums through LDS, and write them 13 or 16 wait"
        " states after the last MFMA. The manual asks for 18, and a barrier need not hold up the last wave",
        "* is read too soon after an MFMA writes it*",
    )
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_sample(program, tmp_path):
    EXPERIMENTAL.install("librocwmma-tests-validate")
    cases = list_cases(TARGET, program, suite=EXPERIMENTAL)
    cases = [each for each in cases if int(each.rpartition("/")[2]) % SIZES < SMALL_SIZES][:DRAWN]
    _, findings = check_cases(TARGET, program, f"--gtest_filter={':'.join(cases)}", folder=tmp_path, suite=EXPERIMENTAL)
    assert (tmp_path / "printed").read_text().count(", PASSED\n") >= CASES  # GoogleTest passes those that it skips
    assert_only(BUGS, findings)
