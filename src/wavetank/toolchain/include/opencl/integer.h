// Integer functions, and selection for all types.
#pragma once
#include <opencl/conversions.h>

#define __WT_MIN_MAX(N, T)                                                           \
  __WT_OVERLOAD T##N min(T##N x, T##N y) { return __builtin_elementwise_min(x, y); } \
  __WT_OVERLOAD T##N max(T##N x, T##N y) { return __builtin_elementwise_max(x, y); } \
  __WT_OVERLOAD T##N clamp(T##N x, T##N least, T##N most) { return min(max(x, least), most); }
#define __WT_DEFINE(T) __WT_SHAPES(__WT_MIN_MAX, T)
__WT_TYPES(__WT_DEFINE)
#undef __WT_DEFINE

// U is T's unsigned form, and Wide holds a product of two Ts.
#define __WT_INTEGER_SCALAR(T, U, Wide)                                             \
  __WT_OVERLOAD T clz(T x) { return __builtin_clzg((U)x, (int)(8 * sizeof x)); }    \
  __WT_OVERLOAD T ctz(T x) { return __builtin_ctzg((U)x, (int)(8 * sizeof x)); }    \
  __WT_OVERLOAD T popcount(T x) { return __builtin_popcountg((U)x); }               \
  __WT_OVERLOAD T mul_hi(T x, T y) { return (Wide)x * y >> 8 * sizeof x; }          \
  __WT_OVERLOAD T add_sat(T x, T y) { return __builtin_elementwise_add_sat(x, y); } \
  __WT_OVERLOAD T sub_sat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); } \
  __WT_OVERLOAD T rotate(T x, T count) { return __builtin_elementwise_fshl(x, x, count); }
#define __WT_INTEGER_VECTOR(N, T)                                                             \
  __WT_MAP1(N, T, clz) __WT_MAP1(N, T, ctz) __WT_MAP1(N, T, popcount) __WT_MAP2(N, T, mul_hi) \
  __WT_MAP2(N, T, add_sat) __WT_MAP2(N, T, sub_sat) __WT_MAP2(N, T, rotate)
#define __WT_INTEGER_SHAPE(N, T, U)                                                                             \
  __WT_OVERLOAD U##N abs_diff(T##N x, T##N y) { return convert_##U##N(max(x, y)) - convert_##U##N(min(x, y)); } \
  __WT_OVERLOAD U##N abs(T##N x) { return abs_diff(x, (T##N)0); }                                               \
  __WT_OVERLOAD T##N hadd(T##N x, T##N y) { return (x & y) + ((x ^ y) >> (T)1); }                               \
  __WT_OVERLOAD T##N rhadd(T##N x, T##N y) { return (x | y) - ((x ^ y) >> (T)1); }                              \
  __WT_OVERLOAD T##N mad_hi(T##N x, T##N y, T##N z) { return mul_hi(x, y) + z; }                                \
  __WT_OVERLOAD T##N bitselect(T##N x, T##N y, T##N mask) { return (x & ~mask) | (y & mask); }
#define __WT_DEFINE(T, U, Wide) \
  __WT_INTEGER_SCALAR(T, U, Wide) __WT_WIDTHS(__WT_INTEGER_VECTOR, T) __WT_SHAPES(__WT_INTEGER_SHAPE, T, U)
__WT_DEFINE(char, uchar, int) __WT_DEFINE(uchar, uchar, uint)
__WT_DEFINE(short, ushort, int) __WT_DEFINE(ushort, ushort, uint)
__WT_DEFINE(int, uint, long) __WT_DEFINE(uint, uint, ulong)
__WT_DEFINE(long, ulong, __int128) __WT_DEFINE(ulong, ulong, unsigned __int128)
#undef __WT_DEFINE

// Only operands that fit in 24 bits have a defined result.
#define __WT_MULTIPLY24(N, T)                                \
  __WT_OVERLOAD T##N mul24(T##N x, T##N y) { return x * y; } \
  __WT_OVERLOAD T##N mad24(T##N x, T##N y, T##N z) { return x * y + z; }
__WT_SHAPES(__WT_MULTIPLY24, int)
__WT_SHAPES(__WT_MULTIPLY24, uint)

// OpenCL's ?: tests a scalar for zero and each component of a vector for its top bit, just as select does.
#define __WT_SELECT(N, T, Signed)                                                      \
  __WT_OVERLOAD T##N select(T##N x, T##N y, Signed##N which) { return which ? y : x; } \
  __WT_OVERLOAD T##N select(T##N x, T##N y, u##Signed##N which) { return select(x, y, as_##Signed##N(which)); }
#define __WT_ANY_ALL(N, T)                                             \
  __WT_OVERLOAD int any(T##N x) { return __builtin_reduce_or(x) < 0; } \
  __WT_OVERLOAD int all(T##N x) { return __builtin_reduce_and(x) < 0; }
#define __WT_DEFINE(T)                                             \
  __WT_SHAPES(__WT_SELECT, T, T) __WT_SHAPES(__WT_SELECT, u##T, T) \
  __WT_OVERLOAD int any(T x) { return x < 0; }                     \
  __WT_OVERLOAD int all(T x) { return x < 0; }                     \
  __WT_WIDTHS(__WT_ANY_ALL, T)
__WT_DEFINE(char) __WT_DEFINE(short) __WT_DEFINE(int) __WT_DEFINE(long)
#undef __WT_DEFINE
__WT_SHAPES(__WT_SELECT, half, short) __WT_SHAPES(__WT_SELECT, float, int) __WT_SHAPES(__WT_SELECT, double, long)
