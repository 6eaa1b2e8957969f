#include <hip/hip_runtime.h>

#include <cstdio>
#include <numeric>
#include <vector>

__global__ void sum(const int *in, int *out) {
  __shared__ int part[256];
  int t = threadIdx.x;
  part[t] = in[blockIdx.x * 256 + t];
  __syncthreads();
  for (int half = 128; half > 0; half /= 2) {
    if (t < half) part[t] += part[t + half];
    half > 64 ? __syncthreads() : __syncwarp();  // the last 64 numbers belong to one wave
  }
  if (t == 0) atomicAdd(out, part[0]);
}

int main() {
  std::vector<int> numbers(1024);
  std::iota(numbers.begin(), numbers.end(), 1);
  int *in, *out, total;
  hipMalloc(&in, 1024 * sizeof(int));
  hipMalloc(&out, sizeof(int));
  hipMemcpy(in, numbers.data(), 1024 * sizeof(int), hipMemcpyHostToDevice);
  hipMemset(out, 0, sizeof(int));
  sum<<<4, 256>>>(in, out);
  hipMemcpy(&total, out, sizeof(int), hipMemcpyDeviceToHost);
  printf("%d\n", total);
}
