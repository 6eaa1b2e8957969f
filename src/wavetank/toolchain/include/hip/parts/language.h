// HIP's keywords.
#pragma once
#include <wavetank/base.h>

#define __HIP_PLATFORM_AMD__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#ifdef __WT_WHOLE_PROGRAM
#define __managed__ __attribute__((managed))
#else
#define __managed__ __attribute__((device))  // with no host to register it, it is a variable like any other
#endif
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__

// The optional second argument is the least number of waves per SIMD that the registers should leave room for.
#define __launch_bounds__(...) __WT_LAUNCH_BOUNDS(__VA_ARGS__, 1, )
#define __WT_LAUNCH_BOUNDS(threads, waves, ...) \
  __attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)))

#define __WT_ANYWHERE inline __host__ __device__ __attribute__((always_inline, nodebug))

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

// Keeps a parameter out of template deduction, so that atomicAdd(floats, 1) converts the 1.
template <class T> struct __wt_identity {
  using type = T;
};
template <class T> using __wt_same = typename __wt_identity<T>::type;

// What the assert macro calls.
__WT_INLINE __attribute__((noreturn)) void __assert_fail(const char *, const char *, int, const char *) {
  __builtin_trap();
}
__WT_INLINE __attribute__((noreturn)) void __trap() { __builtin_trap(); }

// Device forms of placement new, and of what a class with pure virtual functions refers to.
__device__ inline void *operator new(size_t, void *place) noexcept { return place; }
extern "C" __device__ inline __attribute__((weak)) void __cxa_pure_virtual() { __builtin_trap(); }
