"""A whole run's findings, each cause once: at the end of the output, and in the files that were asked for."""

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import pytest

from wavetank.binary import plain_name
from wavetank.checks.findings import Finding, identity
from wavetank.pytest_plugin.options import as_usage_errors, given_path, suite_run

_MOST_LISTED = 20


class Summary:
    """Findings travel on the tests' reports, which pytest-xdist brings back from its workers."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._files = config, None
        self._found: dict[Hashable, Finding] = {}
        self._tests: dict[Hashable, dict[str, None]] = {}
        self._faults: dict[str, str] = {}  # each with a test that had it
        self.late: list[dict[str, Any]] = []  # found outside any test
        sarif, rules = given_path(config, "wavetank_sarif"), given_path(config, "wavetank_save_suppressions")
        if (sarif or rules) and not hasattr(config, "workerinput"):
            from wavetank.checks.finding_files import FindingFiles

            with as_usage_errors():
                self._files = FindingFiles(sarif, rules)

    def add(self, findings: Iterable[dict[str, Any]], test: str) -> None:
        for finding in map(Finding.from_json, findings):
            self._found.setdefault(cause := identity(finding), finding)
            self._tests.setdefault(cause, {})[test] = None

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        self.add(getattr(report, "wavetank_findings", ()), report.nodeid)
        self._faults |= dict.fromkeys(getattr(report, "wavetank_faults", ()), report.nodeid)

    pytest_collectreport = pytest_runtest_logreport

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        late, launches, unchecked = getattr(node, "workeroutput", {}).get("wavetank", ((), {}, ()))
        self.late += late
        suite_run(self._config).launches.update(launches)
        suite_run(self._config).unchecked.update(unchecked)

    def finish(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workeroutput"):
            run = suite_run(self._config)
            self._config.workeroutput["wavetank"] = self.late, dict(run.launches), list(run.unchecked)
            return
        self.add(self.late, "")
        if self.late and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._files:
            tests = [test for each in self._tests.values() for test in each if test] + [*self._faults.values()]
            subject = Path(self._config.rootpath, tests[0].partition("::")[0]) if tests else self._config.inipath
            with as_usage_errors():
                self._files.write(list(self._found.values()), list(self._faults), subject)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if late := [finding for cause, finding in self._found.items() if "" in self._tests[cause]]:
            terminalreporter.section("wavetank's findings outside any test", red=True)
            terminalreporter.line("\n\n".join(map(str, late)))
        causes = [
            (each, tests) for cause, each in self._found.items() if (tests := [*filter(None, self._tests[cause])])
        ]
        if causes:
            terminalreporter.section("wavetank's findings, by cause", red=True)
        for finding, tests in causes[:_MOST_LISTED]:
            lines = " and ".join(dict.fromkeys(site.source or hex(site.address) for site in finding.sites))
            others = f" and {len(tests) - 1:,} more" * (len(tests) > 1)
            terminalreporter.line(f"{finding.kind} in {plain_name(finding.kernel)} at {lines}: {tests[0]}{others}")
        if len(causes) > _MOST_LISTED:
            terminalreporter.line(f"and {len(causes) - _MOST_LISTED:,} more causes")
        for message in sorted(suite_run(self._config).unchecked):
            terminalreporter.line(f"wavetank: not checked: {message}", yellow=True)
        ran, checked = (suite_run(self._config).launches[each] for each in ("ran", "checked"))
        if ran:
            terminalreporter.line(f"wavetank: {ran:,} launch{'es' * (ran > 1)} ran, {checked:,} checked")
        elif self._config.option.wavetank_every_test and not self._config.option.collectonly:
            terminalreporter.line("wavetank: no launch ran, so no GPU code was tested", red=True, bold=True)
