// Complex numbers, held as pairs: x is the real part.
#pragma once
#include <hip/hip_runtime.h>
#include <math.h>

typedef float2 hipFloatComplex, hipComplex;
typedef double2 hipDoubleComplex;

#define __WT_DEFINE(T, C, Name, f)                                                                         \
  __WT_ANYWHERE C make_hip##Name##Complex(T real, T imaginary) { return {real, imaginary}; }               \
  __WT_ANYWHERE T hipCreal##f(C z) { return z.x; }                                                         \
  __WT_ANYWHERE T hipCimag##f(C z) { return z.y; }                                                         \
  __WT_ANYWHERE T hipCsqabs##f(C z) { return z.x * z.x + z.y * z.y; }                                      \
  __WT_ANYWHERE T hipCabs##f(C z) { return __builtin_sqrt##f(hipCsqabs##f(z)); }                           \
  __WT_ANYWHERE C hipConj##f(C z) { return {z.x, -z.y}; }                                                  \
  __WT_ANYWHERE C hipCadd##f(C a, C b) { return {a.x + b.x, a.y + b.y}; }                                  \
  __WT_ANYWHERE C hipCsub##f(C a, C b) { return {a.x - b.x, a.y - b.y}; }                                  \
  __WT_ANYWHERE C hipCmul##f(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }          \
  __WT_ANYWHERE C hipCdiv##f(C a, C b) { return hipCmul##f(a, hipConj##f(b)) / hipCsqabs##f(b); }          \
  __WT_ANYWHERE C hipCfma##f(C a, C b, C c) { return hipCadd##f(hipCmul##f(a, b), c); }
__WT_DEFINE(float, hipFloatComplex, Float, f)
__WT_DEFINE(double, hipDoubleComplex, Double, )
#undef __WT_DEFINE

__WT_ANYWHERE hipComplex make_hipComplex(float real, float imaginary) { return {real, imaginary}; }
__WT_ANYWHERE hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex z) { return {z.x, z.y}; }
__WT_ANYWHERE hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex z) { return {z.x, z.y}; }
