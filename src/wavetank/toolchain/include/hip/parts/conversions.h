// Conversions that name their rounding: to nearest (_rn), towards zero (_rz), up (_ru) or down (_rd).
#pragma once
#include <hip/parts/bits.h>
#include <hip/parts/math.h>

#define __WT_TO_INTEGER(name, To, From)                                \
  __WT_YIELDS __WT_INLINE To name##_rn(From x) { return (To)rint(x); } \
  __WT_YIELDS __WT_INLINE To name##_rz(From x) { return (To)x; }       \
  __WT_YIELDS __WT_INLINE To name##_ru(From x) { return (To)ceil(x); } \
  __WT_YIELDS __WT_INLINE To name##_rd(From x) { return (To)floor(x); }
#define __WT_TO_INTEGERS(from, From)                                                           \
  __WT_TO_INTEGER(from##2int, int, From) __WT_TO_INTEGER(from##2uint, unsigned, From)          \
  __WT_TO_INTEGER(from##2ll, long long, From) __WT_TO_INTEGER(from##2ull, unsigned long long, From)
__WT_TO_INTEGERS(__float, float)
__WT_TO_INTEGERS(__double, double)

// The nearest To, moved one step if it is on the wrong side of x. `direction` is 1 for up, -1 for down and 0 for zero.
template <class To, class From> __WT_INLINE To __wt_directed(From x, int direction) {
  __WT_AS_WRITTEN
  // x is high + low exactly, and the nearest To is so close to high that their difference is exact too.
  double high = x, low = 0;
  if (__is_integral(From) && __builtin_fabs(high) >= 0x1p53) low = (uint64_t)x % 2048, high = x - (From)low;
  To nearest = (To)x;
  double excess = ((double)nearest - high) - low;
  int outwards = __builtin_signbit((double)nearest) ? -1 : 1;
  direction = direction ? direction : -outwards;
  using Bits = __type_pack_element<sizeof(To) / 4, short, int, long long>;
  int step = excess * direction < 0 ? direction * outwards : 0;
  return __builtin_bit_cast(To, Bits(__builtin_bit_cast(Bits, nearest) + step));
}

#define __WT_TO_FLOAT(name, To, From)                                              \
  __WT_YIELDS __WT_ANYWHERE To name##_rn(From x) { return (To)x; }                 \
  __WT_YIELDS __WT_INLINE To name##_rz(From x) { return __wt_directed<To>(x, 0); } \
  __WT_YIELDS __WT_INLINE To name##_ru(From x) { return __wt_directed<To>(x, 1); } \
  __WT_YIELDS __WT_INLINE To name##_rd(From x) { return __wt_directed<To>(x, -1); }
#define __WT_FROM_LONG(to, To) __WT_TO_FLOAT(__ll2##to, To, long long) __WT_TO_FLOAT(__ull2##to, To, unsigned long long)
#define __WT_FROM_INTEGERS(to, To) \
  __WT_TO_FLOAT(__int2##to, To, int) __WT_TO_FLOAT(__uint2##to, To, unsigned) __WT_FROM_LONG(to, To)
__WT_FROM_INTEGERS(float, float)
__WT_FROM_LONG(double, double)
__WT_TO_FLOAT(__double2float, float, double)
__WT_INLINE double __int2double_rn(int x) { return x; }
__WT_INLINE double __uint2double_rn(unsigned x) { return x; }
