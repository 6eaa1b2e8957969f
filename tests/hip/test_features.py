"""Programs that use the bundled headers' features. tests/ecosystem runs them all, on every target."""

import sys
from pathlib import Path

import pytest
from hip.building import EXEC, finish

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="wavetank exec needs Linux")
FEATURES = Path(__file__).with_name("features")


def run_checked(name, target, *options):
    devices = "2" if name == "multi_grid" else "1"
    return finish(
        [*EXEC, "--check", "--target", target, "--devices", devices, *options, "--", FEATURES / f"{name}.hip"]
    )


def assert_passes_the_checks(name, target, *options):
    done = run_checked(name, target, *options)
    assert (done.returncode, done.stdout) == (0, "ok\n") and "wavetank: checked" in done.stderr, done.stderr


@pytest.mark.parametrize(("name", "target"), [("cooperative_groups", "gfx1201"), ("device_malloc", "gfx942")])
def test_program_passes_the_checks(name, target):
    assert_passes_the_checks(name, target)
