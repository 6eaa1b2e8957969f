"""A program for each feature of the bundled headers, on every target and in both wave sizes, under the checks."""

import pytest
from hip.test_features import FEATURES, assert_passes_the_checks

from wavetank.target.catalog import MAIN_TARGETS

BUILDS = [*((each,) for each in MAIN_TARGETS), ("gfx1100", "--flags=-mwavefrontsize64"), ("gfx90a", "--flags=-O0")]


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
@pytest.mark.parametrize("name", sorted(path.stem for path in FEATURES.glob("*.hip")))
def test_program_passes_the_checks(name, build):
    assert_passes_the_checks(name, *build)
