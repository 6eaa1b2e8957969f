// 8-bit floats: OCP's E4M3 and E5M2, and their FNUZ forms, which have one NaN, no infinity and no -0.
// A target with instructions for them has only that flavour, as in ROCm. Others, and the host, convert both in software.
#pragma once
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

// Programs choose a flavour by these. Both are 1 where there are no instructions.
#if defined(__HIP_DEVICE_COMPILE__) && defined(__gfx942__)
#define HIP_FP8_TYPE_FNUZ 1
#define HIP_FP8_TYPE_OCP 0
#elif defined(__HIP_DEVICE_COMPILE__) && \
    (defined(__gfx950__) || defined(__gfx1200__) || defined(__gfx1201__) || defined(__gfx1250__))
#define HIP_FP8_TYPE_FNUZ 0
#define HIP_FP8_TYPE_OCP 1
#else
#define HIP_FP8_TYPE_FNUZ 1
#define HIP_FP8_TYPE_OCP 1
#endif
#define HIP_FP8_CVT_FAST_PATH (HIP_FP8_TYPE_FNUZ != HIP_FP8_TYPE_OCP)

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
typedef unsigned char __hip_fp8_storage_t;
typedef unsigned short __hip_fp8x2_storage_t;
typedef unsigned __hip_fp8x4_storage_t;

// A double is cut to a float whose last bit says whether anything was lost, so that it is rounded only once.
__WT_ANYWHERE float __wt_fp8_source(double x) {
  float near = x;
  unsigned bits = __builtin_bit_cast(unsigned, near) - (__builtin_fabsf(near) > __builtin_fabs(x));
  return __builtin_bit_cast(float, bits | (near != x));
}
template <class T> __WT_ANYWHERE float __wt_fp8_source(T x) { return static_cast<float>(x); }

struct __wt_fp8_format {
  bool is_e5m2, is_fnuz;
  int mantissa_bits, bias;
  unsigned largest; // as a code

  __WT_ANYWHERE constexpr __wt_fp8_format(__hip_fp8_interpretation_t kind)
      : is_e5m2(kind & 1), is_fnuz(kind & 2), mantissa_bits(3 - is_e5m2), bias((is_e5m2 ? 15 : 7) + is_fnuz),
        largest(is_fnuz ? 0x7f : is_e5m2 ? 0x7b : 0x7e) {}

  __WT_ANYWHERE float decode(unsigned code) const {
#if HIP_FP8_CVT_FAST_PATH
    if (check_flavour())
      return is_e5m2 ? __builtin_amdgcn_cvt_f32_bf8(code, 0) : __builtin_amdgcn_cvt_f32_fp8(code, 0);
#endif
    unsigned size = code & 0x7f, bits = widened(size);
    if (size >> mantissa_bits == 0) bits = __builtin_bit_cast(unsigned, size * smallest());
    if (size > largest || (is_fnuz && code == 0x80)) bits = size == 0x7c ? 0x7f800000 : 0x7fc00000;
    return __builtin_bit_cast(float, bits | (code & 0x80) << 24);
  }

  // ROCm 7.2 loses the saturation of a pair that one instruction converts, unless it is a pair of doubles.
  template <class Pair> __WT_ANYWHERE unsigned encode_pair(Pair pair, __hip_saturation_t saturation) const {
    return encode(pair.x, pair.y, HIP_FP8_CVT_FAST_PATH && sizeof pair.x < 8 ? __HIP_NOSAT : saturation);
  }

  template <class T, class U> __WT_ANYWHERE unsigned encode(T first, U second, __hip_saturation_t saturation) const {
    float low = __wt_fp8_source(first), high = __wt_fp8_source(second);
    if (saturation == __HIP_SATFINITE) low = clamped(low), high = clamped(high);
#if HIP_FP8_CVT_FAST_PATH
    if (check_flavour() || sizeof(T) < 8) // with NDEBUG, ROCm gives the target's flavour whichever is named
      return ushort(is_e5m2 ? __builtin_amdgcn_cvt_pk_bf8_f32(low, high, 0, false)
                            : __builtin_amdgcn_cvt_pk_fp8_f32(low, high, 0, false));
#endif
    return rounded(low) | rounded(high) << 8;
  }

