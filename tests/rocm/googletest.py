"""Run a GoogleTest program on the emulator, and sort its cases by result."""

import json
from collections import defaultdict

from tools.rocm_packages import emulate


def run_cases(target, program, *arguments, folder):
    """Maps passed, failed and skipped to the names of such cases."""
    report = folder / "report.json"
    done = emulate(target, program, *arguments, f"--gtest_output=json:{report}", options=["--threads", "1"])
    printed = f"{done.stdout[-6000:]}\n{done.stderr[-3000:]}"
    assert report.exists(), printed
    results = defaultdict(list)
    for suite in json.loads(report.read_text())["testsuites"]:
        for case in suite["testsuite"]:
            result = "failed" if case.get("failures") else "passed" if case["result"] == "COMPLETED" else "skipped"
            results[result].append(f"{suite['name']}.{case['name']}")
    assert not results["failed"], "\n".join([*results["failed"], printed])
    assert done.returncode == 0, printed
    assert "wavetank:" not in done.stderr, printed
    return results
