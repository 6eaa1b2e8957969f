"""Programs that use torch.compile, Liger, Helion and flash-linear-attention. Each is compared with the CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ecosystem.known import Bug, assert_only

from tools.pypi_packages import installed, source

TARGETS = ["gfx942", "gfx1201"]
LONG_COPY = Bug(
    "out-of-bounds",
    "triton_poi_fused_*",
    "Inductor copies a slice that a kernel mutates as if its offset still held: 16 elements from a buffer of 8",
    "a load *past the end of argument in_ptr0*",
)
LATE_LOGIT = Bug(
    "global-race",
    "liger_cross_entropy_kernel",
    "the label's logit is a scalar load, awaited only after the last barrier, while other waves store gradients there",
    "*X_ptr is overwritten while the read*",
)
TRAININGS = [
    ("compile", "gfx942", []),
    ("compile", "gfx1201", []),
    ("liger", "gfx942", []),
    ("compile liger", "gfx1201", [LONG_COPY, LATE_LOGIT]),
]


def findings(target, packages, program, *arguments):
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), *map(str, packages)]))
    command = [sys.executable, "-m", "wavetank", "exec", "--target", target, "--check", "--json", "--", sys.executable]
    command += [Path(__file__).parent / "programs" / program, *arguments]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
    print(done.stderr[-8000:])
    report = json.loads(done.stdout)
    assert (report["status"], report["errors"]) == (0, [])
    return report["findings"]


@pytest.mark.parametrize(("way", "target", "bugs"), TRAININGS, ids=[f"{way}-{target}" for way, target, _ in TRAININGS])
def test_training(way, target, bugs):
    packages = [installed("transformers", "transformers==5.27.1", dependencies=True)]
    packages.append(source("liger", "liger-kernel==0.8.7") / "src")
    assert_only(bugs, findings(target, packages, "train_llama.py", *way.split()))


def test_helion():
    assert_only([], findings(TARGETS[0], [installed("helion", "helion==1.5.1")], "helion_kernels.py", *TARGETS))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("operator", ["gla", "simple_gla", "gated_delta_rule"])
def test_linear_attention(operator, target):
    packages = [installed("fla", "fla-core==0.6.2", "einops==0.8.2")]
    assert_only([], findings(target, packages, "linear_attention.py", operator))
