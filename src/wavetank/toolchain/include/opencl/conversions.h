// convert_TYPE, and vector loads and stores.
#pragma once
#include <opencl/reinterpret.h>
#include <opencl/types.h>

#define __WT_CONVERT(N, To, From) \
  __WT_OVERLOAD To##N convert_##To##N(From##N x) { return __builtin_convertvector(x, To##N); }
#define __WT_CONVERT_FROM(To, From)                       \
  __WT_OVERLOAD To convert_##To(From x) { return (To)x; } \
  __WT_WIDTHS(__WT_CONVERT, To, From)
#define __WT_FROM_EACH(X, To)                                                                                     \
  X(To, char) X(To, uchar) X(To, short) X(To, ushort) X(To, int) X(To, uint) X(To, long) X(To, ulong) X(To, half) \
  X(To, float) X(To, double)
#define __WT_DEFINE(To) __WT_FROM_EACH(__WT_CONVERT_FROM, To)
__WT_TYPES(__WT_DEFINE)
#undef __WT_DEFINE

// Saturation. A limit that the source type cannot hold exactly rounds away from zero, hence >= rather than >.
#define __WT_LIMITS(T, least, most)                                                                                \
  __WT_OVERLOAD T __wt_saturate_##T(long x) { return x < least ? least : x > 0 && (ulong)x > most ? most : x; }    \
  __WT_OVERLOAD T __wt_saturate_##T(ulong x) { return x > most ? most : x; }                                       \
  __WT_OVERLOAD T __wt_saturate_##T(float x) { return x != x ? 0 : x <= least ? least : x >= most ? most : (T)x; } \
  __WT_OVERLOAD T __wt_saturate_##T(double x) { return x != x ? 0 : x <= least ? least : x >= most ? most : (T)x; }
__WT_LIMITS(char, SCHAR_MIN, SCHAR_MAX) __WT_LIMITS(uchar, 0, UCHAR_MAX)
__WT_LIMITS(short, SHRT_MIN, SHRT_MAX) __WT_LIMITS(ushort, 0, USHRT_MAX)
__WT_LIMITS(int, INT_MIN, INT_MAX) __WT_LIMITS(uint, 0, UINT_MAX)
__WT_LIMITS(long, LONG_MIN, LONG_MAX) __WT_LIMITS(ulong, 0, ULONG_MAX)

// Adding a long widens an integer to one of the two integer forms above, and leaves a float as it is.
#define __WT_SATURATE(N, To, From) \
  __WT_OVERLOAD To##N convert_##To##N##_sat(From##N x) __WT_EACH(N, To, __wt_saturate_##To(x[i] + 0L))
#define __WT_SATURATE_FROM(To, From)                                                 \
  __WT_OVERLOAD To convert_##To##_sat(From x) { return __wt_saturate_##To(x + 0L); } \
  __WT_WIDTHS(__WT_SATURATE, To, From)

// Rounding modes, from floats to integers.
#define __WT_ROUND(N, To, From, mode, rounding)                        \
  __WT_OVERLOAD To##N convert_##To##N##_##mode(From##N x) {            \
    return convert_##To##N(__builtin_elementwise_##rounding(x));       \
  }                                                                    \
  __WT_OVERLOAD To##N convert_##To##N##_sat_##mode(From##N x) {        \
    return convert_##To##N##_sat(__builtin_elementwise_##rounding(x)); \
  }
#define __WT_ROUND_FROM(To, From)                                                            \
  __WT_SHAPES(__WT_ROUND, To, From, rte, rint) __WT_SHAPES(__WT_ROUND, To, From, rtz, trunc) \
  __WT_SHAPES(__WT_ROUND, To, From, rtp, ceil) __WT_SHAPES(__WT_ROUND, To, From, rtn, floor)

#define __WT_DEFINE(To)                                                                \
  __WT_OVERLOAD To __wt_saturate_##To(half x) { return __wt_saturate_##To((float)x); } \
  __WT_FROM_EACH(__WT_SATURATE_FROM, To) __WT_ROUND_FROM(To, float) __WT_ROUND_FROM(To, double)
__WT_INTEGERS(__WT_DEFINE)
#undef __WT_DEFINE

// Statement expressions take the element type and the address space from the pointer.
#define __WT_VECTOR_OF(N, p) __typeof_unqual__(*(p)) __attribute__((ext_vector_type(N)))
#define __WT_LOAD(N, offset, p)                                                         \
  ({                                                                                    \
    __auto_type __wt_from = (p) + (size_t)(offset) * N;                                 \
    __WT_VECTOR_OF(N, __wt_from) __wt_loaded;                                           \
    for (int __wt_i = 0; __wt_i < N; __wt_i++) __wt_loaded[__wt_i] = __wt_from[__wt_i]; \
    __wt_loaded;                                                                        \
  })
#define __WT_STORE(N, value, offset, p)                                               \
  ({                                                                                  \
    __auto_type __wt_to = (p) + (size_t)(offset) * N;                                 \
    __WT_VECTOR_OF(N, __wt_to) __wt_stored = (value);                                 \
    for (int __wt_i = 0; __wt_i < N; __wt_i++) __wt_to[__wt_i] = __wt_stored[__wt_i]; \
  })

#define vload2(offset, p) __WT_LOAD(2, offset, p)
#define vload3(offset, p) __WT_LOAD(3, offset, p)
#define vload4(offset, p) __WT_LOAD(4, offset, p)
#define vload8(offset, p) __WT_LOAD(8, offset, p)
#define vload16(offset, p) __WT_LOAD(16, offset, p)
#define vstore2(value, offset, p) __WT_STORE(2, value, offset, p)
#define vstore3(value, offset, p) __WT_STORE(3, value, offset, p)
#define vstore4(value, offset, p) __WT_STORE(4, value, offset, p)
#define vstore8(value, offset, p) __WT_STORE(8, value, offset, p)
#define vstore16(value, offset, p) __WT_STORE(16, value, offset, p)
#define vload_half(offset, p) ((float)(p)[offset])
#define vload_half2(offset, p) convert_float2(vload2(offset, p))
#define vload_half3(offset, p) convert_float3(vload3(offset, p))
#define vload_half4(offset, p) convert_float4(vload4(offset, p))
#define vload_half8(offset, p) convert_float8(vload8(offset, p))
#define vload_half16(offset, p) convert_float16(vload16(offset, p))
#define vstore_half(value, offset, p) ((void)((p)[offset] = (half)(value)))
#define vstore_half2(value, offset, p) vstore2(convert_half2(value), offset, p)
#define vstore_half3(value, offset, p) vstore3(convert_half3(value), offset, p)
#define vstore_half4(value, offset, p) vstore4(convert_half4(value), offset, p)
#define vstore_half8(value, offset, p) vstore8(convert_half8(value), offset, p)
#define vstore_half16(value, offset, p) vstore16(convert_half16(value), offset, p)
