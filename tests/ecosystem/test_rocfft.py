"""rocFFT's accuracy tests, against FFTW. The library compiles each kernel with hipRTC as it is needed."""

import re
from math import prod

import pytest
from ecosystem.known import assert_only
from rocm.googletest import check_cases, list_cases

from tools.rocm_packages import EXPERIMENTAL, SID

CASES, MOST_POINTS = 8, 1 << 13
# 6.4 looks for hipRTC in HIP's own library, which under exec passes the calls to libhiprtc.
SUITES = {"gfx90a": (SID, "libhiprtc6"), "gfx1201": (EXPERIMENTAL, "libhiprtc7")}
BUGS = {"gfx90a": [], "gfx1201": []}
OPTIONS = ("--seed", "1", "--skip_runtime_fails", "0")


def points(case):
    lengths, batch = re.search(r"_len((?:_\d+)+)_.*_batch_(\d+)", case).groups()
    return prod(map(int, lengths.split("_")[1:])) * int(batch)


@pytest.mark.parametrize("target", SUITES)
def test_sample(target, tmp_path):
    suite, hiprtc = SUITES[target]
    suite.install("librocfft0-tests", hiprtc)
    cases = list_cases(target, "rocfft-test", *OPTIONS, "--gtest_filter=*accuracy_test.vs_fftw/*", suite=suite)
    cases = [each for each in cases if "DISABLED" not in each and 1 < points(each) <= MOST_POINTS][:CASES]
    arguments = (*OPTIONS, f"--gtest_filter={':'.join(cases)}")
    results, findings = check_cases(target, "rocfft-test", *arguments, folder=tmp_path, suite=suite)
    assert len(results["passed"]) == CASES
    assert_only(BUGS[target], findings)
