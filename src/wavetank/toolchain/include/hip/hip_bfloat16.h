// The older bfloat16, a class that holds the bits and computes in float.
#pragma once
#include <hip/hip_bf16.h>

struct hip_bfloat16 {
  uint16_t data;
  enum truncate_t { truncate };

  hip_bfloat16() = default;
  __WT_ANYWHERE explicit hip_bfloat16(float x) : data(__bfloat16_as_ushort(x)) {}
  // A NaN stays one, though its only set bits are cut off.
  __WT_ANYWHERE hip_bfloat16(float x, truncate_t) : data(__builtin_bit_cast(unsigned, x) >> 16 | (x != x)) {}
  __WT_ANYWHERE hip_bfloat16 &operator=(float x) { return *this = hip_bfloat16(x); }
  __WT_ANYWHERE operator float() const { return __ushort_as_bfloat16(data); }
  template <class... How> static __WT_ANYWHERE hip_bfloat16 round_to_bfloat16(float x, How... how) {
    return hip_bfloat16(x, how...);
  }
};

#define __WT_DEFINE(op)                                                    \
  __WT_ANYWHERE hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { \
    return hip_bfloat16(float(a) op float(b));                             \
  }                                                                        \
  __WT_ANYWHERE hip_bfloat16 &operator op##=(hip_bfloat16 &a, hip_bfloat16 b) { return a = a op b; }
__WT_DEFINE(+) __WT_DEFINE(-) __WT_DEFINE(*) __WT_DEFINE(/)
#undef __WT_DEFINE
#define __WT_DEFINE(op, step)                                                                 \
  __WT_ANYWHERE hip_bfloat16 &operator op(hip_bfloat16 &a) { return a = float(a) + step; }    \
  __WT_ANYWHERE hip_bfloat16 operator op(hip_bfloat16 &a, int) {                              \
    hip_bfloat16 before = a;                                                                  \
    return op a, before;                                                                      \
  }
__WT_DEFINE(++, 1) __WT_DEFINE(--, -1)
#undef __WT_DEFINE
__WT_ANYWHERE hip_bfloat16 operator+(hip_bfloat16 a) { return a; }
__WT_ANYWHERE hip_bfloat16 operator-(hip_bfloat16 a) { return a.data ^= 0x8000, a; }

namespace std {
__WT_ANYWHERE bool isnan(hip_bfloat16 a) { return (a.data & 0x7fff) > 0x7f80; }
__WT_ANYWHERE bool isinf(hip_bfloat16 a) { return (a.data & 0x7fff) == 0x7f80; }
__WT_ANYWHERE bool iszero(hip_bfloat16 a) { return (a.data & 0x7fff) == 0; }
} // namespace std
