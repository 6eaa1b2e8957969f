from importlib.util import find_spec

import pytest

from wavetank.target import TARGETS

MAIN_TARGETS = list(dict.fromkeys(each.isa for each in TARGETS.values()))


def pytest_pycollect_makemodule():
    if find_spec("triton") is None:
        pytest.skip("Triton is not installed", allow_module_level=True)


@pytest.fixture(params=MAIN_TARGETS)
def target(request):
    return request.param
