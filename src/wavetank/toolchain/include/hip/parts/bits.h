// Integer intrinsics, and casts between numbers and their bits.
#pragma once
#include <hip/parts/device_runtime.h>

__WT_INLINE unsigned __popc(unsigned x) { return __builtin_popcount(x); }
__WT_INLINE unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__WT_INLINE int __clz(unsigned x) { return __builtin_clzg(x, 32); }
__WT_INLINE int __clzll(unsigned long long x) { return __builtin_clzg(x, 64); }
__WT_INLINE int __ffs(unsigned x) { return __builtin_ctzg(x, -1) + 1; }
__WT_INLINE int __ffsll(unsigned long long x) { return __builtin_ctzg(x, -1) + 1; }
__WT_INLINE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__WT_INLINE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
__WT_INLINE unsigned __lastbit_u32_u64(unsigned long long x) { return __builtin_ctzg(x, -1); }

#define __WT_DEFINE(T, bits)                                                                   \
  __WT_INLINE T __bitextract_u##bits(T x, unsigned offset, unsigned width) {                   \
    return x >> offset % bits & ((T(1) << width % bits) - 1);                                  \
  }                                                                                            \
  __WT_INLINE T __bitinsert_u##bits(T x, T field, unsigned offset, unsigned width) {           \
    return x ^ ((x ^ field << offset % bits) & ((T(1) << width % bits) - 1) << offset % bits); \
  }
__WT_DEFINE(unsigned, 32) __WT_DEFINE(uint64_t, 64)
#undef __WT_DEFINE

// The place of the set bit that has n set bits below it.
__WT_INLINE int __wt_nth_bit(unsigned long long mask, unsigned n) {
  int place = 0;
  for (int step = 32; step; step /= 2)
    if (__popcll(mask & ((1ull << (place + step)) - 1)) <= n) place += step;
  return place;
}
// The count-th set bit from `base`, upwards or, for a negative count, downwards. -1 if there is none.
__WT_INLINE int __fns64(unsigned long long mask, unsigned base, int count) {
  if (count == 0) return mask >> base & 1 ? base : -1;
  int n = count > 0 ? __popcll(mask & ((1ull << base) - 1)) + count - 1 : __popcll(mask << (63 - base)) + count;
  return n >= 0 && n < int(__popcll(mask)) ? __wt_nth_bit(mask, n) : -1;
}
__WT_INLINE int __fns32(uint64_t mask, unsigned base, int count) { return __fns64(uint(mask), base, count); }
__WT_INLINE int __fns(unsigned mask, unsigned base, int count) { return __fns64(mask, base, count); }

__WT_INLINE int __hadd(int a, int b) { return ((long long)a + b) >> 1; }
__WT_INLINE int __rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
__WT_INLINE unsigned __uhadd(unsigned a, unsigned b) { return ((long long)a + b) >> 1; }
__WT_INLINE unsigned __urhadd(unsigned a, unsigned b) { return ((long long)a + b + 1) >> 1; }
__WT_INLINE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
__WT_INLINE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
__WT_INLINE long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
__WT_INLINE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
__WT_INLINE int __mul24(int a, int b) { return (unsigned)(a << 8 >> 8) * (unsigned)(b << 8 >> 8); }
__WT_INLINE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
__WT_INLINE unsigned __sad(int a, int b, unsigned sum) { return sum + (a > b ? (unsigned)a - b : (unsigned)b - a); }
__WT_INLINE unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }

__WT_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}
__WT_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> (shift & 31);
}
__WT_INLINE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return shift > 31 ? low : __funnelshift_l(low, high, shift);
}
__WT_INLINE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return shift > 31 ? high : __funnelshift_r(low, high, shift);
}

// Each hex digit of `selector` picks one of the eight bytes.
__WT_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned per_byte = (selector & 7) | (selector & 0x70) << 4 | (selector & 0x700) << 8 | (selector & 0x7000) << 12;
  return __builtin_amdgcn_perm(high, low, per_byte);
}

#define __WT_BIT_CAST(name, To, From) \
  __WT_INLINE To name(From x) { return __builtin_bit_cast(To, x); }
__WT_BIT_CAST(__float_as_int, int, float)
__WT_BIT_CAST(__float_as_uint, unsigned, float)
__WT_BIT_CAST(__int_as_float, float, int)
__WT_BIT_CAST(__uint_as_float, float, unsigned)
__WT_BIT_CAST(__double_as_longlong, long long, double)
__WT_BIT_CAST(__longlong_as_double, double, long long)

__WT_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__WT_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
__WT_INLINE double __hiloint2double(int high, int low) {
  return __longlong_as_double((unsigned long long)high << 32 | (unsigned)low);
}
