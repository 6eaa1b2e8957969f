#include <hip/hip_fp8.h>

#include "expect.h"

// A kernel takes the flavour that its target has, and tells the host which that was.
#if HIP_FP8_TYPE_OCP
#define FLAVOUR(type) type
#else
#define FLAVOUR(type) type##_fnuz
#endif

template <class One, class Two, class Four> __host__ __device__ bool converts(float one, float largest) {
  One x(2.5f * one), whole(int(-3 * one)), from_half(__float2half(0.75f * one));
  float2 two = Two(make_float2(one, -6 * one));
  float4 four = Four(make_float4(one, 2 * one, 3 * one, -one / 2));
  return float(x) == 2.5f && int(whole) == -3 && __half2float(__half(from_half)) == 0.75f && two.x == 1 &&
         two.y == -6 && four.x == 1 && four.y == 2 && four.z == 3 && four.w == -0.5f &&
         float(One(-1e9f * one)) == -largest && double(One(1e9 * one)) == largest;
}

__global__ void quantise(const float *in, __hip_fp8_storage_t *out, __hip_fp8_interpretation_t *used) {
  using E4M3 = FLAVOUR(__hip_fp8_e4m3);
  out[threadIdx.x] = E4M3(in[threadIdx.x]).__x;
  if (threadIdx.x) return;
  *used = E4M3::__default_interpret;
  float largest = HIP_FP8_TYPE_OCP ? 448 : 240;
  DEVICE_EXPECT((converts<E4M3, FLAVOUR(__hip_fp8x2_e4m3), FLAVOUR(__hip_fp8x4_e4m3)>(*in, largest)));
  DEVICE_EXPECT((converts<FLAVOUR(__hip_fp8_e5m2), FLAVOUR(__hip_fp8x2_e5m2), FLAVOUR(__hip_fp8x4_e5m2)>(*in, 57344)));
}

int main() {
  float *in;
  __hip_fp8_storage_t *out;
  __hip_fp8_interpretation_t *used;
  HIP(hipMallocManaged(&in, 256 * sizeof *in));
  HIP(hipMallocManaged(&out, 256));
  HIP(hipMallocManaged(&used, sizeof *used));
  for (int each = 0; each < 256; each++) in[each] = (each % 2 ? -1 : 1) * std::pow(each % 3 ? 1.03f : 0.97f, each);
  quantise<<<1, 256>>>(in, out, used);
  HIP(hipDeviceSynchronize());
  for (int each = 0; each < 256; each++) EXPECT(out[each] == __hip_cvt_float_to_fp8(in[each], __HIP_SATFINITE, *used));
#ifndef __HIP_DEVICE_COMPILE__
  EXPECT((converts<__hip_fp8_e4m3, __hip_fp8x2_e4m3, __hip_fp8x4_e4m3>(1, 448)));
  EXPECT((converts<__hip_fp8_e4m3_fnuz, __hip_fp8x2_e4m3_fnuz, __hip_fp8x4_e4m3_fnuz>(1, 240)));
#endif
  HIP(hipFree(in));
  HIP(hipFree(out));
  HIP(hipFree(used));
  return finish();
}
