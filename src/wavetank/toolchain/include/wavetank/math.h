// The maths library: __wt_NAME for double and __wt_NAMEf for float, and lists from which each language names them.
#pragma once
#include <wavetank/math/exponential.h>
#include <wavetank/math/special.h>
#include <wavetank/math/trigonometric.h>

// The compiler expands these itself, in both precisions.
#define __WT_BUILTIN_UNARY(X) X(sqrt) X(fabs) X(floor) X(ceil) X(trunc) X(rint) X(nearbyint) X(round)
#define __WT_BUILTIN_BINARY(X) X(fmin) X(fmax) X(copysign)
// It expands these for float only.
#define __WT_FLOAT_BUILTIN_UNARY(X) X(exp) X(exp2) X(exp10) X(log) X(log2) X(log10)
// For these, float is computed in double and rounded.
#define __WT_WIDENED_UNARY(X)                                                                             \
  X(expm1) X(log1p) X(cbrt) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) \
  X(acosh) X(atanh) X(erf) X(erfc)
#define __WT_WIDENED_BINARY(X) X(pow) X(atan2) X(fmod) X(hypot)

#define __WT_UNARY(X) __WT_BUILTIN_UNARY(X) __WT_FLOAT_BUILTIN_UNARY(X) __WT_WIDENED_UNARY(X) X(rsqrt)
#define __WT_BINARY(X) __WT_BUILTIN_BINARY(X) __WT_WIDENED_BINARY(X) X(fdim)

#define __WT_DEFINE(name) \
  __WT_INLINE double __wt_##name(double x) { return __builtin_##name(x); }
__WT_BUILTIN_UNARY(__WT_DEFINE)
#undef __WT_DEFINE

#define __WT_DEFINE(name) \
  __WT_INLINE float __wt_##name##f(float x) { return __builtin_##name##f(x); }
__WT_BUILTIN_UNARY(__WT_DEFINE)
__WT_FLOAT_BUILTIN_UNARY(__WT_DEFINE)
#undef __WT_DEFINE

#define __WT_DEFINE(name)                                                               \
  __WT_INLINE double __wt_##name(double x, double y) { return __builtin_##name(x, y); } \
  __WT_INLINE float __wt_##name##f(float x, float y) { return __builtin_##name##f(x, y); }
__WT_BUILTIN_BINARY(__WT_DEFINE)
#undef __WT_DEFINE

#define __WT_DEFINE(name) \
  __WT_INLINE float __wt_##name##f(float x) { return (float)__wt_##name(x); }
__WT_WIDENED_UNARY(__WT_DEFINE)
#undef __WT_DEFINE

#define __WT_DEFINE(name) \
  __WT_INLINE float __wt_##name##f(float x, float y) { return (float)__wt_##name(x, y); }
__WT_WIDENED_BINARY(__WT_DEFINE)
#undef __WT_DEFINE

__WT_INLINE double __wt_rsqrt(double x) { return 1 / __builtin_sqrt(x); }
__WT_INLINE float __wt_rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }
__WT_INLINE double __wt_fdim(double x, double y) { return x <= y ? 0 : x - y; }
__WT_INLINE float __wt_fdimf(float x, float y) { return x <= y ? 0 : x - y; }

// One hardware instruction each, after scaling. They flush denormals, and sine and cosine take turns.
__WT_INLINE float __wt_fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
__WT_INLINE float __wt_fast_exp(float x) { return __wt_fast_exp2(x * 1.44269504f); }
__WT_INLINE float __wt_fast_exp10(float x) { return __wt_fast_exp2(x * 3.32192809f); }
__WT_INLINE float __wt_fast_log2(float x) { return __builtin_amdgcn_logf(x); }
__WT_INLINE float __wt_fast_log(float x) { return __wt_fast_log2(x) * 0.693147181f; }
__WT_INLINE float __wt_fast_log10(float x) { return __wt_fast_log2(x) * 0.301029996f; }
__WT_INLINE float __wt_fast_sin(float x) { return __builtin_amdgcn_sinf(x * 0.159154943f); }
__WT_INLINE float __wt_fast_cos(float x) { return __builtin_amdgcn_cosf(x * 0.159154943f); }
__WT_INLINE float __wt_fast_tan(float x) { return __wt_fast_sin(x) * __builtin_amdgcn_rcpf(__wt_fast_cos(x)); }
#define __WT_FAST_UNARY(X) X(exp) X(exp2) X(exp10) X(log) X(log2) X(log10) X(sin) X(cos) X(tan)

#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF __builtin_inff()
#define HUGE_VAL __builtin_inf()
