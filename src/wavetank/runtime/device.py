"""Launches on memory that stays on the device from one launch to the next, as a HIP program's does."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from wavetank.checks.findings import FindingLog
from wavetank.engine.execution import Options
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.memory.host_arrays import Buffer, buffer_of
from wavetank.runtime.dispatching import KernelCall, Result, run_call

# What the device library's grid barrier reads: there is one grid, of so many work-items and workgroups.
_GRID_SYNC = struct.Struct("<8xIIQQ8xI4x")


def dispatch(
    call: KernelCall,
    memory: AddressSpace,
    options: Options,
    registered: Sequence[Allocation] = (),
    log: FindingLog | None = None,
    profile: object = False,
) -> Result:
    """`registered` is host memory that the launch can reach too. With a `log`, the launch is checked."""
    extras = [each.exact_buffer() if log else each.buffer for each in registered]
    options = replace(options, all_resident=call.is_cooperative)
    if call.is_cooperative:
        call, barrier = _with_grid_sync(call)
        extras.append(barrier)
    return run_call(call, AddressSpace(extras, memory.exact() if log else memory), options, log, profile)


def _with_grid_sync(call: KernelCall) -> tuple[KernelCall, Buffer]:
    groups, items = prod(call.shape.grid), prod(call.shape.block)
    state = np.frombuffer(bytearray(_GRID_SYNC.pack(0, 1, 0, groups * items, groups)), np.uint8)
    buffer, arguments = buffer_of(state, "the grid's barrier"), bytearray(call.arguments)
    for argument in call.kernel.arguments or ():
        if argument.kind == "hidden_multigrid_sync_arg" and argument.size == 8:
            struct.pack_into("<Q", arguments, argument.offset, buffer.address)
    return replace(call, arguments=bytes(arguments)), buffer
