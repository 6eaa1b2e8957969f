// The intrinsics that half and bfloat16 share. T is the scalar type and T2 the pair; `name` is as in __float2half.
#pragma once
#include <hip/hip_runtime.h>

#define __WT_NARROW_OPERATOR(T, T2, name, op)          \
  __WT_INLINE T __h##name(T a, T b) { return a op b; } \
  __WT_INLINE T2 __h##name##2(T2 a, T2 b) { return {a.x op b.x, a.y op b.y}; }

#define __WT_NARROW_COMPARISON(T, T2, name, op)                                \
  __WT_INLINE bool __h##name(T a, T b) { return a op b; }                      \
  __WT_INLINE T2 __h##name##2(T2 a, T2 b) { return {a.x op b.x, a.y op b.y}; } \
  __WT_INLINE bool __hb##name##2(T2 a, T2 b) { return a.x op b.x && a.y op b.y; }

#define __WT_NARROW_MATH(T, T2, name)                         \
  __WT_INLINE T h##name(T a) { return (T)name##f((float)a); } \
  __WT_INLINE T2 h2##name(T2 a) { return {h##name(a.x), h##name(a.y)}; }

#define __WT_NARROW_FLOAT(T, T2, name)                                                                               \
  __WT_ANYWHERE T __float2##name(float x) { return (T)x; }                                                           \
  __WT_ANYWHERE T __float2##name##_rn(float x) { return (T)x; }                                                      \
  __WT_ANYWHERE T __double2##name(double x) { return (T)x; }                                                         \
  __WT_ANYWHERE T __int2##name##_rn(int x) { return (T)(double)x; }                                                  \
  __WT_ANYWHERE float __##name##2float(T x) { return (float)x; }                                                     \
  __WT_ANYWHERE T2 make_##name##2(T low, T high) { return {low, high}; }                                             \
  __WT_ANYWHERE T2 __halves2##name##2(T low, T high) { return {low, high}; }                                         \
  __WT_ANYWHERE T2 __##name##2##name##2(T x) { return {x, x}; }                                                      \
  __WT_ANYWHERE T2 __float2##name##2_rn(float x) { return {x, x}; }                                                  \
  __WT_ANYWHERE T2 __floats2##name##2_rn(float low, float high) { return {low, high}; }                              \
  __WT_ANYWHERE T2 __float22##name##2_rn(float2 v) { return {v.x, v.y}; }                                            \
  __WT_ANYWHERE float2 __##name##22float2(T2 v) { return {v.x, v.y}; }                                               \
  __WT_ANYWHERE T __low2##name(T2 v) { return v.x; }                                                                 \
  __WT_ANYWHERE T __high2##name(T2 v) { return v.y; }                                                                \
  __WT_ANYWHERE float __low2float(T2 v) { return v.x; }                                                              \
  __WT_ANYWHERE float __high2float(T2 v) { return v.y; }                                                             \
  __WT_ANYWHERE T2 __lowhigh2highlow(T2 v) { return {v.y, v.x}; }                                                    \
  __WT_TO_INTEGER(__##name##2int, int, float)                                                                        \
  __WT_BIT_CAST(__##name##_as_short, short, T)                                                                       \
  __WT_BIT_CAST(__##name##_as_ushort, unsigned short, T)                                                             \
  __WT_BIT_CAST(__short_as_##name, T, short)                                                                         \
  __WT_BIT_CAST(__ushort_as_##name, T, unsigned short)                                                               \
                                                                                                                     \
  __WT_NARROW_OPERATOR(T, T2, add, +) __WT_NARROW_OPERATOR(T, T2, sub, -)                                            \
  __WT_NARROW_OPERATOR(T, T2, mul, *) __WT_NARROW_OPERATOR(T, T2, div, /)                                            \
  __WT_NARROW_COMPARISON(T, T2, eq, ==) __WT_NARROW_COMPARISON(T, T2, lt, <)                                         \
  __WT_NARROW_COMPARISON(T, T2, le, <=) __WT_NARROW_COMPARISON(T, T2, gt, >)                                         \
  __WT_NARROW_COMPARISON(T, T2, ge, >=)                                                                              \
  __WT_INLINE bool __hne(T a, T b) { return a < b || a > b; }                                                        \
  __WT_INLINE bool __hisnan(T a) { return a != a; }                                                                  \
  __WT_INLINE bool __hisinf(T a) { return isinf((float)a); }                                                         \
  __WT_INLINE T __hneg(T a) { return -a; }                                                                           \
  __WT_INLINE T __habs(T a) { return __builtin_elementwise_abs(a); }                                                 \
  __WT_INLINE T __hmin(T a, T b) { return __builtin_elementwise_minnum(a, b); }                                      \
  __WT_INLINE T __hmax(T a, T b) { return __builtin_elementwise_maxnum(a, b); }                                      \
  __WT_INLINE T __hfma(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }                                 \
  __WT_INLINE T hrcp(T a) { return (T)1 / a; }                                                                       \
  __WT_INLINE T2 __hneg2(T2 a) { return -a; }                                                                        \
  __WT_INLINE T2 __habs2(T2 a) { return {__habs(a.x), __habs(a.y)}; }                                                \
  __WT_INLINE T2 __hmin2(T2 a, T2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }                                \
  __WT_INLINE T2 __hmax2(T2 a, T2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }                                \
  __WT_INLINE T2 __h2div(T2 a, T2 b) { return a / b; }                                                               \
  __WT_INLINE T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }                \
  __WT_INLINE T2 atomicAdd(T2 *address, T2 v) { return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y)}; } \
                                                                                                                     \
  __WT_NARROW_MATH(T, T2, sqrt) __WT_NARROW_MATH(T, T2, rsqrt) __WT_NARROW_MATH(T, T2, exp)                          \
  __WT_NARROW_MATH(T, T2, exp2) __WT_NARROW_MATH(T, T2, exp10) __WT_NARROW_MATH(T, T2, log)                          \
  __WT_NARROW_MATH(T, T2, log2) __WT_NARROW_MATH(T, T2, log10) __WT_NARROW_MATH(T, T2, sin)                          \
  __WT_NARROW_MATH(T, T2, cos) __WT_NARROW_MATH(T, T2, floor) __WT_NARROW_MATH(T, T2, ceil)                          \
  __WT_NARROW_MATH(T, T2, trunc) __WT_NARROW_MATH(T, T2, rint)
