"""Launches with checks, a profile or plugins. Only these import the event stream, and plugins do not import Numba."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from wavetank.binary import KernelInfo
from wavetank.checks.findings import FindingLog
from wavetank.engine.abi import Shape
from wavetank.engine.events.format import Observer
from wavetank.engine.execution import Options, Outcome
from wavetank.engine.faults import Deadlock
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.observed.dispatch import Observation, ObservedDispatch
from wavetank.engine.translator import Image
from wavetank.errors import KernelFault, UnsupportedError
from wavetank.runtime.plugin_adapter import PluginHost
from wavetank.runtime.plugins import Plugin

if TYPE_CHECKING:
    from wavetank.profile.profiler import Profiling


def run_observed(
    image: Image,
    kernel: KernelInfo,
    shape: Shape,
    arguments: bytearray,
    memory: AddressSpace,
    options: Options,
    *,
    log: FindingLog | None,
    plugins: Sequence[Plugin],
    profiling: "Profiling | None",
) -> Outcome:
    """Findings of the log's kinds go into it."""
    observers: list[Observer] = [PluginHost(plugins)] if plugins else []
    observers += [profiling.observer] if profiling else []
    options = replace(options, threads=1) if plugins else options  # so that they are called on the caller's thread
    selection = profiling.selection if profiling else None
    if log is None:
        observation = Observation(observers, selection=selection)
        return ObservedDispatch(image, kernel, shape, arguments, memory, options, observation).run()

    from wavetank.checks.dynamic.checker import Checker, Runaway

    checker, deadlock, has_run_away = Checker(log.kinds, memory.freed.values()), None, False
    # Bytes that a scalar load takes from outside its buffer are followed as undefined ones.
    tracks_definedness = bool(log.kinds & {"uninitialized", "out-of-bounds"})
    observation = Observation([*observers, checker], "out-of-bounds" in log.kinds, tracks_definedness, selection)
    dispatch = ObservedDispatch(image, kernel, shape, arguments, memory, options, observation)
    try:
        outcome = dispatch.run()
    except Runaway:
        outcome, has_run_away = dispatch.outcome(), True
    except (KernelFault, UnsupportedError) as error:
        if not (isinstance(error, Deadlock) and "barrier" in log.kinds):
            for finding in checker.findings():
                log.add(finding)
            if earlier := log.findings():
                error.args = (f"{error}\n\nBefore that, the checks found:\n\n{earlier}",)
            raise
        outcome, deadlock = dispatch.outcome(), error.with_traceback(None)  # which would keep this frame alive
    for finding in checker.findings(deadlock):
        log.add(finding)
    # No suppression makes an unfinished launch pass.
    if deadlock and "barrier" not in log.findings().totals:
        raise KernelFault(str(deadlock))
    if has_run_away and "out-of-bounds" not in log.findings().totals:
        raise KernelFault(f"{kernel.name} was stopped: a wave keeps making accesses that are out of bounds")
    return outcome
