"""rocRAND's test programs. Some compare the device with the host's generators, and some test distributions."""

import pytest
from rocm.googletest import run_cases

from tools.rocm_packages import ROCRAND, fetch

# Each program, with GoogleTest's filter for it and the number of cases that then pass. The filters only save time.
PROGRAMS = {
    "host": ("*parity*/0:*parity*/3:*parity*/8:*.int_parity*", 56),
    "hipgraphs": ("*", 57),
    "kernel_lfsr113": ("*", 20),
    "kernel_mrg": ("*", 20),
    "kernel_mtgp32": ("*", 13),
    "kernel_philox4x32_10": ("*", 18),
    "kernel_sobol32": ("*", 11),
    "kernel_threefry4x64_20": ("*", 20),
    "kernel_xorwow": ("*", 18),
}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
def test_program(target, program, tmp_path):
    fetch(ROCRAND)
    pattern, count = PROGRAMS[program]
    results = run_cases(target, f"test_rocrand_{program}", f"--gtest_filter={pattern}", folder=tmp_path)
    assert len(results["passed"]) >= count
