"""The compact record of what each wave did, which the recorder writes and the timing model replays.

A wave's steps are consecutive until another wave takes a turn; then a JUMP leads on, or an END closes it.
Addresses are counted in blocks, in a space of the launch's own where buffers lie in the order of their first use.
"""

import numpy as np

from wavetank.observers.numba_support import Array, Record, inline_jit

BLOCK_SHIFT = 7
BLOCK = 1 << BLOCK_SHIFT
HALF = BLOCK // 2
MOST_BLOCKS = 1 << 29  # addresses wrap beyond these 64 GiB

# The kinds of step. Those after RUN belong to the last instruction of the run before them.
END = 0
JUMP = 1  # to the step `value`
RUN = 2  # `count` sites from `value` on; the last takes `extra` cycles in LDS
BLOCKS = 3  # `count` of them, `extra` apart, from `value` on; for an atomic, one, which is updated `extra` times
SIGNAL = 4  # the barrier `value`
WAIT = 5  # until the barrier `value` has had `extra` signals

# The flags of BLOCKS.
LOWER, UPPER, WHOLE, WRITES, ATOMIC = 1, 2, 4, 8, 16

STEP = np.dtype([("kind", "u1"), ("flags", "u1"), ("count", "<u2"), ("value", "<i4"), ("extra", "<i4")])
LONGEST_RUN = 0xFFFF
BARRIERS = 18  # the workgroup's, the null one, and the named ones

# A trace's size is counted in the work of replaying it: an instruction or a block is 1, and a step is this.
STEP_WORK = 4

TRACED_GROUP = np.dtype([("first_wave", "<i8"), ("waves", "<i8"), ("instructions", "<i8"), ("traced", "<i8")])

RECORDER = np.dtype(
    [
        (name, "<i8")
        for name in (
            *("wave_size", "waves_per_workgroup", "scratch_size", "l1_line", "resident_groups"),
            *("needed_groups", "most_work", "enough_work"),  # the limits
            *("work", "steps", "groups", "traced_groups", "traced_waves", "waves"),  # so far
            *("slot", "site", "run", "is_tracing"),  # the current instruction; `run` is its step, or -1
            *("blocks", "stamp", "flags", "lane_bytes", "is_scratch"),  # what it has touched
            *("start", "end", "shift", "next_address", "scratch_address"),  # the last buffer used, and the layout
        )
    ]
)


@inline_jit
def append(recorder: Record, steps: Array, kind: int, flags: int, value: int, extra: int) -> None:
    step = steps[recorder.steps]
    step.kind, step.flags, step.count, step.value, step.extra = kind, flags, 1, value, extra
    recorder.steps += 1
    recorder.work += STEP_WORK
