#include <hip/hip_cooperative_groups.h>

#include "expect.h"

namespace cg = cooperative_groups;
constexpr int DEVICES = 2, BLOCKS = 2, THREADS = 64, ALL = DEVICES * BLOCKS * THREADS;

// Each thread reads what a thread on the other device wrote.
__global__ void mirror(int *ranks, int *out) {
  cg::multi_grid_group grids = cg::this_multi_grid();
  unsigned rank = grids.thread_rank();
  ranks[rank] = rank + 1000 * grids.grid_rank();
  grids.sync();
  out[rank] = grids.is_valid() && grids.num_grids() == DEVICES ? ranks[grids.size() - 1 - rank] : -1;
}

int main() {
  int *ranks, *out;
  HIP(hipHostMalloc(&ranks, ALL * sizeof(int)));
  HIP(hipHostMalloc(&out, ALL * sizeof(int)));
  void *arguments[] = {&ranks, &out};
  hipLaunchParams launches[DEVICES];
  for (int device = 0; device < DEVICES; device++) {
    launches[device] = {(void *)mirror, BLOCKS, THREADS, arguments};
    HIP(hipSetDevice(device));
    HIP(hipStreamCreate(&launches[device].stream));
  }
  HIP(hipLaunchCooperativeKernelMultiDevice(launches, DEVICES, 0));
  for (hipLaunchParams launch : launches) HIP(hipStreamSynchronize(launch.stream));
  for (int each = 0; each < ALL; each++) EXPECT(out[each] == ALL - 1 - each + (each < ALL / 2 ? 1000 : 0));
  return finish();
}
