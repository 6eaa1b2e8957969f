"""Run a kernel whose arguments are packed: plainly, or with whatever is to observe it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wavetank.binary import KernelInfo
from wavetank.checks.findings import FindingLog
from wavetank.engine.abi import Shape
from wavetank.engine.execution import Dispatch, Options
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.translator import Image
from wavetank.isa.properties import ExecutionUnit
from wavetank.profile.report import Profile
from wavetank.runtime.options import instruction_limit, thread_count
from wavetank.runtime.plugins import Plugin


@dataclass(frozen=True, slots=True)
class KernelCall:
    image: Image
    kernel: KernelInfo
    shape: Shape
    arguments: bytes
    is_cooperative: bool = False


@dataclass(frozen=True, slots=True)
class Result:
    instructions: int
    seconds: float
    by_unit: Mapping[ExecutionUnit, int]  # empty unless classes were counted
    profile: Profile | None


def launch_options(threads: int | None, max_instructions: int | None, *, exact_numerics: bool = False) -> Options:
    return Options(thread_count(threads), instruction_limit(max_instructions), exact_numerics)


def run_call(
    call: KernelCall,
    memory: AddressSpace,
    options: Options,
    log: FindingLog | None,
    profile: object,
    plugins: Sequence[Plugin] = (),
) -> Result:
    """With a `log`, the launch is checked. `profile` is as for Kernel.launch."""
    started, profiling = time.perf_counter(), None
    if profile is not False and profile is not None:
        from wavetank.profile.profiler import Profiling

        profiling = Profiling(call.image.code_object, call.kernel, call.shape, profile)
    launch = call.image, call.kernel, call.shape, bytearray(call.arguments), memory, options
    if log or plugins or profiling:
        from wavetank.runtime.observing import run_observed

        outcome = run_observed(*launch, log=log, plugins=plugins, profiling=profiling)
    else:
        outcome = Dispatch(*launch).run()
    made = profiling.finish() if profiling else None
    return Result(outcome.instructions, time.perf_counter() - started, outcome.by_unit, made)
