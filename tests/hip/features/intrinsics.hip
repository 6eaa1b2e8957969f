#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>

#include <complex>

#include "expect.h"

using namespace std;

// ROCm lacks this, so programs bring their own.
__device__ __half2 __hmax2(__half2 a, __half2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }

enum { LIMIT = 5 };
__device__ bool near(double a, double b) { return fabs(a - b) < 1e-5; }

__global__ void waves() {
  unsigned lane = __lane_id();
  unsigned long long all = __activemask(), evens = all & 0x5555555555555555;
  unsigned long long below = __lanemask_lt(), above = __lanemask_gt(), top = 1ull << 63; // which ROCm's leaves out
  DEVICE_EXPECT(__popcll(below) == lane && (below | __lanemask_eq() | above | top) == (all | top));
  DEVICE_EXPECT(__match_any_sync(all, lane % 2 + 0.5) == (lane % 2 ? evens << 1 : evens));
  DEVICE_EXPECT(__reduce_add_sync(all, lane) == __popcll(all) * (__popcll(all) - 1) / 2);
  DEVICE_EXPECT(__reduce_min_sync(all, 3 - int(lane)) == 4 - int(__popcll(all)));
  DEVICE_EXPECT(__all(lane < 64));
  if (lane % 2 == 0) {
    int is_same;
    DEVICE_EXPECT((__lanemask_lt() | __lanemask_eq() | __lanemask_gt()) == evens);
    DEVICE_EXPECT(__reduce_max_sync(evens, lane) == __popcll(all) - 2);
    DEVICE_EXPECT(__match_all_sync(evens, lane % 2, &is_same) == evens && is_same);
  }
}

// `one` keeps the compiler from working everything out.
__global__ void numbers(int one, float *largest) {
  DEVICE_EXPECT(__fns32(0b101100 * one, 3, 2) == 5 && __fns32(0b101100 * one, 4, -2) == 2 && __fns64(one, 1, 1) == -1);
  DEVICE_EXPECT(__bitextract_u32(0xabcd * one, 4, 8) == 0xbc && __bitinsert_u32(0xabcd, 0x112 * one, 4, 8) == 0xa12d);
  DEVICE_EXPECT(__hadd(INT_MAX, one) == 1 << 30 && __rhadd(one, 2) == 2 && __funnelshift_lc(7, 9, 40 * one) == 7);
  DEVICE_EXPECT(min(LIMIT, 7 * one) == 5 && __double2ull_ru(one + 0.5) == 2 && __double2float_rd(0.1 * one) < 0.1);
  DEVICE_EXPECT((__popc(one) - 2) / 2 == INT_MAX && (__popcll(one) - 2) / 2 == INT_MAX); // they are unsigned
  float nan = NAN * one;
  DEVICE_EXPECT(min(nan, 2.0f) == 2 && max(double(nan), 2.0) == 2 && isnan(__saturatef(nan)));
  long long start = clock();
  DEVICE_EXPECT(clock() >= start);
  unsafeAtomicMax(largest, 2.5f);

  int3 v = make_int3(one, 2, 3);
  DEVICE_EXPECT(~v++ == make_int3(-2, -3, -4) && v.z == 4);

  __half2 h = __floats2half2_rn(one / 4.0f, 3);
  __half_raw raw = __low2half(h);
  DEVICE_EXPECT(raw.x == 0x3400 && __high2float(__hadd2_sat(h, h)) == 1 && __low2float(h2rcp(h)) == 4);
  DEVICE_EXPECT(__hbgt2(__high2half2(h), __low2half2(h)) && __half2uint_rz(__uint2half_rn(9 * one)) == 9);
  DEVICE_EXPECT(__hisnan(__hmax_nan(HIPRT_NAN_FP16, h.x)) && __half2float(__float2half_rz(2051.0f * one)) == 2050);
  DEVICE_EXPECT(__low2float(__hmax2(h, __lowhigh2highlow(h))) == 3);
  DEVICE_EXPECT(__hne(HIPRT_NAN_FP16, h.x) && __hne(HIPRT_NAN_BF16, __float2bfloat16(one))); // unlike CUDA's
  DEVICE_EXPECT(__hisnan(__hadd_sat(HIPRT_NAN_FP16, h.x)) && __hisnan(__hfma_sat(h.x, h.y, HIPRT_NAN_FP16)));
  __hip_bfloat16_raw brain = __float2bfloat16(one);
  hip_bfloat16 older(1.5f * one);
  older *= older;
  DEVICE_EXPECT(brain.x == 0x3f80 && older.data == 0x4010 && older > 2.0f);

  hipDoubleComplex z = hipCdiv(make_hipDoubleComplex(5 * one, 5), make_hipDoubleComplex(1, 2));
  DEVICE_EXPECT(hipCreal(z) == 3 && hipCimag(z) == -1 && hipCabsf(make_hipComplex(3 * one, 4)) == 5);
  std::complex<float> w = std::exp(std::complex<float>(0, HIP_PIO2_F * one)) * 10.0f / std::complex<float>(1, 2);
  DEVICE_EXPECT(near(w.real(), 4) && near(std::abs(w * w), 20));
  DEVICE_EXPECT(near(std::tgamma(5.0f * one), 24) && near(normcdf(normcdfinv(0.3 * one)), 0.3));
  DEVICE_EXPECT(near(norm3df(one, 2, 2), 3) && std::remainder(8.0 * one, 3.0) == -1 && sinpif(one) == 0);
}

int main() {
  float *largest, got;
  HIP(hipMalloc(&largest, sizeof got));
  HIP(hipMemset(largest, 0, sizeof got));
  waves<<<1, 128>>>();
  numbers<<<1, 1>>>(1, largest);
  HIP(hipMemcpy(&got, largest, sizeof got, hipMemcpyDeviceToHost));
  EXPECT(got == 2.5f && __half2float(__hmul(__float2half(3), __float2half(0.5f))) == 1.5f);
  HIP(hipFree(largest));
  return finish();
}
