// hipCUB's device, block and warp algorithms, and a cooperative tile, against the host's standard library.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <hip/hip_cooperative_groups.h>
#include <hipcub/block/block_radix_sort.hpp>
#include <hipcub/block/block_scan.hpp>
#include <hipcub/device/device_reduce.hpp>
#include <numeric>
#include <vector>

#define EXPECT(condition) ((condition) || (printf("line %d\n", __LINE__), exit(9), 0))
#define CHECK(call) EXPECT((call) == hipSuccess)
constexpr int THREADS = 128, ITEMS = 2, N = THREADS * ITEMS;

__global__ __launch_bounds__(THREADS) void sort_and_scan(int *data) {
  using Sort = hipcub::BlockRadixSort<int, THREADS, ITEMS>;
  using Scan = hipcub::BlockScan<int, THREADS>;
  __shared__ union {
    Sort::TempStorage sort;
    Scan::TempStorage scan;
  } storage;
  int items[ITEMS];
  for (int i = 0; i < ITEMS; i++) items[i] = data[threadIdx.x * ITEMS + i];
  Sort(storage.sort).Sort(items);
  __syncthreads();
  Scan(storage.scan).InclusiveSum(items, items);
  for (int i = 0; i < ITEMS; i++) data[threadIdx.x * ITEMS + i] = items[i];
}

// The gamma function is only in AMD's device library.
__global__ void factorials(float *out) {
  auto tile = cooperative_groups::tiled_partition<4>(cooperative_groups::this_thread_block());
  out[threadIdx.x] = tgammaf(tile.shfl(threadIdx.x, 3) + 1.f);
}

int main() {
  std::vector<int> host(N), result(N);
  for (int i = 0; i < N; i++) host[i] = i * 7919 % 1009 - 300;
  int *data, *total;
  CHECK(hipMalloc(&data, 4 * N)), CHECK(hipMallocManaged(&total, 4));
  CHECK(hipMemcpy(data, host.data(), 4 * N, hipMemcpyDefault));

  void *scratch = nullptr;
  size_t bytes;
  CHECK(hipcub::DeviceReduce::Sum(scratch, bytes, data, total, N));
  CHECK(hipMalloc(&scratch, bytes));
  CHECK(hipcub::DeviceReduce::Sum(scratch, bytes, data, total, N));
  sort_and_scan<<<1, THREADS>>>(data);
  CHECK(hipMemcpy(result.data(), data, 4 * N, hipMemcpyDefault));
  std::sort(host.begin(), host.end());
  std::partial_sum(host.begin(), host.end(), host.begin());
  EXPECT(result == host && *total == host.back());

  float out[8];
  factorials<<<1, 8>>>((float *)data);
  CHECK(hipMemcpy(out, data, sizeof out, hipMemcpyDefault));
  EXPECT(std::abs(out[0] - 6) < 1e-5 && std::abs(out[5] - 5040) < 1e-2);
  puts("right");
}
