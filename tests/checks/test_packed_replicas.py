"""Whether a value shares its register with another does not decide if two writes of it are replicas."""

import numpy as np
import pytest
from runtime.building import from_text

SOURCE = """extern "C" __global__ void k(const unsigned short *in, unsigned *out, int second) {
  __shared__ unsigned slots[64];
  unsigned lane = threadIdx.x % 64, value = in[lane + (threadIdx.x < 64 ? 0 : second)];
  if (threadIdx.x >= 64 && second == 0) {
    asm volatile("" : "+v"(value));
    value |= in[lane + 64] << 16;
  }
  asm volatile("" : "+v"(value));
  slots[lane] = (value & 0xffff) + in[lane + 128];
  __syncthreads();
  out[threadIdx.x] = slots[63 - lane];
}"""


@pytest.mark.parametrize(("second", "kinds"), [(0, []), (64, ["lds-race"])])
def test_only_one_replica_was_packed(second, kinds):
    kernel = from_text("k.hip", SOURCE, "gfx1100")["k"]
    run = kernel.launch(np.ones(192, np.uint16), np.zeros(128, np.uint32), second, grid=1, block=128, check=True)
    assert [finding.kind for finding in run.findings] == kinds
