"""A program for each feature of the bundled headers, on every target and in both wave sizes, under the checks."""

import pytest
from hip.test_features import FEATURES, assert_passes_the_checks

from tools.rocm_packages import EXPERIMENTAL
from wavetank.target.catalog import MAIN_TARGETS

PROGRAMS = sorted(path.stem for path in FEATURES.glob("*.hip"))
BUILDS = [*((each,) for each in MAIN_TARGETS), ("gfx1100", "--flags=-mwavefrontsize64"), ("gfx90a", "--flags=-O0")]


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_passes_the_checks(name, build):
    assert_passes_the_checks(name, *build)


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_passes_with_amds_headers_too(name, target):
    """So what it expects is what ROCm does."""
    EXPERIMENTAL.install("hipcc")
    assert_passes_the_checks(name, target, "--rocm", str(EXPERIMENTAL.root))
