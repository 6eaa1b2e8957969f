"""Runs the fuzzers, one after another. To repeat a fault: make fuzz FUZZ_FLAGS="NAME --seed SEED --cases 1"."""

import argparse
import sys
import time

from fuzz import harness

parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
parser.add_argument("names", nargs="*", default=harness.FUZZERS, metavar="NAME", help=", ".join(harness.FUZZERS))
parser.add_argument("--minutes", type=float, default=10, help="for each fuzzer")
parser.add_argument("--seed", type=int, default=int(time.time()) * 1000, help="the first; by default, a new one")
parser.add_argument("--cases", type=int, default=10**9)
options = parser.parse_args()
if unknown := set(options.names) - set(harness.FUZZERS):
    parser.error(f"there is no fuzzer called {min(unknown)}")

faults = 0
for name in options.names:
    started, cpu_before = time.monotonic(), harness.cpu_seconds()
    tally = harness.run(
        f"fuzz.{name}",
        range(options.seed, options.seed + options.cases),
        60 * options.minutes,
        lambda seed, report: print(f"--- seed {seed}\n{report}", file=sys.stderr, flush=True),
    )
    minutes, cpu_minutes = (time.monotonic() - started) / 60, (harness.cpu_seconds() - cpu_before) / 60
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in tally.outcomes.most_common())
    print(
        f"{name}: {minutes:.1f} minutes, {cpu_minutes:.1f} of CPU, {tally.cases:,} cases from seed {options.seed}: "
        f"{outcomes}, {len(tally.faults):,} faults",
        flush=True,
    )
    faults += len(tally.faults)
sys.exit(bool(faults))
