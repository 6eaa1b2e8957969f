#include <omp.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "physics.h"

#define CHECK(call) ((call) == hipSuccess ? (void)0 : exit(__LINE__))

void negate(int *data, int count);
std::string report(const std::string &name, long value);
extern "C" long checksum(const int *data, int count);

static __device__ int secret = 7;

__global__ void drop(int *heights) {
  __shared__ int tile[4];
  tile[threadIdx.x] = fall(heights[threadIdx.x]);
  __syncthreads();
  heights[threadIdx.x] = tile[3 - threadIdx.x] + secret;
}

int main() {
  int *heights, host[8] = {1, 2, 3, 4, 5, 6, 7, 8}, ten = 10, count;
  CHECK(hipMalloc(&heights, sizeof host));
  CHECK(hipMemcpy(heights, host, sizeof host, hipMemcpyHostToDevice));
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(gravity), &ten, sizeof ten));
#pragma omp parallel num_threads(2)
  drop<<<1, 4>>>(heights + 4 * omp_get_thread_num());
  negate(heights, 8);

  hipModule_t module;
  hipFunction_t flip;
  void *arguments[] = {&heights};
  CHECK(hipModuleLoad(&module, "module.co"));
  CHECK(hipModuleGetFunction(&flip, module, "flip"));
  CHECK(hipModuleLaunchKernel(flip, 1, 1, 1, 2, 1, 1, 0, nullptr, arguments, nullptr));

  CHECK(hipMemcpy(host, heights, sizeof host, hipMemcpyDeviceToHost));
  CHECK(hipMemcpyFromSymbol(&count, HIP_SYMBOL(calls), sizeof count));
  CHECK(hipFree(heights));
  printf("%s calls=%d secret=%d\n", report("checksum", checksum(host, 8)).c_str(), count, secret_of_physics());
}
