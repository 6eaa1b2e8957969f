"""Emulation that lasts as long as the program, under `wavetank exec`. With no list of runs, it prints what it finds."""

from typing import Any

from triton.runtime.driver import driver as drivers

from wavetank.errors import Error
from wavetank.runtime.exec_reports import ExecReporter, Mailbox, complain
from wavetank.runtime.module import LoadedKernel
from wavetank.runtime.run import Run
from wavetank.triton.emulation import new_driver
from wavetank.triton.launcher import Stages


def emulate_from_now_on(target: str, options: dict[str, Any], mailbox: tuple[str, bool], artifacts: str | None) -> None:
    """`options` are from LaunchOptions.as_json."""
    box, failures = Mailbox(*mailbox), set()
    reporter = ExecReporter(box, artifacts)

    def report_failure(kernel: LoadedKernel, error: Error) -> None:
        """The script gets the exception, but may catch it, or be a child whose status is ignored."""
        if (message := f"{kernel.name}: {error}") not in failures:
            failures.add(message)
            box.post("errors", message)
            complain(message)

    def report(run: Run, kernel: LoadedKernel, stages: Stages) -> None:
        if options["check"] and run.instructions:  # an empty grid is no launch
            box.add_to("queued")
            box.add_to("checked")
        reporter.findings(run.findings)
        if run.profile:
            reporter.profile(run.profile, kernel.code, kernel.info, stages)

    driver = new_driver(target, options, report)
    if options["check"]:
        driver.emulation.report_failure = report_failure
    drivers._default = driver  # the program may reset Triton to its default driver
    drivers.reset_active()
