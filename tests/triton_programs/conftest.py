import os
from importlib.util import find_spec

import pytest

from wavetank.target import MAIN_TARGETS

os.environ["TRITON_CACHE_DIR"] = os.path.join(os.environ["WAVETANK_CACHE"], "triton")
os.environ["TRITON_DEFAULT_FP_FUSION"] = "1"  # as it is by default, but without a warning


def pytest_pycollect_makemodule():
    if find_spec("triton") is None:
        pytest.skip("Triton is not installed", allow_module_level=True)


@pytest.fixture(params=MAIN_TARGETS)
def target(request):
    return request.param
