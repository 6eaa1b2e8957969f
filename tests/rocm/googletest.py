"""Run a GoogleTest program on the emulator, and sort its cases by result."""

import json
from collections import defaultdict

from tools.rocm_packages import emulate


def run_cases(target, program, *arguments, folder):
    """Maps passed and skipped to the names of such cases. None may fail."""
    done, results = _run(target, program, arguments, folder, [])
    assert done.returncode == 0, _printed(done)
    assert "wavetank:" not in done.stderr, _printed(done)
    return results


def check_cases(target, program, *arguments, folder):
    """The same with the default checks, and their findings as in JSON."""
    done, results = _run(target, program, arguments, folder, ["--check", "--json"])
    report = json.loads(done.stdout)
    assert (report["status"], report["errors"]) == (0, []), _printed(done)
    return results, report["findings"]


def _run(target, program, arguments, folder, options):
    report, options = folder / "report.json", ["--threads", "1", *options]
    done = emulate(target, program, *arguments, f"--gtest_output=json:{report}", options=options, timeout=3600)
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
