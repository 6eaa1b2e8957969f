"""Random targets, directions, types, layouts, shapes and parameters: exact results, and no finding from any check.

WAVETANK_CONV_CASES=800 runs that many.
"""

import os

import pytest
from codegen.convolutions import check_convolution

CASES = int(os.environ.get("WAVETANK_CONV_CASES", 21))


@pytest.mark.parametrize("seed", range(CASES))
def test_random_convolution(seed):
    check_convolution(seed)
