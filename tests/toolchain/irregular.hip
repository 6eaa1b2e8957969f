// What ROCm 7.2's headers do where that is not what the names suggest. Each row of `in` is two pairs.
#include <hip/hip_runtime.h>

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>

#pragma clang diagnostic ignored "-Wc++11-narrowing"

#define COMPARED(name) \
  __hb##name##2(a, b), __hb##name##u2(a, b), __low2float(__h##name##2(a, b)), __high2float(__h##name##2(a, b))
template <class Pair> __device__ void compare(Pair a, Pair b, double *out) {
  double row[] = {a < b,        a <= b,       a > b,        a >= b,       COMPARED(eq),
                  COMPARED(ne), COMPARED(lt), COMPARED(le), COMPARED(gt), COMPARED(ge)};
  memcpy(out + 28 * threadIdx.x, row, sizeof row);
}
extern "C" __global__ void halves(const float2 *in, double *out) {
  compare(__float22half2_rn(in[2 * threadIdx.x]), __float22half2_rn(in[2 * threadIdx.x + 1]), out);
}
extern "C" __global__ void bfloat16s(const float2 *in, double *out) {
  compare(__float22bfloat162_rn(in[2 * threadIdx.x]), __float22bfloat162_rn(in[2 * threadIdx.x + 1]), out);
}

#if HIP_FP8_TYPE_OCP
#define E5M2(type) type##_e5m2
#else
#define E5M2(type) type##_e5m2_fnuz
#endif
extern "C" __global__ void conversions(const float2 *in, double *out) {
  float2 a = in[2 * threadIdx.x], b = in[2 * threadIdx.x + 1], huge = a * 1e6f;
  __half small = __float2half(isnan(a.x) ? 0 : a.x);
  int odd = 2049 + 2 * threadIdx.x;
  double row[] = {__half2int_rn(small), __half2ll_rd(small), __half2short_ru(small),
                  __half2float(__int2half_rz(odd)), __half2float(__ushort2half_ru(odd)),
                  E5M2(__hip_fp8x2)(huge).__x, E5M2(__hip_fp8x2)(make_double2(1e6, b.y == 1)).__x,
                  E5M2(__hip_fp8x4)(make_float4(huge.x, huge.y, 1, 2)).__x,
                  E5M2(__hip_fp8x4)(__float22half2_rn(a), __float22half2_rn(b)).__x};
  memcpy(out + 28 * threadIdx.x, row, sizeof row);
}

extern "C" __global__ void shuffle(const unsigned long long *masks, int *out) {
  out[threadIdx.x] = __shfl_xor_sync(masks[threadIdx.x], int(threadIdx.x), 1);
}
extern "C" __global__ void whole_wave(int *out) { *out = __any_sync(~0ull, threadIdx.x); }
extern "C" __global__ void agree(unsigned long long mask, float x, int *out) {
  out[0] = __all_sync(mask, 1), out[1] = __match_all_sync(mask, x, out + 2);
}
extern "C" __global__ void meet(unsigned long long mask) { __syncwarp(mask); }

extern "C" __global__ void flavoured(int number, float x, float *out) {
  auto kind = __hip_fp8_interpretation_t(number);
  out[0] = __hip_cvt_float_to_fp8(x, __HIP_SATFINITE, kind);
  out[1] = __hip_cvt_double_to_fp8(x, __HIP_SATFINITE, kind);
  out[2] = __half(__hip_cvt_fp8_to_halfraw(0x40, kind));
}
extern "C" __global__ void ocp(float *x) { *x = __hip_fp8_e4m3(*x).__x; }
