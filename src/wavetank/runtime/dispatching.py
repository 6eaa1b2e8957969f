"""Run a kernel whose arguments are packed: plainly, or with whatever is to observe it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from wavetank.binary import KernelInfo
from wavetank.checks.findings import FindingLog
from wavetank.engine.abi import Shape
from wavetank.engine.execution import Dispatch, Options, Outcome
from wavetank.engine.memory.address_space import Memory
from wavetank.engine.memory.host_arrays import Buffer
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
    buffers: Sequence[Buffer] | Memory,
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
    run = _run_plainly
    if log or plugins or profiling:
        from wavetank.runtime.observing import run_observed

        run = partial(run_observed, log=log, plugins=plugins, profiling=profiling)
    outcomes = [
        run(call.image, call.kernel, shape, bytearray(call.arguments), buffers, options) for shape in _parts(call.shape)
    ]
    by_unit = {unit: sum(outcome.by_unit[unit] for outcome in outcomes) for unit in outcomes[0].by_unit}
    made = profiling.finish() if profiling else None
    return Result(sum(outcome.instructions for outcome in outcomes), time.perf_counter() - started, by_unit, made)


def _run_plainly(
    image: Image,
    kernel: KernelInfo,
    shape: Shape,
    arguments: bytearray,
    buffers: Sequence[Buffer] | Memory,
    options: Options,
) -> Outcome:
    return Dispatch(image, kernel, shape, arguments, buffers, options).run()


def _parts(shape: Shape) -> Iterator[Shape]:
    """The full workgroups, and then those that each edge and corner of the grid cuts short."""
    if shape.items is None:
        yield shape
        return
    axes = [
        [(0, items // size, size), (items // size, 1, items % size)]
        for items, size in zip(shape.items, shape.block, strict=True)
    ]
    for choice in product(*axes):
        origin, grid, block = zip(*choice, strict=True)
        if all(grid) and all(block):
            yield replace(shape, origin=origin, grid=grid, block=block, full_block=shape.block)
