// Relaxed atomics on global and shared memory, in three scopes. Each returns the old value.
#pragma once
#include <hip/parts/language.h>

#define __WT_ATOMIC(name, operation, scope)                                   \
  template <class T> __WT_INLINE T name(T *address, __wt_same<T> value) {     \
    return __hip_atomic_##operation(address, value, __ATOMIC_RELAXED, scope); \
  }

#define __WT_DEFINE(suffix, scope, scope_name)                                                                  \
  __WT_ATOMIC(atomicAdd##suffix, fetch_add, scope)                                                              \
  __WT_ATOMIC(atomicSub##suffix, fetch_sub, scope)                                                              \
  __WT_ATOMIC(atomicMin##suffix, fetch_min, scope)                                                              \
  __WT_ATOMIC(atomicMax##suffix, fetch_max, scope)                                                              \
  __WT_ATOMIC(atomicAnd##suffix, fetch_and, scope)                                                              \
  __WT_ATOMIC(atomicOr##suffix, fetch_or, scope)                                                                \
  __WT_ATOMIC(atomicXor##suffix, fetch_xor, scope)                                                              \
  __WT_ATOMIC(atomicExch##suffix, exchange, scope)                                                              \
  template <class T> __WT_INLINE T atomicCAS##suffix(T *address, __wt_same<T> expected, __wt_same<T> value) {   \
    __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope); \
    return expected;                                                                                            \
  }                                                                                                             \
  __WT_YIELDS __WT_INLINE unsigned atomicInc##suffix(unsigned *address, unsigned last) {                        \
    return __builtin_amdgcn_atomic_inc32(address, last, __ATOMIC_RELAXED, scope_name);                          \
  }                                                                                                             \
  __WT_YIELDS __WT_INLINE unsigned atomicDec##suffix(unsigned *address, unsigned last) {                        \
    return __builtin_amdgcn_atomic_dec32(address, last, __ATOMIC_RELAXED, scope_name);                          \
  }
__WT_DEFINE(, __HIP_MEMORY_SCOPE_AGENT, "agent")
__WT_DEFINE(_block, __HIP_MEMORY_SCOPE_WORKGROUP, "workgroup")
__WT_DEFINE(_system, __HIP_MEMORY_SCOPE_SYSTEM, "")
#undef __WT_DEFINE

// The safe forms work on any memory, by a compare-and-swap loop where the hardware's float operation does not.
// The unsafe ones let the compiler use that operation, whatever it does with denormals.
#define __WT_DEFINE(name, operation, ...)                                                          \
  template <class T> __WT_INLINE T name(T *address, __wt_same<T> value) {                          \
    [[clang::atomic(__VA_ARGS__)]] {                                                               \
      return __hip_atomic_##operation(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
    }                                                                                              \
  }
#define __WT_BOTH(name, operation)                                             \
  __WT_DEFINE(safeAtomic##name, operation, remote_memory, fine_grained_memory) \
  __WT_DEFINE(unsafeAtomic##name, operation, no_remote_memory, no_fine_grained_memory, ignore_denormal_mode)
__WT_BOTH(Add, fetch_add) __WT_BOTH(Min, fetch_min) __WT_BOTH(Max, fetch_max)
#undef __WT_BOTH
#undef __WT_DEFINE

__WT_INLINE void atomicAddNoRet(float *address, float value) { unsafeAtomicAdd(address, value); }
