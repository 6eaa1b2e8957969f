"""Make the emulator Triton's device."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from triton import knobs
from triton.runtime.driver import driver as drivers

from wavetank.api import Kernel, Run
from wavetank.api.kernel import launch_log
from wavetank.errors import InputError
from wavetank.runtime.supervision import CHECK_OPTIONS, current_supervisor
from wavetank.target import target_named
from wavetank.triton.driver import Driver
from wavetank.triton.launcher import Emulation, Report, Stages
from wavetank.triton.patches import patch_triton

_SET_BY_TRITON = ("grid", "block", "cluster", "lds")


@contextmanager
def emulate(target: str, **options: Any) -> Iterator[list[Run]]:
    """Within the block, Triton compiles for `target` and launches on the emulator, in every thread.

    It yields a list that gets one Run for each launch. `options` are those of Kernel.launch, such as `threads`.
    """
    # Under `wavetank exec --check`, the default driver is the command's, and a block must not escape its checks.
    command: Emulation | None = getattr(drivers._default, "emulation", None)
    if command and command.options["check"] and options.get("check", True):
        options = {name: command.options[name] for name in CHECK_OPTIONS if command.options[name]} | options
    else:
        command = None
    if "check" in options or not current_supervisor():  # bad choices are refused even if nothing is launched
        launch_log(options.get("check", False), options.get("suppressions"))
    runs: list[Run] = []

    def report(run: Run, kernel: Kernel, stages: Stages) -> None:
        runs.append(run)
        if command:
            command.report(run, kernel, stages)

    driver, previous = new_driver(target, options, report), drivers._active
    if command:
        driver.emulation.report_failure = command.report_failure
    drivers.set_active(driver)
    try:
        yield runs
    finally:
        drivers.set_active(previous)


def new_driver(target: str, options: Mapping[str, Any], report: Report) -> Driver:
    parameters = inspect.signature(Kernel.launch).parameters.values()
    allowed = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY and each.name not in _SET_BY_TRITON]
    for name in options:
        if name not in allowed:
            raise InputError(f"emulate() has no option {name!r}; it has {', '.join(allowed)}")
    gpu = target_named(target)
    if gpu.covers:
        raise InputError(f"Triton cannot compile for {gpu.name}; choose from {', '.join(gpu.covers)}")
    if knobs.runtime.interpret:
        raise InputError("TRITON_INTERPRET is set, so Triton would run no machine code; unset it")
    launch_options = dict(options)
    buffers: Iterable[object] = launch_options.pop("buffers", ())
    if not isinstance(buffers, list | tuple):
        raise InputError("buffers must be a list or tuple of arrays")
    patch_triton()
    return Driver(Emulation(gpu, launch_options, buffers, report))
