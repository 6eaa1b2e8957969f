"""How fast kernels are checked without a launch."""

import gc
import time

from benchmarks.timing import TARGETS, verdict
from tools.corpus import corpus_library
from tools.static_study import sample
from wavetank.checks.static.run import check_kernel, static_log

_LEAST_RATE = 20_000
_KERNELS = 100


def rate() -> None:
    """Static checks of a real library's kernels, from their bytes, in CPU time"""
    for target in (*TARGETS, "gfx1250"):
        kernels, log = sample(str(corpus_library()), target, _KERNELS), static_log(True, None, None)
        gc.freeze()  # as the command does
        started = time.process_time()
        instructions = sum(check_kernel(kernel._loaded.code, kernel._loaded.info, log) for kernel in kernels)
        speed = instructions / (time.process_time() - started)
        gc.unfreeze()
        bound = verdict(speed >= _LEAST_RATE, f"at least {_LEAST_RATE:,}")
        print(
            f"  {target:<8}{instructions:9,} instructions, {speed:7,.0f} a second {bound}; {log.findings().summary()}"
        )
