"""rocsolver-test, which checks each result against LAPACK's."""

import re
import zlib
from collections import defaultdict

from ecosystem.known import Bug, assert_only
from rocm.googletest import check_cases, run_cases

from tools.rocm_packages import ROCSOLVER, emulate, fetch

TARGET, CASES = "gfx1100", 100
# These are wrong unless waves keep in step, as they do on a GPU.
RACING = ["checkin_lapack/GESVDX.__float/158", "checkin_lapack/SYGVJ.strided_batched__double/27"]

_RESIDUAL = "Every wave sums cosines_res, and with no barrier after that, the next sweep stores its cosines there."
_TWO_SEARCHES = (
    "iamax ends with wave 0 alone reading sval and sidx. The next call, with no barrier between, fills them."
)
_PIVOT = "Every wave reads A[imax, imax] to choose the pivot, and thread 0 swaps it with no barrier between."
_TRIANGLE = "potri copies one triangle of A to its workspace, and has trmm multiply all of it. lauum clears it first."
_NOT_FOUND = (
    "sygvdj goes on with a B that is not positive definite, so the poles are NaNs. The search for one then ends past "
    "the last, and seq_solve reads D and z beyond it: unwritten workspace, or the next workgroup's."
)
BUGS = [
    Bug("lds-race", "potf2_kernel_small", "Every wave reads A[k, k], and with no barrier thread 0 stores its root."),
    Bug(
        "lds-race", "getri_kernel_small", "No barrier lies between one column's reads of common and the next's stores."
    ),
    Bug("lds-race", "syevj_small_kernel", _RESIDUAL),
    Bug("lds-race", "stedcj_solve_kernel", _RESIDUAL),
    Bug("lds-race", "stebz_splitting_kernel", "Threads sum sidx for an offset, then overwrite it with no barrier."),
    Bug("lds-race", "stein_kernel", "Every wave tests sval1[0], and the next iamax overwrites it with no barrier."),
    Bug("lds-race", "sytf2_kernel_*", _TWO_SEARCHES),
    Bug("lds-race", "sytrf_kernel_*", _TWO_SEARCHES),
    Bug("lds-race", "lasyf_kernel_*", _TWO_SEARCHES),
    Bug("global-race", "sytf2_kernel_*", _PIVOT),
    Bug("global-race", "sytrf_kernel_*", _PIVOT),
    Bug("global-race", "stedcj_solve_kernel", "Each sub-block's workgroup stores its own residual in the same place."),
    Bug("global-race", "stedc_mergeValues_kernel", _NOT_FOUND),
    Bug("uninitialized", "stedc_mergeValues_kernel", _NOT_FOUND),
    Bug("barrier", "stedc_mergePrepare_kernel", "__syncthreads is in a loop that only the first sz / 2 threads enter."),
    Bug("uninitialized", "rocblas_trmm_*", _TRIANGLE),
    Bug("uninitialized", "Cijk_*", _TRIANGLE),
]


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
