"""Emulation that lasts as long as the program, under `wavetank exec`. With no list of runs, it prints what it finds."""

import sys
from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from triton.runtime.driver import driver as drivers

from wavetank.api import Kernel, Run
from wavetank.api.kernel import origin
from wavetank.api.reporting import ProfileReporter
from wavetank.checks.findings import identity
from wavetank.target import target_named
from wavetank.triton.emulation import new_driver
from wavetank.triton.launcher import Stages

_until_exit = ExitStack()


def emulate_from_now_on(target: str, options: Mapping[str, Any], marker: str, artifacts: str | None) -> None:
    """A finding makes the file `marker`, which is how `exec` learns of one in any process."""
    printed, profiles = set[Hashable](), ProfileReporter(artifacts)

    def report(run: Run, kernel: Kernel, stages: Stages) -> None:
        for finding in run.findings:
            if identity(finding) not in printed:
                printed.add(identity(finding))
                Path(marker).touch()
                print(f"wavetank: in {finding.kernel}: {finding}", file=sys.stderr)
        if run.profile and (text := profiles.report(run.profile, *origin(kernel), stages)):
            print(f"wavetank: {text}", file=sys.stderr)

    # The program may reset Triton to its default driver.
    drivers._default = new_driver(target, options, report)
    drivers.reset_active()


def stand_in_for_torch_from_now_on(target: str) -> None:
    from wavetank.triton.torch_cuda import stand_in_gpu

    _until_exit.enter_context(stand_in_gpu(target_named(target)))
