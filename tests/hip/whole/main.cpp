// Leans on what ROCm's header brings in unasked, and on the compiled parts of the C++ library.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

#include <iostream>
#include <stdexcept>
#include <thread>

void triple(float *data, int count);

__managed__ int launches = 10;
__constant__ float offset;
static __device__ int own = 1;

template <class Change> __global__ void apply(float *data, Change change) {
  data[threadIdx.x] = change(data[threadIdx.x]) + offset * own;
  if (threadIdx.x == 0) launches++, printf("from the device\n");
}

int main(int count, char **words) {
  float *data, start = START;
  hipMallocManaged(&data, 4 * sizeof(float));
  std::fill(data, data + 4, sqrtf(start));
  hipMemcpyToSymbol(HIP_SYMBOL(offset), &start, sizeof start);
  std::thread([=] { apply<<<1, 4>>>(data, [] __device__(float x) { return x + 1; }); }).join();
  triple(data, 4);
  hipDeviceSynchronize();
  hipDeviceProp_t device;
  hipGetDeviceProperties(&device, 0);
  try {
    throw std::runtime_error(hipGetErrorName(hipSetDevice(5)));
  } catch (const std::exception &error) {
    std::cout << data[3] << ' ' << launches << ' ' << device.warpSize << ' ' << error.what() << ' '
              << __half2float(__float2half(start / 7)) << ' ' << __bfloat162float(__float2bfloat16(start / 7)) << ' '
              << __bfloat162float(__double2bfloat16(1 + 0x1p-8 + count * 0x1p-40)) << ' ' << words[count - 1] << std::endl;
  }
  return count;
}
