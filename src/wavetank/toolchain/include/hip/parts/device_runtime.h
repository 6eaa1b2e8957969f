// What the language itself needs on the device.
#pragma once
#include <hip/parts/language.h>

// What the assert macro calls.
__WT_INLINE __attribute__((noreturn)) void __assert_fail(const char *, const char *, int, const char *) {
  __builtin_trap();
}
__WT_INLINE __attribute__((noreturn)) void __trap() { __builtin_trap(); }

// Device forms of placement new, and of what a class with pure virtual functions refers to.
__device__ inline void *operator new(size_t, void *place) noexcept { return place; }
extern "C" __device__ inline __attribute__((weak)) void __cxa_pure_virtual() { __builtin_trap(); }
