// HIP's keywords. To a compiler that is not compiling HIP, they mean nothing.
#pragma once

#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif
#ifdef __clang__
#define __WT_NO_DEBUG __attribute__((nodebug))
#else
#define __WT_NO_DEBUG __attribute__((artificial))
#endif

#ifdef __HIP__
#include <wavetank/base.h>
#define __WT_KEYWORD(...) __attribute__((__VA_ARGS__))
#else
#define __WT_KEYWORD(...)
#endif

#define __host__ __WT_KEYWORD(host)
#define __device__ __WT_KEYWORD(device)
#define __global__ __WT_KEYWORD(global)
#define __shared__ __WT_KEYWORD(shared)
#define __constant__ __WT_KEYWORD(constant)
#ifdef __WT_WHOLE_PROGRAM
#define __managed__ __WT_KEYWORD(managed)
#else
#define __managed__ __device__  // with no host to register it, it is a variable like any other
#endif
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__
// In two steps, so that one macro may stand for several arguments.
#define hipLaunchKernelGGL(kernel, ...) __WT_LAUNCH((kernel), __VA_ARGS__)
#define __WT_LAUNCH(kernel, grid, block, lds, stream, ...) kernel<<<grid, block, lds, stream>>>(__VA_ARGS__)

// The optional second argument is the least number of waves per SIMD that the registers should leave room for.
#define __launch_bounds__(...) __WT_LAUNCH_BOUNDS(__VA_ARGS__, 1, )
#define __WT_LAUNCH_BOUNDS(threads, waves, ...) \
  __WT_KEYWORD(amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves))

#define __WT_ANYWHERE inline __host__ __device__ __attribute__((always_inline)) __WT_NO_DEBUG

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

#ifdef __cplusplus
// Programs define for themselves what their ROCm lacks. A template is no redefinition, and loses to theirs.
#define __WT_YIELDS template <class = void>

// Keeps a parameter out of template deduction, so that atomicAdd(floats, 1) converts the 1.
template <class T> struct __wt_identity {
  using type = T;
};
template <class T> using __wt_same = typename __wt_identity<T>::type;
#endif
