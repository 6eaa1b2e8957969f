// c = a * transpose(bt), with half-precision inputs and float results. All three are row-major.
// m and n are multiples of 128, and k of 32. Launch (n / 128, m / 128) workgroups of 256.
#include <hip/hip_runtime.h>

template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N)));
using half8 = Vector<_Float16, 8>;

// One matrix instruction adds a 16 x 16 x 16 product to a 16 x 16 sum. A lane holds part of one row of each input,
// and part of one column of the sum.
#if defined(__GFX9__)
using Input = Vector<_Float16, 4>;
using Sum = Vector<float, 4>;
__device__ Sum multiply_add(Input a, Input b, Sum sum) {
  return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sum, 0, 0, 0);
}
__device__ int first_k(int lane) { return lane / 16 * 4; }
__device__ int sum_row(int lane, int element) { return lane / 16 * 4 + element; }
#elif defined(__GFX11__)
using Input = Vector<_Float16, 16>;
using Sum = Vector<float, 8>;
__device__ Sum multiply_add(Input a, Input b, Sum sum) { return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, sum); }
__device__ int first_k(int lane) { return 0; }
__device__ int sum_row(int lane, int element) { return element * 2 + lane / 16; }
#else
using Input = Vector<_Float16, 8>;
using Sum = Vector<float, 8>;
__device__ Sum multiply_add(Input a, Input b, Sum sum) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, sum);
}
__device__ int first_k(int lane) { return lane / 16 * 8; }
__device__ int sum_row(int lane, int element) { return lane / 16 * 8 + element; }
#endif

constexpr int THREADS = 256;
constexpr int TILE = 128; // a workgroup computes TILE x TILE results,
constexpr int DEPTH = 32; // taking this much of k at a time
// The waves stand in two columns. Each computes ROWS x COLUMNS sums of 16 x 16.
constexpr int COLUMNS = TILE / 16 / 2;
constexpr int ROWS = TILE / 16 / (THREADS / warpSize / 2);

// The workgroup copies a tile from global memory to LDS, 16 bytes a lane.
__device__ void stage(_Float16 (&tile)[TILE][DEPTH], const _Float16 *from, int stride) {
  for (int first = 0; first < TILE * DEPTH; first += THREADS * 8) {
    unsigned at = first + threadIdx.x * 8, row = at / DEPTH, column = at % DEPTH;
    *(half8 *)&tile[row][column] = *(const half8 *)&from[row * stride + column];
  }
}

extern "C" __global__ __launch_bounds__(THREADS) void gemm(const _Float16 *a, const _Float16 *bt, float *c, int n, int k) {
  alignas(32) __shared__ _Float16 a_tile[TILE][DEPTH], b_tile[TILE][DEPTH];
  int lane = threadIdx.x % warpSize, wave = threadIdx.x / warpSize;
  int top = wave / 2 * ROWS * 16, left = wave % 2 * COLUMNS * 16;
  Sum sums[ROWS][COLUMNS] = {};

  for (int start = 0; start < k; start += DEPTH) {
    stage(a_tile, a + blockIdx.y * TILE * k + start, k);
    stage(b_tile, bt + blockIdx.x * TILE * k + start, k);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < DEPTH; step += 16)
      for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) {
          Input from_a = *(Input *)&a_tile[top + i * 16 + lane % 16][step + first_k(lane)];
          Input from_b = *(Input *)&b_tile[left + j * 16 + lane % 16][step + first_k(lane)];
          sums[i][j] = multiply_add(from_a, from_b, sums[i][j]);
        }
    __syncthreads();
  }

  c += (blockIdx.y * TILE + top) * n + blockIdx.x * TILE + left + lane % 16;
#pragma unroll
  for (int i = 0; i < ROWS; i++)
#pragma unroll
    for (int j = 0; j < COLUMNS; j++)
      for (int element = 0; element < sizeof(Sum) / sizeof(float); element++)
        c[(i * 16 + sum_row(lane, element)) * n + j * 16] = sums[i][j][element];
}
