// Half precision. The scalar is the compiler's own type, so its operators and the matrix builtins just work.
#pragma once
#include <hip/parts/narrow_float.h>

typedef _Float16 __half, half;
typedef HIP_vector_type<_Float16, 2> __half2, half2;

__WT_NARROW_FLOAT(__half, __half2, half)

// The same numbers, with their bits in reach. As in ROCm, __half_raw{1} is the number 1.
struct __half_raw {
  union { _Float16 data; unsigned short x; };
  __half_raw() = default;
  __WT_ANYWHERE constexpr __half_raw(_Float16 data) : data(data) {}
  __WT_ANYWHERE constexpr operator _Float16() const { return data; }
};
struct alignas(4) __half2_raw {
  __half_raw x, y;
  __half2_raw() = default;
  __WT_ANYWHERE constexpr __half2_raw(__half2 pair) : x(pair.x), y(pair.y) {}
  __WT_ANYWHERE constexpr operator __half2() const { return {x.data, y.data}; }
};

#define HIPRT_ZERO_FP16 __ushort_as_half(0)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(1)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3c00)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define HIPRT_INF_FP16 __ushort_as_half(0x7c00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7fff)
