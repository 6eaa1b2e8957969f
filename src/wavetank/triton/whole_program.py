"""Emulation that lasts as long as the program, under `wavetank exec`. With no list of runs, it prints what it finds."""

import ctypes
import sys
from collections.abc import Mapping
from typing import Any

from triton.runtime.driver import driver as drivers

from wavetank.api import Kernel, Run
from wavetank.api.kernel import origin
from wavetank.api.mailbox import Mailbox
from wavetank.api.reporting import Reporter
from wavetank.target import target_named
from wavetank.triton.emulation import new_driver
from wavetank.triton.launcher import Stages


def emulate_from_now_on(
    target: str, options: Mapping[str, Any], mailbox: tuple[str, bool], artifacts: str | None
) -> None:
    reporter = Reporter(Mailbox(*mailbox), artifacts, lambda text: print(f"wavetank: {text}", file=sys.stderr))

    def report(run: Run, kernel: Kernel, stages: Stages) -> None:
        reporter.findings(run.findings)
        if run.profile:
            reporter.profile(run.profile, *origin(kernel), stages)

    # The program may reset Triton to its default driver.
    drivers._default = new_driver(target, options, report)
    drivers.reset_active()


def stand_in_for_torch_from_now_on(target: str) -> None:
    from wavetank.triton.torch_cuda import stand_in_gpu

    standing_in = stand_in_gpu(target_named(target))
    standing_in.__enter__()
    # Were it ever collected, it would unwind as Python exits, among modules that are already half gone.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(standing_in))
