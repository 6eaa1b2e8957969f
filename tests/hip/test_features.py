"""Programs that use the bundled headers' features. tests/ecosystem runs them all, on every target."""

import re
import sys
from pathlib import Path

import pytest
from hip.building import EXEC, finish

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="wavetank exec needs Linux")
FEATURES = Path(__file__).with_name("features")


def assert_passes_the_checks(name, target, *options, known="(?!)"):
    """`known` matches the findings that may remain."""
    devices = "2" if name == "multi_grid" else "1"
    done = finish(
        [*EXEC, "--check", "--target", target, "--devices", devices, *options, "--", FEATURES / f"{name}.hip"]
    )
    findings = re.findall("^wavetank: in .*", done.stderr, re.MULTILINE)
    assert (done.returncode, done.stdout) == (bool(findings), "ok\n") and "wavetank: checked" in done.stderr, (
        done.stderr
    )
    assert [each for each in findings if not re.search(known, each)] == []


@pytest.mark.parametrize(("name", "target"), [("cooperative_groups", "gfx1201"), ("device_malloc", "gfx942")])
def test_program_passes_the_checks(name, target):
    assert_passes_the_checks(name, target)
