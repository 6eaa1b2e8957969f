// One tile of a product through rocWMMA. Small integers make every sum exact.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <rocwmma/rocwmma.hpp>

using namespace rocwmma;
constexpr int SIDE = 16, DEPTH = 32;

__global__ void multiply(const float16_t *a, const float16_t *b, float *c) {
  fragment<matrix_a, SIDE, SIDE, SIDE, float16_t, row_major> left;
  fragment<matrix_b, SIDE, SIDE, SIDE, float16_t, col_major> right;
  fragment<accumulator, SIDE, SIDE, SIDE, float> sum;
  fill_fragment(sum, 0.f);
  for (int k = 0; k < DEPTH; k += SIDE) {
    load_matrix_sync(left, a + k, DEPTH);
    load_matrix_sync(right, b + k, DEPTH);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c, sum, SIDE, mem_row_major);
}

int main() {
  float16_t *a, *b;
  float *c;
  hipDeviceProp_t device;
  if (hipMallocManaged(&a, 2 * SIDE * DEPTH) || hipMallocManaged(&b, 2 * SIDE * DEPTH)) return 1;
  if (hipMallocManaged(&c, 4 * SIDE * SIDE) || hipGetDeviceProperties(&device, 0)) return 1;
  for (int i = 0; i < SIDE * DEPTH; i++) a[i] = i % 7 - 3, b[i] = i % 11 - 4;
  multiply<<<1, device.warpSize>>>(a, b, c);
  int wrong = hipDeviceSynchronize();
  for (int i = 0; i < SIDE * SIDE; i++) {
    float expected = 0;
    for (int k = 0; k < DEPTH; k++) expected += a[i / SIDE * DEPTH + k] * b[i % SIDE * DEPTH + k];
    wrong += c[i] != expected;
  }
  puts(wrong ? "wrong" : "right");
}
