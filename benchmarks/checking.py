"""What the dynamic checks cost."""

import ctypes
from functools import partial

from benchmarks.timing import TARGETS, best_times, verdict
from benchmarks.workloads import gemm_arrays, triton_gemm


def cost() -> None:
    """All dynamic checks on the Triton GEMM, against a plain run on one thread"""
    buffers = sum(array.nbytes for array in gemm_arrays())
    for target in TARGETS:
        launch = triton_gemm(target).launch
        if findings := launch(check=True).findings:
            raise SystemExit(str(findings))
        checked = (partial(launch, check=True, threads=threads) for threads in (1, 2))
        plain, one, two = best_times(partial(launch, threads=1), *checked)
        print(
            f"  {target:<8}{one * 1e3:6.0f} ms against {plain * 1e3:.0f} {one / plain:5.1f}x"
            f" {verdict(one <= 10 * plain, 'at most 10')}; with a second thread {two * 1e3:.0f} ms {two / plain:.1f}x"
        )
        share = _extra_memory(partial(launch, check=True)) / buffers
        print(f"  {target:<8}{share:6.1f} times the buffers' memory {verdict(share <= 4, 'at most 4')}")


def _extra_memory(action: partial[object]) -> int:
    """How far the process grows while it runs. Writing 5 to clear_refs resets the peak."""
    ctypes.CDLL(None).malloc_trim(0)  # or memory that earlier runs freed would be used again unseen
    with open("/proc/self/clear_refs", "w") as control:
        control.write("5")
    before = _status("VmRSS")
    action()
    return _status("VmHWM") - before


def _status(field: str) -> int:
    with open("/proc/self/status") as status:
        return int(status.read().split(field + ":")[1].split()[0]) * 1024