 private:
#if HIP_FP8_CVT_FAST_PATH
  // Whether it is the target's. If not, this traps unless NDEBUG is defined.
  __WT_ANYWHERE bool check_flavour() const {
#ifndef NDEBUG
    if (is_fnuz != HIP_FP8_TYPE_FNUZ) __wt_trap();
#endif
    return is_fnuz == HIP_FP8_TYPE_FNUZ;
  }
#endif

  // The bits of the float that a normal code stands for.
  __WT_ANYWHERE unsigned widened(unsigned size) const { return (size << (23 - mantissa_bits)) + ((127 - bias) << 23); }
  __WT_ANYWHERE float smallest() const { return __builtin_bit_cast(float, (128 - bias - mantissa_bits) << 23); }

  // As in ROCm, an infinity is not saturated.
  __WT_ANYWHERE float clamped(float x) const {
    unsigned bits = __builtin_bit_cast(unsigned, x), size = bits & 0x7fffffff;
    return size > widened(largest) && size < 0x7f800000 ? __builtin_bit_cast(float, bits - size + widened(largest)) : x;
  }

  __WT_ANYWHERE unsigned rounded(float x) const {
    unsigned bits = __builtin_bit_cast(unsigned, x), size = bits & 0x7fffffff, dropped = 23 - mantissa_bits;
    unsigned code = (size - widened(0) + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    if (size < widened(1 << mantissa_bits)) code = __builtin_rintf(__builtin_fabsf(x) / smallest());
    if (is_fnuz && (code == 0 || code > largest)) return code ? 0x80 : 0;
    return (size > 0x7f800000 ? 0x7f : code > largest ? largest + 1 : code) | (bits >> 24 & 0x80);
  }
};

#define __WT_DEFINE(name, name2, T, T2, Pair)                                                                       \
  __WT_ANYWHERE __hip_fp8_storage_t __hip_cvt_##name##_to_fp8(T x, __hip_saturation_t saturation,                   \
                                                              __hip_fp8_interpretation_t kind) {                    \
    return __wt_fp8_format(kind).encode(x, 0, saturation);                                                          \
  }                                                                                                                 \
  __WT_ANYWHERE __hip_fp8x2_storage_t __hip_cvt_##name2##_to_fp8x2(T2 v, __hip_saturation_t saturation,             \
                                                                   __hip_fp8_interpretation_t kind) {               \
    return __wt_fp8_format(kind).encode_pair<Pair>(v, saturation);                                                  \
  }
__WT_DEFINE(float, float2, float, float2, float2)
__WT_DEFINE(double, double2, double, double2, double2)
__WT_DEFINE(halfraw, halfraw2, __half_raw, __half2_raw, __half2)
__WT_DEFINE(bfloat16raw, bfloat16raw2, __hip_bfloat16_raw, __hip_bfloat162_raw, __hip_bfloat162)
#undef __WT_DEFINE

__WT_ANYWHERE __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t code, __hip_fp8_interpretation_t kind) {
  return __half(__wt_fp8_format(kind).decode(code));
}
__WT_ANYWHERE __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t codes, __hip_fp8_interpretation_t kind) {
  return __half2(__hip_cvt_fp8_to_halfraw(codes, kind), __hip_cvt_fp8_to_halfraw(codes >> 8, kind));
}

// A conversion to an integer type saturates, and makes a NaN 0.
template <class T> __WT_ANYWHERE T __wt_fp8_integer(float x) {
  constexpr bool is_signed = T(-1) < 0;
  constexpr T most = ~0ull >> (64 - 8 * sizeof(T) + is_signed), least = is_signed ? -most - 1 : 0;
  return x != x ? 0 : x >= float(most) ? most : x <= float(least) ? least : T(x);
}
#define __WT_TO(T) \
  __WT_SIDES operator T() const { return __wt_fp8_integer<T>(float(*this)); }

// Constructors saturate.
#define __WT_COMMON(Name, Storage, kind)                                      \
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE; \
  static constexpr __hip_fp8_interpretation_t __default_interpret = kind;     \
  Storage __x;                                                                \
  Name() = default;
