"""The cost of a search."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import TARGETS, verdict

TILES = [(1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (3, 2), (2, 4), (4, 2), (3, 3), (4, 4)]
FORKS = {
    "MatrixInstruction": [[16, 16, 16, 1, 1, *each, 2, 2] for each in TILES],
    "DepthU": [16, 32],
    "PrefetchGlobalRead": [1, 2],
}
# A process's peak starts at its parent's, so a small one stands in between.
_MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""


def searched(target: str, mappings: list[int]) -> tuple[dict[str, int], float, float, float]:
    """The candidates' statuses, the wall and CPU seconds, and the MiB of the largest process."""
    config = {"Commands": ["hipblaslt-bench -m 1024 -n 1024 -k 1024 --transA T"]}
    config["ForkParameters"] = FORKS | {"WorkGroupMapping": mappings}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "search.yaml").write_text(json.dumps(config))
        words = ["tune", "search.yaml", "--target", target, "--jobs", "2", "-o", "out", "--json"]
        started = time.perf_counter()
        command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "wavetank", *words]
        report, _, usage = subprocess.check_output(command, cwd=folder, text=True).rstrip().rpartition("\n")
    seconds, peak = map(float, usage.split())
    statuses, mebibytes = json.loads(report)["problems"][0]["statuses"], peak / 1024
    return statuses, time.perf_counter() - started, seconds, mebibytes


def search() -> None:
    """Tuning f16 at 1024 cubed with two processes, and verifying the best three"""
    for target in TARGETS:
        searched(target, [8])  # so that handlers are compiled
        few, _, few_cpu, few_peak = searched(target, [8])
        many, wall, cpu, peak = searched(target, [1, 2, 4, 8, 16])
        count, fewer = sum(many.values()), sum(few.values())
        timed, each = many["timed"] + many["runner-up"] + many["winner"], (cpu - few_cpu) / (count - fewer)
        print(
            f"  {target:<8}{count} candidates, {timed} timed: {wall:.0f} s {verdict(wall < 300, 'under 300')}\n"
            f"          {cpu:.0f} CPU s, and {each:.2f} for each further one: {each * 1e5 / 3600:.0f} h for 100,000\n"
            f"          the largest process has {peak:.0f} MiB, and {few_peak:.0f} with {fewer} candidates: "
            f"{peak / few_peak:.2f}x {verdict(peak < 1.1 * few_peak, 'under 1.1')}",
            flush=True,
        )
