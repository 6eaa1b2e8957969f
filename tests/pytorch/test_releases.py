"""A torch that we cannot drive is named. The one that is installed plays the others; tests/ecosystem has real ones."""

import subprocess
import sys

PROGRAM = """
import sys
import pytest
import torch
import wavetank as wt
from contextlib import ExitStack
from wavetank.target import target_named

blocks = ExitStack()

def show(version):
    torch.__version__ = version
    for name in [name for name in sys.modules if name.startswith("wavetank.pytorch")]:
        del sys.modules[name]
    from wavetank.pytorch.gpu import shown_gpu
    return blocks.enter_context(shown_gpu(target_named("gfx942")))

with pytest.raises(wt.UnsupportedError, match=r"torch 2.9.1.rocm6.4 is too old for wavetank.* 2.10 to"):
    show("2.9.1+rocm6.4")
for owner, name in ((torch._C, "_dispatch_has_kernel_for_dispatch_key"), (torch._C, "_acc")):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(wt.UnsupportedError, match=f"wavetank.*3.1.0a0.*{name}"):
        patch.delattr(owner, name)
        show("3.1.0a0")
show("3.1.0a0")
assert (torch.ones(2, pin_memory=True).cuda() + 1).tolist() == [2, 2]
with pytest.raises(RuntimeError, match="wavetank has been tested with torch .*, and this is 3.1.0a0"):
    torch.ones(2, device="cuda") + torch.ones(3, device="cuda")
blocks.close()
"""


def test_an_older_release_is_refused_and_a_newer_one_is_tried():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
