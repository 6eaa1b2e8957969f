// C++ overloads of the maths library, and HIP's own additions to it.
#pragma once
#include <hip/parts/language.h>
#include <wavetank/libc.h>

// The type in which C++ does maths on a mixture of numbers. It does not exist for anything else.
template <bool> struct __wt_if;
template <> struct __wt_if<true> {
  template <class T> using type = T;
};
template <class T> using __wt_number = typename __wt_if<__is_arithmetic(T) || __is_enum(T)>::template type<T>;
template <class A, class B> using __wt_common = decltype(__wt_number<A>() + __wt_number<B>());

// Maths on an integer is done in double, and on a narrow float in float.
template <class T> using __wt_real = __type_pack_element<(__is_integral(T) || sizeof(T) > 4), float, double>;

template <class A, class B> __WT_ANYWHERE constexpr __wt_common<A, B> min(A a, B b) {
  __wt_common<A, B> x = a, y = b;
  return y < x || x != x ? y : x;
}
template <class A, class B> __WT_ANYWHERE constexpr __wt_common<A, B> max(A a, B b) {
  __wt_common<A, B> x = a, y = b;
  return y > x || x != x ? y : x;
}
// After `using namespace std`, std::min would beat those, and it keeps a NaN. These still yield to a program's own.
#define __WT_DEFINE(name, T) \
  template <int = 0> __WT_INLINE constexpr T name(T a, T b) { return name<T, T>(a, b); }
__WT_DEFINE(min, float) __WT_DEFINE(min, double) __WT_DEFINE(max, float) __WT_DEFINE(max, double)
#undef __WT_DEFINE

#define __WT_OVERLOAD_UNARY(name)                        \
  __WT_INLINE float name(float x) { return name##f(x); } \
  template <class A, class = __wt_common<A, A>> __WT_INLINE auto name(A x) { return name((__wt_real<A>)x); }
__WT_UNARY(__WT_OVERLOAD_UNARY)

// As in ROCm, a float with an int stays a float.
#define __WT_OVERLOAD_BINARY(name)                                                           \
  __WT_INLINE float name(float x, float y) { return name##f(x, y); }                         \
  __WT_INLINE float name(float x, int y) { return name##f(x, y); }                           \
  template <class A, class B, class = __wt_common<A, B>> __WT_INLINE double name(A x, B y) { \
    return name((double)x, (double)y);                                                       \
  }
__WT_BINARY(__WT_OVERLOAD_BINARY)

__WT_INLINE float fma(float x, float y, float z) { return fmaf(x, y, z); }
template <class A, class B, class C, class = __wt_common<__wt_common<A, B>, C>> __WT_INLINE double fma(A x, B y, C z) {
  return fma((double)x, (double)y, (double)z);
}
__WT_INLINE void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
__WT_INLINE float scalbn(float x, int exponent) { return ldexpf(x, exponent); }
__WT_INLINE float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
__WT_INLINE float frexp(float x, int *exponent) { return frexpf(x, exponent); }
__WT_INLINE float modf(float x, float *whole) { return modff(x, whole); }
__WT_INLINE long abs(long x) { return labs(x); }
__WT_INLINE long long abs(long long x) { return llabs(x); }
__WT_INLINE float abs(float x) { return fabsf(x); }
__WT_INLINE double abs(double x) { return fabs(x); }

#define __WT_CLASSIFIERS(X) X(isnan) X(isinf) X(isfinite) X(isnormal) X(signbit)
#define __WT_DEFINE(name)                                        \
  __WT_INLINE bool name(float x) { return __builtin_##name(x); } \
  __WT_INLINE bool name(double x) { return __builtin_##name(x); }
__WT_CLASSIFIERS(__WT_DEFINE)
#undef __WT_DEFINE

namespace std {
#define __WT_DEFINE(name) using ::name;
__WT_UNARY(__WT_DEFINE) __WT_BINARY(__WT_DEFINE) __WT_CLASSIFIERS(__WT_DEFINE)
#undef __WT_DEFINE
using ::abs, ::fma, ::frexp, ::ldexp, ::modf, ::scalbn;
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::size_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t;
}  // namespace std

#define __WT_DEFINE(name) \
  __WT_INLINE float __##name##f(float x) { return __wt_fast_##name(x); }
__WT_FAST_UNARY(__WT_DEFINE)
#undef __WT_DEFINE
__WT_INLINE float __powf(float x, float y) { return powf(x, y); }
__WT_INLINE void __sincosf(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
__WT_INLINE float __fdividef(float x, float y) { return x / y; }
__WT_INLINE float fdividef(float x, float y) { return x / y; }
// As in ROCm, and unlike CUDA, a NaN stays one.
template <class T> __WT_ANYWHERE T __wt_saturated(T x) { return x < T(0) ? T(0) : x > T(1) ? T(1) : x; }
__WT_INLINE float __saturatef(float x) { return __wt_saturated(x); }
__WT_INLINE float __frsqrt_rn(float x) { return rsqrt((double)x); }
__WT_INLINE float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
__WT_INLINE double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

// Operations that round to nearest and are never fused with a neighbour.
#define __WT_DEFINE(T, letter)                                                 \
  __WT_INLINE T __##letter##add_rn(T x, T y) { __WT_AS_WRITTEN return x + y; } \
  __WT_INLINE T __##letter##sub_rn(T x, T y) { __WT_AS_WRITTEN return x - y; } \
  __WT_INLINE T __##letter##mul_rn(T x, T y) { __WT_AS_WRITTEN return x * y; } \
  __WT_INLINE T __##letter##div_rn(T x, T y) { return x / y; }                 \
  __WT_INLINE T __##letter##rcp_rn(T x) { return 1 / x; }                      \
  __WT_INLINE T __##letter##sqrt_rn(T x) { return sqrt(x); }
__WT_DEFINE(float, f)
__WT_DEFINE(double, d)
#undef __WT_DEFINE
