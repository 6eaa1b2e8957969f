// Circular functions and their inverses in double precision.
#pragma once
#include <wavetank/base.h>

#define __WT_HALF_PI 0x1.921fb54442d18p+0
#define __WT_HALF_PI_LOW 0x1.1a62633145c07p-54
#define __WT_HALF_PI_LOWEST -0x1.f1976b7ed8fbcp-110

// An angle as a number of quarter turns, modulo 4, plus at most an eighth of a turn either way.
typedef struct {
  int quarters;
  double rest;
} __wt_angle;

// The binary expansion of 2 / pi, starting 64 places before the point.
__WT_TABLE __UINT64_TYPE__ __wt_two_over_pi[20] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

__WT_INLINE __UINT64_TYPE__ __wt_two_over_pi_at(int bit) {
  return __wt_two_over_pi[bit / 64] << bit % 64 | __wt_two_over_pi[bit / 64 + 1] >> 1 >> (63 - bit % 64);
}

// Multiplies by just the 192 bits of 2 / pi that matter: earlier ones add whole turns, later ones too little.
__WT_FUNCTION __wt_angle __wt_reduce_large(double x) {
  typedef __UINT64_TYPE__ word;
  typedef unsigned __int128 two_words;
  word mantissa = (word)(__builtin_amdgcn_frexp_mant(x) * 0x1p53);
  int first = __builtin_amdgcn_frexp_exp(x) - 53 - 2 + 64;
  two_words bottom = (two_words)mantissa * __wt_two_over_pi_at(first + 128);
  two_words quarters = (two_words)mantissa * __wt_two_over_pi_at(first + 64) + (bottom >> 64);
  quarters += (two_words)(mantissa * __wt_two_over_pi_at(first)) << 64;  // 2 whole bits, then 126 of fraction

  two_words fraction = quarters << 2;
  int round_up = (int)(fraction >> 127);
  if (round_up) fraction = -fraction;
  word top = (word)(fraction >> 64);
  double high = (double)(top >> 11) * 0x1p-53;
  double low = (double)(top & 0x7ff) * 0x1p-64 + (double)(word)fraction * 0x1p-128;
  double rest = __builtin_fma(high, __WT_HALF_PI, __builtin_fma(high, __WT_HALF_PI_LOW, low * __WT_HALF_PI));
  __wt_angle angle = {(int)(quarters >> 126) + round_up, round_up ? -rest : rest};
  return angle;
}

// For x that is not negative. Infinity leaves a NaN.
__WT_FUNCTION __wt_angle __wt_reduce(double x) {
  __WT_AS_WRITTEN
  if (x >= 0x1p30 && __builtin_isfinite(x)) return __wt_reduce_large(x);
  double k = __builtin_rint(x * (1 / __WT_HALF_PI));
  double rest = __builtin_fma(-k, __WT_HALF_PI_LOW, __builtin_fma(-k, __WT_HALF_PI, x));
  __wt_angle angle = {x < 0x1p30 ? (int)k : 0, __builtin_fma(-k, __WT_HALF_PI_LOWEST, rest)};
  return angle;
}

// The Taylor series of the sine, or of the cosine after an odd number of quarter turns.
__WT_FUNCTION double __wt_sine_of(int quarters, double r) {
  int cosine = quarters & 1;
  double series = 1;
#pragma unroll
  for (int n = 16; n > 2; n -= 2)
    series = __builtin_fma(series, r * r * (cosine ? -1.0 / (n * (n - 1)) : -1.0 / (n * (n + 1))), 1);
  double leading = cosine ? 1 : r;
  double result = __builtin_fma(leading * (r * r) * (cosine ? -1.0 / 2 : -1.0 / 6), series, leading);
  return quarters & 2 ? -result : result;
}

__WT_FUNCTION double __wt_sin(double x) {
  __wt_angle angle = __wt_reduce(__builtin_fabs(x));
  return __wt_sine_of(angle.quarters, angle.rest) * __builtin_copysign(1, x);
}

__WT_FUNCTION double __wt_cos(double x) {
  __wt_angle angle = __wt_reduce(__builtin_fabs(x));
  return __wt_sine_of(angle.quarters + 1, angle.rest);
}

__WT_FUNCTION double __wt_tan(double x) {
  __wt_angle angle = __wt_reduce(__builtin_fabs(x));
  double sine = __wt_sine_of(angle.quarters, angle.rest) * __builtin_copysign(1, x);
  return sine / __wt_sine_of(angle.quarters + 1, angle.rest);
}

__WT_FUNCTION double __wt_atan2(double y, double x) {
  __WT_AS_WRITTEN
  if (x != x || y != y) return x + y;
  double across = __builtin_fabs(x), up = __builtin_fabs(y);
  double t = up == 0 ? 0 : up == across ? 1 : __builtin_fmin(across, up) / __builtin_fmax(across, up);

  // The angle is `quarters` quarter turns, plus or minus the arctangent of a t small enough for its series.
  double quarters = 0;
  if (t > 0.5) t = (t - 1) / (t + 1), quarters = 0.5;
  if (up > across) t = -t, quarters = 1 - quarters;
  if (__builtin_signbit(x)) t = -t, quarters = 2 - quarters;
  double series = 0;
#pragma unroll
  for (int n = 51; n >= 3; n -= 2) series = __builtin_fma(series, -t * t, 1.0 / n);
  double small = __builtin_fma(-t * t * t, series, quarters * __WT_HALF_PI_LOW) + t;
  return __builtin_copysign(__builtin_fma(quarters, __WT_HALF_PI, small), y);
}

__WT_FUNCTION double __wt_atan(double x) { return __wt_atan2(x, 1); }
__WT_FUNCTION double __wt_asin(double x) { return __wt_atan2(x, __builtin_sqrt(__builtin_fma(-x, x, 1))); }
__WT_FUNCTION double __wt_acos(double x) { return __wt_atan2(__builtin_sqrt(__builtin_fma(-x, x, 1)), x); }