#define __WT_PACKED(kind, low, high) __wt_fp8_format(kind).encode(low, high, __HIP_SATFINITE)
#define __WT_PAIR(kind, pair) __wt_fp8_format(kind).encode_pair(pair, __HIP_SATFINITE)
#define __WT_PART(kind, n) __wt_fp8_format(kind).decode(__x >> 8 * n & 0xff)

#define __WT_DEFINE(name, kind)                                                                                        \
  struct __hip_fp8_##name {                                                                                            \
    __WT_COMMON(__hip_fp8_##name, __hip_fp8_storage_t, kind)                                                           \
    template <class T, class = decltype(T() * T())>                                                                    \
    __WT_ANYWHERE __hip_fp8_##name(T x) : __x(__WT_PACKED(kind, x, 0)) {}                                              \
    __WT_SIDES operator float() const { return __WT_PART(kind, 0); }                                                   \
    __WT_SIDES operator double() const { return float(*this); }                                                        \
    __WT_SIDES operator __half() const { return float(*this); }                                                        \
    __WT_SIDES operator __hip_bfloat16() const { return float(*this); }                                                \
    __WT_SIDES operator bool() const { return float(*this) != 0; }                                                     \
    __WT_TO(char) __WT_TO(signed char) __WT_TO(uchar) __WT_TO(short) __WT_TO(ushort) __WT_TO(int) __WT_TO(uint)        \
    __WT_TO(long) __WT_TO(ulong) __WT_TO(long long) __WT_TO(unsigned long long)                                        \
  };                                                                                                                   \
  struct __hip_fp8x2_##name {                                                                                          \
    __WT_COMMON(__hip_fp8x2_##name, __hip_fp8x2_storage_t, kind)                                                       \
    template <class T> __WT_SIDES __hip_fp8x2_##name(HIP_vector_type<T, 2> v) : __x(__WT_PAIR(kind, v)) {}             \
    __WT_SIDES operator float2() const { return {__WT_PART(kind, 0), __WT_PART(kind, 1)}; }                            \
    __WT_SIDES operator __half2() const { return {__WT_PART(kind, 0), __WT_PART(kind, 1)}; }                           \
  };                                                                                                                   \
  struct __hip_fp8x4_##name {                                                                                          \
    __WT_COMMON(__hip_fp8x4_##name, __hip_fp8x4_storage_t, kind)                                                       \
    template <class T> __WT_SIDES __hip_fp8x4_##name(HIP_vector_type<T, 4> v)                                          \
        : __x(__WT_PACKED(kind, v.x, v.y) | __WT_PACKED(kind, v.z, v.w) << 16) {}                                      \
    template <class T> __WT_SIDES __hip_fp8x4_##name(HIP_vector_type<T, 2> low, HIP_vector_type<T, 2> high)            \
        : __x(__WT_PAIR(kind, high) | __WT_PAIR(kind, low) << 16) {} /* in ROCm's order */                             \
    __WT_SIDES operator float4() const {                                                                               \
      return {__WT_PART(kind, 0), __WT_PART(kind, 1), __WT_PART(kind, 2), __WT_PART(kind, 3)};                         \
    }                                                                                                                  \
  };
// Only the host can convert a flavour that the target lacks. A scalar's constructor compiles and traps, as ROCm's may.
#if HIP_FP8_TYPE_OCP
#define __WT_SIDES __WT_ANYWHERE
#else
#define __WT_SIDES __host__
#endif
__WT_DEFINE(e4m3, __HIP_E4M3)
__WT_DEFINE(e5m2, __HIP_E5M2)
#undef __WT_SIDES
#if HIP_FP8_TYPE_FNUZ
#define __WT_SIDES __WT_ANYWHERE
#else
#define __WT_SIDES __host__
#endif
__WT_DEFINE(e4m3_fnuz, __HIP_E4M3_FNUZ)
__WT_DEFINE(e5m2_fnuz, __HIP_E5M2_FNUZ)
#undef __WT_SIDES
#undef __WT_DEFINE
#undef __WT_PART
#undef __WT_PAIR
#undef __WT_PACKED
#undef __WT_COMMON
#undef __WT_TO
