"""Bytes and halves from LDS, in the evenly spaced patterns that have a path of their own, and in near misses."""

import numpy as np
import pytest
from toolchain.device import module_of

SOURCE = """
template <class T> __global__ void pick(const T *data, const int *places, int *out) {
  __shared__ T table[1024 / sizeof(T)];
  for (int each = threadIdx.x; each < 1024 / sizeof(T); each += 64) table[each] = data[each];
  __syncthreads();
  int place = places[blockIdx.x * 64 + threadIdx.x];
  if (place >= 0) out[blockIdx.x * 64 + threadIdx.x] = table[place];
}
template __global__ void pick(const signed char *, const int *, int *);
template __global__ void pick(const unsigned short *, const int *, int *);
"""


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
def test_rows_of_16_lanes(target):
    rng = np.random.default_rng(0)
    kernels = module_of(SOURCE, "pick.hip", target).kernels.values()
    for kernel, dtype in zip(kernels, (np.int8, np.uint16), strict=True):
        data = np.frombuffer(rng.bytes(1024), dtype)
        lanes, rows = np.arange(64) % 16, np.arange(64) // 16
        even = [start + 37 * rows + step * lanes for step in (1, 2, 3) for start in (0, 5)]
        at_the_end = [data.size - 1 - step * (15 - lanes) for step in (1, 2)]
        places = np.array(3 * [*even, *at_the_end], np.int32)
        places[8:16, 21], places[16:, 33] = 3, -1  # one lane out of step, and one idle
        out = np.full(places.shape, 12345, np.int32)
        kernel.launch(data, places, out, grid=len(places), block=64)
        np.testing.assert_array_equal(out, np.where(places < 0, 12345, data[places].astype(np.int32)))
