// 1 + (-1 × 1), which is zero unless it is rounded as gfx11 rounds it.
#include <stdio.h>

typedef _Float16 pair __attribute__((ext_vector_type(2)));

__global__ void dot(float *out, float one) {
  *out = __builtin_amdgcn_fdot2(pair{(_Float16)-one, 0}, pair{(_Float16)one, 0}, one, false);
}

int main() {
  float *out;
  hipMallocManaged(&out, sizeof *out);
  *out = 7;
  dot<<<1, 1>>>(out, 1);
  hipDeviceSynchronize();
  printf("%.17g\n", *out);
}
