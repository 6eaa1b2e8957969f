// The gamma function, and the circular functions of half turns that its reflection needs, in double precision.
#pragma once
#include <wavetank/math/exponential.h>
#include <wavetank/math/trigonometric.h>

#define __WT_PI (2 * __WT_HALF_PI)
#define __WT_EULER 0.5772156649015329

// The sine of |x| half turns and `quarters` quarter turns. The reduction is exact.
__WT_FUNCTION double __wt_sine_of_half_turns(double x, int quarters) {
  __WT_AS_WRITTEN
  double rest = __builtin_fabs(x) - 2 * __builtin_floor(__builtin_fabs(x) / 2), k = __builtin_rint(2 * rest);
  rest -= k / 2;
  double angle = __builtin_fma(rest, __WT_PI, rest * (2 * __WT_HALF_PI_LOW));
  return __wt_sine_of(quarters + (k == k ? (int)k : 0), angle) + 0.0;  // a zero is positive
}
__WT_FUNCTION double __wt_sinpi(double x) { return __wt_sine_of_half_turns(x, 0) * __builtin_copysign(1, x); }
__WT_FUNCTION double __wt_cospi(double x) { return __wt_sine_of_half_turns(x, 1); }

// (zeta(k) - 1) / k, from k = 2.
__WT_TABLE double __wt_zetas[27] = {
    0.3224670334241132, 0.0673523010531981, 0.020580808427784546, 0.007385551028673986, 0.0028905103307415234,
    0.001192753911703261, 0.0005096695247430425, 0.00022315475845357939, 9.945751278180853e-05, 4.492623673813314e-05,
    2.050721277567069e-05, 9.439488275268397e-06, 4.374866789907488e-06, 2.039215753801366e-06, 9.55141213040742e-07,
    4.492469198764566e-07, 2.1207184805554665e-07, 1.0043224823968099e-07, 4.7698101693639804e-08,
    2.2711094608943164e-08, 1.0838659214896955e-08, 5.183475041970047e-09, 2.4836745438024785e-09,
    1.1921401405860912e-09, 5.731367241678862e-10, 2.7595228851242334e-10, 1.330476437424449e-10};

// ln gamma(2 + z) by its Taylor series, for |z| up to 1/2.
__WT_FUNCTION double __wt_lgamma_near_two(double z) {
  double series = 0;
#pragma unroll
  for (int k = 26; k >= 0; k--) series = __builtin_fma(series, -z, __wt_zetas[k]);
  return z * __builtin_fma(series, z, 0.42278433509846713);
}

// ln gamma(x) by Stirling's series, for a finite x from 24.
__WT_FUNCTION __wt_wide __wt_stirling(double x) {
  double r = 1 / (x * x);
  double series = (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 - r / 1188)))) / x;
  __wt_wide power = __wt_wide_multiply(__wt_wide_add(__wt_wide_log(x), __wt_widen(-1, 0)), x - 0.5, 0);
  return __wt_wide_add(power, __wt_wide_add(__wt_widen(0.4189385332046727, 1.6728209650585413e-17), __wt_widen(series, 0)));
}

// gamma(x) / gamma(2 + z), where x is positive and below 24, and z is its distance from the nearest whole number.
__WT_FUNCTION double __wt_gamma_ratio(double x) {
  if (x < 1.5) return x <= 0.5 ? 1 / __builtin_fma(x, x, x) : 1 / x;
  __wt_wide product = __wt_widen(1, 0);
  for (int steps = (int)__builtin_rint(x) - 2; steps > 0; steps--) product = __wt_wide_multiply(product, x - steps, 0);
  return __wt_narrow(product);
}

// For x that is not negative.
__WT_FUNCTION double __wt_lgamma_above_zero(double x) {
  if (!(x < 0x1p100)) return x * (__wt_log(x) - 1);
  if (x >= 24) return __wt_narrow(__wt_stirling(x));
  double near_two = __wt_lgamma_near_two(x - __builtin_rint(x));
  if (x <= 0.5) return near_two - __wt_log1p(x) - __wt_log(x);
  return x < 1.5 ? near_two - __wt_log(x) : near_two + __wt_log(__wt_gamma_ratio(x));
}

// Below zero the error is that of the two terms, so it is not small beside a result that is close to zero.
__WT_FUNCTION double __wt_lgamma(double x) {
  if (__builtin_isinf(x)) return __builtin_fabs(x);
  if (x >= 0 || x > -0x1p-70) return __wt_lgamma_above_zero(__builtin_fabs(x));
  double sine = __builtin_fabs(__wt_sinpi(x));
  return sine == 0 ? 1 / sine : __wt_log(__WT_PI / (sine * -x)) - __wt_lgamma_above_zero(-x);
}

__WT_FUNCTION double __wt_tgamma(double x) {
  double size = __builtin_fabs(x), sine = __wt_sinpi(x);
  if (size < 0x1p-70) return 1 / x;
  if (x < 0 && !(sine < 0 || sine > 0)) return __wt_nan_from(x);
  if (!(size < 200)) return x < 0 ? 0 * sine : x * 0x1p1023;
  if (size < 24) {
    double gamma = __wt_exp(__wt_lgamma_near_two(size - __builtin_rint(size))) * __wt_gamma_ratio(size);
    return x > 0 ? gamma : __WT_PI / (size * sine * gamma);
  }
  __wt_wide power = __wt_stirling(size);
  if (x > 0) return __wt_scaled_exp(power, 0);
  return __wt_scaled_exp(__wt_widen(-power.high, -power.low), 200) * (__WT_PI / (size * sine)) * 0x1p-200;
}
