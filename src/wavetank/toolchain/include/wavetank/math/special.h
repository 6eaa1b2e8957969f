// Hyperbolic and error functions, remainders and distances in double precision.
#pragma once
#include <wavetank/math/exponential.h>

__WT_FUNCTION double __wt_cosh(double x) {
  double half_exp = __wt_scaled_exp(__wt_widen(__builtin_fabs(x), 0), -1);  // e^x itself may overflow
  return half_exp + 0.25 / half_exp;
}

__WT_FUNCTION double __wt_sinh(double x) {
  if (__builtin_fabs(x) > 20) return __builtin_copysign(__wt_cosh(x), x);
  double e = __wt_expm1(__builtin_fabs(x));
  return __builtin_copysign(0.5 * (e + e / (e + 1)), x);
}

__WT_FUNCTION double __wt_tanh(double x) {
  if (__builtin_fabs(x) > 20) return __builtin_copysign(1, x);
  double e = __wt_expm1(2 * __builtin_fabs(x));
  return __builtin_copysign(e / (e + 2), x);
}

__WT_FUNCTION double __wt_asinh(double x) {
  double a = __builtin_fabs(x);
  if (a > 0x1p30) return __builtin_copysign(__wt_log(a) + __wt_widen(__WT_LN2).high, x);
  return __builtin_copysign(__wt_log1p(a + a * a / (1 + __builtin_sqrt(1 + a * a))), x);
}

__WT_FUNCTION double __wt_acosh(double x) {
  if (x < 1) return __wt_nan_from(x - 1);
  if (x > 0x1p30) return __wt_asinh(x);
  return __wt_log1p((x - 1) + __builtin_sqrt((x - 1) * (x + 1)));
}

__WT_FUNCTION double __wt_atanh(double x) {
  double a = __builtin_fabs(x);
  return __builtin_copysign(0.5 * __wt_log1p(2 * a / (1 - a)), x);
}

// The Taylor series, for |x| up to 1.
__WT_FUNCTION double __wt_erf_near_zero(double x) {
  double series = 1;
#pragma unroll
  for (int n = 18; n > 1; n--) series = __builtin_fma(series, x * x * (-(2 * n - 1.0) / (n * (2 * n + 1))), 1);
  double two_over_root_pi = 1.1283791670955126;
  return __builtin_fma(x, two_over_root_pi, x * (x * x * (-two_over_root_pi / 3) * series));
}

// e^(-n^2 / 4), from n = 1.
__WT_TABLE double __wt_gaussian[13] = {
    0.7788007830714049,    0.36787944117144233,    0.10539922456186433,    0.01831563888873418,
    0.0019304541362277093, 0.00012340980408667956, 4.785117392129009e-06,  1.1253517471925912e-07,
    1.6052280551856116e-09, 1.3887943864964021e-11, 7.287724095819692e-14, 2.3195228302435696e-16,
    4.4777324417183015e-19};

// For x from 1/2. erfc x is (x / pi) e^(-x^2) times the integral of e^(-t^2) / (t^2 + x^2) over all t.
// The trapezoid rule with step 1/2 gives that to e^(-4 pi^2), once the poles at t = +-ix are allowed for.
__WT_FUNCTION double __wt_erfc_trapezoids(double x) {
  double sum = 0;
#pragma unroll
  for (int n = 13; n > 0; n--) sum += __wt_gaussian[n - 1] / __builtin_fma(x, x, n * n / 4.0);
  return __builtin_fma(x, sum, 0.5 / x) / 0x1.921fb54442d18p+1;
}

__WT_FUNCTION double __wt_erfc_tail(double x) {
  if (x > 28) return 0;
  double pi = 0x1.921fb54442d18p+1, bell = __wt_scaled_exp(__wt_wide_multiply(__wt_widen(-x, 0), x, 0), 0);
  double poles = x < 2 * pi ? 2 / __wt_expm1(4 * pi * x) : 0;
  return __builtin_fma(bell, __wt_erfc_trapezoids(x), -poles);
}

__WT_FUNCTION double __wt_erf(double x) {
  double a = __builtin_fabs(x);
  return __builtin_copysign(a < 1 ? __wt_erf_near_zero(a) : 1 - __wt_erfc_tail(a), x);
}

__WT_FUNCTION double __wt_erfc(double x) { return x < 0.5 ? 1 - __wt_erf(x) : __wt_erfc_tail(x); }

// Long division, 50 bits of quotient at a time. Every step is exact.
__WT_FUNCTION double __wt_fmod(double x, double y) {
  __WT_AS_WRITTEN
  if (!__builtin_isfinite(x) || y != y || y == 0) return __builtin_fabs(x * y / (x * y));
  double rest = __builtin_fabs(x), divisor = __builtin_fabs(y);
  while (rest >= divisor) {
    int gap = __builtin_amdgcn_frexp_exp(rest) - __builtin_amdgcn_frexp_exp(divisor);
    double step = __builtin_ldexp(divisor, gap > 50 ? gap - 50 : 0);
    rest = __builtin_fma(-__builtin_fmax(__builtin_trunc(rest / step), 1), step, rest);
    if (rest < 0) rest += step;  // the quotient was rounded up to a whole number
  }
  return __builtin_copysign(rest, x);
}

__WT_FUNCTION double __wt_hypot(double x, double y) {
  if (__builtin_isinf(x) || __builtin_isinf(y)) return __builtin_inf();
  int scale = __builtin_amdgcn_frexp_exp(__builtin_fmax(__builtin_fabs(x), __builtin_fabs(y)));
  x = __builtin_ldexp(x, -scale), y = __builtin_ldexp(y, -scale);
  return __builtin_ldexp(__builtin_sqrt(__builtin_fma(x, x, y * y)), scale);
}
