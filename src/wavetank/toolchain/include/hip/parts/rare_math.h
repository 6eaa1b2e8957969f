// The rest of HIP's maths library, which few kernels call. Float is computed in double and rounded.
#pragma once
#include <hip/parts/math.h>
#include <wavetank/math/bessel.h>
#include <wavetank/math/normal.h>

// x minus the nearest multiple of y, and the low three bits of that multiple. Every step is exact.
__WT_FUNCTION double remquo(double x, double y, int *quotient) {
  __WT_AS_WRITTEN
  double divisor = fabs(y), rest = fabs(fmod(x, 8 * divisor));
  int count = 0;
  for (int bit = 4; bit; bit /= 2)
    if (rest >= bit * divisor) rest -= bit * divisor, count += bit;
  if (2 * rest > divisor || (2 * rest == divisor && count % 2)) rest -= divisor, count++;
  *quotient = signbit(x) == signbit(y) ? count % 8 : -(count % 8);
  return signbit(x) ? -rest : rest;
}
__WT_FUNCTION double __wt_remainder(double x, double y) {
  int quotient;
  return remquo(x, y, &quotient);
}
__WT_INLINE double __wt_rcbrt(double x) { return 1 / cbrt(x); }
__WT_INLINE double __wt_rhypot(double x, double y) { return 1 / hypot(x, y); }
__WT_INLINE double __wt_logb(double x) {
  return x == 0 ? -1 / fabs(x) : isfinite(x) ? __builtin_amdgcn_frexp_exp(x) - 1 : fabs(x);
}

#define __WT_DEFINE(name)                                       \
  __WT_INLINE double name(double x) { return __wt_##name(x); }  \
  __WT_INLINE float name##f(float x) { return __wt_##name(x); } \
  __WT_OVERLOAD_UNARY(name)
__WT_DEFINE(tgamma) __WT_DEFINE(lgamma) __WT_DEFINE(sinpi) __WT_DEFINE(cospi) __WT_DEFINE(rcbrt) __WT_DEFINE(logb)
__WT_DEFINE(erfcx) __WT_DEFINE(erfinv) __WT_DEFINE(erfcinv) __WT_DEFINE(normcdf) __WT_DEFINE(normcdfinv)
#undef __WT_DEFINE

// As in ROCm, these have no overloads.
#define __WT_DEFINE(name)                                      \
  __WT_INLINE double name(double x) { return __wt_##name(x); } \
  __WT_INLINE float name##f(float x) { return __wt_##name(x); }
__WT_DEFINE(j0) __WT_DEFINE(j1) __WT_DEFINE(y0) __WT_DEFINE(y1) __WT_DEFINE(cyl_bessel_i0) __WT_DEFINE(cyl_bessel_i1)
#undef __WT_DEFINE

template <class T> __WT_INLINE double __wt_norm(int count, const T *parts) {
  double length = 0;
  for (int each = 0; each < count; each++) length = hypot(length, (double)parts[each]);
  return length;
}

#define __WT_DEFINE(T, f, Bits)                                                                             \
  __WT_INLINE T jn##f(int order, T x) { return __wt_jn(order, x); }                                         \
  __WT_INLINE T yn##f(int order, T x) { return __wt_yn(order, x); }                                         \
  __WT_INLINE T powi##f(T x, int exponent) { return pow((double)x, (double)exponent); }                     \
  __WT_INLINE T remainder##f(T x, T y) { return __wt_remainder(x, y); }                                     \
  __WT_INLINE T rhypot##f(T x, T y) { return __wt_rhypot(x, y); }                                           \
  __WT_INLINE T norm##f(int count, const T *parts) { return __wt_norm(count, parts); }                      \
  __WT_INLINE T rnorm##f(int count, const T *parts) { return 1 / __wt_norm(count, parts); }                 \
  __WT_INLINE T norm3d##f(T x, T y, T z) { return hypot(__wt_hypot(x, y), (double)z); }                     \
  __WT_INLINE T rnorm3d##f(T x, T y, T z) { return __wt_rhypot(__wt_hypot(x, y), z); }                      \
  __WT_INLINE T norm4d##f(T x, T y, T z, T w) { return hypot(__wt_hypot(x, y), __wt_hypot(z, w)); }         \
  __WT_INLINE T rnorm4d##f(T x, T y, T z, T w) { return __wt_rhypot(__wt_hypot(x, y), __wt_hypot(z, w)); }  \
  __WT_INLINE void sincospi##f(T x, T *sine, T *cosine) { *sine = sinpi(x), *cosine = cospi(x); }           \
  __WT_INLINE T scalbln##f(T x, long exponent) { return ldexp(x, (int)min(max(exponent, -4096), 4096)); }   \
  __WT_INLINE T nan##f(const char *) { return __builtin_nan##f(""); }                                       \
  __WT_INLINE int ilogb##f(T x) { return x == 0 ? INT_MIN : isfinite(x) ? (int)logb(x) : INT_MAX; }         \
  __WT_INLINE int __isnan##f(T x) { return isnan(x); }                                                      \
  __WT_INLINE int __isinf##f(T x) { return isinf(x); }                                                      \
  __WT_INLINE int __finite##f(T x) { return isfinite(x); }                                                  \
  __WT_INLINE int __signbit##f(T x) { return signbit(x); }                                                  \
  __WT_INLINE T nextafter##f(T x, T y) {                                                                    \
    if (!(x < y || x > y)) return x == y ? y : x + y;                                                       \
    if (x == 0) return copysign(__builtin_bit_cast(T, Bits(1)), y);                                         \
    return __builtin_bit_cast(T, __builtin_bit_cast(Bits, x) + ((x < y) == (x > 0) ? 1 : -1));              \
  }                                                                                                         \
  __WT_INLINE int fpclassify(T x) { return __builtin_fpclassify(0, 1, 4, 3, 2, x); } /* FP_NAN and so on */ \
  __WT_COMPARISONS(T)
#define __WT_COMPARISON(T, name) __WT_INLINE bool name(T x, T y) { return __builtin_##name(x, y); }
#define __WT_COMPARISONS(T)                                                                              \
  __WT_COMPARISON(T, isless) __WT_COMPARISON(T, islessequal) __WT_COMPARISON(T, islessgreater)           \
  __WT_COMPARISON(T, isgreater) __WT_COMPARISON(T, isgreaterequal) __WT_COMPARISON(T, isunordered)
__WT_DEFINE(double, , int64_t)
__WT_DEFINE(float, f, int)
#undef __WT_DEFINE

__WT_OVERLOAD_BINARY(remainder)
__WT_OVERLOAD_BINARY(nextafter)
__WT_INLINE float remquof(float x, float y, int *quotient) { return remquo((double)x, (double)y, quotient); }
__WT_INLINE float remquo(float x, float y, int *quotient) { return remquof(x, y, quotient); }
__WT_INLINE int ilogb(float x) { return ilogbf(x); }

namespace std {
using ::fpclassify, ::isgreater, ::isgreaterequal, ::isless, ::islessequal, ::islessgreater, ::isunordered;
using ::ilogb, ::lgamma, ::logb, ::nextafter, ::remainder, ::remquo, ::scalbln, ::tgamma;
} // namespace std
