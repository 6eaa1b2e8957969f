"""llama.cpp's test-backend-ops, which compares each operation with its CPU backend's."""

import csv
import json
import re
import zlib
from collections import defaultdict
from itertools import chain, zip_longest
from math import prod

import pytest
from ecosystem.known import assert_only

from tools.rocm_packages import LIBRARIES, LLAMA, emulate, fetch

CASES, LARGEST = 250, 1 << 22  # for each target; and the most that a case's sizes may multiply to
BUGS = {"gfx90a": [], "gfx1100": []}


def backend_ops(target, folder, *arguments, options=()):
    # Debian's build looks for its backends under /usr, and in the working folder.
    backends = LIBRARIES / "ggml/backends0"
    if not (folder / "libggml-cpu-x64.so").exists():
        (folder / "libggml-cpu-x64.so").symlink_to(backends / "libggml-cpu-x64.so")
    variables = {"GGML_BACKEND_PATH": str(backends / "libggml-hip.so")}
    arguments = ("llama.cpp-tests/test-backend-ops", *arguments, "-b", "ROCm0")
    return emulate(target, *arguments, options=options, variables=variables, folder=folder, timeout=3600)


def selection(target, folder):
    """Each operation in turn gives its next small case, in the order of their checksums."""
    by_operation = defaultdict(set)
    for row in csv.DictReader(backend_ops(target, folder, "support", "--output", "csv").stdout.splitlines()):
        sizes = re.findall(r"(?<=[=\[,])\d+(?![\d.])", row["op_params"])
        if row["supported"] == "1" and sizes and prod(int(each) or 1 for each in sizes) <= LARGEST:
            by_operation[row["op_name"]].add(f"{row['op_name']}({row['op_params']})")
    turns = zip_longest(*(sorted(each, key=lambda case: zlib.crc32(case.encode())) for each in by_operation.values()))
    return [each for each in chain.from_iterable(turns) if each][:CASES]


@pytest.mark.parametrize("target", BUGS)
def test_backend_ops(target, tmp_path):
    fetch(LLAMA)
    cases = ",".join(selection(target, tmp_path))
    done = backend_ops(target, tmp_path, "test", "-o", cases, options=["--check", "--json", "--threads", "1"])
    report = json.loads(done.stdout)
    (tmp_path / "report.json").write_text(done.stdout)
    passed, ran = map(int, re.search(r"(\d+)/(\d+) tests passed", done.stderr).groups())
    assert (report["status"], report["errors"], passed) == (0, [], ran), done.stderr[-6000:]
    assert ran >= CASES
    assert_only(BUGS[target], report["findings"])
