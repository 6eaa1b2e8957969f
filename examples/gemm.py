"""Generate a GEMM, run its machine code on the CPU, check it and explain it: python examples/gemm.py [TARGET...]"""

import os
import re
import sys
import time
import timeit

# One thread on each side makes the comparison the same on any number of cores.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

import numpy as np

import wavetank as wt

SIZE, ROUNDS = 1024, 5
# Results are about 32 in size, and differ only in how float32 sums of exact products are rounded.
TOLERANCE = 1e-3


def is_right(target):
    a, bt = np.random.default_rng(0).standard_normal((2, SIZE, SIZE)).astype(np.float16)
    b, out = bt.T, np.full((SIZE, SIZE), np.nan, np.float32)

    started = time.perf_counter()
    kernel = wt.generate(wt.Gemm.like(a, b, out), target=target)
    print(f"{target}: a {SIZE} x {SIZE} x {SIZE} GEMM in half precision\n\nGenerate\n  {kernel.name}")
    print(f"  assembly            {len(kernel.assembly.splitlines()):,} lines in {time.perf_counter() - started:.2f} s")
    print("  matrix instruction ", re.search(r"v_(mfma|wmma)\w+", kernel.assembly)[0])

    print("\nRun, on one host thread", flush=True)
    first, *later = [kernel.launch(a, b, out, threads=1) for _ in range(1 + ROUNDS)]
    seconds = min(run.seconds for run in later)
    wide_a, wide_b, expected = a.astype(np.float32), b.astype(np.float32), np.empty_like(out)
    numpy_seconds = min(timeit.repeat(lambda: np.matmul(wide_a, wide_b, out=expected), number=1, repeat=ROUNDS))
    difference = np.abs(out - expected).max()
    matches = difference < TOLERANCE
    print(f"  executed            {first.instructions:,} wave instructions")
    print(f"  first launch        {first.seconds * 1e3:.0f} ms, with translation to this CPU's code")
    print(f"  later launches      {seconds * 1e3:.0f} ms")
    print(
        f"  NumPy in float32    {numpy_seconds * 1e3:.0f} ms, so wavetank takes {seconds / numpy_seconds:.1f}x as long"
    )
    print(
        f"  result              {'matches' if matches else 'DIFFERS FROM'} NumPy (largest difference {difference:.1e})"
    )

    print("\nCheck (the first time, the checks and the models must be compiled)", flush=True)
    static, dynamic = kernel.check(), kernel.launch(a[:201, :333], b[:333, :99], out[:201, :99], check=True).findings
    print(f"  every path          {static}")
    print(f"  201 x 99 x 333      {dynamic}")

    print("\nExplain", flush=True)
    print(kernel.launch(a, b, out, profile=True).profile, end="\n\n")
    return matches and not static and not dynamic


if __name__ == "__main__":
    try:
        results = [is_right(target) for target in sys.argv[1:] or ["gfx942"]]
    except wt.Error as error:
        sys.exit(str(error))
    sys.exit(0 if all(results) else 1)
