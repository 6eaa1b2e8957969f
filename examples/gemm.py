"""Compile gemm.hip, run its machine code on the CPU, and compare with NumPy: python examples/gemm.py [TARGET...]"""

import os
import re
import sys
import timeit
from pathlib import Path

# One thread on each side makes the comparison the same on any number of cores.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

import numpy as np

import wavetank as wt

SIZE, TILE, THREADS = 1024, 128, 256
ROUNDS = 5
# Results are about 32 in size, and differ only in how float32 sums of exact products are rounded.
TOLERANCE = 1e-3


def matches_numpy(target):
    kernel = wt.compile(Path(__file__).with_suffix(".hip"), target=target)["gemm"]
    print(f"\n{target}: a {SIZE} x {SIZE} x {SIZE} GEMM in half precision, on one host thread")
    print("  matrix instruction ", re.search(r"v_(mfma|wmma)\w+", kernel.disassemble())[0], flush=True)

    a, bt = np.random.default_rng(0).standard_normal((2, SIZE, SIZE)).astype(np.float16)
    c = np.full((SIZE, SIZE), np.nan, np.float32)
    shape = {"grid": (SIZE // TILE, SIZE // TILE), "block": THREADS}
    first, *later = [kernel.launch(a, bt, c, SIZE, SIZE, **shape, threads=1) for _ in range(1 + ROUNDS)]
    seconds = min(run.seconds for run in later)

    wide_a, wide_b, expected = a.astype(np.float32), bt.T.astype(np.float32), np.empty_like(c)
    numpy_seconds = min(timeit.repeat(lambda: np.matmul(wide_a, wide_b, out=expected), number=1, repeat=ROUNDS))
    difference = np.abs(c - expected).max()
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
    return matches


if __name__ == "__main__":
    try:
        results = [matches_numpy(target) for target in sys.argv[1:] or ("gfx942", "gfx1201")]
    except wt.Error as error:
        sys.exit(str(error))
    sys.exit(0 if all(results) else 1)
