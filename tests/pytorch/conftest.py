from importlib.util import find_spec

import pytest

if not find_spec("torch"):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def gpu():
    from wavetank.pytorch.gpu import shown_gpu
    from wavetank.target import target_named

    with shown_gpu(target_named("gfx942")):
        yield
