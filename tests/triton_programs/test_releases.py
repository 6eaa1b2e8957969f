"""A Triton that we cannot drive is named. The one that is installed plays the others; tests/ecosystem has real ones."""

import subprocess
import sys

import pytest
from triton_programs.cases import CASES

import wavetank as wt
from wavetank.triton.versions import NEWEST, RELEASE

PROGRAM = """
import sys
import pytest
import triton
import wavetank as wt

def as_release(version):
    triton.__version__ = version
    for name in [name for name in sys.modules if name.startswith("wavetank.triton")]:
        del sys.modules[name]
    from wavetank.triton import emulate
    return emulate("gfx942")

@triton.jit
def idle():
    pass

def named():
    return pytest.raises(Exception, match=r"wavetank has been tested with Triton 3.6 to .*, and this is 3.100.0")

with pytest.raises(wt.UnsupportedError, match="Triton 3.5.1 is too old for wavetank, which works with 3.6 to"):
    as_release("3.5.1")
for owner, name in ((triton.backends.amd.driver, "ty_to_cpp"), (triton.compiler.CompiledKernel, "__del__")):
    with pytest.MonkeyPatch.context() as patch, named():
        patch.delattr(owner, name)
        as_release("3.100.0").__enter__()
with as_release("3.100.0") as runs:
    idle[(1,)]()
    assert len(runs) == 1
    del triton.runtime.driver.active.utils
    with named():
        idle[(1,)](num_warps=1)
"""


@pytest.mark.skipif(RELEASE < NEWEST, reason="only the newest release can play a newer one")
def test_an_older_release_is_refused_and_a_newer_one_is_tried(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, tmp_path / "program.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


LACKING = {"gfx900": "nor can any"} | ({"gfx1033": "use Triton 3.6 or 3.7 or 3.8"} if RELEASE == (3, 9) else {})


@pytest.mark.parametrize(("target", "advice"), LACKING.items())
def test_a_target_that_triton_lacks_is_refused_with_the_releases_that_have_it(target, advice):
    with pytest.raises(wt.UnsupportedError, match=f"cannot compile for {target}; {advice}"):
        CASES["scan"].build(target)
