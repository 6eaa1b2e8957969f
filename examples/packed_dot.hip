// Each work-item sums the byte products of 16 consecutive words of w and x, in every round. See docs/profiling.md.
#include <hip/hip_runtime.h>

extern "C" __global__ void packed_dot(const int *w, const int *x, int *sums, unsigned items, unsigned rounds,
                                      unsigned mask) {
  unsigned item = blockIdx.x * 64 + threadIdx.x;
  if (item >= items) return;
  int sum = 0;
  for (unsigned round = 0; round < rounds; round++) {
    unsigned first = 16 * (items * round + item) & mask;
#pragma unroll
    for (unsigned j = 0; j < 16; j++) {
#ifdef MASK_ONCE
      sum = __builtin_amdgcn_sudot4(true, (w + first)[j], true, (x + first)[j], sum, false);
#else
      sum = __builtin_amdgcn_sudot4(true, w[(first + j) & mask], true, x[(first + j) & mask], sum, false);
#endif
    }
  }
  sums[item] = sum;
}
