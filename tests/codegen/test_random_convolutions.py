"""Random targets, directions, types, layouts, shapes and parameters: exact results, and no finding from any check.

WAVETANK_CONV_CASES=800 runs that many. Each parameter has a seed that fails unless it is accepted.
"""

import os

import pytest
from codegen.cases import Setting, disable
from codegen.convolutions import SETTINGS, check_convolution

CASES = int(os.environ.get("WAVETANK_CONV_CASES", len(SETTINGS)))


@pytest.mark.parametrize("seed", range(CASES))
def test_random_convolution(seed):
    check_convolution(seed)


@pytest.mark.parametrize("quietly", [False, True])
def test_the_sweep_fails_without_a_parameter(monkeypatch, quietly):
    disable(monkeypatch, "StreamK", quietly=quietly)
    with pytest.raises(AssertionError, match=r"StreamK.* was never accepted"):
        check_convolution(SETTINGS.index(Setting("StreamK")))
