"""The command line on a large library."""

import resource
import subprocess
import sys

from benchmarks.timing import seconds, verdict
from tools.corpus import corpus_library

_MOST_SECONDS = 3
_ROUNDS = 3
_TARGET = "gfx950"  # the last in each bundle, so the whole of each is unpacked


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def listing() -> None:
    """Listing the kernels of a large library with wavetank info"""
    library = corpus_library()
    command = [sys.executable, "-m", "wavetank", "info", str(library), "--target", _TARGET]
    heading = subprocess.run(command, capture_output=True, text=True, check=True).stdout.partition("\n")[0]
    before = _children_seconds()
    best = min(seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True)) for _ in range(_ROUNDS))
    print(
        f"  {library.stat().st_size / 1e6:.0f} MB, {heading}: {best:.2f} s"
        f" {verdict(best < _MOST_SECONDS, f'under {_MOST_SECONDS}')},"
        f" with {(_children_seconds() - before) / _ROUNDS:.2f} s of CPU time"
    )
