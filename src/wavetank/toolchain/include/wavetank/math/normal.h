// The scaled and the inverse error functions, and the normal distribution, in double precision.
#pragma once
#include <wavetank/math/special.h>

#define __WT_HALF_ROOT_PI 0.886226925452758

__WT_FUNCTION double __wt_erfcx(double x) {
  if (x > 0x1p30) return 0.5 / __WT_HALF_ROOT_PI / x;
  if (x >= 7) return __wt_erfc_trapezoids(x);  // the poles no longer count
  return __wt_scaled_exp(__wt_wide_multiply(__wt_widen(x, 0), x, 0), 0) * __wt_erfc(x);
}

// Newton's method from the start of the series, for |y| up to 1/2.
__WT_FUNCTION double __wt_erfinv_near_zero(double y) {
  double w = __WT_HALF_ROOT_PI * y, x = w * (1 + w * w * (1.0 / 3 + w * w * (7.0 / 30)));
  if (__builtin_fabs(y) < 0x1p-30) return w;
#pragma nounroll
  for (int step = 0; step < 3; step++) x -= (__wt_erf_near_zero(x) - y) * __WT_HALF_ROOT_PI * __wt_exp(x * x);
  return x;
}

// Newton's method on ln erfc x, which is nearly -x^2, for y up to 1/2.
__WT_FUNCTION double __wt_erfcinv_tail(double y) {
  double t = -__wt_log(y);
  if (!(y > 0)) return t;
  double x = __builtin_sqrt(t - __wt_log(2 * __WT_HALF_ROOT_PI * __builtin_sqrt(t)));
#pragma nounroll
  for (int step = 0; step < 4; step++) {
    double scaled = __wt_erfcx(x);
    x += (__builtin_fma(-x, x, t) + __wt_log(scaled)) * __WT_HALF_ROOT_PI * scaled;
  }
  return x;
}

__WT_FUNCTION double __wt_erfinv(double y) {
  if (__builtin_fabs(y) <= 0.5) return __wt_erfinv_near_zero(y);
  return __builtin_copysign(__wt_erfcinv_tail(1 - __builtin_fabs(y)), y);
}
__WT_FUNCTION double __wt_erfcinv(double y) { return y < 0.5 ? __wt_erfcinv_tail(y) : __wt_erfinv(1 - y); }

// Far out, erfc magnifies the rounding of x / sqrt 2, so that is allowed for.
__WT_FUNCTION double __wt_normcdf(double x) {
  __wt_wide z = __wt_wide_multiply(__wt_widen(-x, 0), 0.7071067811865476, -4.833646656726457e-17);
  double tail = 0.5 * __wt_erfc(z.high);
  return z.high > 1 && z.high < 28 ? __builtin_fma(tail, -2 * z.high * z.low, tail) : tail;
}
__WT_FUNCTION double __wt_normcdfinv(double p) { return 0 - 1.4142135623730951 * __wt_erfcinv(2 * p); }
