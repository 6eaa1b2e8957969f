#include <hip/hip_ext.h>

#include "expect.h"

#if !defined(hipStreamNonBlocking) || !defined(hipHostMallocMapped) || hipEventDisableTiming != 2
#error "HIP's flags are macros"
#endif
#define ONE_THREAD dim3(1), dim3(1)

template <class T, int TIMES> __global__ void add(T *total, T amount) { *total += TIMES * amount; }

int main() {
  double *total, got;
  hipEvent_t start, stop;
  hipMemPool_t pool;
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&stop));
  HIP(hipDeviceGetDefaultMemPool(&pool, 0));
  HIP(hipMallocFromPoolAsync(&total, sizeof got, pool, hipStreamDefault));
  HIP(hipMemsetAsync(total, 0, sizeof got));

  // Each of these converts its int to the kernel's double.
  add<double, 1><<<1, 1, 0, hipStreamDefault>>>(total, 1);
  hipLaunchKernelGGL(HIP_KERNEL_NAME(add<double, 10>), ONE_THREAD, 0, 0, total, 2);
  hipExtLaunchKernelGGL(add<double, 100>, ONE_THREAD, 0, 0, start, stop, 0, total, 3);
  hipLaunchConfig_t configuration = {ONE_THREAD};
  HIP(hipLaunchKernelEx(&configuration, add<double, 1000>, total, 4));
  HIP(hipMemcpyDtoH(&got, total, sizeof got));
  float milliseconds = -1;
  HIP(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(got == 4321 && milliseconds >= 0);

  int grid, block, resident;
  hipDeviceProp_t device;
  auto lds_of = [](int threads) { return size_t(threads) * 256; };
  HIP(hipGetDeviceProperties(&device, 0));
  HIP(hipOccupancyMaxPotentialBlockSizeVariableSMem(&grid, &block, add<double, 1>, lds_of));
  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, add<double, 1>, block, lds_of(block)));
  EXPECT(resident > 0 && grid == resident * device.multiProcessorCount && lds_of(block) <= device.sharedMemPerBlock);
  EXPECT(device.computeMode == hipComputeModeDefault);

  HIP(hipFreeAsync(total, hipStreamDefault));
  HIP(hipEventDestroy(start));
  HIP(hipEventDestroy(stop));
  return finish();
}
