"""MIOpen's tests of its convolution solvers, whose HIP and OpenCL kernels it builds as they are needed."""

import re
from math import prod

from rocm.googletest import check_cases, list_cases

from tools.rocm_packages import EXPERIMENTAL

SOLVERS = "Smoke/GPU_UnitTestConvSolver*-*Asm*:*Wino*"  # Debian leaves out the kernels that are in assembly
TARGET = "gfx90a"
DRAWN, CASES = 16, 15  # one skips itself
MOST_PRODUCTS = 1 << 21


def is_small(parameters):
    shapes = re.findall(r"\b[xw]:\([^{]*\{([\d,]+)}", parameters)
    if len(shapes) != 2:
        return False
    image, weights = ([int(each) for each in shape.split(",")] for shape in shapes)
    return prod(image) * prod(weights) // weights[1] <= MOST_PRODUCTS


def test_sample(tmp_path):
    EXPERIMENTAL.install("libmiopen1-tests")
    cases = list_cases(TARGET, "miopen_gtest", f"--gtest_filter={SOLVERS}", suite=EXPERIMENTAL)
    chosen = [case for case, parameters in cases.items() if "DISABLED" not in case and is_small(parameters)][:DRAWN]
    # MIOpen keeps its kernels and timings in the user's home, where one run would change the next.
    variables = dict.fromkeys(("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"), str(tmp_path))
    variables["MIOPEN_SYSTEM_DB_PATH"] = str(EXPERIMENTAL.root / "usr/share/miopen/db")
    selection = f"--gtest_filter={':'.join(chosen)}"
    results, findings = check_cases(
        TARGET, "miopen_gtest", selection, folder=tmp_path, suite=EXPERIMENTAL, variables=variables
    )
    assert len(results["passed"]) >= CASES
    assert findings == []
