// Bessel functions of whole order, in double precision. The error of J and Y is small beside their amplitude.
#pragma once
#include <wavetank/math/gamma.h>

typedef struct {
  double j, y;
} __wt_bessel;

// Hankel's expansion, for x from 25 and order 0 or 1. Its terms shrink to about e^-2x before they grow.
__WT_FUNCTION __wt_bessel __wt_bessel_far(int order, double x) {
  double p = 0, q = 0, term = 1;
#pragma nounroll
  for (int k = 1; k < 24; k += 2) {
    p += term, term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
    q += term, term *= ((2 * k + 1) * (2 * k + 1) - 4 * order) / (8 * (k + 1) * x);
  }
  // The phase is x - (2 order + 1) pi / 4. These are sqrt 2 times its cosine and sine.
  double sine = __wt_sin(x), cosine = __wt_cos(x), size = __builtin_sqrt(1 / __WT_PI) / __builtin_sqrt(x);
  double c = order ? sine - cosine : sine + cosine, s = order ? -sine - cosine : sine - cosine;
  __wt_bessel result = {size * (p * c - q * s), size * (p * s + q * c)};
  return result;
}

// Miller's recurrence gives every J from a high order down. Y, for order 0 or 1, is Neumann's sum of them.
__WT_FUNCTION __wt_bessel __wt_bessel_near(int order, double x) {
  double top = __builtin_fmax(order, x), above = 0, here = 1, wanted = 0, total = 0, series = 0;
#pragma nounroll
  for (int n = (int)(top + 6 * __builtin_sqrt(top)) + 12; n > 0; n--) {
    int k = n / 2;
    if (n == order) wanted = here;
    if (n % 2 == 0) total += 2 * here;
    if (k && n % 2 == order) series += (k % 2 ? here : -here) * (order ? n / (k * (k + 1.0)) : 2.0 / k);
    double below = 2 * n / x * here - above, scale = __builtin_fabs(below) > 0x1p500 ? 0x1p-500 : 1;
    above = here * scale, here = below * scale, wanted *= scale, total *= scale, series *= scale;
  }
  total += here, wanted = order ? wanted : here;
  double y = (__wt_log(x / 2) + (__WT_EULER - order)) * wanted + series - (order ? here / x : 0);
  __wt_bessel result = {wanted / total, y / total / __WT_HALF_PI};
  return result;
}

// For x and an order that are not negative. Y is right for orders 0 and 1.
__WT_FUNCTION __wt_bessel __wt_bessel_of(int order, double x) {
  __wt_bessel result = {x != x ? x : 0, x != x ? x : 0};
  if (x < 0x1p-40) {
    result.j = 1;
    for (int n = 1; n <= order && result.j != 0; n++) result.j *= x / (2 * n);
    result.y = (order ? -1 / x : __wt_log(x) + (__WT_EULER - __wt_widen(__WT_LN2).high)) / __WT_HALF_PI;
  } else if (__builtin_isfinite(x)) {
    result = x < 25 || order > 1 ? __wt_bessel_near(order, x) : __wt_bessel_far(order, x);
  }
  return result;
}

// The recurrence upwards is stable for Y, and for J while the order is below x.
__WT_FUNCTION double __wt_bessel_upwards(int order, double x, double here, double above) {
  for (int n = 1; n <= order; n++) {
    double next = __builtin_isinf(above) ? above : 2 * n / x * above - here;
    here = above, above = next;
  }
  return here;
}

__WT_FUNCTION double __wt_j0(double x) { return __wt_bessel_of(0, __builtin_fabs(x)).j; }
__WT_FUNCTION double __wt_j1(double x) { return __wt_bessel_of(1, __builtin_fabs(x)).j * __builtin_copysign(1, x); }
__WT_FUNCTION double __wt_y0(double x) { return x < 0 ? __wt_nan_from(x) : __wt_bessel_of(0, __builtin_fabs(x)).y; }
__WT_FUNCTION double __wt_y1(double x) { return x < 0 ? __wt_nan_from(x) : __wt_bessel_of(1, __builtin_fabs(x)).y; }

__WT_FUNCTION double __wt_jn(int order, double x) {
  int n = order < 0 ? -order : order;
  double size = __builtin_fabs(x);
  double j = n < size ? __wt_bessel_upwards(n, size, __wt_j0(size), __wt_j1(size)) : __wt_bessel_of(n, size).j;
  return n % 2 && (order < 0) != !!__builtin_signbit(x) ? -j : j;
}
__WT_FUNCTION double __wt_yn(int order, double x) {
  double y = __wt_bessel_upwards(order < 0 ? -order : order, x, __wt_y0(x), __wt_y1(x));
  return order < 0 && order % 2 ? -y : y;
}

// The modified function I, of order 0 or 1: its Taylor series, or from 20 on, its asymptotic one.
__WT_FUNCTION double __wt_bessel_i(int order, double x) {
  double series = 1;
  if (x < 20) {
#pragma nounroll
    for (int k = 38; k > 0; k--) series = __builtin_fma(series * x, x / (4 * k * (k + order)), 1);
    return order ? series * x / 2 : series;
  }
#pragma nounroll
  for (int k = 30; k > 0; k--) series = __builtin_fma(series, ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x), 1);
  return __wt_scaled_exp(__wt_widen(x, 0), -8) * (series * 256 / __builtin_sqrt(2 * __WT_PI * __builtin_fmin(x, 1000)));
}
__WT_FUNCTION double __wt_cyl_bessel_i0(double x) { return __wt_bessel_i(0, __builtin_fabs(x)); }
__WT_FUNCTION double __wt_cyl_bessel_i1(double x) { return __builtin_copysign(__wt_bessel_i(1, __builtin_fabs(x)), x); }
