#include <hip/hip_runtime.h>

extern "C" __global__ void flip(int *data) { data[threadIdx.x] = -data[threadIdx.x]; }

void negate(int *data, int count) { flip<<<1, count>>>(data); }
