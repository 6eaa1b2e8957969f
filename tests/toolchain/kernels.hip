// Kernels for test_headers.py. Each thread writes a row of results.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#define KERNEL extern "C" __global__ void

template <class T, class... Values> __device__ void write_row(T *out, unsigned row, Values... values) {
  out += row * sizeof...(values);
  ((*out++ = values), ...);
}

KERNEL indices(unsigned *out) {
  dim3 size = blockDim;
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  unsigned row = ((block * size.z + threadIdx.z) * size.y + threadIdx.y) * size.x + threadIdx.x;
  write_row(out, row, blockIdx.z, blockIdx.y, blockIdx.x, threadIdx.z, threadIdx.y, threadIdx.x, gridDim.z, warpSize);
}

KERNEL shuffles(const double *in, double *out) {
  double x = in[threadIdx.x];
  write_row(out, threadIdx.x, __shfl(x, -3), __shfl_up(x, 3), __shfl_down(x, 5, 16), __shfl_xor(x, warpSize / 2),
            __shfl_sync(~0ull, (float)x, 2, 8), __shfl_down_sync(~0ull, (short)x, warpSize / 2));
}

KERNEL broadcasts(int *count, int *out) {
  int first, second;
  if (__lane_id() == 0) first = atomicAdd(count, 1);
  out[threadIdx.x] = __shfl(first, 0);
  if (__lane_id() == 1) second = atomicAdd(count, 1);
  out[warpSize + threadIdx.x] = __shfl_sync(~0ull, second, 1);
}

KERNEL votes(const int *in, unsigned long long *out) {
  int x = in[threadIdx.x];
  uint64_t eight = 0xffull << (__lane_id() & -8), two = 3ull << (__lane_id() & -2);
  write_row(out, threadIdx.x, __ballot(x), __ballot_sync(eight, x), __any(x), __all(x), __all_sync(two, x), __lane_id(),
            __syncthreads_count(x), __syncthreads_and(x), __syncthreads_or(x), __syncthreads_and(x + 1));
}

__constant__ int weights[2] = {3, 5};
__device__ __noinline__ int weigh(int x, int which) { return x * weights[which]; }

KERNEL __launch_bounds__(128, 1) reverse(int *data) {
  __shared__ int fixed[128];
  extern __shared__ int dynamic[];
  unsigned i = threadIdx.x;
  assert(data[i] >= 0);
  fixed[i] = data[i], dynamic[i] = weigh(data[i], i % 2);
  __syncthreads();
  data[i] = fixed[127 - i] + dynamic[127 - i];
  __threadfence();
}

KERNEL atomics(const int *in, int *ints, unsigned *counters, unsigned long long *wide, float *floats, double *doubles) {
  int x = in[blockIdx.x * blockDim.x + threadIdx.x];
  atomicAdd(ints, x), atomicSub(ints + 1, x), atomicMin(ints + 2, x), atomicMax_system(ints + 3, x);
  atomicOr(ints + 4, x & 0x55), atomicXor(ints + 5, x), atomicAnd(ints + 6, x | 0x0f);
  atomicAdd(ints + 8, atomicExch(ints + 7, x));
  atomicAdd(ints + 10, atomicCAS(ints + 9, 0, 7) == 0);
  atomicInc(counters, 99), atomicDec(counters + 1, 99);
  atomicAdd(wide, 1ull << 40);
  atomicAdd(floats, x), atomicMax(floats + 1, x), unsafeAtomicAdd(floats + 2, x);
  atomicAdd(doubles, x), atomicMin(doubles + 1, x);
}

KERNEL bits(const unsigned *in, unsigned *out) {
  unsigned x = in[threadIdx.x];
  unsigned long long wide = (unsigned long long)x << 20;
  write_row(out, threadIdx.x, __popc(x), __clz(x), __ffs(x), __brev(x), __clzll(wide), __ffsll(wide), __umulhi(x, x),
            __mulhi(x, 77), __byte_perm(x, ~x, 0x0473), __funnelshift_l(x, ~x, 36), min(x, 1000u), max((int)x, -5));
}

KERNEL vectors(const float4 *in, float4 *out) {
  static_assert(sizeof(float3) == 12 && alignof(float4) == 16 && alignof(double2) == 16 && sizeof(uchar4) == 4);
  float4 v = in[threadIdx.x];
  int2 rounded = {__float2int_rn(v.x), __float2int_rd(v.y)};
  v += make_float4(1, 2, 3, 4);
  write_row(out, threadIdx.x, 2 * v - v / 4, float4(rounded.x, rounded.y, v == v, -v.w));
}

KERNEL narrow(const float2 *in, __half2 *halves, __hip_bfloat162 *brains, float *sum) {
  float2 v = in[threadIdx.x];
  __half2 h = __float22half2_rn(v);
  __hip_bfloat162 b = __floats2bfloat162_rn(v.x, v.y);
  write_row(halves, threadIdx.x, h, __hmul2(h, h), make_half2(h.x + h.y, __hmax(h.x, h.y)));
  write_row(brains, threadIdx.x, b, __hmul2(b, b), make_bfloat162(b.x + b.y, __hmax(b.x, b.y)));
  sum[threadIdx.x] = __half2float(h.x) + __bfloat162float(b.y);
}
