// Exponentials, logarithms and powers in double precision.
#pragma once
#include <wavetank/base.h>

// NaNs and infinities are computed and never constants, so that the nan check can tell where they were made.
__WT_INLINE double __wt_nan_from(double negative) { return __builtin_fabs(__builtin_amdgcn_rsq(negative)); }

// A number held as the unrounded sum of two doubles, which gives about twice the precision.
typedef struct {
  double high, low;
} __wt_wide;

#define __WT_LN2 0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56
#define __WT_LN10 0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53
#define __WT_LOG2_E 0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56
#define __WT_LOG10_E 0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57
#define __WT_THIRD 0x1.5555555555555p-2, 0x1.5555555555555p-56

__WT_INLINE __wt_wide __wt_widen(double high, double low) {
  __wt_wide result = {high, low};
  return result;
}

__WT_FUNCTION __wt_wide __wt_wide_add(__wt_wide a, __wt_wide b) {
  __WT_AS_WRITTEN
  double sum = a.high + b.high;
  double from_b = sum - a.high;
  double low = ((a.high - (sum - from_b)) + (b.high - from_b)) + (a.low + b.low);
  double high = sum + low;
  return __wt_widen(high, low - (high - sum));
}

__WT_FUNCTION __wt_wide __wt_wide_multiply(__wt_wide a, double high, double low) {
  __WT_AS_WRITTEN
  double product = a.high * high;
  return __wt_widen(product, __builtin_fma(a.high, high, -product) + (a.high * low + a.low * high));
}

__WT_INLINE double __wt_narrow(__wt_wide x) { return x.high + x.low; }

// Splits x into k ln 2 + r, with |r| at most ln 2 / 2. Returns k and e^r - 1, as the high and the low part.
__WT_FUNCTION __wt_wide __wt_exp_parts(__wt_wide x) {
  __WT_AS_WRITTEN
  __wt_wide ln2 = __wt_widen(__WT_LN2);
  double k = __builtin_rint(x.high * __wt_widen(__WT_LOG2_E).high);
  double r = __builtin_fma(-k, ln2.high, x.high) + __builtin_fma(-k, ln2.low, x.low);
  double series = 1;
#pragma unroll
  for (int n = 13; n > 2; n--) series = __builtin_fma(series, r * (1.0 / n), 1);
  return __wt_widen(k, __builtin_fma(0.5 * r * r, series, r));
}

// e^x times 2^scale.
__WT_FUNCTION double __wt_scaled_exp(__wt_wide x, int scale) {
  if (!(__builtin_fabs(x.high) < 1000)) return x.high < 0 ? 0 : x.high * 0x1p1023;
  __wt_wide parts = __wt_exp_parts(x);
  return __builtin_ldexp(1 + parts.low, (int)parts.high + scale);
}

__WT_FUNCTION double __wt_exp(double x) { return __wt_scaled_exp(__wt_widen(x, 0), 0); }
__WT_FUNCTION double __wt_exp2(double x) { return __wt_scaled_exp(__wt_wide_multiply(__wt_widen(x, 0), __WT_LN2), 0); }
__WT_FUNCTION double __wt_exp10(double x) {
  return __wt_scaled_exp(__wt_wide_multiply(__wt_widen(x, 0), __WT_LN10), 0);
}

__WT_FUNCTION double __wt_expm1(double x) {
  __WT_AS_WRITTEN
  if (x == 0) return x;
  if (!(__builtin_fabs(x) < 40)) return __wt_exp(x) - 1;
  __wt_wide parts = __wt_exp_parts(__wt_widen(x, 0));
  double power = __builtin_ldexp(1, (int)parts.high);
  return __builtin_fma(power, parts.low, power - 1);
}

// ln x for a positive finite x, to about 64 bits: pow multiplies its error by as much as 745.
__WT_FUNCTION __wt_wide __wt_wide_log(double x) {
  __WT_AS_WRITTEN
  double m = __builtin_amdgcn_frexp_mant(x);
  int exponent = __builtin_amdgcn_frexp_exp(x);
  if (m < 0.70710678) m *= 2, exponent--;

  // ln m = 2 (s + s^3/3 + s^5/5 + ...), where s = (m - 1) / (m + 1).
  double divisor = m + 1, divisor_low = m - (divisor - 1);
  double s = (m - 1) / divisor;
  double s_low = (__builtin_fma(-s, divisor, m - 1) - s * divisor_low) / divisor;
  __wt_wide first = __wt_widen(s, s_low);
  __wt_wide cube = __wt_wide_multiply(__wt_wide_multiply(first, s, s_low), s, s_low);
  double rest = 0;
#pragma unroll
  for (int n = 25; n >= 5; n -= 2) rest = __builtin_fma(rest, s * s, 1.0 / n);
  __wt_wide factor = __wt_wide_add(__wt_widen(__WT_THIRD), __wt_widen(rest * (s * s), 0));
  __wt_wide half_log = __wt_wide_add(first, __wt_wide_multiply(cube, factor.high, factor.low));
  __wt_wide log_m = __wt_widen(2 * half_log.high, 2 * half_log.low);
  return __wt_wide_add(__wt_wide_multiply(__wt_widen(exponent, 0), __WT_LN2), log_m);
}

__WT_FUNCTION double __wt_scaled_log(double x, double high, double low) {
  if (x > 0 && __builtin_isfinite(x)) return __wt_narrow(__wt_wide_multiply(__wt_wide_log(x), high, low));
  double special = __builtin_amdgcn_logf((float)__builtin_amdgcn_frexp_mant(x));
  return x < 0 ? __builtin_fabs(special) : special;
}

__WT_FUNCTION double __wt_log(double x) { return __wt_scaled_log(x, 1, 0); }
__WT_FUNCTION double __wt_log2(double x) { return __wt_scaled_log(x, __WT_LOG2_E); }
__WT_FUNCTION double __wt_log10(double x) { return __wt_scaled_log(x, __WT_LOG10_E); }

__WT_FUNCTION double __wt_log1p(double x) {
  __WT_AS_WRITTEN
  if (x == 0) return x;
  if (!(x > -1 && x < 0x1p60)) return __wt_log(1 + x);
  __wt_wide sum = __wt_wide_add(__wt_widen(1, 0), __wt_widen(x, 0));
  return __wt_log(sum.high) + sum.low / sum.high;
}

__WT_FUNCTION double __wt_pow(double x, double y) {
  if (y == 0 || x == 1) return 1;
  if (x != x || y != y) return x + y;
  double size = __builtin_fabs(x), result;
  int whole = __builtin_trunc(y) == y;
  if (size == 0 || __builtin_isinf(size))
    result = (size == 0) == (y > 0) ? 0 : size == 0 ? __builtin_amdgcn_rcp(size) : size;
  else if (x < 0 && !whole)
    result = __wt_nan_from(x);
  else if (size == 1)
    result = 1;
  else
    result = __wt_scaled_exp(__wt_wide_multiply(__wt_wide_log(size), y, 0), 0);
  int odd = whole && __builtin_trunc(y / 2) != y / 2;
  return odd ? __builtin_copysign(result, x) : result;
}

__WT_FUNCTION double __wt_cbrt(double x) {
  if (x == 0 || !__builtin_isfinite(x)) return x;
  return __builtin_copysign(__wt_scaled_exp(__wt_wide_multiply(__wt_wide_log(__builtin_fabs(x)), __WT_THIRD), 0), x);
}
