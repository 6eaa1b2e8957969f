// OpenCL's types and limits, and macros that define a function for every vector width.
#pragma once
#include <float.h>
#include <limits.h>
#include <wavetank/base.h>

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define __WT_OVERLOAD __WT_INLINE __attribute__((overloadable))

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;
typedef ulong size_t, uintptr_t;
typedef long ptrdiff_t, intptr_t;

#define NULL ((void *)0)
#define MAXFLOAT FLT_MAX

// Vector overloads take most of the time to compile a small kernel, so a source is first tried without.
#ifndef __WT_VECTORS
#define __WT_WIDTHS(X, ...)
#else
#define __WT_WIDTHS(X, ...) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(8, __VA_ARGS__) X(16, __VA_ARGS__)
#endif
// The same with the scalar, whose width is spelled as nothing.
#define __WT_SHAPES(X, ...) X(, __VA_ARGS__) __WT_WIDTHS(X, __VA_ARGS__)
#define __WT_INTEGERS(X) X(char) X(uchar) X(short) X(ushort) X(int) X(uint) X(long) X(ulong)
#define __WT_TYPES(X) __WT_INTEGERS(X) X(half) X(float) X(double)

#define __WT_VECTOR(N, T) typedef T T##N __attribute__((ext_vector_type(N)));
#define __WT_DEFINE(T) __WT_WIDTHS(__WT_VECTOR, T)
__WT_TYPES(__WT_DEFINE)
#undef __WT_DEFINE

// The body of a function that returns a vector of `expression`, in which i is the component.
#define __WT_EACH(N, T, expression)                     \
  {                                                     \
    T##N result;                                        \
    for (int i = 0; i < N; i++) result[i] = expression; \
    return result;                                      \
  }
#define __WT_MAP1(N, T, name) __WT_OVERLOAD T##N name(T##N x) __WT_EACH(N, T, name(x[i]))
#define __WT_MAP2(N, T, name) __WT_OVERLOAD T##N name(T##N x, T##N y) __WT_EACH(N, T, name(x[i], y[i]))
