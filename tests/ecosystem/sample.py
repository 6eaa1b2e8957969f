"""A pytest plugin that keeps a fixed sample of another project's small tests, and records how each ends.

SAMPLE is the JSON of `size`, the number of tests that must run; `largest`, the most that a test's whole-number
parameters may multiply to; and `record`, the file for a line of JSON about each.
"""

import json
import os
import zlib
from math import prod

import pytest

SETTINGS = json.loads(os.environ["SAMPLE"])
ran = set()


def volume(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return prod(map(volume, value))
    return max(value, 1) if isinstance(value, int) else 1


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """In the order of their checksums: a sample that nobody chose. A test with no sizes may be of any size."""
    sized = [each for each in items if hasattr(each, "callspec") and volume(each.callspec.params) > 1]
    small = [each for each in sized if volume(each.callspec.params) <= SETTINGS["largest"]]
    items[:] = sorted(small, key=lambda each: zlib.crc32(each.nodeid.encode()))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol():
    return True if len(ran) >= SETTINGS["size"] else None


def pytest_runtest_logreport(report):
    if report.failed or (report.when == "call" and report.passed):
        ran.add(report.nodeid)
        line = {"test": report.nodeid, "passed": report.passed, "seconds": report.duration}
        line |= {"findings": getattr(report, "wavetank_findings", []), "why": report.longreprtext[-3000:]}
        with open(SETTINGS["record"], "a") as file:
            print(json.dumps(line), file=file)
