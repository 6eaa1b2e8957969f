#include <hip/hip_cooperative_groups.h>
#if __has_include(<hip/cooperative_groups/hip_reduce.h>) && __has_include(<hip/cooperative_groups/hip_scan.h>)
#include <hip/cooperative_groups/hip_reduce.h>
#include <hip/cooperative_groups/hip_scan.h>
#define HAS_REDUCE // ROCm 7.2 has neither this nor labeled_partition
#endif

#include "expect.h"

namespace cg = cooperative_groups;

// The textbook reduction, for a group of any kind.
__device__ int sum(cg::thread_group group, int *scratch, int value) {
  unsigned rank = group.thread_rank();
  for (unsigned half = group.size() / 2; half; half /= 2) {
    scratch[rank] = value;
    group.sync();
    if (rank < half) value += scratch[rank + half];
    group.sync();
  }
  return value;
}

__global__ void blocks_and_tiles() {
  __shared__ int scratch[128];
  cg::thread_block block = cg::this_thread_block();
  unsigned rank = block.thread_rank();
  DEVICE_EXPECT(rank == threadIdx.x + 8 * threadIdx.y + 32 * threadIdx.z && block.size() == 128);
  DEVICE_EXPECT(block.group_index().x == blockIdx.x && block.thread_index().z == threadIdx.z);
  int total = sum(block, scratch, rank);
  DEVICE_EXPECT(rank || total == 127 * 128 / 2);

  cg::thread_group sixteen = cg::tiled_partition(block, 16), four = cg::tiled_partition(sixteen, 4);
  total = sum(sixteen, scratch + rank / 16 * 16, rank);
  DEVICE_EXPECT(rank % 16 || total == 16 * rank + 120);
  DEVICE_EXPECT(four.size() == 4 && four.thread_rank() == rank % 4);

  cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
  unsigned first = rank / 8 * 8, place = rank % 8;
  DEVICE_EXPECT(tile.thread_rank() == place && tile.meta_group_rank() == rank / 8 && tile.meta_group_size() == 16);
  double shuffled[] = {tile.shfl(rank + 0.5, 3) - 0.5, (double)tile.shfl_up(rank, 2), (double)tile.shfl_down(rank, 3),
                       (double)tile.shfl_xor(rank, 5)};
  DEVICE_EXPECT(shuffled[0] == first + 3 && shuffled[1] == (place < 2 ? rank : rank - 2));
  DEVICE_EXPECT(shuffled[2] == (place > 4 ? rank : rank + 3) && shuffled[3] == (rank ^ 5));
  DEVICE_EXPECT(tile.ballot(place % 3 == 0) == 0b1001001);
  DEVICE_EXPECT(!!tile.any(rank == 77) == (first == 72));
  DEVICE_EXPECT(!!tile.all(rank != 77) == (first != 72));
  DEVICE_EXPECT(tile.match_any(rank / 2) == 3u << (place & 6));
  int is_same;
  DEVICE_EXPECT(tile.match_all(first, is_same) == 0xff && is_same);
  DEVICE_EXPECT(tile.match_all(rank, is_same) == 0 && !is_same);
  auto pair = cg::tiled_partition<2>(tile);
  DEVICE_EXPECT(pair.shfl(rank, 1) == (rank | 1));

  cg::coalesced_group side = cg::binary_partition(tile, place % 3 == 0);
  DEVICE_EXPECT(side.size() == (place % 3 ? 5 : 3));
  DEVICE_EXPECT(side.thread_rank() == (place % 3 ? place - place / 3 - 1 : place / 3));
#ifdef HAS_REDUCE
  DEVICE_EXPECT(cg::reduce(tile, rank, cg::plus<unsigned>()) == 8 * first + 28);
  DEVICE_EXPECT(cg::reduce(side, float(place), cg::greater<float>()) == (place % 3 ? 7 : 6));
  DEVICE_EXPECT(cg::inclusive_scan(tile, place) == place * (place + 1) / 2);
  DEVICE_EXPECT(cg::exclusive_scan(side, 2) == 2 * side.thread_rank());
  cg::coalesced_group third = cg::labeled_partition(tile, place % 3);
  DEVICE_EXPECT(third.thread_rank() == place / 3 && third.meta_group_rank() == place % 3);
  DEVICE_EXPECT(third.meta_group_size() == 3);
#endif
}

// One atomic for each wave, which hands out places to the threads that want one.
__global__ void compact(unsigned *count, unsigned *out) {
  unsigned id = threadIdx.x, lane = id % warpSize;
  if (lane % 3 != 1) return;
  cg::coalesced_group active = cg::coalesced_threads();
  unsigned rank = active.thread_rank(), size = active.size(), start = 0;
  DEVICE_EXPECT(rank == lane / 3 && size == (warpSize + 1) / 3);
  if (rank == 0) start = atomicAdd(count, size);
  out[active.shfl(start, 0) + rank] = id;
  DEVICE_EXPECT(active.shfl_down(id, 2) == (rank + 2 < size ? id + 6 : id));
  DEVICE_EXPECT(active.shfl_up(id, 1) == (rank ? id - 3 : id));
  DEVICE_EXPECT(active.ballot(rank == 2 || rank == size - 1) == (4 | 1u << (size - 1)));
  cg::coalesced_group four = cg::tiled_partition(active, 4);
  DEVICE_EXPECT(four.thread_rank() == rank % 4 && four.meta_group_rank() == rank / 4);
  DEVICE_EXPECT(four.shfl(id, 0) == id - 3 * (rank % 4));
}

// At each step every thread reads what a thread of another block wrote in the step before.
__global__ void rotate(int *here, int *there, int steps) {
  cg::grid_group grid = cg::this_grid();
  DEVICE_EXPECT(grid.is_valid());
  unsigned rank = grid.thread_rank();
  here[rank] = rank;
  for (int step = 0; step < steps; step++) {
    step % 2 ? grid.sync() : cg::sync(grid);
    there[rank] = here[(rank + 101) % grid.size()] + 1;
    int *was = here;
    here = there, there = was;
  }
}

int main() {
  blocks_and_tiles<<<2, dim3(8, 4, 4)>>>();

  int *a, *b, steps = 4, got[6 * 96];
  HIP(hipMalloc(&a, sizeof got));
  HIP(hipMalloc(&b, sizeof got));
  HIP(hipMemset(a, 0, sizeof got));
  HIP(hipMemset(b, 0, sizeof got));
  compact<<<1, 128>>>((unsigned *)a, (unsigned *)b);
  HIP(hipMemcpy(got, b, sizeof got, hipMemcpyDeviceToHost));
  int total = 0;
  for (int id : got) total += id;
  EXPECT(total == 2816 || total == 2646); // the ids that are 1 modulo 3 within waves of 32, or of 64

  void *arguments[] = {&a, &b, &steps};
  HIP(hipLaunchCooperativeKernel(rotate, dim3(3, 2), dim3(96), arguments, 0, hipStreamDefault));
  HIP(hipMemcpy(got, a, sizeof got, hipMemcpyDeviceToHost));
  for (int each = 0; each < 6 * 96; each++) EXPECT(got[each] == (each + 101 * steps) % (6 * 96) + steps);
  HIP(hipFree(a));
  HIP(hipFree(b));
  return finish();
}
