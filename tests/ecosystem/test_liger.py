"""Liger's own tests of its Triton kernels, unmodified."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ecosystem.known import assert_only

from tools.pypi_packages import installed, source

CASES, LARGEST = 150, 1 << 17  # for each target; and the most that a case's sizes may multiply to
BUGS = {"gfx942": [], "gfx1201": []}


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
    assert [each["test"] for each in outcomes if not (each["passed"] or each["findings"])] == []
