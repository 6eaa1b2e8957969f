"""Run a GoogleTest program on the emulator, and sort its cases by result."""

import json
import re
import zlib
from collections import defaultdict

from tools.rocm_packages import SID


def list_cases(target, program, *arguments, suite=SID):
    """Maps each case to what is said of its parameters.

    They are in the order of checksums that differ between targets, so the first few are a sample that nobody chose.
    """
    listed = suite.emulate(target, program, "--gtest_list_tests", *arguments).stdout
    cases = [
        (group + name, parameters)
        for group, lines in re.findall(r"^(\S+\.)(?: .*)?\n((?:  .*\n)+)", listed, re.MULTILINE)
        for name, parameters in re.findall(r"^  (\S+)(.*)", lines, re.MULTILINE)
    ]
    return dict(sorted(cases, key=lambda case: zlib.crc32((target + case[0]).encode())))


def run_cases(target, program, *arguments, folder):
    """Maps passed and skipped to the names of such cases. None may fail."""
    done, results = _run(target, program, arguments, folder, [])
    assert done.returncode == 0, _printed(done)
    assert "wavetank:" not in done.stderr, _printed(done)
    return results


def check_cases(target, program, *arguments, folder, suite=SID, variables=()):
    """The same with the default checks, and their findings as in JSON. What it prints is in `folder/printed`."""
    done, results = _run(target, program, arguments, folder, ["--check", "--json"], suite, variables)
    (folder / "printed").write_text(done.stderr)
    report = json.loads(done.stdout)
    assert (report["status"], report["errors"]) == (0, []), _printed(done)
    assert report["checked_launches"], _printed(done)
    return results, report["findings"]


def _run(target, program, arguments, folder, options, suite=SID, variables=()):
    report, options = folder / "report.json", ["--threads", "1", *options]
    arguments = (*arguments, f"--gtest_output=json:{report}")
    done = suite.emulate(target, program, *arguments, options=options, variables=variables, folder=folder, timeout=3600)
    assert report.exists(), _printed(done)
    results = defaultdict(list)
    for suite in json.loads(report.read_text())["testsuites"]:
        for case in suite["testsuite"]:
            result = "failed" if case.get("failures") else "passed" if case["result"] == "COMPLETED" else "skipped"
            results[result].append(f"{suite['name']}.{case['name']}")
    assert not results["failed"], "\n".join([*results["failed"], _printed(done)])
    return done, results


def _printed(done):
    return f"{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
