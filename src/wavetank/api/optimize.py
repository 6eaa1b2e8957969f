"""Running passes over assembly text."""

import os
import warnings
from collections.abc import Sequence


def optimize(
    assembly: str | os.PathLike[str],
    target: str,
    passes: Sequence[str] = ("O2",),
    waves: int | None = None,
    *,
    wave_size: int | None = None,
    allow_unknown: bool = False,
    emit: str | None = None,
) -> str:
    """Run passes, in order, over assembly or .stir: the text itself, or a path to it. "O2" is the whole pipeline.

    `waves` is the number in a workgroup, and `wave_size` is for a text with no descriptor that says.
    With `allow_unknown`, an unknown instruction is a fence that nothing crosses, and not an error.
    `emit` is "asm" or "stir"; by default, what was read. Whatever a pass declines to do is a warning.
    """
    from wavetank.asm.optimizer import Job

    job = Job(assembly, target, passes, waves, wave_size, allow_unknown, emit)
    job.run()
    for remark in job.program.remarks:
        warnings.warn(remark, stacklevel=2)
    return job.text()
