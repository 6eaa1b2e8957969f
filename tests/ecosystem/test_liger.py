"""Liger's own tests of its Triton kernels, unmodified."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ecosystem.known import assert_only
from ecosystem.test_torch_programs import LATE_LOGIT

from tools.pypi_packages import installed, source

CASES, LARGEST = 167, 1 << 17  # for each target; and the most that a case's sizes may multiply to
BUGS = {"gfx942": [], "gfx950": [], "gfx1201": [LATE_LOGIT]}
# Tests that fail on their own tolerances, with our random numbers.
FAILURES = {
    "test_fused_add_rms_norm_lora_parity[gfx1201-shape1-False-dtype1]": (
        "in 2 of 131,072 gradients the test's bf16 reference is off; against f64 the kernel's are right to an ulp"
    ),
}


@pytest.mark.parametrize("target", BUGS)
def test_sample(target, tmp_path):
    liger, record = source("liger", "liger-kernel==0.8.7"), tmp_path / "record.jsonl"
    paths = [Path(__file__).parents[1], installed("transformers", "transformers==5.27.1", dependencies=True)]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), *map(str, paths)])),
        "SAMPLE": json.dumps({"size": CASES, "largest": LARGEST, "record": str(record)}),
    }
    options = ["-p", "ecosystem.sample", "-p", "no:cacheprovider", "-q", "--continue-on-collection-errors"]
    options += ["--wavetank-every-test", f"--wavetank-target={target}", "test/transformers", "test/ops"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=liger, env=environment, capture_output=True)
    assert record.exists(), done.stdout.decode()[-6000:]
    outcomes = [json.loads(line) for line in record.read_text().splitlines()]
    assert len({each["test"] for each in outcomes}) >= CASES
    assert_only(BUGS[target], [finding for each in outcomes for finding in each["findings"]])
    failed = {each["test"].partition("::")[2] for each in outcomes if not (each["passed"] or each["findings"])}
    assert failed == {name for name in FAILURES if target in name}
